"""A joint group's counts, blurred and summed out, as the parts that its evidence is mixed from."""

from functools import cached_property, lru_cache
from itertools import product
from math import prod

import numpy as np

from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.tallies.cells import cell_keys, count_places, dense_places
from deciban.terms.auto.shrinkage import Shrunk
from deciban.terms.base import Context
from deciban.terms.binning import Entries

# Left-out bins included. A group with more cells keeps only the occupied ones, and isn't blurred.
MOST_DENSE_CELLS = 8000

# (the share that goes to a neighbouring range, the share that goes to all other categories, the strength)
# Clean data leans on the sharp part and noisy data on the smooth one. Unblurred, an axis's part could be
# set against the smooth one so that only "this row was left out" remained, which gives the label away.
_SHARP, _SMOOTH, _ALONE = (0.02, 0.005, 1.0), (0.2, 0.05, 6.0), (0.3, 0.0, 4.0)


class GroupCounts:
    """The parts that a group's evidence is mixed from: sharp, smooth, and each axis alone.

    A cell with an axis left out holds every row that matches on the other axes.
    """

    def __init__(self, entries: Entries, context: Context, every_pattern: bool) -> None:
        """Without `every_pattern`, a sparse group lists only the cells that the entries themselves are in."""
        self.axes, self._context = entries.axes, context
        self.shape = tuple(axis.size + 1 for axis in self.axes)
        self.listed: Ints | None = None
        counting = entries.classes, entries.counts, entries.n_classes
        if prod(self.shape) <= MOST_DENSE_CELLS:
            self.entry_places = self.places(entries.bins)
            raw = count_places(self.entry_places, prod(self.shape), *counting)
            self.parts = [self._shrunk(raw, self.axes, *settings) for settings in (_SHARP, _SMOOTH)]
            for axis, bins in zip(self.axes, entries.bins, strict=True):
                self.parts.append(
                    self._shrunk(count_places(bins, axis.size + 1, *counting), (axis,), *_ALONE)
                )
        else:
            raw = self._list_cells(entries, every_pattern)
            self.parts = [
                Shrunk.of(np.ascontiguousarray(raw.T), strength, context)
                for *_, strength in (_SHARP, _SMOOTH)
            ]
        self.raw = raw.T

    def _shrunk(
        self, counts: Floats, axes: tuple[Axis, ...], near: float, other: float, strength: float
    ) -> Shrunk:
        n_classes = counts.shape[1]
        for axis in axes:  # Each product blurs the first axis and moves it to the end.
            mixing = _mixing(axis.size, axis.n_filled if axis.cuts is not None else 0, near, other)
            counts = counts.reshape(len(mixing), -1).T @ mixing
        counts = counts.reshape(n_classes, -1)
        counts[:, -1] = 0
        return Shrunk.of(counts, strength, self._context)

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
            return dense_places(bins, self.shape)
        n_listed = self.listed.shape[1]
        codes, firsts = factorize(cell_keys(np.concatenate((self.listed, bins), axis=1)))
        place_of = np.full(len(firsts), n_listed, np.int32)
        place_of[codes[:n_listed]] = np.arange(n_listed)
        return place_of[codes[n_listed:]]

    def held_out(self, mixes: Floats, bins: Ints, places: Ints, labels: Ints, own_counts: Floats) -> Floats:
        """(mixes, classes, rows), for as many rows as there are `labels`."""
        nats = np.zeros((len(mixes), len(self.raw), len(labels)), np.float32)
        for mix, into in zip(mixes.tolist(), nats, strict=True):
            for weight, part, part_places in zip(mix, self.parts, (places, places, *bins), strict=False):
                if weight:
                    part.add_held_out(
                        weight, part_places[: len(labels)], labels, own_counts, self._context, into
                    )
        return nats

    def mixed(self, mix: Floats) -> Floats:
        """(classes, cells), and for a sparse group a last cell for those not listed."""
        nats: Floats = mix[0] * self.parts[0].nats + mix[1] * self.parts[1].nats
        for weight, part, bins in zip(mix[2:], self.parts[2:], self.cells, strict=False):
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
