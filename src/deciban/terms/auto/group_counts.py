"""A joint group's counts, blurred and summed out, as the parts that its evidence is mixed from."""

from contextlib import nullcontext
from functools import cached_property, lru_cache
from itertools import accumulate, product
from math import prod
from typing import Any

import numpy as np

from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.threads import serial_blas
from deciban.scorecard.axes import Axis
from deciban.scorecard.blurred import Blur, BlurredCounts
from deciban.tallies.cells import cell_keys, count_places, dense_places
from deciban.terms.auto.shrinkage import nats_without
from deciban.terms.base import Context
from deciban.terms.binning import Entries

# Left-out bins included. A group with more cells keeps only the occupied ones, and isn't blurred.
MOST_DENSE_CELLS = 8000

# (the share that goes to a neighbouring range, the share that goes to all other categories, the strength)
# Clean data leans on the sharp part and noisy data on the smooth one. Unblurred, an axis's part could be
# set against the smooth one so that only "this row was left out" remained, which gives the label away.
_SHARP, _SMOOTH, _ALONE = (0.02, 0.005, 1.0), (0.2, 0.05, 6.0), (0.3, 0.0, 4.0)
_ONES = np.ones(MOST_DENSE_CELLS)


class GroupCounts:
    """The parts that a group's evidence is mixed from: sharp, smooth, and each axis alone.

    A cell with an axis left out holds every row that matches on the other axes.
    """

    def __init__(self, entries: Entries, context: Context, every_pattern: bool) -> None:
        """Without `every_pattern`, an axis is left out only as far as the entries themselves need."""
        self.axes, self._class_counts = entries.axes, context.class_counts
        self.shape = tuple(axis.size + 1 for axis in self.axes)
        self.listed: Ints | None = None
        if prod(self.shape) <= MOST_DENSE_CELLS:
            if not every_pattern:
                highest = entries.bins.max(axis=1).tolist()
                self.shape = tuple(
                    max(axis.size, top + 1) for axis, top in zip(self.axes, highest, strict=True)
                )
            self.entry_places = self.places(entries.bins)
            self.raw = count_places(self.entry_places, prod(self.shape), *entries[2:]).T
            # BLAS shares out larger products, and on a busy machine its threads spin for seconds.
            with serial_blas() if self.raw.size > 2 * MOST_DENSE_CELLS else nullcontext():
                parts = _blurred_parts(self.raw.T, self.axes, self.shape)
        else:
            self.raw = self._list_cells(entries, every_pattern).T
            parts = [self.raw, self.raw]
        self.n_parts = len(parts)
        strengths = (_SHARP[2], _SMOOTH[2], *[_ALONE[2]] * (len(parts) - 2))
        # The parts lie side by side, as (classes, cells of every part), so that one kernel reads them all.
        self._starts = np.array([0, *accumulate(part.shape[1] for part in parts)])
        self._counts = np.concatenate(parts, axis=1, out=np.empty((len(self.raw), self._starts[-1])))
        self._priors = np.outer(strengths, context.class_counts * (context.unit / context.class_counts.sum()))
        self._nats = np.empty_like(self._counts)
        _divide.sized(self._nats.size)(self._counts, self._priors, self._starts, self._nats)
        np.log(self._nats, out=self._nats)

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
        places, first_rows = factorize(cell_keys(cells))
        self.listed, self.entry_places = cells[:, first_rows], places[: len(entries.classes)]
        counts = count_places(
            places, len(first_rows) + 1, entries.classes[source], entries.counts[source], entries.n_classes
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
        codes, first_rows = factorize(cell_keys(np.concatenate((self.listed, bins), axis=1)))
        place_of = np.full(len(first_rows), n_listed, np.int32)
        place_of[codes[:n_listed]] = np.arange(n_listed)
        return place_of[codes[n_listed:]]

    def parts_held_out(
        self, bins: Ints, places: Ints, labels: Ints, own_counts: Floats, rows: Ints
    ) -> Floats:
        """(parts, classes, `rows`), with each row's own count left out."""
        nats = np.empty((self.n_parts, len(self.raw), len(rows)), np.float32)
        fill = _fill_parts.sized(2 * nats.size)
        fill(*self._arrays(), bins, places, labels, own_counts, rows, self._held_out_once, nats)
        return nats

    def held_out(self, mix: Floats, bins: Ints, places: Ints, labels: Ints, own_counts: Floats) -> Floats:
        """(classes, rows): a mix of the parts, for as many rows as there are `labels`."""
        nats = np.empty((len(self.raw), len(labels)), np.float32)
        fill = _fill_mixed.sized(nats.size + len(labels) * self.n_parts)
        known = np.full(self.raw.shape, np.nan, np.float32)
        fill(
            *self._arrays(),
            bins,
            places,
            labels,
            own_counts,
            mix,
            self.mixed(mix),
            self._held_out_once,
            known,
            nats,
        )
        return nats

    @cached_property
    def _held_out_once(self) -> Floats:
        """As `_nats`, with one row taken out of the cell. Each is NaN until a kernel has worked it out."""
        return np.full(self._nats.shape, np.nan)

    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats, Ints]:
        return self._counts, self._nats, self._priors, self._class_counts, self._starts

    def mixed(self, mix: Floats) -> Floats:
        """(classes, cells), and for a sparse group a last cell for those not listed."""
        nats = np.empty(self.raw.shape)
        _mix_parts.sized(3 * nats.size)(self._nats, self._starts, mix, nats)
        return nats

    def unmixed(self, mix: Floats) -> BlurredCounts:
        """What `mixed` is made of, in a dense group with every pattern."""
        each = [_mixings(a.size, a.n_filled if a.cuts is not None else 0, a.size + 1) for a in self.axes]
        together = ([both[part] for both, _, _ in each] for part in range(2))
        alone = ([own[1] if i == axis else None for i, own in enumerate(each)] for axis in range(len(each)))
        blurs = map(Blur, mix.tolist(), self._priors, (*together, *alone))
        return BlurredCounts(self.raw.T.reshape(*self.shape, -1), list(blurs))


def _blurred_parts(raw: Floats, axes: tuple[Axis, ...], shape: tuple[int, ...]) -> list[Floats]:
    """From (cells, classes) counts, each part's (classes, cells)."""
    n_classes, joint, rest, alone = raw.shape[1], raw, raw, []
    for axis, length in zip(axes, shape, strict=True):
        both, own, ones = _mixings(axis.size, axis.n_filled if axis.cuts is not None else 0, length)
        # Each product blurs the first axis and moves it to the end.
        joint = joint.reshape(-1, length, raw.size // length).swapaxes(1, 2) @ both
        rest = rest.reshape(length, -1, n_classes)
        alone.append((_ONES[: rest.shape[1]] @ rest).T @ own)
        rest = ones @ rest.reshape(length, -1)
    joint = joint.reshape(2, n_classes, -1)
    if all(length > axis.size for axis, length in zip(axes, shape, strict=True)):
        joint[:, :, -1] = 0  # With every axis left out, there is no evidence.
    return [joint[0], joint[1], *alone]


@lru_cache(256)
def _mixings(size: int, n_ranges: int, length: int) -> tuple[Floats, Floats, Floats]:
    """Those of the sharp and smooth parts, stacked; that of the axis alone; and one that sums it out."""
    mixings = np.array([_mixing(size, n_ranges, *part[:2]) for part in (_SHARP, _SMOOTH, _ALONE)])
    mixings[2, :, -1] = 0
    mixings = np.ascontiguousarray(mixings[:, :length, :length])
    return mixings[:2], mixings[2], _ONES[:length]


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


@kernel
def _divide(counts: Floats, priors: Floats, starts: Ints, ratios: Floats) -> None:
    for part in range(len(priors)):
        for label in range(len(counts)):
            source, target = counts[label, starts[part] : starts[part + 1]], ratios[label, starts[part] :]
            scale = 1 / priors[part, label]
            for cell in range(len(source)):
                target[cell] = source[cell] * scale + 1


@kernel
def _mix_parts(nats: Floats, starts: Ints, mix: Floats, mixed: Floats) -> None:
    for label in range(len(nats)):
        own, line, filled = nats[label], mixed[label], 1
        line[0] = 0.0
        for part in range(len(starts) - 2, 1, -1):  # The sum over the axes, from the fastest to the slowest.
            size = starts[part + 1] - starts[part]
            for place in range(size - 1, -1, -1):
                added, target = mix[part] * own[starts[part] + place], line[place * filled :]
                for cell in range(filled):
                    target[cell] = line[cell] + added
            filled *= size
        smooth = own[starts[1] :]
        for cell in range(len(line)):
            line[cell] = (line[cell] if len(starts) > 3 else 0.0) + mix[0] * own[cell] + mix[1] * smooth[cell]


@kernel
def _fill_parts(
    counts: Floats,
    nats: Floats,
    priors: Floats,
    class_counts: Floats,
    starts: Ints,
    bins: Ints,
    places: Ints,
    labels: Ints,
    own_counts: Floats,
    rows: Ints,
    once: Floats,
    into: Floats,
) -> None:
    for part in range(len(into)):
        cells = places if part < 2 else bins[part - 2]
        for at in range(len(rows)):
            row = np.uint64(rows[at])
            cell, own = np.uint64(starts[part] + cells[row]), np.uint32(labels[row])
            for label in range(len(nats)):
                into[part, label, at] = nats[label, cell]
            into[part, own, at] = _held_out(
                own_counts[row], counts[own], cell, priors[part, own], class_counts[own], once[own]
            )


@helper
def _held_out(own: float, counts: Floats, cell: Any, prior: float, class_count: float, once: Floats) -> float:
    if own != 1:
        return nats_without(own, counts[cell], prior, class_count)
    if once[cell] != once[cell]:
        once[cell] = nats_without(own, counts[cell], prior, class_count)
    return float(once[cell])


@kernel
def _fill_mixed(
    counts: Floats,
    nats: Floats,
    priors: Floats,
    class_counts: Floats,
    starts: Ints,
    bins: Ints,
    places: Ints,
    labels: Ints,
    own_counts: Floats,
    mix: Floats,
    mixed: Floats,
    once: Floats,
    known: Floats,
    into: Floats,
) -> None:
    """`known` saves working out the same logarithms twice, for rows that count once."""
    for label in range(len(into)):
        source, target = mixed[label], into[label]
        for row in range(len(labels)):
            target[row] = source[np.uint32(places[row])]
    for row in range(len(labels)):
        own, place, is_one = np.uint32(labels[row]), np.uint32(places[row]), own_counts[row] == 1
        if is_one and known[own, place] == known[own, place]:
            into[own, row] = known[own, place]
            continue
        total = np.float64(0)
        for part in range(len(priors)):
            cell = np.uint64(starts[part] + (places[row] if part < 2 else bins[part - 2, row]))
            total += mix[part] * _held_out(
                own_counts[row], counts[own], cell, priors[part, own], class_counts[own], once[own]
            )
        into[own, row] = total
        if is_one:
            known[own, place] = total
