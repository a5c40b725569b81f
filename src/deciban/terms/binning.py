"""Counts over the bins of a group's axes, with any of the axes summed out."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.tallies.cells import CellCounts, sum_equal
from deciban.tallies.grid import cuts_between, quantile_ends


class Entries(NamedTuple):
    """Counts by bin and class, in no order. A value that is left out has its axis's bin `size`."""

    axes: tuple[Axis, ...]
    bins: Ints  # (axes, entries)
    classes: Ints
    counts: Floats
    n_classes: int

    def marginal(self, kept: Flags) -> tuple[Ints, Floats]:
        """The occupied cells of the `kept` axes, and their (cells, classes) counts.

        Every row that has those axes counts, whatever it lacks on the others.
        """
        left_out = np.array([[axis.size] for axis in self.axes], np.int32)
        whole = (self.bins[kept] < left_out[kept]).all(axis=0)
        bins = np.where(kept[:, None], self.bins[:, whole], left_out)
        bins, classes, counts = sum_equal(bins, self.classes[whole], self.counts[whole])
        is_first = np.diff(bins, prepend=-1).any(axis=0)
        table = np.zeros((is_first.sum(), self.n_classes))
        table[np.cumsum(is_first) - 1, classes] = counts
        return bins[:, is_first], table

    def dense(self) -> Floats:
        """(bins + 1, ..., classes), with what is left out in the last bin of each axis."""
        shape = (*(axis.size + 1 for axis in self.axes), self.n_classes)
        places = np.ravel_multi_index((*self.bins, self.classes), shape)
        return np.bincount(places, self.counts, prod(shape)).astype(np.float64, copy=False).reshape(shape)


def binned(tally: CellCounts, axes: Sequence[Axis], n_classes: int) -> Entries:
    bins = np.empty(tally.cells.shape, np.int32)
    for place, (axis, levels) in enumerate(zip(axes, tally.levels, strict=True)):
        if isinstance(levels, list):
            filled = np.arange(len(levels)) if levels is axis.levels else axis.bins_of_levels(levels)
        else:
            filled = np.searchsorted(np.asarray(axis.cuts), levels, side="right")
        bins[place] = np.append(filled, axis.n_filled)[tally.cells[place]]
    return Entries(tuple(axes), bins, tally.classes, tally.counts, n_classes)


def quantile_cuts(tally: CellCounts, place: int, n_bins: int) -> Floats:
    """Cuts for bins of about equal count along one numeric axis."""
    levels = np.asarray(tally.levels[place], np.float64)
    return cuts_between(levels, tally.shifts[place], quantile_ends(tally.totals(place), n_bins))


def group_name(columns: Sequence[str]) -> str:
    return " × ".join(columns)
