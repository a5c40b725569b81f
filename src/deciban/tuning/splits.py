"""Growing a grid, one cut at a time, wherever the model's residuals differ most between its cells."""

from math import prod
from typing import NamedTuple

import numpy as np

from deciban.families.axes import Axis
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.kernels import helper, kernel

_MOST_SPARSE_COLUMNS = 3
_MANY_LEVELS = 32
_MOST_LISTED_LEVELS = 500  # A group that sets some levels apart has to list the rest.
_DAMPING = 2.0
EVERY_LEVEL = -1

# For each column in a grid: the fine bins to cut above, the levels to set apart, or EVERY_LEVEL.
Grid = dict[int, frozenset[int]]


class Binned(NamedTuple):
    """The columns that may join a group, in their own terms' fine bins."""

    axes: list[Axis]
    bins: Ints  # (columns, rows)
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
    binned: Binned, columns: Ints, rows: Ints, sums: Floats, depth: int, most_columns: int, seed: list[int]
) -> Grid:
    """A grid over some of `columns`, from `rows`.

    `sums` is (rows, 4): two residuals, their squares' sum and their curvature. `seed` names columns to
    start with, where it takes both for either to show anything.
    """
    axes = [binned.axes[column] for column in columns.tolist()]
    bins = (
        binned.bins[columns].take(rows, axis=1)
        if len(columns) < len(binned.axes)
        else binned.bins.take(rows, axis=1)
    )
    filled = np.array([axis.n_filled for axis in axes])
    ordered = np.array([axis.cuts is not None for axis in axes])
    order, counter = np.empty_like(bins), np.empty(filled.max() + 3, np.int32)
    _sort_rows.sized(3 * bins.size)(bins, filled, counter, order)
    leaves, n_leaves = np.zeros(len(rows), np.int32), 1
    gains, marks = np.empty((2, len(axes))), np.empty(len(axes), np.int64)
    scratch, touched = np.empty((len(rows), 12), np.float32), np.empty(len(rows) + 1, np.int32)
    latest = np.empty((len(rows), 3), np.int32)
    open_columns = np.ones(len(axes), bool)
    grid: Grid = {}
    for level in range(depth):
        if level < len(seed):
            place = columns.tolist().index(seed[level])
            mark = middle_bin(axes[place], bins[place]) if ordered[place] else EVERY_LEVEL
        else:
            scan = _scan.sized(6 * bins.size)
            scan(
                order,
                bins,
                filled,
                ordered,
                open_columns,
                leaves,
                sums,
                scratch[:n_leaves],
                touched,
                gains,
                marks,
            )
            whole, place = divmod(int(gains.argmax()), len(axes))
            if not gains[whole, place] > (0.0 if grid else -1.0):
                break
            mark = EVERY_LEVEL if whole else int(marks[place])
        wider = grid | {place: grid.get(place, frozenset()) | {mark}}
        if wider == grid or not _fits(axes, wider, binned.most_cells):
            break
        grid = wider
        if len(grid) == most_columns:
            open_columns[[other for other in range(len(axes)) if other not in grid]] = False
        open_columns[place] = mark != EVERY_LEVEL
        if level + 1 < depth:
            n_leaves = _refine.sized(2 * len(rows))(
                order[place], bins[place], filled[place], ordered[place], mark, latest, n_leaves, leaves
            )
    return {int(columns[place]): marks for place, marks in grid.items()}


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


@kernel
def _sort_rows(bins: Ints, filled: Ints, counter: Ints, order: Ints) -> None:
    for column in range(len(bins)):
        own, n_bins = bins[column], filled[column] + 2
        for place in range(n_bins + 1):
            counter[place] = 0
        for row in range(len(own)):
            counter[np.uint32(own[row] + 1)] += 1
        for place in range(n_bins):
            counter[place + 1] += counter[place]
        for row in range(len(own)):
            order[column, np.uint32(counter[np.uint32(own[row])])] = row
            counter[np.uint32(own[row])] += 1


@helper
def _worth(a: float, b: float, squares: float, curvature: float) -> float:
    """A cell's Newton gain, less what its rows would gain by chance."""
    return (a * a + b * b - squares) / (abs(curvature) + _DAMPING)


@kernel
def _scan(
    order: Ints,
    bins: Ints,
    filled: Ints,
    ordered: Flags,
    open_columns: Flags,
    leaves: Ints,
    sums: Floats,
    cells: Floats,
    touched: Ints,
    gains: Floats,
    marks: Ints,
) -> None:
    """For each column, the best single mark and its gain, and for categories the gain of every level apart.

    A row of `cells` holds a leaf's four totals, those of its rows passed so far, its worth undivided, its
    gain at the last cut, and whether the current bin has touched it.
    """
    for leaf in range(len(cells)):
        for stat in range(4):
            cells[leaf, stat] = 0.0
    for row in range(len(leaves)):
        for stat in range(4):
            cells[np.uint32(leaves[row]), stat] += sums[row, stat]
    undivided = 0.0
    for leaf in range(len(cells)):
        cells[leaf, 8] = _worth(cells[leaf, 0], cells[leaf, 1], cells[leaf, 2], cells[leaf, 3])
        undivided += cells[leaf, 8]
    for column in range(len(order)):
        gains[0, column] = gains[1, column] = -np.inf
        if not open_columns[column]:
            continue
        for leaf in range(len(cells)):
            for stat in (4, 5, 6, 7, 9, 10):
                cells[leaf, stat] = 0.0
        rows, own, is_ordered = order[column], bins[column], ordered[column]
        gain, apart, place = 0.0, -undivided, 0
        while place < len(rows):
            current, n_touched = own[np.uint32(rows[place])], 0
            if is_ordered and current >= filled[column] - 1:
                break
            while place < len(rows) and own[np.uint32(rows[place])] == current:
                row = np.uint32(rows[place])
                cell, added = cells[np.uint32(leaves[row])], sums[row]
                touched[n_touched] = leaves[row]
                n_touched += cell[10] == 0
                cell[4], cell[5], cell[6], cell[7] = (
                    cell[4] + added[0],
                    cell[5] + added[1],
                    cell[6] + added[2],
                    cell[7] + added[3],
                )
                cell[10] = 1.0
                place += 1
            gain = gain if is_ordered else 0.0
            for leaf in touched[:n_touched]:
                cell = cells[np.uint32(leaf)]
                inside = _worth(cell[4], cell[5], cell[6], cell[7])
                rest = _worth(cell[0] - cell[4], cell[1] - cell[5], cell[2] - cell[6], cell[3] - cell[7])
                change = inside + rest - cell[8]
                gain += change - cell[9]
                cell[10] = 0.0
                if is_ordered:
                    cell[9] = change
                else:
                    apart += inside
                    cell[4] = cell[5] = cell[6] = cell[7] = 0.0
            if current < filled[column] <= _MOST_LISTED_LEVELS and gain > gains[0, column] + 1e-6:
                gains[0, column], marks[column] = gain, current
        if not is_ordered:
            gains[1, column] = apart + 1e-6


@kernel
def _refine(
    order: Ints,
    bins: Ints,
    n_filled: int,
    is_ordered: bool,
    mark: int,
    latest: Ints,
    n_leaves: int,
    leaves: Ints,
) -> int:
    """Split each leaf at `mark`, blanks apart. Returns the new number of leaves.

    `latest` holds for each old leaf the part last met, its new leaf, and the new leaf of its main part.
    """
    for leaf in range(n_leaves):
        latest[leaf, 0] = latest[leaf, 2] = -1
    count = 0
    for row in order:
        part, leaf = bins[row], latest[np.uint32(leaves[row])]
        if mark != EVERY_LEVEL and part < n_filled and (part > mark if is_ordered else part != mark):
            if leaf[2] < 0:
                leaf[2], count = count, count + 1
            leaves[row] = leaf[2]
            continue
        part = max(part, np.int32(mark))
        if leaf[0] != part:
            leaf[0], leaf[1], count = part, count, count + 1
        leaves[row] = leaf[1]
    return count
