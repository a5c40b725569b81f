"""The loops that sum counts, values and squares to 28 digits or more.

Rows are summed in groups of one class. Each sum starts from a bound on its size, which is taken off at the
end. It is then larger than every addend, so finding a rounding error takes two subtractions, not five
(Dekker's Fast2Sum).
"""

from typing import TypeAlias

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
    product_less,
    spread,
    square_root,
    store_whole,
)
from deciban.runtime.primitives import prefetch, sum_error

GROUP_ROWS = 64  # Rounding errors grow with its square.
_CACHED_VALUES = 1 << 16  # A larger tile would push the one before it out of the cache.
_COUNT, _SUM, _SQUARES = 0, 2 * LANES, 4 * LANES  # Where each starts in `sums`: high parts, then low.

Limits: TypeAlias = tuple[float, float, float, bool]  # `bottom`, `top`, `least` and `as_flags`, as below.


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
    beyond, is_usual = False, not (len(counts) or bottom)
    limits = bottom, top, least, as_flags
    for start in range(0, len(values), len(order)):
        tile, times = values[start : start + len(order)], counts[start:]
        _sort_by_class(labels[start : start + len(order)], order, ends)
        for block in range(len(sums)):
            first, left, was_whole = 0, block * LANES, True
            for label in range(sums.shape[1]):
                while first < ends[label]:
                    rows, into = order[first : min(first + GROUP_ROWS, ends[label])], sums[block, label]
                    coming = _coming(tile, left, first)
                    if not (is_usual and was_whole and _add_usual(tile, rows, left, limits, coming, into)):
                        n, squares, largest = _copy_group(tile, rows, left, times, limits, coming, group)
                        _add_group(group[: len(rows)], len(counts) > 0, n, squares, into)
                        beyond, was_whole = beyond or not every(largest < top), every(n >= float(len(rows)))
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
def _add_usual(
    values: Array, rows: Ints, left: int, limits: Limits, coming: tuple[int, int], sums: Floats
) -> bool:
    """The usual case: every value is there, in the first band, once, and like the class's earlier ones.

    The bounds are guessed from those. If this isn't such a group, nothing is added.
    """
    _, top, least, as_flags = limits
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
def _copy_group(
    values: Array,
    rows: Ints,
    left: int,
    counts: Floats,
    limits: Limits,
    coming: tuple[int, int],
    group: Floats,
) -> tuple[Lanes, Lanes, Lanes]:
    """Leave each row's values and their counts in `group`, as 0 outside the band.

    Returns the count, the sum of squares, and the largest size: infinity, if a value is too low.
    """
    bottom, top, least, as_flags = limits
    n = squares = largest = spread(0.0)
    for place in range(len(rows)):
        prefetch(values, coming[0] + place * coming[1])
        x = load(values[rows[place]], left)
        if as_flags or least > -np.inf:
            x = np.where(x < least, np.inf, _flags(x) if as_flags else x)
        largest, inside = higher(abs(x), largest), (abs(x) >= bottom) & (abs(x) < top)
        x, count = (
            np.where(inside, x, 0.0),
            np.where(inside, counts[rows[place]] if len(counts) else 1.0, 0.0),
        )
        store_whole(group[place], 0, x)
        store_whole(group[place], LANES, count)
        n, squares = n + count, squares + count * x * x
    return n, squares, largest


@helper
def _add_group(group: Floats, is_weighted: bool, n: Lanes, squares: Lanes, sums: Floats) -> None:
    """Any group, given its rounded count and sum of squares, from which the bounds follow."""
    if every(n < 5e-324):  # No value is in the band.
        return
    total_start, squares_start = square_root(n) * square_root(squares) * 2.5, squares * 1.25
    total, squares = total_start, squares_start
    n_low = total_low = squares_low = spread(0.0)
    if is_weighted:  # A loop for each sum, since there aren't registers for them all.
        n = n_start = n * 1.25
        for place in range(len(group)):
            n, n_low = _add(n, n_low, load_whole(group[place], LANES))
        n = n - n_start
        for place in range(len(group)):
            x, count = load_whole(group[place], 0), load_whole(group[place], LANES)
            total, total_low = _add_product(total, total_low, count, x)
        for place in range(len(group)):
            x, count = load_whole(group[place], 0), load_whole(group[place], LANES)
            squares, lost = _add_product(squares, product_less(count, x, count * x) * x, count * x, x)
            squares_low = squares_low + lost
    else:
        for place in range(len(group)):
            x = load_whole(group[place], 0)
            total, total_low = _add(total, total_low, x)
            squares, squares_low = _add_product(squares, squares_low, x, x)
    _carry(sums, _COUNT, n, n_low)
    _carry(sums, _SUM, total - total_start, total_low)
    _carry(sums, _SQUARES, squares - squares_start, squares_low)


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
