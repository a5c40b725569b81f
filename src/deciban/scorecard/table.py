"""The card for everything that is looked up: categories, kernel densities and joint groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Self

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.primitives import scramble
from deciban.runtime.threads import in_threads
from deciban.scorecard.axes import Axis
from deciban.scorecard.table_kernels import TILE_ROWS, add_rows, fill_slots, read_small_codes
from deciban.tallies.cells import cell_keys
from deciban.terms.base import Adder, Card, Evidence

SMALL_CODES = 256


@dataclass(frozen=True, eq=False)
class Table:
    """Evidence for each combination of bins. Along each axis, bin `size` holds the axis summed out.

    Without `cells`, `nats` lists every combination, the last axis changing fastest. With them, it lists
    those, and then one row for all the rest.
    """

    term: str
    axes: tuple[Axis, ...]
    nats: Floats  # (combinations, classes)
    cells: Ints | None = None  # (axes, combinations)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size + 1 for axis in self.axes)

    def steps(self) -> list[Ints]:
        """For each axis, a number for each bin. A row's numbers add up to its place, or its hash."""
        shape = self.shape
        if self.cells is None:
            return [np.arange(size) * prod(shape[place + 1 :]) for place, size in enumerate(shape)]
        seeds = [
            np.arange(size, dtype=np.uint64) + np.uint64((place + 1) << 40)
            for place, size in enumerate(shape)
        ]
        return [scramble(seed).view(np.int64) for seed in seeds]

    def slots(self) -> Ints:
        """An open-addressing table of (hash, row of `nats`), for listed cells."""
        if self.cells is None:
            return np.empty((0, 2), np.int64)
        hashes = np.sum([step[bins] for step, bins in zip(self.steps(), self.cells, strict=True)], axis=0)
        slots = np.full((2 ** (2 * len(hashes) + 1).bit_length(), 2), -1, np.int64)
        fill_slots.sized(3 * len(hashes))(hashes, slots)
        return slots


class LookupCard(Card):
    """Any number of tables, scored in one pass. Each column is read once, however many tables use it."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = list(tables)
        self.columns = tuple(dict.fromkeys(axis.column for table in tables for axis in table.axes))

    @classmethod
    def fused(cls, cards: Sequence[Self]) -> Sequence[Card]:
        return [cls([table for card in cards for table in card.tables])] if len(cards) > 1 else cards

    @cached_property
    def _readers(self) -> dict[tuple[str, bool], Axis]:
        """For each column, an axis as fine as all of its axes together."""
        users: dict[tuple[str, bool], list[Axis]] = {}
        for table in self.tables:
            for axis in table.axes:
                users.setdefault(_reader_key(axis), []).append(axis)
        return {key: _finest(axes) for key, axes in users.items()}

    @cached_property
    def _packed(self) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """The tables as flat arrays, in the order that `add_rows` takes them."""
        reader_of = {key: place for place, key in enumerate(self._readers)}
        steps, readers = [], []
        for table in self.tables:
            for axis, step in zip(table.axes, table.steps(), strict=True):
                steps.append(step[_coarser_bins(self._readers[_reader_key(axis)], axis)])
                readers.append(reader_of[_reader_key(axis)])
        slots = [table.slots() for table in self.tables]
        lengths = [(len(t.axes), len(t.nats), len(s)) for t, s in zip(self.tables, slots, strict=True)]
        table_starts = np.column_stack([offsets(column) for column in np.array(lengths).T])
        axes = np.column_stack((readers, offsets(list(map(len, steps)))[:-1]))
        nats = np.concatenate(
            [*(table.nats for table in self.tables), np.zeros_like(self.tables[0].nats[:1])]
        )
        return table_starts, axes, np.concatenate(steps), np.concatenate(slots), np.ascontiguousarray(nats)

    def bind(self, batch: Batch) -> Adder:
        if not self.tables:
            return lambda rows, scores: None
        packed = self._packed
        add = add_rows.sized(batch.n_rows * (len(packed[1]) + len(self.tables) * packed[-1].shape[1] / 2))
        read = self._read_in_place(batch) or self._read_columns(batch)

        def adder(rows: slice, scores: Floats) -> None:
            add(read(rows), *packed, np.empty((4, TILE_ROWS), np.int64), scores)

        return adder

    def _read_columns(self, batch: Batch) -> Callable[[slice], Ints]:
        bins = in_threads(lambda axis: axis.bins(batch), list(self._readers.values()), batch.n_rows > 4000)
        return lambda rows: np.array([column[rows] for column in bins])

    def _read_in_place(self, batch: Batch) -> Callable[[slice], Ints] | None:
        """Categories coded as small numbers in the user's own array need no numbering."""
        if self._small_code_bins is None or not batch.holds_numbers(self.columns):
            return None
        bin_of, numbers = self._small_code_bins, batch.numbers(self.columns)
        read = read_small_codes.sized(2 * batch.n_rows * len(self.columns))

        def read_rows(rows: slice) -> Ints:
            values = numbers(rows)
            bins = np.empty((values.shape[1], len(values) + 16), np.int32)  # Padded off the cache's stride.
            return bins if read(values, bin_of, bins) else self._read_columns(batch.take(rows))(slice(None))

        return read_rows

    @cached_property
    def _small_code_bins(self) -> Ints | None:
        """(columns, codes + 1): the bin of 0, 1, 2... up to the largest in use, and then of a blank."""
        readers = list(self._readers.values())
        if len(readers) != len(self.columns) or any(axis.levels is None for axis in readers):
            return None
        small = {str(code): code for code in range(SMALL_CODES)}
        largest = max(small.get(level, SMALL_CODES) for axis in readers for level in axis.levels or ["0"])
        names = [*list(small)[: largest + 1], None]
        return None if largest == SMALL_CODES else np.array([axis.bins_of_levels(names) for axis in readers])

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        read = {key: axis.bins(batch) for key, axis in self._readers.items()}
        for table in self.tables:
            keys = [_reader_key(axis) for axis in table.axes]
            bins = np.array(
                [
                    _coarser_bins(self._readers[key], axis)[read[key]]
                    for key, axis in zip(keys, table.axes, strict=True)
                ]
            )
            known = (bins < np.array(table.shape)[:, None] - 1).any(axis=0)
            shown = partial(shown_together, table.axes, batch)
            yield Evidence(table.term, None, look_up(table, bins), known, shown)


def look_up(table: Table, bins: Ints) -> Floats:
    """(rows, classes) for (axes, rows) bins."""
    steps, slots = table.steps(), table.slots()
    table_starts = np.array([(0, 0, 0), (len(steps), len(table.nats), len(slots))])
    axes = np.column_stack((np.arange(len(steps)), offsets(list(map(len, steps)))[:-1]))
    nats = np.vstack((table.nats, np.zeros_like(table.nats[:1])))
    scores = np.zeros((bins.shape[1], nats.shape[1]))
    scratch = np.empty((4, TILE_ROWS), np.int64)
    add = add_rows.sized(scores.size + bins.size)
    add(bins.astype(np.int32), table_starts, axes, np.concatenate(steps), slots, nats, scratch, scores)
    return scores


def shown_together(axes: Sequence[Axis], batch: Batch) -> tuple[Ints, Sequence[str]]:
    shown = [axis.shown(batch) for axis in axes]
    if len(shown) == 1:
        return shown[0]
    codes, firsts = factorize(cell_keys([axis_codes for axis_codes, _ in shown]))
    texts = [np.array(names, object)[axis_codes[firsts]].tolist() for axis_codes, names in shown]
    return codes, list(map(", ".join, zip(*texts, strict=True)))


def _reader_key(axis: Axis) -> tuple[str, bool]:
    return axis.column, axis.cuts is None


def _finest(axes: list[Axis]) -> Axis:
    if len(axes) == 1:
        return axes[0]
    if axes[0].cuts is not None:
        cuts = np.unique(np.concatenate([np.asarray(axis.cuts) for axis in axes]))
        return Axis(axes[0].column, cuts=cuts, has_blank=True)
    levels = axes[0].levels
    if any(axis.levels != levels for axis in axes):
        levels = sorted({level for axis in axes for level in axis.levels or ()})
    return Axis(axes[0].column, levels=levels, has_blank=True)


def _coarser_bins(fine: Axis, coarse: Axis) -> Ints:
    """The bin of `coarse` for each bin of `fine`, "left out" included."""
    if fine is coarse:
        return np.arange(fine.size + 1)
    if fine.cuts is not None:
        filled = np.append(0, np.searchsorted(np.asarray(coarse.cuts), fine.cuts, side="right"))
    elif fine.levels == coarse.levels:
        filled = np.arange(fine.n_filled) if coarse.level_bins is None else coarse.level_bins
    else:
        filled = coarse.bins_of_levels(fine.levels or ())
    return np.append(filled, (coarse.n_filled, coarse.size))
