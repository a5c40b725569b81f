"""The loops behind look-up tables."""

from collections.abc import Sequence

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints, aligned_zeros, offsets
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.lanes import LANES, load, load_whole, store
from deciban.runtime.primitives import prefetch_column

_TILE_ROWS = 128
TILE = (12, _TILE_ROWS + 8)  # Tables and rows, padded off the cache's stride.
SMALL_CODES = 256
UNWEIGHTED = np.empty((0, 0))


def stacked(tables: Sequence[Floats], weights: Sequence[float]) -> Floats:
    """(rows, classes) tables times their weights, as one flat array that ends with rows of zeros."""
    starts, n_classes = offsets(list(map(len, tables))).tolist(), tables[0].shape[1]
    nats = aligned_zeros(starts[-1] + LANES // 2, _padded(n_classes))
    for table, weight, start in zip(tables, weights, starts, strict=False):
        np.multiply(table, weight, out=nats[start : start + len(table), :n_classes])
    return nats.ravel()


@helper
def _padded(n_classes: int) -> int:
    """Rows that start at multiples of 32 bytes are read faster."""
    return 2 if n_classes <= 2 else -(-n_classes // 4) * 4


@kernel
def add_rows(
    bins: Ints,
    table_starts: Ints,
    axes: Ints,
    steps: Ints,
    slots: Ints,
    nats: Floats,
    weights: Floats,
    places: Ints,
    scores: Floats,
) -> None:
    """Add each table's row of `nats` to `scores`.

    `bins` is (columns, rows). `table_starts` gives each table's first axis, row of `nats` and slot; `axes`
    each axis's column and first step. `nats` is from `stacked`.
    `weights` is (tables, rows), or empty. `places` is scratch, of shape `TILE`.
    """
    n_tables = len(table_starts) - 1
    zeros = table_starts[n_tables, 1]
    for first in range(0, n_tables, len(places)):
        n_found = min(len(places), n_tables - first)
        for start in range(0, len(scores), _TILE_ROWS):
            tile = scores[start : start + _TILE_ROWS]
            for table in range(n_found):
                starts = table_starts[first + table :]
                _find_rows(bins, start, starts, axes, steps, slots, places[table, : len(tile)])
            for table in range(n_found, -(-n_found // 4) * 4):
                for row in range(len(tile)):
                    places[table, row] = zeros
            if len(weights):
                _add_weighted(nats, places[:n_found], weights[first:, start:], zeros, tile)
                continue
            for left in range(0, tile.shape[1], LANES):
                if tile.shape[1] - left == 2:
                    _add_pair(nats[left:], places, n_found, left, tile)
                else:
                    _add_lanes(nats[left:], places, n_found, left, tile)


@helper
def _add_lanes(nats: Floats, places: Ints, n_tables: int, left: int, scores: Floats) -> None:
    """Four tables at a time. Lanes past the last class read on into the next row, and are never stored."""
    width = _padded(scores.shape[1])
    for row in range(len(scores)):
        total = load(scores[row], left)
        for first in range(0, n_tables, 4):
            a = load_whole(nats, places[first, row] * width)
            b = load_whole(nats, places[first + 1, row] * width)
            c = load_whole(nats, places[first + 2, row] * width)
            d = load_whole(nats, places[first + 3, row] * width)
            total = total + ((a + b) + (c + d))
        store(scores[row], left, total)


@helper
def _add_pair(nats: Floats, places: Ints, n_tables: int, left: int, scores: Floats) -> None:
    """The same for two classes, which would leave most lanes idle."""
    width, second = _padded(scores.shape[1]), nats[1:]
    for first in range(0, n_tables, 4):
        for row in range(len(scores)):
            a, b = np.uint64(places[first, row] * width), np.uint64(places[first + 1, row] * width)
            c, d = np.uint64(places[first + 2, row] * width), np.uint64(places[first + 3, row] * width)
            one, other = (
                (nats[a] + nats[b]) + (nats[c] + nats[d]),
                (second[a] + second[b]) + (second[c] + second[d]),
            )
            scores[row, left] += one
            scores[row, left + 1] += other


@helper
def _add_weighted(nats: Floats, places: Ints, weights: Floats, zeros: int, scores: Floats) -> None:
    """A table with no weight adds 0, whatever it rules out."""
    width = _padded(scores.shape[1])
    for left in range(0, scores.shape[1], LANES):
        part = nats[left:]
        for row in range(len(scores)):
            total = load(scores[row], left)
            for table in range(len(places)):
                weight = weights[table, row]
                total = (
                    total + load_whole(part, (places[table, row] if weight != 0 else zeros) * width) * weight
                )
            store(scores[row], left, total)


@helper
def _find_rows(
    bins: Ints, start: int, starts: Ints, axes: Ints, steps: Ints, slots: Ints, places: Ints
) -> None:
    own_slots = slots[starts[0, 2] : starts[1, 2]]
    base = 0 if len(own_slots) else starts[0, 1]
    first, end = starts[0, 0], starts[1, 0]
    column, step = bins[axes[first, 0], start:], steps[axes[first, 1] :]
    if (end - first) % 2:
        for row in range(len(places)):
            places[row] = base + step[np.uint32(column[row])]
    else:
        for row in range(len(places)):
            places[row] = base
    for axis in range(first + (end - first) % 2, end, 2):  # Two at a time, to halve the writing.
        column, step = bins[axes[axis, 0], start:], steps[axes[axis, 1] :]
        other, other_step = bins[axes[axis + 1, 0], start:], steps[axes[axis + 1, 1] :]
        for row in range(len(places)):
            places[row] += step[np.uint32(column[row])] + other_step[np.uint32(other[row])]
    if len(own_slots):
        for row in range(len(places)):
            found = own_slots[_slot_for(places[row], own_slots), 1]
            places[row] = starts[0, 1] + found if found >= 0 else starts[1, 1] - 1


@helper
def _slot_for(key: int, slots: Ints) -> int:
    slot = key & (len(slots) - 1)
    while slots[slot, 1] >= 0 and slots[slot, 0] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def fill_slots(keys: Ints, slots: Ints) -> None:
    for place in range(len(keys)):
        slot = _slot_for(keys[place], slots)
        slots[slot, 0], slots[slot, 1] = keys[place], place


@helper
def _small_code(value: float, span: int) -> int:
    """A whole number under `span` is its own code. NaN is `span`, and anything else is -1."""
    if value >= 0 and value < span and int(value) == value:
        return int(value)
    return -1 if value == value else span


@kernel
def read_small_codes(values: Array, bin_of: Ints, bins: Ints) -> bool:
    """Fill (columns, rows) `bins`. False if some value isn't a small code."""
    span = bin_of.shape[1] - 1
    for start in range(0, len(values), 64):
        for column in range(len(bins)):
            source, target, table = values[start : start + 64, column], bins[column, start:], bin_of[column]
            prefetch_column(values, start + 64, column, 64)
            for row in range(len(source)):
                code = _small_code(source[row], span)
                if code < 0:
                    return False
                target[row] = table[np.uint64(code)]
    return True


@kernel
def count_small_codes(values: Array, labels: Ints, counts: Floats, totals: Floats) -> bool:
    """Add to (columns, classes, codes + 1) `totals`. False if some value isn't a small code."""
    span = totals.shape[2] - 1
    if values.strides[1] <= values.strides[0]:  # Each row lies together in memory.
        for row in range(len(values)):
            source, label, count = values[row], np.uint32(labels[row]), counts[row] if len(counts) else 1.0
            for column in range(len(source)):
                code = _small_code(source[column], span)
                if code < 0:
                    return False
                totals[column, label, np.uint64(code)] += count
        return True
    for start in range(0, len(values), 4096):
        for column in range(len(totals)):
            source, table = values[start : start + 4096, column], totals[column]
            for row in range(len(source)):
                code = _small_code(source[row], span)
                if code < 0:
                    return False
                count = counts[start + row] if len(counts) else 1.0
                table[np.uint32(labels[start + row]), np.uint64(code)] += count
    return True
