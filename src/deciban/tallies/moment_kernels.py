"""The loops that sum counts, values and squares to 28 digits or more.

Rows are summed in groups of one class. Each sum starts from a bound on its size, which is taken off at the
end. It is then larger than every addend, so finding a rounding error takes two subtractions, not five
(Dekker's Fast2Sum).
"""

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.lanes import (
    LANES,
    Lanes,
    every,
    higher,
    load,
    load_whole,
    lower,
    product_less,
    spread,
    square_root,
    store_whole,
)
from deciban.runtime.primitives import prefetch, sum_error

GROUP_ROWS = 64  # Rounding errors grow with its square.
_CACHED_VALUES = 1 << 16  # A larger tile would push the one before it out of the cache.
_COUNT, _SUM, _SQUARES = 0, 2 * LANES, 4 * LANES  # Where each starts in `sums`: high parts, then low.


@kernel
def add_moments(
    values: Array,
    labels: Ints,
    counts: Floats,
    bottom: float,
    top: float,
    least: float,
    as_flags: bool,
    order: Ints,
    ends: Ints,
    group: Floats,
    sums: Floats,
) -> bool:
    """Add the values whose size is from `bottom` up to `top`. Returns whether any was larger, or too low.

    With `counts` empty, each row counts once. `sums` is (blocks of columns, classes, 6 * LANES).
    """
    beyond, maybe_plain = False, not (len(counts) or bottom)
    for start in range(0, len(values), len(order)):
        tile, times = values[start : start + len(order)], counts[start:]
        _sort_by_class(labels[start : start + len(order)], order, ends)
        for block in range(len(sums)):
            first, left = 0, block * LANES
            for label in range(sums.shape[1]):
                while first < ends[label]:
                    rows, into = order[first : min(first + GROUP_ROWS, ends[label])], sums[block, label]
                    coming = _coming(tile, left, first)
                    if not (maybe_plain and _add_plain(tile, rows, left, top, least, as_flags, coming, into)):
                        beyond |= _add_weighted(
                            tile, rows, left, times, bottom, top, least, as_flags, coming, group, into
                        )
                    first += len(rows)
    return beyond


@kernel
def add_sums(sums: Floats, more: Floats) -> None:
    """Each is as `add_moments` leaves it, with the blocks and classes as one axis."""
    for line in range(len(sums)):
        for start in (_COUNT, _SUM, _SQUARES):
            _carry(sums[line], start, load_whole(more[line], start), load_whole(more[line], start + LANES))


@helper
def _sort_by_class(labels: Ints, order: Ints, ends: Ints) -> None:
    for label in range(len(ends)):
        ends[label] = 0
    for row in range(len(labels)):
        ends[np.uint32(labels[row] + 1)] += 1
    for label in range(1, len(ends)):
        ends[label] += ends[label - 1]
    for row in range(len(labels)):
        own = np.uint32(labels[row])
        order[ends[own]] = row
        ends[own] += 1


@helper
def _coming(tile: Array, left: int, n_done: int) -> tuple[int, int]:
    """Where to prefetch from, and by what steps, so that memory is asked for in its own order.

    Rows are read in their classes' order, which the processor can't foresee.
    """
    height, width = tile.shape
    row_step, column_step = tile.strides[0] // tile.itemsize, tile.strides[1] // tile.itemsize
    if column_step > row_step:  # The next block of columns.
        first = (left + LANES) * column_step if left + LANES < width else height
        return first + n_done * LANES // height * column_step + n_done * LANES % height, LANES
    if tile.size > _CACHED_VALUES:  # Further along each row.
        ahead = left + 2 * LANES if left + LANES < width else height * row_step
        return n_done * row_step + ahead, row_step
    return height * row_step + left * height + n_done * LANES, LANES  # The next tile.


@helper
def _add_plain(
    values: Array,
    rows: Ints,
    left: int,
    top: float,
    least: float,
    as_flags: bool,
    coming: tuple[int, int],
    sums: Floats,
) -> bool:
    """The usual case: every value is there, in the first band, once, and like the class's earlier ones.

    The bounds are guessed from those. If this isn't such a group, nothing is added.
    """
    # Room for 16 times the mean square so far. A looser bound would cost digits.
    squares_start = load_whole(sums, _SQUARES) * min(4.0, 16 * len(rows) / (sums[_COUNT] + 1))
    squares_start = squares_start + 2.0 * GROUP_ROWS * as_flags  # Flags may be rare, and add exactly anyway.
    is_restricted = as_flags or least > -np.inf
    total_start = square_root(squares_start * (4.0 * len(rows)))
    total, squares = total_start, squares_start
    total_low = squares_low = spread(0.0)
    for place in range(len(rows)):
        prefetch(values, coming[0] + place * coming[1])
        x = load(values[rows[place]], left)
        if is_restricted:
            x = np.where(x >= least, _flags(x) if as_flags else x, np.nan)
        total, total_low = _add(total, total_low, x)
        squares, squares_low = _add_product(squares, squares_low, x, x)
    squares = squares - squares_start
    if not every((squares_start * 0.9 >= squares) & (squares < 0.9 * top * top)):
        return False
    store_whole(sums, _COUNT, load_whole(sums, _COUNT) + float(len(rows)))
    _carry(sums, _SUM, total - total_start, total_low)
    _carry(sums, _SQUARES, squares, squares_low)
    return True


@helper
def _add_weighted(
    values: Array,
    rows: Ints,
    left: int,
    counts: Floats,
    bottom: float,
    top: float,
    least: float,
    as_flags: bool,
    coming: tuple[int, int],
    group: Floats,
    sums: Floats,
) -> bool:
    """Any group. A first pass finds the bounds, and leaves each row's values and counts in `group`."""
    lowest = largest = n = total = squares = spread(0.0)
    for place in range(len(rows)):
        x = load(values[rows[place]], left)
        if as_flags:
            x = _flags(x)
        lowest, largest = lower(x, lowest), higher(abs(x), largest)
        inside = (abs(x) >= bottom) & (abs(x) < top)
        x, count = (
            np.where(inside, x, 0.0),
            np.where(inside, counts[rows[place]] if len(counts) else 1.0, 0.0),
        )
        store_whole(group[place], 0, x)
        store_whole(group[place], LANES, count)
        n, total, squares = n + count, total + abs(count * x), squares + count * x * x
    n_start, total_start, squares_start = n * 1.25, total * 2.5, squares * 1.25
    n, total, squares = n_start, total_start, squares_start
    n_low = total_low = squares_low = spread(0.0)
    for place in range(len(rows)):
        prefetch(values, coming[0] + place * coming[1])
        x, count = load_whole(group[place], 0), load_whole(group[place], LANES)
        n, n_low = _add(n, n_low, count)
        total, total_low = _add_product(total, total_low, count, x)
        squares, squares_low = _add_product(squares, squares_low, count * x, x)
        squares_low = squares_low + product_less(count, x, count * x) * x
    _carry(sums, _COUNT, n - n_start, n_low)
    _carry(sums, _SUM, total - total_start, total_low)
    _carry(sums, _SQUARES, squares - squares_start, squares_low)
    return not every((largest < top) & (lowest >= least))


@helper
def _flags(x: Lanes) -> Lanes:
    return np.where(abs(x) < np.inf, np.where(x > 0.0, 1.0, 0.0), x)


@helper
def _add(high: Lanes, low: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """`high` must be at least as large as `x`."""
    total = high + x
    return total, low + (x - (total - high))


@helper
def _add_product(high: Lanes, low: Lanes, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    total = high + a * b
    return total, low + product_less(a, b, total - high)


@helper
def _carry(sums: Floats, start: int, high: Lanes, low: Lanes) -> None:
    """Add a group's pair of floats to the one in `sums`."""
    before = load_whole(sums, start)
    total, rest = before + high, sum_error(before, high) + (load_whole(sums, start + LANES) + low)
    store_whole(sums, start, total + rest)
    store_whole(sums, start + LANES, sum_error(total, rest))
