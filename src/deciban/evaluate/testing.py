"""Testing a model on labelled rows, or a way of fitting one by cross-validation."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn, Column
from deciban.columns.intake import as_column
from deciban.columns.spelling import match_names
from deciban.evaluate import folds as splitting
from deciban.evaluate.evaluation import Evaluation
from deciban.evaluate.folds import Split, part_of
from deciban.evaluate.scoring import Scores
from deciban.model.classes import Classes
from deciban.model.examples import Examples, read_examples
from deciban.model.inference import with_readings
from deciban.model.model import Model
from deciban.model.options import Options
from deciban.model.schema import Schema
from deciban.model.stream import ExampleStream
from deciban.runtime.errors import DecibanError, DecibanWarning, listed, unknown, warn
from deciban.runtime.wording import counted

Fitter: TypeAlias = Callable[[Examples], Model]


def evaluate(model: Model, examples: ExampleStream) -> Evaluation:
    """Batch by batch, in bounded memory."""
    model.scorecard  # noqa: B018  It refuses a model with no rows.
    scores = Scores(model.classes)
    for some in examples:
        if len(some.codes):
            scores.add(model, some)
    examples.finish()
    if strangers := scores.labels[len(model.classes) :]:
        warn(f"the model never learned label {listed(strangers)}, so those rows count as mistakes")
    return Evaluation.of(scores, "scored by the model")


def looks_learned(model: Model, evaluation: Evaluation) -> bool:
    """Whether the rows that were scored have just the model's own count of each class."""
    counts = [entry.rows for entry in evaluation.classes]
    return len(counts) == len(model.classes) and bool(np.allclose(counts, model.class_counts, rtol=1e-9))


def fitter(options: Options) -> Fitter:
    """Fits a new model with these options, as the estimator would."""

    def fit(examples: Examples) -> Model:
        labels = np.fromiter(examples.labels, object, len(examples.labels))[examples.codes]
        model: Model = options.recipe.fit(
            Model(options), ExampleStream(examples.batch, labels, examples.counts)
        )
        return model

    return fit


def cross_validate(
    options: Options,
    batch: Batch,
    y: Any,
    sample_weight: Any = None,
    folds: Any = 5,
    groups: Any = None,
    time: Any = None,
) -> Evaluation:
    """`groups` and `time` are each one value a row, or the name of a column."""
    if not isinstance(folds, Integral) or int(folds) < 2:
        raise DecibanError(f"folds must be a whole number of at least 2, not {folds!r}")
    if groups is not None and time is not None:
        raise DecibanError("folds go by group or in time order, not both; choose one")
    examples, folds = read_examples(batch, y, sample_weight), int(folds)
    if examples.skipped:
        warn(f"skipped {counted(examples.skipped, 'row')} with no label")
    if not len(examples.codes):
        raise DecibanError("there is no labelled row to evaluate on")
    # Strings are read once, so that every fold reads them alike.
    _, read = with_readings(Schema(), examples.batch, options.family_of(examples.batch.names, strict=False))
    examples = examples._replace(batch=read)
    if groups is None and time is None:
        examples, copies = splitting.with_copies_folded(examples)
        splits, how = splitting.at_random(examples, copies, folds), ""
    else:
        role, given = ("groups", groups) if time is None else ("time", time)
        column = _beside(role, given, batch, y, sample_weight)
        splits = (splitting.by_group if time is None else splitting.in_time_order)(examples, column, folds)
        named = f" of {column.name}" * isinstance(given, str)
        how = f" by group{named}" if time is None else f" in time order{named}"
    scores = held_out(examples, refitted(examples, splits, fitter(options)))
    return Evaluation.of(scores, f"cross-validated in {folds} folds{how}")


def _beside(role: str, given: Any, batch: Batch, y: Any, sample_weight: Any) -> Column:
    """A column's values in the rows that have a label and a weight."""
    if isinstance(given, str):
        name = match_names([given], batch.names).get(given)
        if name is None:
            raise unknown("column", given, batch.names)
        column = batch.column(name)
    elif len(column := as_column(role, given)) != batch.n_rows:
        raise DecibanError(
            f"X has {batch.n_rows:,} rows but {role} has {len(column):,}; they must be the same"
        )
    spare = "#" * (1 + max(map(len, batch.names)))
    numbered = batch.with_columns({spare: ArrayColumn(spare, np.arange(batch.n_rows))})
    return column.take(read_examples(numbered, y, sample_weight).batch.column(spare).values)


def refitted(examples: Examples, splits: Iterable[Split], fit: Fitter) -> Iterator[tuple[Model, Examples]]:
    for learned, tested in splits:
        yield fit(part_of(examples, learned)), part_of(examples, tested)


def held_out(examples: Examples, trials: Iterable[tuple[Model, Examples]], ranked: bool = True) -> Scores:
    """Each model on its own test rows. A warning is given once, not once a fold."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DecibanWarning)
        scores = Scores(Classes().including(examples.labels, examples.label_dtype), ranked)
        for model, tested in trials:
            scores.add(model, tested)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        warn(message)
    return scores
