"""Counting several columns of measurements in one pass over their rows.

A long column of many different values has a coarse grid, where nearly every value falls in a short run of
cells. Those need no numbering: a value's place is read from its bits. The strays are counted afterwards.
"""

from typing import TypeAlias

import numpy as np

from deciban.columns.batch import NumberRows
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.lanes import LANES, load, store_whole
from deciban.runtime.primitives import prefetch
from deciban.runtime.threads import split_by
from deciban.tallies.cells import CellCounts, add_counts, count_into, from_dense
from deciban.tallies.coding import KEPT_CELLS, first_shift, on_kept_grid, shift_sample

_WINDOW = KEPT_CELLS * 5 // 4  # Cells of each sign.
_ZERO, _BLANK, _STRAY = range(2 * _WINDOW, 2 * _WINDOW + 3)  # The places after both windows.
_SIGN = np.uint64(1 << 63)
_RUN_ROWS, _TILE_ROWS = 1 << 16, 64
_MOST_SHIFT = 50  # With more, a window would reach the bits of infinity.
_MOST_STRAYS = 0.05  # As a share of the rows.

Strays: TypeAlias = tuple[Ints, Array]  # Their rows and their values.


def count_measurements(
    numbers: NumberRows, labels: Ints, counts: Floats | None, n_classes: int
) -> list[CellCounts | None]:
    """None for a column that has few different values, many strays, or an infinity."""
    sample, n_rows = numbers(shift_sample(len(labels))), len(labels)
    windows = np.array([_window(some.astype(np.float64)) for some in sample.T], np.uint64)
    strays = {column: list[Strays]() for column in np.flatnonzero(windows[:, 0]).tolist()}
    if not strays:
        return [None] * len(windows)
    # Whole counts take half the cache.
    totals = np.zeros((len(windows), _STRAY + 1, n_classes), np.uint32 if counts is None else np.float64)
    run_rows = min(n_rows // 8, _RUN_ROWS)
    places = np.empty((len(windows), run_rows + _TILE_ROWS + 16), np.int32)  # Padded off the cache's stride.
    line, n_strays = np.zeros(_TILE_ROWS), [0] * len(windows)
    for rows in split_by(n_rows, run_rows):
        values, own_counts = numbers(rows), np.empty(0) if counts is None else counts[rows]
        _find_places.sized(4 * n_rows * len(strays))(values, windows, line, places)
        _count.sized(n_rows * len(strays))(places, windows, labels[rows], own_counts, totals)
        for column in np.flatnonzero(totals[:, _STRAY].any(axis=1)).tolist():
            totals[column, _STRAY], at = 0, np.flatnonzero(places[column, : len(values)] == _STRAY)
            strays[column].append((rows.start + at, values[at, column]))
            n_strays[column] += len(at)
            if n_strays[column] > _MOST_STRAYS * n_rows or np.isinf(values[at, column]).any():
                windows[column] = 0
                del strays[column]
    return [
        _tally(totals[column], shift, first, strays[column], labels, counts) if column in strays else None
        for column, (shift, first) in enumerate(windows.tolist())
    ]


def _window(sample: Floats) -> tuple[int, int]:
    """A column's shift, and the first cell of its window, which ends somewhat past its large values.

    A shift of 0 is no window.
    """
    if not 0 < (shift := first_shift(sample)) <= _MOST_SHIFT:
        return 0, 0
    sizes = np.abs(sample[:: len(sample) // 1024])
    cells = np.sort(sizes[(sizes > 0) & (sizes < np.inf)]).view(np.uint64) >> shift
    end = int(cells[len(cells) * 99 // 100]) + _WINDOW // 8 if len(cells) else 0
    return shift, max(min(end, 0x7FF << 52 >> shift) - _WINDOW, 1)


def _tally(
    totals: Floats,
    shift: int,
    first: int,
    strays: list[Strays],
    labels: Ints,
    counts: Floats | None,
) -> CellCounts:
    sizes = (np.arange(first, first + _WINDOW, dtype=np.uint64) << shift).view(np.float64)
    rising = np.concatenate((np.arange(2 * _WINDOW - 1, _WINDOW - 1, -1), [_ZERO], np.arange(_WINDOW)))
    used = rising[np.einsum("ck->c", totals)[rising] > 0]
    values = np.concatenate((np.concatenate((sizes, -sizes, [0.0]))[used], *(each for _, each in strays)))
    coded, n_classes = on_kept_grid(np.arange(len(values)), values, shift), totals.shape[1]
    places = coded.codes[: len(used), None] * np.int64(n_classes) + np.arange(n_classes)
    flat = np.bincount(places.ravel(), totals.take(used, axis=0).ravel(), len(coded.levels) * n_classes)
    merged = flat.astype(np.float64, copy=False).reshape(-1, n_classes)
    if strays:
        rows = np.concatenate([rows for rows, _ in strays])
        add_counts(coded.codes[len(used) :], labels[rows], None if counts is None else counts[rows], merged)
    return from_dense([coded], merged)


@kernel
def _find_places(values: Array, windows: Array, line: Floats, places: Ints) -> None:
    """Fill (columns, rows) `places`, for the columns that have a window."""
    row_step = values.strides[0] // values.itemsize
    for start in range(0, len(values), _TILE_ROWS):
        for column in range(len(windows)):
            xs, into = values[start : start + _TILE_ROWS, column], places[column, start:]
            shift, first = windows[column, 0], windows[column, 1]
            for row in range(0, len(xs) if shift else 0, LANES):
                store_whole(line, row, load(xs, row))
            for row in range(_TILE_ROWS if shift else 0):
                into[row] = _place(line[row], shift, first)
            # Eight columns share the lines of the next tile's rows, so each asks for an eighth of them.
            for row in range(column % 8, _TILE_ROWS, 8):
                prefetch(xs, (row + 2 * _TILE_ROWS) * row_step)


@kernel
def _count(places: Ints, windows: Array, labels: Ints, counts: Floats, totals: Array) -> None:
    for column in range(len(windows)):
        if windows[column, 0]:
            count_into(places[column, : len(labels)], labels, counts, totals[column])


@helper
def _place(x: float, shift: np.uint64, first: np.uint64) -> int:
    bits = np.float64(x).view(np.uint64)
    cell = np.int64((bits & ~_SIGN) >> shift) - np.int64(first)
    outside = _ZERO * (x == 0) + _BLANK * (x != x) + _STRAY * (abs(x) > 0)
    return int(cell + _WINDOW * (x < 0) if (cell >= 0) & (cell < _WINDOW) else outside)
