"""A column as codes into its sorted levels, ready to count."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from deciban.columns.column import Column
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints, sorting_order
from deciban.runtime.primitives import recoded
from deciban.tallies.grid import least_shift, snap

# Four times as many cells are kept as are used, so that forgetting rows can restore the finer grid.
KEPT_CELLS, USED_CELLS = 4096, 1024
SAMPLED_ROWS = 8 * KEPT_CELLS  # With more, a sample gives the grid a first shift.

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
    return Coded(recoded(codes, places), levels, shift)


def coded_levels(column: Column) -> Coded:
    return column.memo("coded levels", lambda: sorted_codes(*column.levels()))


def coded_numbers(column: Column) -> Coded:
    def code() -> Coded:
        values = column.finite_numbers()
        shift = first_shift(values[shift_sample(len(values))])
        snapped = snap(values, shift) if shift else values
        codes, first_rows = factorize(snapped.view(np.uint64) >> shift)  # Low zeros would hash badly.
        return on_kept_grid(codes, snapped[first_rows], shift)

    return column.memo("coded numbers", code)


def shift_sample(n_rows: int) -> slice:
    """The rows to give `first_shift`: none, where numbering them all is as quick."""
    return slice(0, n_rows, n_rows // (4 * KEPT_CELLS)) if n_rows > SAMPLED_ROWS else slice(0, 0)


def first_shift(some: Floats) -> int:
    """All the rows need at least the shift that some of them do."""
    if len(some) <= KEPT_CELLS:
        return 0
    ranked = np.sort(some[np.isfinite(some)] + 0.0)
    return least_shift(np.append(ranked[:1], ranked[1:][ranked[1:] != ranked[:-1]]), KEPT_CELLS)


def on_kept_grid(codes: Ints, values: Floats, shift: int) -> Coded:
    """As `sorted_codes`, with a larger shift where that one leaves too many cells."""
    coded = sorted_codes(codes, values, shift)
    needed = least_shift(levels := np.asarray(coded.levels), KEPT_CELLS)
    return sorted_codes(coded.codes, levels, needed) if needed else coded
