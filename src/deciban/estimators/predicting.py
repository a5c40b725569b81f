"""A model's answers for whatever the user hands over: one table, a stream of them, or Dask partitions."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.intake import as_batch, as_batches, is_stream, library_of
from deciban.estimators.watching import computed, prepared_batches, watched
from deciban.model.decisions import decide, priors_for
from deciban.model.examples import read_examples
from deciban.model.model import Model
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.errors import DecibanError
from deciban.scorecard.softmax import Scale


def batch_for(model: Model, X: Any, quiet: bool = False) -> Batch:
    if isinstance(X, list) and not X:
        return Batch((), {}, 0, True)
    is_series = type(X) is not np.ndarray and library_of(X) == "pandas" and X.ndim == 1
    if is_series and len(used := model.schema.used) > 1 and set(used) <= set(X.index):
        X = [X.to_dict()]  # One row, not a column of documents.
    if model.schema.vectors and isinstance(X, dict) and _is_one_vector(X, model.schema.vectors):
        X = [X]
    return model.prepared(as_batch(X, model.schema.takes_documents), quiet)


def _is_one_vector(X: dict[Any, Any], names: list[str]) -> bool:
    """Whether a column of vectors is given plain numbers, which makes `X` one row."""
    given = (X[name] for name in names if isinstance(X.get(name), list | tuple | np.ndarray))
    return any(len(values) and isinstance(values[0], Real) and math.isfinite(values[0]) for values in given)


def scores(model: Model, X: Any, scale: Scale, priors: Any, said: set[str] | None = None) -> Floats:
    if type(X) is not np.ndarray and type(X) is not list:
        score = partial(scores, model, scale=scale, priors=priors, said=set() if said is None else said)
        if library_of(X) == "dask":
            from deciban.distributed.scoring import score_partitions

            return score_partitions(X, score, len(model.all_classes))
        if is_stream(X):
            return np.concatenate([np.empty((0, len(model.all_classes))), *map(score, as_batches(X))])
    found = model.scorecard.scores(
        watched(model, batch_for(model, X), said), scale, priors_for(model, priors)
    )
    return with_declared(model, found, scale)


def with_declared(model: Model, scores: Floats, scale: Scale) -> Floats:
    return model.with_declared(scores, 0.0 if scale == "probability" else -np.inf)


def likeliest(model: Model, probabilities: Floats) -> Array:
    best: Any = probabilities.argmax(axis=1)
    labels = model.all_classes.array
    return (
        labels.take(best) if isinstance(best, np.ndarray) else best.map_blocks(labels.take, meta=labels[:0])
    )


def decisions(model: Model, X: Any, *rules: Any) -> tuple[Ints, Floats]:
    """`rules` are the rest of `decide`'s arguments."""
    said: set[str] = set()

    def answer(part: Any) -> tuple[Ints, Floats]:
        return decide(model, watched(model, batch_for(model, part), said), *rules)

    X = computed(X)
    answers = list(map(answer, as_batches(X) if is_stream(X) else [X])) or [answer([])]
    choices, probabilities = map(np.concatenate, zip(*answers, strict=True))
    return choices, probabilities


def by_batch(measure: Callable[[Model, Batch], Floats], model: Model, X: Any) -> Floats:
    """One number a row, for a table, a stream of them or a Dask table."""
    parts = prepared_batches(model, X) if is_stream(X) or library_of(X) == "dask" else [batch_for(model, X)]
    return np.concatenate([np.zeros(0), *(measure(model, batch) for batch in parts)])


def accuracy(model: Model, X: Any, y: Any, sample_weight: Any) -> float:
    examples = read_examples(as_batch(X, model.schema.takes_documents), y, sample_weight)
    if not len(examples.codes):
        raise DecibanError("there is no labelled row to score")
    truth = model.all_classes.places(examples.labels)[examples.codes]
    chosen = scores(model, examples.batch, "probability", None).argmax(axis=1)
    return float(np.average(chosen == truth, weights=examples.counts))
