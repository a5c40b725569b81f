"""Finding two columns that matter only together, as in exclusive or. One cut at a time can't see them."""

from math import log, sqrt

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.tuning.splits import Binned, middle_bin

_MOST_COLUMNS = 2500


def hidden_pair(binned: Binned, rows: Ints, sums: Floats, rng: np.random.Generator) -> list[int]:
    """The pair whose halves' product follows the residuals best, if that is beyond chance; else none."""
    if len(binned.axes) < 2 or len(rows) < 8:
        return []
    columns = np.sort(rng.permutation(len(binned.axes))[:_MOST_COLUMNS])
    halves = np.empty((len(columns), len(rows)), np.float32)
    for column, half in zip(columns.tolist(), halves, strict=True):
        axis, bins = binned.axes[column], binned.bins[column].take(rows)
        if axis.cuts is not None:
            half[:] = bins > middle_bin(axis, bins)
        else:
            half[:] = (rng.permutation(axis.size + 1) % 2 if axis.size > 2 else np.arange(3) % 2).take(bins)
    halves -= halves.mean(axis=1, keepdims=True)
    squares = halves * halves
    # Both the seen and the expected variance, so that one surprising row can't make a pair.
    variance = (squares * (sums[:, 2] + np.abs(sums[:, 3]))) @ squares.T / 2 + 1e-3
    strength = (
        sum(((halves * residuals) @ halves.T) ** 2 for residuals in sums.T[:2] if residuals.any()) / variance
    )
    np.fill_diagonal(strength, 0)
    first_of_ties = np.argmax(strength > 0.999 * strength.max())  # So that rounding can't choose.
    pair = np.unravel_index(first_of_ties, strength.shape)
    return columns[list(pair)].tolist() if sqrt(strength[pair]) > sqrt(4 * log(len(columns))) + 1.5 else []
