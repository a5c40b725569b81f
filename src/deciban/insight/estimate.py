"""The short, honest estimate of quality that ends training."""

import math
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any

from deciban.columns.intake import as_batch
from deciban.insight.evaluation import Evaluation
from deciban.insight.folds import at_random, counts_of, part_of
from deciban.insight.leaks import leaking_columns
from deciban.insight.testing import fitter, held_out, refitted
from deciban.insight.wording import counted, percent
from deciban.model.examples import Examples, read_examples
from deciban.model.model import Model
from deciban.runtime.errors import DecibanError, DecibanWarning, listed, warn

_LEAST_ROWS = 10
_FOLDS = 4
_ENOUGH_ROWS = 1000  # Tested rows that put an accuracy within three points.


def training_notes(estimator: Any, sample: Any, target: str, weight: str | None = None) -> list[str]:
    """Lines to print. `sample` is some or all of the rows that `estimator` has just been fitted on."""
    model: Model = estimator.model_
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DecibanWarning)  # Fitting has given them already.
        examples = read_examples(as_batch(sample), target, weight)
        leaks = list(leaking_columns(model.schema, examples)) if len(examples.codes) else []
        lines = _quality(model, examples)
    if leaks:
        warn(
            f"column {listed(leaks)} all but gives the label away; if it won't be known when you predict,"
            " leave it out with --ignore"
        )
    return ["", *lines]


def _quality(model: Model, examples: Examples) -> list[str]:
    if len(model.classes) < 2:
        return ["There is only one class, so there is no quality to estimate."]
    if max(counts_of(examples).sum(), len(examples.codes)) < _LEAST_ROWS:
        return ["There are too few rows to estimate quality."]
    try:
        found = Evaluation.of(held_out(examples, _trials(model, examples), ranked=False), "held out")
    except DecibanError as error:  # The model is saved, and sound: only the estimate is lost.
        return [f"Quality couldn't be estimated: {error}."]
    n = found.rows if examples.counts is None or not (examples.counts % 1).any() else len(examples.codes)
    middle = (found.accuracy * n + 2) / (n + 4)
    margin = 1.96 * math.sqrt(middle * (1 - middle) / (n + 4))
    return [
        f"On {counted(found.rows, 'held-out row')}: accuracy {percent(found.accuracy)}"
        f" (give or take {100 * margin:.1f}), log loss {found.log_loss:.3f}.",
        f"Always guessing the commonest class: accuracy {percent(found.baseline.accuracy)},"
        f" log loss {found.baseline.log_loss:.3f}.",
    ]


def _trials(model: Model, examples: Examples) -> Iterator[tuple[Model, Examples]]:
    """A model forgets the rows that it is tested on.

    AutoBayes' weights and groups would still remember them, which flatters it where rows are few. So
    where the sample is all the data, it is fitted afresh.
    """
    splits = islice(at_random(examples, _FOLDS), math.ceil(_FOLDS * _ENOUGH_ROWS / len(examples.codes)))
    if model.options.weighed and counts_of(examples).sum() > 0.99 * model.class_counts.sum():
        yield from refitted(examples, splits, fitter(model.options))
        return
    for _, counts in splits:
        recipe, tested = model.blank().planned(part_of(examples, counts), quiet=True)
        yield model.minus(recipe.counted(tested)), tested
