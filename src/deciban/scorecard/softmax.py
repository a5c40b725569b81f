"""From joint log probabilities to posteriors."""

from typing import Literal, TypeAlias

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import exponentiate

Scale: TypeAlias = Literal["joint", "log", "probability"]


def log(values: Floats) -> Floats:
    """Of 0, minus infinity, with no warning."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def normalise(scores: Floats, fallback: Floats, scale: Scale) -> None:
    """In place. A row that every class rules out gets the `fallback` scores."""
    _subtract_max.sized(2 * scores.size)(scores, fallback)
    if scale == "log":
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    else:
        _make_shares.sized(50 + 2 * scores.size)(scores, scores.reshape(-1))


@kernel
def _subtract_max(scores: Floats, fallback: Floats) -> None:
    for row in range(len(scores)):
        line = scores[row]
        best = line[0]
        for label in range(1, len(line)):
            best = line[label] if line[label] > best else best
        if best == -np.inf:
            line = fallback
            for label in range(len(line)):
                best = max(best, line[label])
        for label in range(len(line)):
            scores[row, label] = line[label] - best


@kernel
def _make_shares(shares: Floats, flat: Floats) -> None:
    """From log ratios to each row's best. `flat` is `shares` as one run."""
    exponentiate(flat)
    for row in range(len(shares)):
        total = 0.0
        for label in range(shares.shape[1]):
            total += shares[row, label]
        total = 1 / total
        for label in range(shares.shape[1]):
            shares[row, label] *= total
