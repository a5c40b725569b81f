"""Growing a grid on some rows: they are sorted by each column, and divided into the grid's leaves."""

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import helper, kernel

EVERY_LEVEL = -1

_MOST_LISTED_LEVELS = 500  # A group that sets some levels apart has to list the rest.
# A grid with too many cells to hold them all is allowed on a few columns, if one has many levels.
_MOST_SPARSE_COLUMNS, _MANY_LEVELS = 3, 32
_NEW_COLUMNS = 8  # That are tried for one cut, in turn. Trying them all is slower, and no better.
_MOST_RUNS = 32  # Of a number: the places where a cut is tried.
_DAMPING = np.float32(2)
_TIE = 1e-3  # Gains this close are equal, so that rounding can't choose between two cuts.
_ZERO = np.float64(0)  # A plain 0.0 would add in float32 when interpreted, and in float64 when compiled.
# A leaf's row of `cells`: its four sums, those of its rows that the scan has passed, its worth undivided,
# its gain at the last cut, and whether the current bin has a row in it.
_PASSED, _WORTH, _GAIN, _TOUCHED, _WIDTH = 4, 8, 9, 10, 12
# A column's row of `columns`: its place among all columns, its bins other than the blank one, whether they
# are ordered, whether it has a blank one, how many cuts it has so far (or EVERY_LEVEL), and whether it may
# have the next.
_PLACE, _FILLED, _ORDERED, _BLANK, _CUTS, _OPEN = range(6)


def best_cuts(
    bins: Ints,
    columns: Ints,
    rows: Ints,
    sums: Floats,
    first_cuts: list[tuple[int, int]],
    depth: int,
    most_columns: int,
    most_cells: int,
) -> list[list[int]]:
    """Up to `depth` cuts, each a place in `columns` and a mark: the bin to cut above, or to set apart.

    `bins` is (all columns, all rows). `sums` is (`rows`, 4): two residuals, their squares, and the curvature.
    """
    cuts = np.zeros((depth, 2), np.int64)
    for level, cut in enumerate(first_cuts):
        cuts[level] = cut
    order, runs = (
        np.empty((len(columns), len(rows)), np.uint32),
        np.empty((len(columns), len(rows), 2), np.int32),
    )
    counter = np.empty(columns[:, _FILLED].max() + 3, np.int32)
    _sort_rows.sized(4 * order.size)(bins, columns, rows, len(first_cuts), counter, order, runs)
    cells, leaves = np.empty((len(rows), _WIDTH), np.float32), np.zeros((5, len(rows) + 1), np.int32)
    found = _grow.sized(3 * order.size * depth)(
        order, runs, columns, sums, len(first_cuts), most_columns, most_cells, cells, leaves, cuts
    )
    return list(cuts[:found].tolist())


@kernel
def _sort_rows(
    bins: Ints, columns: Ints, rows: Ints, n_given: int, counter: Ints, order: Ints, runs: Ints
) -> None:
    """Each of a column's `runs` is where some rows end in its `order`, and their highest bin.

    A run is one bin, or several thin bins of a number: a cut may fall only between two runs.
    """
    for column in range(len(order)):
        own, n_filled = bins[columns[column, _PLACE]], columns[column, _FILLED]
        for place in range(n_filled + 2):
            counter[place] = 0
        for row in rows:
            counter[np.uint32(own[np.uint64(row)])] += 1
        shortest = len(rows) // _MOST_RUNS if columns[column, _ORDERED] and column >= n_given else 0
        passed = start = n_runs = 0
        for place in range(n_filled + 2):
            passed, counter[place] = passed + counter[place], passed
            if passed > start + (shortest if place < n_filled - 1 else 0):
                runs[column, n_runs, 0], runs[column, n_runs, 1] = passed, place
                start, n_runs = passed, n_runs + 1
        for row in range(len(rows)):
            at = np.uint32(own[np.uint64(rows[row])])
            order[column, np.uint32(counter[at])] = row
            counter[at] += 1


@kernel
def _grow(
    order: Ints,
    runs: Ints,
    columns: Ints,
    sums: Floats,
    n_given: int,
    most_columns: int,
    most_cells: int,
    cells: Floats,
    leaves: Ints,
    cuts: Ints,
) -> int:
    """Fill `cuts`, after the first `n_given`, and return how many there are."""
    leaf_of, n_leaves, n_used = leaves[0, : len(sums)], 1, 0
    for level in range(len(cuts)):
        column, mark = cuts[level, 0], cuts[level, 1]
        if level >= n_given:
            for turn in range(len(columns)):
                own = columns[(level * _NEW_COLUMNS + turn) % len(columns)]
                may_join = n_used < most_columns and turn < _NEW_COLUMNS
                own[_OPEN] = own[_CUTS] > 0 or (own[_CUTS] == 0 and may_join)
            column, mark, gain = _best_cut(order, runs, columns, leaf_of, sums, cells[:n_leaves], leaves[1])
            if not gain > (_TIE if level else -1.0):
                return level
        for earlier in range(level):
            if cuts[earlier, 0] == column and cuts[earlier, 1] == mark:
                return level
        own = columns[column]
        n_used += own[_CUTS] == 0
        own[_CUTS] = EVERY_LEVEL if mark == EVERY_LEVEL else own[_CUTS] + 1
        if not _fits(columns, n_used, most_cells):
            return level
        cuts[level, 0], cuts[level, 1] = column, mark
        n_leaves = _refine(order[column], runs[column], own, mark, leaves[2:, :n_leaves], leaf_of)
    return len(cuts)


@helper
def _fits(columns: Ints, n_used: int, most_cells: int) -> bool:
    n_cells, has_many_levels = 1.0, False
    for own in columns:
        if own[_CUTS]:
            whole = own[_CUTS] == EVERY_LEVEL
            n_cells *= (own[_FILLED] if whole else own[_CUTS] + 1) + own[_BLANK] + 1
            has_many_levels |= whole and own[_FILLED] + own[_BLANK] > _MANY_LEVELS
    return n_cells <= most_cells or (has_many_levels and 1 < n_used <= _MOST_SPARSE_COLUMNS)


@helper
def _worth(a: float, b: float, squares: float, curvature: float) -> float:
    """A cell's Newton gain, less what its rows would gain by chance."""
    return (a * a + b * b - squares) / (abs(curvature) + _DAMPING)  # type: ignore[return-value]


@helper
def _add_sums(cell: Floats, at: int, sums: Floats) -> None:
    a, b, c, d = cell[at] + sums[0], cell[at + 1] + sums[1], cell[at + 2] + sums[2], cell[at + 3] + sums[3]
    cell[at], cell[at + 1], cell[at + 2], cell[at + 3] = a, b, c, d


@helper
def _best_cut(
    order: Ints,
    runs: Ints,
    columns: Ints,
    leaf_of: Ints,
    sums: Floats,
    cells: Floats,
    touched: Ints,
) -> tuple[int, int, float]:
    """The column, the mark and the gain."""
    for cell in range(len(cells)):
        cells[cell, 0] = cells[cell, 1] = cells[cell, 2] = cells[cell, 3] = 0.0
    for row in range(len(leaf_of)):
        _add_sums(cells[np.uint32(leaf_of[row])], 0, sums[row])
    undivided = _ZERO
    for cell in range(len(cells)):
        cells[cell, _WORTH] = _worth(cells[cell, 0], cells[cell, 1], cells[cell, 2], cells[cell, 3])
        undivided += cells[cell, _WORTH]
    best_column, best_mark, best = 0, 0, -np.inf
    for column in range(len(order)):
        own = columns[column]
        if not own[_OPEN]:
            continue
        for cell in range(len(cells)):
            _start_again(cells[cell])
        gain, mark, apart = _scan_column(
            order[column], runs[column], own[_FILLED], own[_ORDERED] > 0, leaf_of, sums, cells, touched
        )
        if not own[_ORDERED] and apart - undivided > gain - _TIE:
            gain, mark = apart - undivided, EVERY_LEVEL
        if gain > best + _TIE:
            best_column, best_mark, best = column, mark, gain
    return best_column, best_mark, best


@helper
def _start_again(cell: Floats) -> None:
    cell[_PASSED] = cell[_PASSED + 1] = cell[_PASSED + 2] = cell[_PASSED + 3] = cell[_GAIN] = cell[
        _TOUCHED
    ] = 0.0


@helper
def _scan_column(
    order: Ints,
    runs: Ints,
    n_filled: int,
    is_ordered: bool,
    leaf_of: Ints,
    sums: Floats,
    cells: Floats,
    touched: Ints,
) -> tuple[float, int, float]:
    """Passes the rows a run at a time. Only the leaves that a run touches change their gain."""
    best, mark, gain, apart, start = _ZERO - np.inf, 0, _ZERO, _ZERO, 0
    for run in range(len(runs)):
        if start == len(order) or (is_ordered and runs[run, 1] >= n_filled - 1):
            break
        end, current, n_touched = runs[run, 0], runs[run, 1], np.uint32(0)
        for row in order[start:end]:
            leaf = np.uint32(leaf_of[row])
            cell, touched[n_touched] = cells[leaf], leaf
            n_touched += np.uint32(cell[_TOUCHED] == 0)
            cell[_TOUCHED] = 1.0
            _add_sums(cell, _PASSED, sums[row])
        start = int(end)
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
        if (
            (start < len(order) or not is_ordered)
            and current < n_filled <= _MOST_LISTED_LEVELS
            and gain > best + _TIE
        ):
            best, mark = gain, int(current)
    return best, mark, apart


@helper
def _refine(order: Ints, runs: Ints, column: Ints, mark: int, latest: Ints, leaf_of: Ints) -> int:
    """Split each leaf at `mark`, blanks apart. Returns the new number of leaves.

    `latest` holds for each old leaf the part last met, its new leaf, and the new leaf of its main part.
    """
    for old in range(latest.shape[1]):
        latest[0, old] = latest[2, old] = -1
    count, n_filled, is_ordered = 0, column[_FILLED], column[_ORDERED] > 0
    run = 0
    for place in range(len(order)):
        run += place == runs[run, 0]
        row = order[place]
        part, leaf = runs[run, 1], np.uint32(leaf_of[row])
        if mark != EVERY_LEVEL and part < n_filled and (part > mark if is_ordered else part != mark):
            if latest[2, leaf] < 0:
                latest[2, leaf], count = count, count + 1
            leaf_of[row] = latest[2, leaf]
            continue
        part = max(part, np.int32(mark))
        if latest[0, leaf] != part:
            latest[0, leaf], latest[1, leaf], count = part, count, count + 1
        leaf_of[row] = latest[1, leaf]
    return count
