"""The loops behind look-up tables."""

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.kernels import helper, kernel

TILE_ROWS = 256
SMALL_CODES = 256
UNWEIGHTED = np.empty((0, 0))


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
    """Add each table's row of `nats` to `scores`, four tables at a time.

    `bins` is (columns, rows). `table_starts` gives each table's first axis, row of `nats` and slot; `axes`
    each axis's column and first step. The last row of `nats` is zeros. `weights` is (tables, rows), or empty.
    """
    n_tables, n_classes = len(table_starts) - 1, scores.shape[1]
    for start in range(0, len(scores), TILE_ROWS):
        height = min(TILE_ROWS, len(scores) - start)
        for table in range(len(weights)):
            _find_rows(bins, start, table_starts[table:], axes, steps, slots, places[0, :height])
            _add_weighted(nats, places[0, :height], weights[table, start:], scores[start:])
        for first in range(0, 0 if len(weights) else n_tables, 4):
            for lane in range(4):
                if first + lane < n_tables:
                    _find_rows(
                        bins, start, table_starts[first + lane :], axes, steps, slots, places[lane, :height]
                    )
                else:
                    for row in range(height):
                        places[lane, row] = len(nats) - 1
            for row in range(height):
                a, b = nats[np.uint64(places[0, row])], nats[np.uint64(places[1, row])]
                c, d = nats[np.uint64(places[2, row])], nats[np.uint64(places[3, row])]
                totals = scores[np.uint64(start + row)]
                if n_classes == 2:
                    totals[0] += (a[0] + b[0]) + (c[0] + d[0])
                    totals[1] += (a[1] + b[1]) + (c[1] + d[1])
                else:
                    for label in range(n_classes):
                        totals[label] += (a[label] + b[label]) + (c[label] + d[label])


@helper
def _add_weighted(nats: Floats, places: Ints, weights: Floats, scores: Floats) -> None:
    for row in range(len(places)):
        weight, found, totals = weights[row], nats[np.uint64(places[row])], scores[row]
        if len(totals) == 2:
            totals[0] += weight * found[0]
            totals[1] += weight * found[1]
        elif weight != 0:
            for label in range(len(totals)):
                totals[label] += weight * found[label]


@helper
def _find_rows(
    bins: Ints, start: int, starts: Ints, axes: Ints, steps: Ints, slots: Ints, places: Ints
) -> None:
    own_slots = slots[starts[0, 2] : starts[1, 2]]
    base = 0 if len(own_slots) else starts[0, 1]
    for axis in range(starts[0, 0], starts[1, 0]):
        column, step = bins[axes[axis, 0], start:], steps[axes[axis, 1] :]
        if axis == starts[0, 0]:
            for row in range(len(places)):
                places[row] = base + step[np.uint32(column[row])]
        else:
            for row in range(len(places)):
                places[row] += step[np.uint32(column[row])]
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
