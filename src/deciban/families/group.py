"""A joint group in AutoBayes: a few columns counted together, on bins that `fit` chose."""

import json
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import product
from math import prod

import numpy as np

from deciban.columns.batch import Names
from deciban.columns.factorize import factorize
from deciban.families.axes import Axis
from deciban.families.base import Profile, Rows, Setting, WeighedTerm
from deciban.families.lookup import LookupCard, Table
from deciban.families.marginals import Entries, cell_labels, group_name
from deciban.families.shrinkage import Shrunk, centred
from deciban.families.smoothing import laplace
from deciban.runtime.arrays import Floats, Ints
from deciban.tallies.base import State, expect
from deciban.tallies.cells import CellCounts, Coded, cell_keys, coded_levels, count_cells, count_places

# Left-out bins included. A group with more cells keeps only the occupied ones, and isn't blurred.
MOST_DENSE_CELLS = 8000
MOST_AXES = 8

# (the share of a neighbouring range, the share of all other categories, the strength)
SHARP, SMOOTH = (0.02, 0.005, 1.0), (0.2, 0.05, 6.0)
_AXIS_STRENGTH = 4.0


class Group(WeighedTerm):
    """Its evidence is a fixed `mix` of the group's own, sharp and smooth, and of each axis's alone.

    An axis is `{"cuts": [...]}`, `{"apart": [levels], "levels": [all]}` for some levels against the rest,
    or `{}` for every level that is ever seen; and `"blank"` where blanks have a bin.
    """

    family = "group"
    tally_type = CellCounts
    n_weights = 1
    counts_alone = True

    def __init__(
        self, columns: Sequence[str], axes: Sequence[State], mix: Sequence[float], number: int = 1
    ) -> None:
        """`number` tells apart groups of the same columns."""
        super().__init__(columns)
        expect(len(columns) == len(axes) == len(mix) - 2 <= MOST_AXES and np.isfinite(mix).all())
        self.axes, self.mix, self.number = list(axes), list(mix), number
        self.name = group_name(columns) if len(columns) > 1 else f"{columns[0]} (in steps)"
        self.name += f" ({number})" * (number > 1)

    @cached_property
    def key(self) -> Names:
        return (
            self.family,
            f"{zlib.crc32(json.dumps(self.axes).encode()):08x}",
            str(self.number),
            *self.columns,
        )

    def spec(self) -> State:
        return {"columns": list(self.columns), "axes": self.axes, "mix": self.mix, "number": self.number}

    @cached_property
    def _fixed_axes(self) -> list[Axis | None]:
        return [
            _axis(column, spec) if spec.keys() - {"blank"} else None
            for column, spec in zip(self.columns, self.axes, strict=True)
        ]

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([axis is not None for axis in self._fixed_axes])
        for axis, bins in zip(self._fixed_axes, tally.levels, strict=True):
            expect(axis is None or np.isin(bins, np.arange(axis.size + 1)).all())
            expect(axis is None or axis.cuts is None or (np.diff(axis.cuts, prepend=-np.inf) > 0).all())

    def count(self, rows: Rows) -> CellCounts:
        coded = [
            coded_levels(rows.batch.column(name))
            if axis is None
            else Coded(axis.bins(rows.batch), np.arange(axis.size + 1.0))
            for name, axis in zip(self.columns, self._fixed_axes, strict=True)
        ]
        return count_cells(coded, *rows[1:])

    def _counts(self, tally: CellCounts, setting: Setting) -> "GroupCounts":
        axes, bins = [], []
        for name, spec, axis, levels, cells in zip(
            self.columns, self.axes, self._fixed_axes, tally.levels, tally.cells, strict=True
        ):
            axes.append(axis or Axis(name, list(levels), has_blank=bool(spec["blank"])))
            bins.append(
                np.append(np.arange(len(levels)) if axis is None else levels, axes[-1].n_filled)[cells]
            )
        entries = Entries(
            tuple(axes), np.array(bins, np.int32), tally.classes, tally.counts, len(setting.class_counts)
        )
        return GroupCounts(entries, setting, every_pattern=True)

    def held_out(self, tally: CellCounts, setting: Setting, rows: Rows, leave: Floats) -> Floats:
        counts = self._counts(tally, setting)
        bins = np.array([axis.bins(rows.batch) for axis in counts.axes])
        return counts.held_out(np.array([self.mix]), bins, counts.places(bins), rows.labels, leave)

    def card(self, tally: CellCounts, setting: Setting) -> LookupCard:
        counts = self._counts(tally, setting)
        return LookupCard([Table(self.name, counts.axes, self._nats(counts, setting), counts.listed)])

    def _nats(self, counts: "GroupCounts", setting: Setting) -> Floats:
        return centred(
            counts.mixed(np.multiply(self.mix, 0.0 if setting.weights is None else setting.weights[0])),
            setting,
        )

    def profiles(self, tally: CellCounts, setting: Setting, most: int | None) -> Iterator[Profile]:
        group = self._counts(tally, setting)
        whole = np.flatnonzero((group.cells < np.array(group.shape)[:, None] - 1).all(axis=0))
        labels, counts = cell_labels(group.axes, group.cells[:, whole]), group.raw.T[whole]
        nats = self._nats(group, setting)[whole]
        yield Profile(self.name, self.family, self.columns, labels, counts, laplace(counts, 0.0), nats)


def _axis(column: str, spec: State) -> Axis:
    if "cuts" in spec:
        return Axis(column, cuts=np.array(spec["cuts"], np.float64), has_blank=bool(spec["blank"]))
    bin_of = {level: place for place, level in enumerate(spec["apart"])}
    bins = np.array([bin_of.get(level, len(bin_of)) for level in spec["levels"]])
    return Axis(column, list(map(str, spec["levels"])), has_blank=bool(spec["blank"]), level_bins=bins)


class GroupCounts:
    """The parts that a group's evidence is mixed from: sharp, smooth, and each axis alone.

    A cell with an axis left out holds every row that matches on the other axes.
    """

    def __init__(self, entries: Entries, setting: Setting, every_pattern: bool) -> None:
        """Without `every_pattern`, a sparse group lists only the cells that the entries themselves are in."""
        self.axes, self._setting = entries.axes, setting
        self.shape = tuple(axis.size + 1 for axis in self.axes)
        self.listed: Ints | None = None
        counting = entries.classes, entries.counts, entries.n_classes
        if prod(self.shape) <= MOST_DENSE_CELLS:
            self.entry_places = self.places(entries.bins)
            raw = count_places(self.entry_places, prod(self.shape), *counting)
            wholes = [self._blurred(raw, *settings[:2]) for settings in (SHARP, SMOOTH)]
        else:
            raw = self._list_cells(entries, every_pattern)
            wholes = [np.ascontiguousarray(raw.T)] * 2
        self.raw = raw.T
        self.parts = [
            Shrunk.of(counts, settings[2], setting)
            for counts, settings in zip(wholes, (SHARP, SMOOTH), strict=True)
        ]
        for bins, size in zip(entries.bins, self.shape, strict=True):
            alone = np.ascontiguousarray(count_places(bins, size, *counting).T)
            alone[:, -1] = 0
            self.parts.append(Shrunk.of(alone, _AXIS_STRENGTH, setting))

    def _blurred(self, counts: Floats, near: float, other: float) -> Floats:
        for axis in self.axes:  # Each product blurs the first axis and moves it to the end.
            mixing = _mixing(axis.size, axis.n_filled if axis.cuts is not None else 0, near, other)
            counts = counts.reshape(len(mixing), -1).T @ mixing
        counts = counts.reshape(-1, prod(self.shape))
        counts[:, -1] = 0
        return counts

    def _list_cells(self, entries: Entries, every_pattern: bool) -> Floats:
        """Set `listed` and `entry_places`, and return (cells + 1, classes) counts."""
        left_out = np.array(self.shape, np.int32)[:, None] - 1
        present = entries.bins < left_out
        sometimes = [(True, False) if every_pattern or not known.all() else (True,) for known in present]
        bins, sources = [entries.bins], [np.arange(len(entries.classes))]
        for pattern in map(np.array, product(*sometimes)):
            if pattern.any() and not pattern.all():
                fuller = np.flatnonzero(present[pattern].all(axis=0) & present[~pattern].any(axis=0))
                bins.append(np.where(pattern[:, None], entries.bins[:, fuller], left_out))
                sources.append(fuller)
        cells, source = np.concatenate(bins, axis=1), np.concatenate(sources)
        places, firsts = factorize(cell_keys(cells))
        self.listed, self.entry_places = cells[:, firsts], places[: len(entries.classes)]
        counts = count_places(
            places, len(firsts) + 1, entries.classes[source], entries.counts[source], entries.n_classes
        )
        counts[:-1][(self.listed == left_out).all(axis=0)] = 0
        return counts

    @cached_property
    def cells(self) -> Ints:
        return np.indices(self.shape).reshape(len(self.shape), -1) if self.listed is None else self.listed

    def places(self, bins: Ints) -> Ints:
        if self.listed is None:
            places: Ints = bins[0]
            for axis_bins, size in zip(bins[1:], self.shape[1:], strict=True):
                places = places * np.int32(size) + axis_bins
            return places
        n_listed = self.listed.shape[1]
        codes, firsts = factorize(cell_keys(np.concatenate((self.listed, bins), axis=1)))
        place_of = np.full(len(firsts), n_listed, np.int32)
        place_of[codes[:n_listed]] = np.arange(n_listed)
        return place_of[codes[n_listed:]]

    def held_out(self, mixes: Floats, bins: Ints, places: Ints, labels: Ints, leave: Floats) -> Floats:
        """(mixes, classes, rows)"""
        nats = np.zeros((len(mixes), len(self.raw), len(places)), np.float32)
        for mix, into in zip(mixes.tolist(), nats, strict=True):
            for weight, part, part_places in zip(mix, self.parts, (places, places, *bins), strict=True):
                if weight:
                    part.add_held_out(weight, part_places, labels, leave, self._setting, into)
        return nats

    def mixed(self, mix: Floats) -> Floats:
        """(classes, cells), and a last cell for those not listed. Sparse groups don't use the axes' parts."""
        nats: Floats = mix[0] * self.parts[0].nats + mix[1] * self.parts[1].nats
        for weight, part, bins in zip(mix[2:], self.parts[2:], self.cells, strict=True):
            if weight:
                nats += weight * part.nats.take(bins, axis=1)
        return nats


@lru_cache(1024)
def _mixing(size: int, n_ranges: int, near: float, other: float) -> Floats:
    """(from, to): how much of each bin's count goes to each bin. The left-out bin takes all."""
    mixing = np.zeros((size + 1, size + 1))
    if n_ranges:
        mixing[:n_ranges, :n_ranges] = near ** np.abs(np.arange(n_ranges)[:, None] - np.arange(n_ranges))
    else:
        mixing[:size, :size] = other / max(size - 1, 1)
    np.fill_diagonal(mixing, 1.0)
    mixing[:, size] = 1.0
    return mixing
