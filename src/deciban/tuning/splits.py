"""Growing a grid, one cut at a time, wherever the model's residuals differ most between its cells."""

from math import prod
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.tuning.leaves import EVERY_LEVEL, Leaves

_MOST_SPARSE_COLUMNS = 3
_MANY_LEVELS = 32

# For each column in a grid: the fine bins to cut above, the levels to set apart, or EVERY_LEVEL.
Grid = dict[int, frozenset[int]]


class Binned(NamedTuple):
    """The columns that may join a group, in their own terms' fine bins."""

    axes: list[Axis]
    bins: list[Ints]
    most_cells: int  # In a dense grid.


def coarse_bins(axis: Axis, marks: frozenset[int]) -> Ints:
    """The grid's bin for each fine bin, blank and left-out ones too."""
    if EVERY_LEVEL in marks:
        return np.arange(axis.size + 1, dtype=np.int32)
    coarse = np.empty(axis.size + 1, np.int32)
    if axis.cuts is None:
        coarse[:] = len(marks)
        for place, mark in enumerate(sorted(marks)):
            coarse[mark] = place
    else:
        coarse[:] = 0
        for place, mark in enumerate(sorted(marks), 1):
            coarse[mark + 1 :] = place
    coarse[axis.n_filled] = n_bins = _n_filled(axis, marks)
    coarse[-1] = n_bins + axis.has_blank
    return coarse


def _n_filled(axis: Axis, marks: frozenset[int]) -> int:
    return axis.n_filled if EVERY_LEVEL in marks else min(len(marks) + 1, axis.n_filled)


def n_cells(axes: list[Axis], grid: Grid) -> int:
    return prod(_n_filled(axes[column], marks) + axes[column].has_blank + 1 for column, marks in grid.items())


def grow(
    binned: Binned,
    columns: list[int],
    rows: Ints,
    sums: Floats,
    depth: int,
    most_columns: int,
    seed: list[int],
) -> Grid:
    """A grid over some of `columns`, from `rows` and their `sums`, as `Leaves` takes them.

    `seed` names columns to start with, where it takes both for either to show anything.
    """
    axes, bins = [binned.axes[column] for column in columns], np.empty((len(columns), len(rows)), np.int32)
    for column, into in zip(columns, bins, strict=True):
        binned.bins[column].take(rows, out=into, mode="wrap")
    leaves = Leaves(axes, bins, sums)
    grid: Grid = {}
    for level in range(depth):
        if level < len(seed):
            place = columns.index(seed[level])
            mark = EVERY_LEVEL if axes[place].cuts is None else middle_bin(axes[place], bins[place])
        else:
            place, mark, gain = leaves.best_cut()
            if not gain > (0.0 if grid else -1.0):
                break
        wider = grid | {place: grid.get(place, frozenset()) | {mark}}
        if wider == grid or not _fits(axes, wider, binned.most_cells):
            break
        grid = wider
        if len(grid) == most_columns:
            leaves.open[[other for other in range(len(axes)) if other not in grid]] = False
        leaves.open[place] = mark != EVERY_LEVEL
        leaves.cut(place, mark)
    return {columns[place]: marks for place, marks in grid.items()}


def middle_bin(axis: Axis, bins: Ints) -> int:
    """The fine bin to cut above for two halves as equal as can be."""
    below = np.cumsum(np.bincount(bins, minlength=axis.n_filled)[: axis.n_filled])
    return int(np.abs(below[:-1] - below[-1] / 2).argmin()) if len(below) > 1 else EVERY_LEVEL


def _fits(axes: list[Axis], grid: Grid, most_cells: int) -> bool:
    if n_cells(axes, grid) <= most_cells:
        return True
    many = any(EVERY_LEVEL in marks and axes[column].size > _MANY_LEVELS for column, marks in grid.items())
    return many and 1 < len(grid) <= _MOST_SPARSE_COLUMNS


def filled_in(axes: list[Axis], grid: Grid, most_cells: float, rng: np.random.Generator) -> Grid:
    """With evenly spaced cuts added to its numbers, so that blurring can follow a smooth surface."""
    numbers = [column for column in grid if axes[column].cuts is not None and axes[column].n_filled > 1]
    if not numbers:
        return grid
    growth = (most_cells / n_cells(axes, grid)) ** (1 / len(numbers))
    fuller = dict(grid)
    for column in numbers:
        size = len(grid[column]) + 2 + axes[column].has_blank
        if (extra := min(int(size * growth), 64) - size) > 0:
            even = (np.arange(extra) + rng.random()) / extra * (axes[column].n_filled - 1)
            fuller[column] = grid[column].union(even.astype(int).tolist())
    return fuller
