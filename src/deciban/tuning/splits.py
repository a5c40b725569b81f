"""Growing a grid, one cut at a time, wherever the model's residuals differ most between its cells."""

from math import prod

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import kernel
from deciban.scorecard.axes import Axis
from deciban.tuning.leaves import EVERY_LEVEL, best_cuts

# For each column in a grid: the fine bins to cut above, the levels to set apart, or EVERY_LEVEL.
Grid = dict[int, frozenset[int]]


class Binned:
    """The columns that may join a group, in their own terms' fine bins."""

    def __init__(self, axes: list[Axis], bins: list[Ints], most_cells: int) -> None:
        """`most_cells` is the limit on a dense grid."""
        self.axes, self.bins, self.most_cells = axes, np.array(bins, np.int32), most_cells
        self.columns = np.array(  # As `best_cuts` takes them.
            [(place, a.n_filled, a.cuts is not None, a.has_blank, 0, 0) for place, a in enumerate(axes)]
        )

    def coarsened(self, column: int, marks: frozenset[int], bins: Ints) -> Axis:
        """The column's axis in a grid. Fills `bins` with each row's."""
        fine = self.axes[column]
        if EVERY_LEVEL in marks:
            bins[:] = self.bins[column]
            return fine
        places, coarse = np.array(sorted(marks)), np.empty(fine.size + 1, np.int32)
        _coarsen.sized(len(bins))(self.bins[column], self.columns[column], places, coarse, bins)
        if fine.cuts is not None:
            return Axis(fine.column, cuts=fine.cuts[places], has_blank=fine.has_blank)
        return Axis(fine.column, fine.levels, None, fine.has_blank, coarse[: fine.n_filled])


@kernel
def _coarsen(fine: Ints, column: Ints, marks: Ints, coarse: Ints, bins: Ints) -> None:
    n_filled, is_ordered, has_blank = column[1], column[2], column[3]
    passed = 0
    for place in range(n_filled):
        is_mark = passed < len(marks) and marks[passed] == place
        coarse[place] = passed if is_ordered or is_mark else len(marks)
        passed += is_mark
    n_bins = min(len(marks) + 1, n_filled)
    coarse[n_filled], coarse[n_filled + has_blank] = n_bins, n_bins + has_blank
    for row in range(len(bins)):
        bins[row] = coarse[np.uint32(fine[row])]


def _n_filled(axis: Axis, marks: frozenset[int]) -> int:
    return axis.n_filled if EVERY_LEVEL in marks else min(len(marks) + 1, axis.n_filled)


def n_cells(axes: list[Axis], grid: Grid) -> int:
    return prod(_n_filled(axes[column], marks) + axes[column].has_blank + 1 for column, marks in grid.items())


def grow(
    binned: Binned, columns: Ints, rows: Ints, sums: Floats, depth: int, most_columns: int, pair: list[int]
) -> Grid:
    """A grid over some of `columns`, from `rows` and their `sums`, as `best_cuts` takes them.

    It starts by halving the first of `columns` if they are a `pair` that shows nothing one at a time.
    """
    first_cuts = [
        (place, EVERY_LEVEL if axis.cuts is None else middle_bin(axis, binned.bins[columns[place], rows]))
        for place, axis in enumerate(binned.axes[column] for column in columns[: len(pair)])
    ]
    limits = depth, most_columns, binned.most_cells
    grid: Grid = {}
    for place, mark in best_cuts(binned.bins, binned.columns[columns], rows, sums, first_cuts, *limits):
        column = int(columns[place])
        grid[column] = frozenset([mark]) if mark == EVERY_LEVEL else grid.get(column, frozenset()) | {mark}
    return dict(sorted(grid.items()))


def middle_bin(axis: Axis, bins: Ints) -> int:
    """The fine bin to cut above for two halves as equal as can be."""
    below = np.cumsum(np.bincount(bins, minlength=axis.n_filled)[: axis.n_filled])
    return int(np.abs(below[:-1] - below[-1] / 2).argmin()) if len(below) > 1 else EVERY_LEVEL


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
            start, spacing = rng.random(), (axes[column].n_filled - 1) / extra
            fuller[column] = grid[column].union([int((start + cut) * spacing) for cut in range(extra)])
    return fuller
