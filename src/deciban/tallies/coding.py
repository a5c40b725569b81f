"""A column as codes into its sorted levels, ready to count."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from deciban.columns.column import Column
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints, sorting_order
from deciban.tallies.grid import least_shift, snap

# Four times as many cells are kept as are used, so that forgetting rows can restore the finer grid.
KEPT_CELLS, USED_CELLS = 4096, 1024

Levels: TypeAlias = "list[str] | Floats"


class Coded(NamedTuple):
    codes: Ints  # int32 places in `levels`. One past the last is a blank.
    levels: Levels  # Sorted and distinct: category names, or cells of the number grid.
    shift: int = 0


def sorted_codes(codes: Ints, values: "Sequence[str | None] | Floats", shift: int = 0) -> Coded:
    """Recodes to sorted, distinct levels, with numbers snapped to the grid.

    None, NaN and the code `len(values)` are blank.
    """
    levels: Levels
    if isinstance(values, np.ndarray):
        snapped = snap(values, shift)
        order = sorting_order(snapped)
        ranked = snapped[order]
        is_new = np.concatenate(([True], ranked[1:] != ranked[:-1]))[: len(ranked)] & (ranked == ranked)
        levels = ranked[is_new]
        places = np.full(len(values) + 1, len(levels), np.int32)
        places[order] = is_new.cumsum() - (ranked == ranked)
    else:
        levels = sorted(filter(None, set(values)))
        place_of: dict[str | None, int] = dict(zip(levels, range(len(levels)), strict=True))
        place_of[None] = len(levels)
        places = np.fromiter(map(place_of.__getitem__, (*values, None)), np.int32, len(values) + 1)
    return Coded(places.take(codes, mode="wrap"), levels, shift)


def coded_levels(column: Column) -> Coded:
    return column.memo("coded levels", lambda: sorted_codes(*column.levels()))


def coded_numbers(column: Column) -> Coded:
    def code() -> Coded:
        values, shift = column.finite_numbers(), 0
        if len(values) > 8 * KEPT_CELLS:  # All the rows need at least the shift that some of them do.
            some = np.unique(values[:: len(values) // (4 * KEPT_CELLS)])
            shift = least_shift(some[~np.isnan(some)] + 0.0, KEPT_CELLS)
        snapped = snap(values, shift) if shift else values
        codes, first_rows = factorize(snapped.view(np.uint64))
        coded = sorted_codes(codes, snapped[first_rows], shift)
        needed = least_shift(levels := np.asarray(coded.levels), KEPT_CELLS)
        return sorted_codes(coded.codes, levels, needed) if needed else coded

    return column.memo("coded numbers", code)
