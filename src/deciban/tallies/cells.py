"""Counts for each class in the occupied cells of one column or of a group of columns."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

import numpy as np

from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Array, Floats, Ints, sorting_order
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import scramble
from deciban.tallies.base import Overdrawn, State, Tally, expect, settle, stored
from deciban.tallies.coding import KEPT_CELLS, USED_CELLS, Coded, Levels, sorted_codes
from deciban.tallies.grid import least_shift

BLANK = -1


@dataclass(frozen=True)
class CellCounts(Tally):
    """One entry for each occupied (cell, class), in order. Rows that are blank on every axis have none."""

    levels: tuple[Levels, ...]  # For each axis, sorted: category names, or cells of the number grid.
    shifts: tuple[int, ...]
    cells: Ints  # (axes, entries): a place in `levels`, or BLANK
    classes: Ints
    counts: Floats
    lenient: bool = False  # Some of the model's rows may not be here, so subtraction stops at zero.

    def _axes(self) -> list[Coded]:
        """Unsigned, BLANK is past the last level."""
        return [
            Coded(np.minimum(cells.view(np.uint32), len(levels)).view(np.int32), levels, shift)
            for cells, levels, shift in zip(self.cells, self.levels, self.shifts, strict=True)
        ]

    def plus(self, other: Self, sign: int = 1) -> Self:
        axes = [_chained(*pair) for pair in zip(self._axes(), other._axes(), strict=True)]
        classes, counts = (self.classes, other.classes), (self.counts, sign * other.counts)
        lenient = self.lenient or other.lenient
        return self.summed(axes, np.concatenate(classes), np.concatenate(counts), lenient).coarsened(
            KEPT_CELLS
        )

    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        classes = new_class[self.classes]
        counts = np.where(classes < 0, 0.0, self.counts)
        return self.summed(self._axes(), np.maximum(classes, 0), counts, self.lenient)

    def coarsened(self, most: int = USED_CELLS) -> Self:
        needed = [0 if isinstance(levels, list) else least_shift(levels, most) for levels in self.levels]
        if not any(needed):
            return self
        axes = [
            sorted_codes(*axis[:2], shift) if shift else axis
            for axis, shift in zip(self._axes(), needed, strict=True)
        ]
        return self.summed(axes, self.classes, self.counts, self.lenient)

    def rebinned(self, new_bins: Sequence[Floats | None]) -> Self:
        """With each axis's bin numbers replaced by `new_bins` of them. NaN is blank, and None no change.

        It is lenient, since the rows of a category that leaves a shared bin can't be told from the others.
        """
        axes = [
            axis if bins is None else sorted_codes(axis.codes, bins[np.asarray(axis.levels, np.int64)])
            for axis, bins in zip(self._axes(), new_bins, strict=True)
        ]
        return self.summed(axes, self.classes, self.counts, lenient=True)

    def totals(self, axis: int) -> Floats:
        """Each level's count over all classes and other axes."""
        return np.bincount(self.cells[axis] + 1, self.counts, len(self.levels[axis]) + 1)[1:]

    def dense(self, n_classes: int, axis: int = 0) -> Floats:
        """(levels, classes) for one axis, blanks left out."""
        places = (self.cells[axis].astype(np.int64) + 1) * n_classes + self.classes
        counts = np.bincount(places, self.counts, (len(self.levels[axis]) + 1) * n_classes)
        return counts.astype(np.float64, copy=False).reshape(-1, n_classes)[1:]

    @classmethod
    def summed(cls, axes: Sequence[Coded], classes: Ints, counts: Floats, lenient: bool = False) -> Self:
        """From entries in any order, which may repeat and cancel."""
        cells, classes, counts = sum_equal(np.array([axis.codes for axis in axes]), classes, counts)
        if lenient:
            return replace(cls.of_sorted(axes, cells, classes, counts), lenient=True)
        if (counts < 0).any():
            entry = int(np.argmin(counts))
            values = [
                axis.levels[code]
                for axis, code in zip(axes, cells[:, entry], strict=True)
                if code < len(axis.levels)
            ]
            raise Overdrawn(
                "the value " + ", ".join(repr(str(value)) for value in values), int(classes[entry])
            )
        return cls.of_sorted(axes, cells, classes, counts)

    @classmethod
    def of_sorted(cls, axes: Sequence[Coded], cells: Ints, classes: Ints, counts: Floats) -> Self:
        """From distinct entries in order. Empty and all-blank ones go, and so do unused levels."""
        blanks = np.array([[len(axis.levels)] for axis in axes])
        if not (kept := (counts > 0) & (cells < blanks).any(axis=0)).all():
            cells, classes, counts = cells.compress(kept, axis=1), classes[kept], counts[kept]
        levels, places = [], np.empty(cells.shape, np.int32)
        for axis, codes, into in zip(axes, cells, places, strict=True):
            used = np.zeros(len(axis.levels) + 1, np.int32)
            used[codes] = 1
            numbers = used.cumsum(dtype=np.int32) - 1
            numbers[-1] = BLANK
            numbers.take(codes, out=into, mode="wrap")
            levels.append(_only(axis.levels, np.flatnonzero(used[:-1])))
        shifts = tuple(axis.shift if len(used) else 0 for axis, used in zip(axes, levels, strict=True))
        return cls(tuple(levels), shifts, places, classes.astype(np.int32), counts)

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
                expect(set(map(type, axis)) <= {str} and all(map(operator.lt, axis, axis[1:])))
            else:
                expect(np.isfinite(stored({"axis": axis}, "axis", np.float64, None)).all())
                expect((axis[1:] > axis[:-1]).all())
            expect(
                isinstance(shift, int) and 0 <= shift < 64 and ((codes >= BLANK) & (codes < len(axis))).all()
            )
        return cls(levels, shifts, cells, classes, counts, bool(state.get("lenient")))


def count_cells(axes: Sequence[Coded], labels: Ints, counts: Floats | None, n_classes: int) -> CellCounts:
    shape = [len(axis.levels) + 1 for axis in axes]
    if prod(shape) * n_classes <= max(4 * len(labels), 20_000):
        places = dense_places([axis.codes for axis in axes], shape)
        return from_dense(axes, count_places(places, prod(shape), labels, counts, n_classes))
    entries, first_rows = factorize(cell_keys([labels, *(axis.codes for axis in axes)]))
    distinct = [axis._replace(codes=axis.codes[first_rows]) for axis in axes]
    return CellCounts.summed(distinct, labels[first_rows], np.bincount(entries, counts).astype(np.float64))


def from_dense(axes: Sequence[Coded], totals: Floats) -> CellCounts:
    """From (cells, classes) counts, whose cells run through every level of each axis and then its blank."""
    sizes = np.array([len(axis.levels) + 1 for axis in axes])
    occupied = np.flatnonzero(totals[: prod(sizes.tolist()) - 1] > 0)  # The last cell is blank on every axis.
    cells, classes = np.empty((len(axes), len(occupied)), np.int32), np.empty(len(occupied), np.int32)
    used = np.zeros((len(axes), sizes.max()), np.int32)
    _unravel.sized(3 * cells.size + used.size)(occupied, sizes, totals.shape[1], used, cells, classes)
    levels = [
        _only(axis.levels, own[: len(axis.levels)].nonzero()[0]) for axis, own in zip(axes, used, strict=True)
    ]
    shifts = tuple(axis.shift if len(own) else 0 for axis, own in zip(axes, levels, strict=True))
    return CellCounts(tuple(levels), shifts, cells, classes, totals.take(occupied))


@kernel
def _unravel(occupied: Ints, sizes: Ints, n_classes: int, used: Ints, cells: Ints, classes: Ints) -> None:
    """Fill `cells` with places among the levels that are in use, which `used` is left numbering from 1."""
    first = -n_classes  # The place of the last cell's first class.
    for entry in range(len(occupied)):
        if occupied[entry] - first < n_classes:
            for axis in range(len(sizes)):
                cells[axis, entry] = cells[axis, entry - 1]
        else:
            rest = np.uint32(occupied[entry]) // np.uint32(n_classes)
            first = int(rest) * n_classes
            for axis in range(len(sizes) - 1, -1, -1):
                level, rest = (
                    np.uint32(rest) % np.uint32(sizes[axis]),
                    np.uint32(rest) // np.uint32(sizes[axis]),
                )
                cells[axis, entry], used[axis, level] = level, 1
        classes[entry] = occupied[entry] - first
    for axis in range(len(sizes)):
        numbers, n_used = used[axis], 0
        for place in range(sizes[axis] - 1):
            n_used += numbers[place]
            numbers[place] *= n_used
        numbers[sizes[axis] - 1] = 0
        for entry in range(len(occupied)):
            cells[axis, entry] = numbers[cells[axis, entry]] - 1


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
    add_counts(places, labels, counts, totals)
    return totals


def add_counts(places: Ints, labels: Ints, counts: Floats | None, totals: Floats) -> None:
    _add_counts.sized(len(places))(places, labels, np.empty(0) if counts is None else counts, totals)


def count_classes(labels: Ints, counts: Floats | None, n_classes: int) -> Floats:
    if counts is None and len(labels) > 500_000 + n_classes**2:
        # Each half's labels against the other's: half as many steps, and fewer wait for the same cell.
        half = len(labels) // 2
        pairs = count_places(labels[:half], n_classes, labels[len(labels) - half :], None, n_classes)
        odd = np.bincount(labels[half : len(labels) - half], minlength=n_classes)
        return np.asarray(pairs.sum(axis=0) + pairs.sum(axis=1) + odd)
    return np.bincount(labels, counts, n_classes).astype(np.float64)


@kernel
def _add_counts(places: Ints, labels: Ints, counts: Floats, totals: Floats) -> None:
    count_into(places, labels, counts, totals)


@helper
def count_into(places: Ints, labels: Ints, counts: Floats, totals: Array) -> None:
    """Four cells are found before any is written, since a read may wait to learn where earlier writes go."""
    n_fours = 0 if len(counts) else len(places) // 4
    for four in range(n_fours):
        at, own = places[4 * four :], labels[4 * four :]
        a, b, c, d = np.uint32(at[0]), np.uint32(at[1]), np.uint32(at[2]), np.uint32(at[3])
        i, j, k, m = np.uint32(own[0]), np.uint32(own[1]), np.uint32(own[2]), np.uint32(own[3])
        totals[a, i] += 1
        totals[b, j] += 1
        totals[c, k] += 1
        totals[d, m] += 1
    for row in range(4 * n_fours, len(places)):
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
    sizes = (cells.max(axis=1) + 1).tolist()
    if prod(sizes) < 2**46:
        keys = np.ravel_multi_index((*cells, classes), (*sizes, int(classes.max()) + 1))
        order = sorting_order(keys)
        changes = np.diff(keys.take(order)) != 0
    else:
        order = np.lexsort((classes, *cells[::-1]))
        changes = np.diff(cells[:, order]).any(axis=0) | (np.diff(classes[order]) != 0)
    counts = counts[order]
    if not changes.all():
        starts = np.flatnonzero(np.concatenate(([True], changes)))
        entries = np.concatenate(([0], np.cumsum(changes)))
        totals = np.bincount(entries, counts)
        counts = settle(totals, np.bincount(entries, np.abs(counts))) if counts.min() < 0 else totals
        order = order[starts]
    return cells.take(order, axis=1), classes.take(order), counts


def _chained(first: Coded, second: Coded) -> Coded:
    if (
        first.shift == second.shift
        and type(first.levels) is type(second.levels)
        and _same(first.levels, second.levels)
    ):
        return first._replace(codes=np.concatenate((first.codes, second.codes)))
    codes = np.concatenate((first.codes, second.codes + np.int32(len(first.levels) + 1)))
    if any(isinstance(axis.levels, np.ndarray) and len(axis.levels) for axis in (first, second)):
        numbers = np.concatenate((first.levels, [np.nan], second.levels))
        return sorted_codes(codes, numbers, max(first.shift, second.shift))
    return sorted_codes(codes, [*first.levels, None, *second.levels])


def _same(first: Levels, second: Levels) -> bool:
    return np.array_equal(first, second) if isinstance(first, np.ndarray) else bool(first == second)


def _only(levels: Levels, places: Ints) -> Levels:
    if len(places) == len(levels):
        return levels
    return levels[places] if isinstance(levels, np.ndarray) else [levels[place] for place in places.tolist()]
