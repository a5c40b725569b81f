"""Counts for each class in the occupied cells of one column or of a group of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from deciban.columns.column import Column
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import scramble
from deciban.tallies.base import Overdrawn, State, Tally, expect, settle, stored
from deciban.tallies.grid import least_shift, snap

BLANK = -1
# Four times as many cells are kept as are used, so that forgetting rows can restore the finer grid.
KEPT_CELLS, USED_CELLS = 4096, 1024

Levels: TypeAlias = "list[str] | Floats"


class Coded(NamedTuple):
    """A column as codes into `levels`, which may repeat and hold blanks (None or NaN)."""

    codes: Ints
    levels: "Sequence[str | None] | Floats"
    shift: int = 0


def coded_levels(column: Column) -> Coded:
    return Coded(*column.levels())


def coded_numbers(column: Column) -> Coded:
    def code() -> Coded:
        values = column.finite_numbers()
        # The rows can only need a larger shift than some of them do.
        some = (
            np.unique(values[:: len(values) // (8 * KEPT_CELLS) + 1])
            if len(values) > KEPT_CELLS
            else values[:0]
        )
        shift = least_shift(some[~np.isnan(some)] + 0.0, KEPT_CELLS)
        snapped = snap(values, shift) if shift else values
        codes, firsts = factorize(snapped.view(np.uint64))
        return Coded(codes, snapped[firsts], shift)

    return column.memo("cells", code)


@dataclass(frozen=True)
class CellCounts(Tally):
    """One entry for each occupied (cell, class), in order. Rows that are blank on every axis have none."""

    levels: tuple[Levels, ...]  # For each axis, sorted: category names, or cells of the number grid.
    shifts: tuple[int, ...]
    cells: Ints  # (axes, entries): a place in `levels`, or BLANK
    classes: Ints
    counts: Floats

    def axes(self) -> list[Coded]:
        return [Coded(*axis) for axis in zip(self.cells, self.levels, self.shifts, strict=True)]

    def plus(self, other: Self, sign: int = 1) -> Self:
        axes = [_chained(*pair) for pair in zip(self.axes(), other.axes(), strict=True)]
        classes, counts = (self.classes, other.classes), (self.counts, sign * other.counts)
        return self.tidy(axes, np.concatenate(classes), np.concatenate(counts))

    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        classes = new_class[self.classes]
        return self.tidy(self.axes(), np.maximum(classes, 0), np.where(classes < 0, 0.0, self.counts))

    def coarsened(self, most: int = USED_CELLS) -> Self:
        if all(isinstance(levels, list) or len(levels) <= most for levels in self.levels):
            return self
        return self.tidy(self.axes(), self.classes, self.counts, most)

    def dense(self, n_classes: int, axis: int = 0) -> Floats:
        """(levels, classes) for one axis, blanks left out."""
        places = (self.cells[axis].astype(np.int64) + 1) * n_classes + self.classes
        counts = np.bincount(places, self.counts, (len(self.levels[axis]) + 1) * n_classes)
        return counts.astype(np.float64, copy=False).reshape(-1, n_classes)[1:]

    @classmethod
    def tidy(cls, axes: Sequence[Coded], classes: Ints, counts: Floats, most: int = KEPT_CELLS) -> Self:
        """The one form of any entries: levels sorted and in use, equal entries summed, empty ones gone."""
        ordered = [_ordered(axis) for axis in axes]
        cells = np.array([axis.codes for axis in ordered], np.int32)
        cells, classes, counts = sum_equal(cells, classes, counts)
        if (counts < 0).any():
            entry = int(np.argmin(counts))
            values = [
                axis.levels[code] for axis, code in zip(ordered, cells[:, entry], strict=True) if code >= 0
            ]
            raise Overdrawn(
                "the value " + ", ".join(repr(str(value)) for value in values), int(classes[entry])
            )
        if not (kept := (counts > 0) & (cells.max(axis=0) > BLANK)).all():
            cells, classes, counts = cells[:, kept], classes[kept], counts[kept]
        levels = tuple(_in_use(axis.levels, codes) for axis, codes in zip(ordered, cells, strict=True))
        shifts = tuple(axis.shift if len(used) else 0 for axis, used in zip(ordered, levels, strict=True))
        needed = tuple(0 if isinstance(used, list) else least_shift(used, most) for used in levels)
        if any(needed):
            coarser = map(Coded, cells, levels, map(max, shifts, needed))
            return cls.tidy(list(coarser), classes, counts, most)
        return cls(levels, shifts, np.ascontiguousarray(cells), classes.astype(np.int32), counts)

    def expect_axes(self, numeric: Sequence[bool]) -> None:
        pairs = zip(self.levels, numeric, strict=True)
        expect(all(isinstance(levels, np.ndarray) == wanted or not len(levels) for levels, wanted in pairs))

    def state(self) -> State:
        return {**vars(self), "levels": list(self.levels), "shifts": list(self.shifts)}

    @classmethod
    def from_state(cls, state: State, n_classes: int) -> Self:
        levels, shifts = tuple(state["levels"]), tuple(state["shifts"])
        counts = stored(state, "counts", np.float64, None)
        cells = stored(state, "cells", np.int32, len(levels), len(counts))
        classes = stored(state, "classes", np.int32, len(counts))
        expect(levels and ((counts > 0) & (counts < np.inf) & (classes >= 0) & (classes < n_classes)).all())
        for axis, shift, codes in zip(levels, shifts, cells, strict=True):
            if isinstance(axis, list):
                expect(
                    all(isinstance(level, str) for level in axis) and all(a < b for a, b in pairwise(axis))
                )
            else:
                expect(np.isfinite(stored({"axis": axis}, "axis", np.float64, None)).all())
                expect((axis[1:] > axis[:-1]).all())
            expect(
                isinstance(shift, int) and 0 <= shift < 64 and ((codes >= BLANK) & (codes < len(axis))).all()
            )
        return cls(levels, shifts, cells, classes, counts)


def count_cells(axes: Sequence[Coded], labels: Ints, counts: Floats | None, n_classes: int) -> CellCounts:
    shape = [len(axis.levels) for axis in axes]
    if prod(shape) * n_classes <= max(4 * len(labels), 4096):
        places = dense_places([axis.codes for axis in axes], shape)
        totals = count_places(places, prod(shape), labels, counts, n_classes).ravel()
        occupied = np.flatnonzero(totals)
        *cells, classes = np.unravel_index(occupied, (*shape, n_classes))
        totals = totals[occupied]
    else:
        entries, firsts = factorize(cell_keys([labels, *(axis.codes for axis in axes)]))
        cells, classes = [axis.codes[firsts] for axis in axes], labels[firsts]
        totals = np.bincount(entries, counts).astype(np.float64)
    return CellCounts.tidy(
        [axis._replace(codes=c) for axis, c in zip(axes, cells, strict=True)], classes, totals
    )


def dense_places(codes: Sequence[Ints] | Ints, shape: Sequence[int]) -> Ints:
    """Each row's int32 place in an array of this shape."""
    places: Ints = codes[0] if len(shape) == 1 else codes[0].astype(np.int32)
    for axis, size in zip(codes[1:], shape[1:], strict=True):
        places *= size
        places += axis
    return places


def count_places(places: Ints, n_places: int, labels: Ints, counts: Floats | None, n_classes: int) -> Floats:
    """(places, classes)"""
    totals = np.zeros((n_places, n_classes))
    _add_counts.sized(len(places))(places, labels, np.empty(0) if counts is None else counts, totals)
    return totals


@kernel
def _add_counts(places: Ints, labels: Ints, counts: Floats, totals: Floats) -> None:
    for row in range(len(places)):
        totals[np.uint32(places[row]), np.uint32(labels[row])] += counts[row] if len(counts) else 1.0


def cell_keys(codes: Sequence[Ints] | Ints) -> Ints:
    """A 64-bit hash of each column of codes."""
    keys = np.zeros(len(codes[0]), np.uint64)
    for axis in codes:
        keys = scramble(keys + np.uint64(1)) + axis.astype(np.uint64)
    return keys


def sum_equal(cells: Ints, classes: Ints, counts: Floats) -> tuple[Ints, Ints, Floats]:
    """Sort entries by cell and class, and add up equal ones."""
    if not len(counts):
        return cells, classes, counts
    sizes = (cells.max(axis=1, initial=0) + 2).tolist()
    if prod(sizes) < 2**46:
        keys = np.ravel_multi_index((*(cells + 1), classes), (*sizes, int(classes.max()) + 1))
        order = np.argsort(keys, kind="stable" if len(keys) < 512 else None)
        changes = np.diff(keys[order]) != 0
    else:
        order = np.lexsort((classes, *cells[::-1]))
        changes = np.diff(cells[:, order]).any(axis=0) | (np.diff(classes[order]) != 0)
    counts = counts[order]
    if not changes.all():
        starts = np.flatnonzero(np.concatenate(([True], changes)))
        counts = settle(np.add.reduceat(counts, starts), np.add.reduceat(np.abs(counts), starts))
        order = order[starts]
    return cells[:, order], classes[order], counts


def _chained(first: Coded, second: Coded) -> Coded:
    codes = np.concatenate((first.codes, np.where(second.codes < 0, BLANK, second.codes + len(first.levels))))
    if not len(first.levels) or not len(second.levels):  # An axis that is all blank has no kind yet.
        return (first if len(first.levels) else second)._replace(codes=codes)
    if isinstance(first.levels, np.ndarray):
        return Coded(
            codes, np.concatenate((first.levels, np.asarray(second.levels))), max(first.shift, second.shift)
        )
    return Coded(codes, [*first.levels, *second.levels])


def _ordered(axis: Coded) -> Coded:
    levels: Levels
    if isinstance(axis.levels, np.ndarray):
        snapped = snap(axis.levels, axis.shift)
        blank = np.isnan(snapped)
        levels = np.unique(snapped[~blank])
        places = np.append(np.where(blank, BLANK, np.searchsorted(levels, snapped)), BLANK)
    else:
        levels = sorted({level for level in axis.levels if level is not None})
        place_of: dict[str | None, int] = {level: place for place, level in enumerate(levels)}
        places = np.array([*(place_of.get(level, BLANK) for level in axis.levels), BLANK])
    return Coded(places[axis.codes], levels, axis.shift)


def _in_use(levels: "Sequence[str | None] | Floats", codes: Ints) -> Levels:
    """The levels that `codes` use. Renumbers `codes` in place to match."""
    used = np.zeros(len(levels) + 1, bool)
    used[codes] = True
    if not (used := used[:-1]).all():
        codes[:] = np.append(np.cumsum(used) - 1, BLANK)[codes]
    if isinstance(levels, np.ndarray):
        return np.asarray(levels[used])
    return [
        level for level, is_used in zip(levels, used.tolist(), strict=True) if is_used and level is not None
    ]
