"""From counts to the textbook's probabilities."""

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.runtime.kernels import helper


def laplace(counts: Floats, alpha: float, n_cells: float | None = None) -> Floats:
    """P(cell | class) from (cells, classes, ...) counts. `n_cells` includes any that aren't listed."""
    return smoothed(counts, counts.sum(axis=0), alpha, n_cells or len(counts))


@helper
def smoothed(counts: Floats, totals: Floats, alpha: float, n_cells: float) -> Floats:
    """The same for some cells, or for one. A class with no counts at all is uniform, even at `alpha=0`."""
    added = alpha * (totals > 0) + (totals <= 0)
    shares: Floats = (counts + added) / np.maximum(totals + added * n_cells, 1e-300)
    return shares


def draw(shares: Floats, labels: Ints, rng: Rng) -> Ints:
    """For each label, a cell drawn from its column of (cells, classes) `shares`."""
    cells = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        cells[rows] = rng.choice(len(shares), len(rows), p=shares[:, label] / shares[:, label].sum())
    return cells
