"""Some rows, sorted by each column and divided into the leaves of a growing grid."""

import numpy as np

from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.scorecard.axes import Axis

EVERY_LEVEL = -1

_MOST_LISTED_LEVELS = 500  # A group that sets some levels apart has to list the rest.
_DAMPING = np.float32(2)
_ZERO = np.float64(0)  # A plain 0.0 would add in float32 when interpreted, and in float64 when compiled.
# A leaf's row of `cells`: its four sums, those of its rows that the scan has passed, its worth undivided,
# its gain at the last cut, and whether the current bin has a row in it.
_PASSED, _WORTH, _GAIN, _TOUCHED, _WIDTH = 4, 8, 9, 10, 12


class Leaves:
    def __init__(self, axes: list[Axis], bins: Ints, sums: Floats) -> None:
        """`bins` is (columns, rows). `sums` is (rows, 4): two residuals, their squares, and the curvature."""
        self.bins, self._sums = bins, sums
        self.open = np.ones(len(axes), bool)  # The columns that may still be cut.
        self._filled = np.array([axis.n_filled for axis in axes])
        self._ordered = np.array([axis.cuts is not None for axis in axes])
        self._order = np.empty_like(bins)
        _sort_rows.sized(3 * bins.size)(
            bins, self._filled, np.empty(self._filled.max() + 3, np.int32), self._order
        )
        self._leaf_of, self._count = np.zeros(len(sums), np.int32), 1

    def best_cut(self) -> tuple[int, int, float]:
        """The column, the mark in it, and the gain."""
        gains, marks = np.empty((2, len(self.bins))), np.empty(len(self.bins), np.int64)
        scratch = np.empty((self._count, _WIDTH), np.float32), np.empty(self._count + 1, np.int32)
        columns = self._order, self.bins, self._filled, self._ordered, self.open
        _scan.sized(6 * self.bins.size)(*columns, self._leaf_of, self._sums, *scratch, gains, marks)
        whole, column = divmod(int(gains.argmax()), len(marks))
        return column, EVERY_LEVEL if whole else int(marks[column]), float(gains[whole, column])

    def cut(self, column: int, mark: int) -> None:
        own = self._order[column], self.bins[column], self._filled[column], self._ordered[column]
        latest = np.full((self._count, 3), -1, np.int32)
        self._count = _refine.sized(2 * len(self._sums))(*own, mark, latest, self._leaf_of)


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
    return (a * a + b * b - squares) / (abs(curvature) + _DAMPING)  # type: ignore[return-value]


@helper
def _add_sums(cell: Floats, at: int, sums: Floats) -> None:
    a, b, c, d = cell[at] + sums[0], cell[at + 1] + sums[1], cell[at + 2] + sums[2], cell[at + 3] + sums[3]
    cell[at], cell[at + 1], cell[at + 2], cell[at + 3] = a, b, c, d


@kernel
def _scan(
    order: Ints,
    bins: Ints,
    filled: Ints,
    ordered: Flags,
    open_columns: Flags,
    leaf_of: Ints,
    sums: Floats,
    cells: Floats,
    touched: Ints,
    gains: Floats,
    marks: Ints,
) -> None:
    """For each column, the best single mark and its gain, and for categories that of every level apart."""
    for cell in range(len(cells)):
        cells[cell, 0] = cells[cell, 1] = cells[cell, 2] = cells[cell, 3] = 0.0
    for row in range(len(leaf_of)):
        _add_sums(cells[np.uint32(leaf_of[row])], 0, sums[row])
    undivided = _ZERO
    for cell in range(len(cells)):
        cells[cell, _WORTH] = _worth(cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3])
        undivided += cells[cell, _WORTH]
    for column in range(len(order)):
        gains[0, column] = gains[1, column] = -np.inf
        if open_columns[column]:
            for cell in range(len(cells)):
                _start_again(cells[cell])
            best, mark, apart = _scan_column(
                order[column], bins[column], filled[column], ordered[column], leaf_of, sums, cells, touched
            )
            gains[0, column], marks[column] = best, mark
            gains[1, column] = -np.inf if ordered[column] else apart - undivided + 1e-6


@helper
def _start_again(cell: Floats) -> None:
    cell[_PASSED] = cell[_PASSED + 1] = cell[_PASSED + 2] = cell[_PASSED + 3] = cell[_GAIN] = cell[
        _TOUCHED
    ] = 0.0


@helper
def _scan_column(
    order: Ints,
    bins: Ints,
    n_filled: int,
    is_ordered: bool,
    leaf_of: Ints,
    sums: Floats,
    cells: Floats,
    touched: Ints,
) -> tuple[float, int, float]:
    """Passes the rows a bin at a time. Only the leaves that a bin touches change their gain."""
    best, mark, gain, apart, place = _ZERO - np.inf, 0, _ZERO, _ZERO, 0
    while place < len(order):
        current, n_touched = bins[np.uint32(order[place])], 0
        if is_ordered and current >= n_filled - 1:
            break
        while place < len(order) and bins[np.uint32(order[place])] == current:
            row = np.uint32(order[place])
            cell, touched[n_touched] = cells[np.uint32(leaf_of[row])], leaf_of[row]
            n_touched += cell[_TOUCHED] == 0
            cell[_TOUCHED] = 1.0
            _add_sums(cell, _PASSED, sums[row])
            place += 1
        gain = gain if is_ordered else _ZERO
        for leaf in touched[:n_touched]:
            cell = cells[np.uint32(leaf)]
            a, b, c, d = cell[_PASSED], cell[_PASSED + 1], cell[_PASSED + 2], cell[_PASSED + 3]
            inside = _worth(a, b, c, d)
            change = inside + _worth(cell[0] - a, cell[1] - b, cell[2] - c, cell[3] - d) - cell[_WORTH]
            gain, apart = gain + change - cell[_GAIN], apart + inside
            cell[_GAIN], cell[_TOUCHED] = change, 0.0
            if not is_ordered:
                _start_again(cell)
        if current < n_filled <= _MOST_LISTED_LEVELS and gain > best + 1e-6:
            best, mark = gain, int(current)
    return best, mark, apart


@kernel
def _refine(
    order: Ints, bins: Ints, n_filled: int, is_ordered: bool, mark: int, latest: Ints, leaf_of: Ints
) -> int:
    """Split each leaf at `mark`, blanks apart. Returns the new number of leaves.

    `latest` holds for each old leaf the part last met, its new leaf, and the new leaf of its main part.
    """
    count = 0
    for row in order:
        part, leaf = bins[row], latest[np.uint32(leaf_of[row])]
        if mark != EVERY_LEVEL and part < n_filled and (part > mark if is_ordered else part != mark):
            if leaf[2] < 0:
                leaf[2], count = count, count + 1
            leaf_of[row] = leaf[2]
            continue
        part = max(part, np.int32(mark))
        if leaf[0] != part:
            leaf[0], leaf[1], count = part, count, count + 1
        leaf_of[row] = leaf[1]
    return count
