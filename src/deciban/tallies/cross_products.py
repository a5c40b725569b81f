"""Each class's count, sums and sums of products of some numeric columns: all that a covariance needs.

They are the products of (1, the values, the flags), where a blank value is 0 and its flag is 1. As with
`Moments`, each sum is a pair of floats, and rows of very different sizes go to separate bands.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints, aligned_zeros
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import kernel, loop_for
from deciban.runtime.lanes import LANES, load_whole, product_less, spread, store_whole
from deciban.runtime.primitives import GOLDEN, product_error, sum_error
from deciban.runtime.threads import split_by
from deciban.tallies.base import Overdrawn, State, Tally, expect, settle, stored
from deciban.tallies.moments import BAND_EDGES, NOISE, add_pairs

_CARRY_SHIFT = np.uint64(64 - 5)  # One row in 32.
_RUN_VALUES = 1 << 16


@dataclass(frozen=True)
class CrossProducts(Tally):
    names: Names
    # (classes, bands, size, size), filled on and below the diagonal. The flags are there only if needed.
    high: Floats
    low: Floats  # What rounding left out of `high`.
    peak: Floats  # (classes, bands, size): the most that the diagonal has held, which bounds the error.

    def plus(self, other: Self, sign: int = 1) -> Self:
        names = tuple(dict.fromkeys(self.names + other.names))
        layout = names, max(self.high.shape[1], other.high.shape[1])
        flags = self._has_flags or other._has_flags or set(self.names) != set(other.names)
        mine, theirs = self._laid_out(*layout, flags), other._laid_out(*layout, flags)
        high, low = add_pairs(mine.high, mine.low, sign * theirs.high, sign * theirs.low)
        squares = np.diagonal(high, axis1=2, axis2=3)
        peak = np.maximum(np.maximum(mine.peak, theirs.peak), squares)
        if sign > 0:
            return type(self)(names, high, low, peak)
        # What is left must be the sums of some rows: none at all, or some with variances of at least 0.
        counts, margin = settle(high[..., :1, 0], peak[..., :1]), 1e-9 * peak
        spread = squares - high[..., 0] * (high[..., 0] / np.where(counts > 0, counts, np.inf))
        if (impossible := (spread < -margin) | ((counts <= 0) & (np.abs(squares) > margin))).any():
            raise Overdrawn("these values", int(np.argwhere(impossible)[0, 0]))
        kept = (counts > 0)[..., None]
        return type(self)(names, high * kept, low * kept, peak * kept[..., 0])

    @property
    def _has_flags(self) -> bool:
        return bool(self.high.shape[2] > len(self.names) + 1)

    def _laid_out(self, names: Names, bands: int, flags: bool) -> Self:
        if (names, bands, flags) == (self.names, self.high.shape[1], self._has_flags):
            return self
        # A column that these rows lack is blank in them: its value is 0, and its flag is the leading 1.
        width, zero = len(self.names), self.high.shape[2]
        values = [self.names.index(name) + 1 if name in self.names else zero for name in names]
        blanks = [0 if at == zero else at + width if self._has_flags else zero for at in values]
        places, more = np.array([0, *values, *blanks * flags]), (0, bands - self.high.shape[1])
        high, low = (
            np.tril(np.pad(_mirrored(sums), ((0, 0), more, (0, 1), (0, 1)))[..., places[:, None], places])
            for sums in (self.high, self.low)
        )
        return type(self)(names, high, low, np.pad(self.peak, ((0, 0), more, (0, 1)))[..., places])

    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        high, low, peak = (
            np.zeros((n_classes, *each.shape[1:])) for each in (self.high, self.low, self.peak)
        )
        for old, new in enumerate(new_class.tolist()):
            if new >= 0:
                high[new], low[new] = add_pairs(high[new], low[new], self.high[old], self.low[old])
                peak[new] += self.peak[old]
        return type(self)(self.names, high, low, peak)

    def centred(self) -> tuple[Floats, Floats, Floats]:
        """Counts, means and scatter: the sums of products about the means.

        Means are (classes, columns). The others are (classes, columns, columns), each entry from the rows
        that have both of its columns. A variance within rounding of 0 is 0.
        """
        width = len(self.names)
        high, low = self.high[:, 0], self.low[:, 0]
        for band in range(1, self.high.shape[1]):
            high, low = add_pairs(high, low, self.high[:, band], self.low[:, band])
        high, low, values = _mirrored(high), _mirrored(low), slice(1, width + 1)
        # Entry (i, j) of `sums` is that of column i where column j is known.
        counts, sums, sums_low = high[:, :1, :1], high[:, values, :1], low[:, values, :1]
        if self._has_flags:
            flags = slice(width + 1, None)
            either = high[:, flags, :1] + high[:, :1, flags] - high[:, flags, flags]
            counts = settle(counts - either, self.peak[..., 0].sum(axis=1)[:, None, None])
            sums, sums_low = add_pairs(sums, sums_low, -high[:, values, flags], -low[:, values, flags])
        divisor = np.where(counts > 0, counts, np.inf)
        means, others, others_low = sums / divisor, sums.swapaxes(1, 2), sums_low.swapaxes(1, 2)
        rest = (sums - means * counts) - product_error(means, counts) + sums_low
        rest = (rest - means * low[:, :1, :1]) / divisor
        scatter = (high[:, values, values] - means * others) - product_error(means, others)
        scatter += low[:, values, values] - means * others_low - rest * others
        noise = NOISE * self.peak[..., values].sum(axis=1) * np.sqrt(1 + high[:, :1, 0])
        varies = np.diagonal(scatter, axis1=1, axis2=2) > noise
        scatter = (
            (scatter + scatter.swapaxes(1, 2)) / 2 * (varies[:, None] & varies[..., None] & (counts > 0))
        )
        means = np.diagonal(np.broadcast_to(means + rest, scatter.shape), axis1=1, axis2=2)
        return np.broadcast_to(counts, scatter.shape), np.ascontiguousarray(means), scatter

    def by_class(self) -> tuple[Floats, Floats, Floats]:
        """Counts, means and variances, each (classes, columns)."""
        together, means, scatter = self.centred()
        counts = np.diagonal(together, axis1=1, axis2=2)
        return counts, means, np.diagonal(scatter, axis1=1, axis2=2) / np.maximum(counts, 1e-300)

    def state(self) -> State:
        rows, columns = np.tril_indices(self.high.shape[2])
        high, low = (np.ascontiguousarray(sums[..., rows, columns]) for sums in (self.high, self.low))
        return {"names": list(self.names), "high": high, "low": low, "peak": np.ascontiguousarray(self.peak)}

    @classmethod
    def from_state(cls, state: State, n_classes: int) -> Self:
        names, peak = (
            tuple(map(str, state["names"])),
            stored(state, "peak", np.float64, n_classes, None, None),
        )
        _, bands, size = peak.shape
        expect(bands > 0 and size in (len(names) + 1, 2 * len(names) + 1) and len(set(names)) == len(names))
        packed = [
            stored(state, name, np.float64, n_classes, bands, size * (size + 1) // 2)
            for name in ("high", "low")
        ]
        expect(np.isfinite(packed).all() and np.isfinite(peak).all())
        sums = np.zeros((2, *peak.shape, size))
        sums[..., *np.tril_indices(size)] = packed
        return cls(names, sums[0], sums[1], peak)


def _mirrored(sums: Floats) -> Floats:
    return np.asarray(sums + np.tril(sums, -1).swapaxes(-1, -2))


def count_cross_products(
    names: Names, values: Floats, labels: Ints, counts: Floats | None, n_classes: int
) -> CrossProducts:
    """`values` is (rows, columns), with NaN for a blank."""
    blank, width = np.isnan(values), len(names)
    has_blanks = bool(blank.any())
    values, size = np.where(blank, 0.0, values) if has_blanks else values, 1 + width * (1 + has_blanks)
    bands = np.zeros(len(values), np.int64)
    if max(values.max(initial=0), -values.min(initial=0)) >= BAND_EDGES[1]:
        if (sizes := np.abs(values)).max() >= BAND_EDGES[-1]:
            raise DecibanError(
                f"column {names[sizes.max(axis=0).argmax()]!r} is too large: the limit is 1e140"
            )
        bands = np.searchsorted(BAND_EDGES[1:], sizes.max(axis=1), side="right")
    padded = -(-size // LANES) * LANES
    high, low, carried, carried_low = aligned_zeros(4, n_classes, bands.max(initial=0) + 1, size, padded)
    times = np.ones(len(values)) if counts is None else counts
    add, room = (
        _add_rows.sized(20 * len(values) * size),
        aligned_zeros(min(len(values), _RUN_VALUES // padded + 1), padded),
    )
    for run in split_by(len(values), len(room)):
        rows = room[: run.stop - run.start]
        rows[:, 0], rows[:, 1 : width + 1] = 1, values[run]
        if has_blanks:
            rows[:, width + 1 : size] = blank[run]
        add(rows, labels[run], bands[run], times[run], high, low, carried, carried_low)
    high, low = (np.tril(sums[..., :size]) for sums in add_pairs(carried, carried_low, high, low))
    return CrossProducts(names, high, low, np.diagonal(high, axis1=2, axis2=3).copy())


@kernel
def _add_rows(
    rows: Floats,
    labels: Ints,
    bands: Ints,
    counts: Floats,
    high: Floats,
    low: Floats,
    carried: Floats,
    carried_low: Floats,
) -> None:
    """The error in `low` grows with the square of its rows, so a class's sums are moved on every so often."""
    for row in range(len(rows)):
        values, sums, errors = rows[row], high[labels[row], bands[row]], low[labels[row], bands[row]]
        for place in range(len(sums)):
            if values[place] != 0:
                scale, error = values[place] * counts[row], product_error(values[place], counts[row])
                _add_products(
                    sums[place, : (place // LANES + 1) * LANES], errors[place], scale, error, values
                )
        # By a hash of the row, so that no cycle in the labels can keep a class from its turn.
        if not (np.uint64(row + 1) * GOLDEN) >> _CARRY_SHIFT:
            _carry(sums, errors, carried[labels[row], bands[row]], carried_low[labels[row], bands[row]])


def _carry(high: Floats, low: Floats, carried: Floats, carried_low: Floats) -> None:
    carried[:], carried_low[:] = add_pairs(carried, carried_low, high, low)
    high[:] = low[:] = 0.0


@loop_for(_carry)
def _carry_each(high: Floats, low: Floats, carried: Floats, carried_low: Floats) -> None:
    for place in range(len(high)):
        for start in range(0, place + 1, LANES):
            total, rest = add_pairs(
                load_whole(carried[place], start),
                load_whole(carried_low[place], start),
                load_whole(high[place], start),
                load_whole(low[place], start),
            )
            store_whole(carried[place], start, total)
            store_whole(carried_low[place], start, rest)
            store_whole(high[place], start, spread(0.0))
            store_whole(low[place], start, spread(0.0))


def _add_products(high: Floats, low: Floats, scale: float, error: float, values: Floats) -> None:
    """Add (`scale` + `error`) times the first of `values`."""
    values = values[: len(high)]
    products = scale * values
    low[: len(high)] += sum_error(high, products) + (product_error(scale, values) + error * values)
    high += products


@loop_for(_add_products)
def _add_each_product(high: Floats, low: Floats, scale: float, error: float, values: Floats) -> None:
    for start in range(0, len(high), LANES):
        some, sums = load_whole(values, start), load_whole(high, start)
        products = scale * some
        lost = sum_error(sums, products) + (product_less(spread(scale), some, products) + error * some)
        store_whole(low, start, load_whole(low, start) + lost)
        store_whole(high, start, sums + products)
