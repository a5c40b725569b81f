"""From probabilities to a label, or to "unsure"."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from deciban.columns.batch import Batch
from deciban.model.classes import Classes, checked_priors
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.errors import DecibanError

UNSURE = -1


def priors_for(model: Model, priors: Any = None, allowed: Any = None) -> Floats | None:
    """The shares to start from in place of the model's own, with 0 for a class that isn't allowed."""
    if priors is None and allowed is None:
        return None
    shares = model.scorecard.priors
    if priors is not None:
        shares = model.classes.shares(checked_priors(priors), model.class_counts)
    if allowed is not None:
        labels = allowed if isinstance(allowed, Iterable) and not isinstance(allowed, str) else [allowed]
        shares = shares * np.isin(np.arange(len(shares)), [model.classes.place(label) for label in labels])
        if not shares.any():
            raise DecibanError("allowed leaves no class to choose; name at least one with a prior above 0")
    return np.asarray(shares / shares.sum())


def decide(
    model: Model,
    batch: Batch,
    min_probability: Any = None,
    costs: Any = None,
    allowed: Any = None,
    priors: Any = None,
) -> tuple[Ints, Floats]:
    """The class of least expected cost for each row, or UNSURE, and the probabilities behind it."""
    if min_probability is not None and not (
        isinstance(min_probability, Real) and 0 <= float(min_probability) <= 1
    ):
        raise DecibanError(f"min_probability must be from 0 to 1, not {min_probability!r}")
    shares = priors_for(model, priors, allowed)
    probabilities = model.scorecard.scores(batch, "probability", shares)
    if costs is None:
        choices = probabilities.argmax(axis=1)
    else:
        expected = probabilities @ _cost_matrix(model.classes, costs)
        if shares is not None:
            expected[:, :-1][:, shares == 0] = np.inf
        choices = expected.argmin(axis=1)
        choices[choices == len(model.classes)] = UNSURE
    sure = model.scorecard.has_evidence(batch)
    if min_probability is not None:
        sure &= probabilities[np.arange(len(choices)), choices] >= min_probability - 1e-12
    return np.where(sure, choices, UNSURE), probabilities


def _cost_matrix(classes: Classes, costs: Any) -> Floats:
    """(true class, decision), with "unsure" as the last decision. An error that isn't named costs 1."""
    n = len(classes)
    matrix = np.column_stack((1 - np.eye(n), np.full(n, 1e300)))

    def decision(label: Any) -> int:
        return n if label is None else classes.place(label)

    try:
        if not isinstance(costs, Mapping):
            matrix[:, :n] = np.asarray(costs, float).reshape(n, n)
        for key, cost in sorted(costs.items(), key=_specific_last) if isinstance(costs, Mapping) else ():
            if isinstance(cost, Mapping):
                matrix[classes.place(key), [decision(label) for label in cost]] = list(cost.values())
            elif isinstance(key, tuple):
                matrix[classes.place(key[0]), decision(*key[1:])] = cost
            elif key is None:
                matrix[:, n] = cost
            else:
                matrix[classes.place(key), :n] = cost * (np.arange(n) != classes.place(key))
    except DecibanError:
        raise
    except (TypeError, ValueError, IndexError):
        matrix[:] = np.nan
    if not np.isfinite(matrix).all():
        raise DecibanError(
            f"costs must be {{(true label, decided label): cost}} or a {n} by {n} matrix, all finite"
        )
    return matrix


def _specific_last(item: tuple[Any, Any]) -> bool:
    return isinstance(item[0], tuple) or isinstance(item[1], Mapping)
