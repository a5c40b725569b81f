"""Count, sum and sum of squares of numeric columns, kept exact enough to take any row back out.

Each sum is a pair of floats, which holds about 32 digits. That still wouldn't survive forgetting 1e20 from
among values near 1, so values of very different sizes go to separate bands, and a band empties exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from deciban.columns.batch import Names, NumberRows
from deciban.columns.column import warn_of_infinity
from deciban.runtime.arrays import Array, Floats, Ints, aligned_zeros
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import helper
from deciban.runtime.lanes import LANES
from deciban.runtime.primitives import product_error, sum_error
from deciban.runtime.threads import in_threads, split_by, split_evenly
from deciban.tallies.base import Overdrawn, State, Tally, expect, settle, stored
from deciban.tallies.moment_kernels import GROUP_ROWS, add_moments, add_sums

BAND_EDGES = (0.0, 2.0**26, 2.0**52, 2.0**78, 1e140)
NOISE = 2.0**-96
_UNSEEN_ROWS = 1024  # Rounding follows the number of rows, which small weights hide.
_CHUNK_VALUES, _THREAD_VALUES = 1 << 19, 1 << 17


@dataclass(frozen=True)
class Moments(Tally):
    names: Names
    high: Floats  # (classes, columns, bands, 3): count, sum, sum of squares
    low: Floats  # What rounding left out of `high`.
    peak: Floats  # The most that `high` has ever held, which bounds its error.

    def plus(self, other: Self, sign: int = 1) -> Self:
        names = self.names if self.names == other.names else tuple(dict.fromkeys(self.names + other.names))
        bands = max(self.high.shape[2], other.high.shape[2])
        mine, theirs = self._laid_out(names, bands), other._laid_out(names, bands)
        high, low = add_pairs(mine.high, mine.low, sign * theirs.high, sign * theirs.low)
        peak = np.maximum(np.maximum(mine.peak, theirs.peak), np.abs(high))
        if sign > 0:
            return type(self)(names, high, low, peak)
        counts = settle(high[..., 0], peak[..., 0])
        # What is left must be the moments of some rows: none at all, or some with a variance of at least 0.
        margin = 1e-9 * peak[..., 2]
        squares = high[..., 2] - high[..., 1] * (high[..., 1] / np.where(counts > 0, counts, np.inf))
        impossible = (counts < 0) | (squares < -margin) | ((counts == 0) & (squares > margin))
        if impossible.any():
            label, column, _ = np.argwhere(impossible)[0]
            raise Overdrawn(f"these values of {names[column]!r}", int(label))
        kept = counts[..., None] > 0
        return type(self)(names, high * kept, low * kept, peak * kept)

    def _laid_out(self, names: Names, bands: int) -> Self:
        if names == self.names and bands == self.high.shape[2]:
            return self
        place_of = {name: place for place, name in enumerate(names)}
        arrays = np.zeros((3, len(self.high), len(names), bands, 3))
        columns = [place_of[name] for name in self.names]
        arrays[:, :, columns, : self.high.shape[2]] = self.high, self.low, self.peak
        return type(self)(names, *arrays)

    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        high, low, peak = np.zeros((3, n_classes, *self.high.shape[1:]))
        for old, new in enumerate(new_class.tolist()):
            if new >= 0:
                high[new], low[new] = add_pairs(high[new], low[new], self.high[old], self.low[old])
                peak[new] += self.peak[old]
        return type(self)(self.names, high, low, peak)

    def pooled(self) -> Self:
        return self.regrouped(np.zeros(len(self.high), int), 1)

    def totals(self) -> tuple[Floats, Floats]:
        """Count and sum, each (classes, columns)."""
        high, _ = self.over_bands()
        return high[..., 0], high[..., 1]

    def mean_and_variance(self) -> tuple[Floats, Floats]:
        """Each (classes, columns); 0 where there are no values. A variance within rounding of 0 is 0."""
        high, low = self.over_bands()
        return mean_and_variance_of(high.transpose(2, 0, 1), low.transpose(2, 0, 1), self.peak[..., 2].sum(2))

    def over_bands(self) -> tuple[Floats, Floats]:
        high, low = self.high[:, :, 0], self.low[:, :, 0]
        for band in range(1, self.high.shape[2]):
            high, low = add_pairs(high, low, self.high[:, :, band], self.low[:, :, band])
        return high, low

    def by_class(self) -> tuple[Floats, Floats, Floats]:
        """Counts, means and variances, each (classes, columns)."""
        return self.totals()[0], *self.mean_and_variance()

    def state(self) -> State:
        return {"names": list(self.names), "high": self.high, "low": self.low, "peak": self.peak}

    @classmethod
    def from_state(cls, state: State, n_classes: int) -> Self:
        names = tuple(map(str, state["names"]))
        high = stored(state, "high", np.float64, n_classes, len(names), None, 3)
        expect(high.shape[2] > 0 and np.isfinite(high).all())
        return cls(names, high, *(stored(state, name, np.float64, *high.shape) for name in ("low", "peak")))


def mean_and_variance_of(high: Floats, low: Floats, peak_squares: Floats) -> tuple[Floats, Floats]:
    """From a count, a sum and a sum of squares. It has no branches, so they may be numbers or arrays."""
    n, total, squares = high[0], high[1], high[2]
    divisor = n + (n <= 0)
    mean = total / divisor
    rest = (total - mean * n) - product_error(mean, n) + low[1] - mean * low[0]
    spread = (squares - mean * total) - product_error(mean, total) + low[2] - mean * (low[1] + rest)
    noise = NOISE * peak_squares * np.sqrt(_UNSEEN_ROWS + n)
    return mean + rest / divisor, np.abs(spread) * (spread > noise) / divisor


@helper
def add_pairs(high: Floats, low: Floats, other_high: Floats, other_low: Floats) -> tuple[Floats, Floats]:
    total, rest = high + other_high, sum_error(high, other_high) + (low + other_low)
    return total + rest, sum_error(total, rest)


def count_moments(
    names: Names,
    numbers: NumberRows,
    labels: Ints,
    counts: Floats | None,
    n_classes: int,
    least: float = -np.inf,
    as_flags: bool = False,
) -> Moments:
    """Values under `least` are refused. With `as_flags`, a value is 1 if above 0, and otherwise 0."""
    width, n_rows = len(names), len(labels)
    tile_rows = min(max(48 * n_classes, 384), 1 << 14)  # Sorted by class together.
    chunk_rows = max(_CHUNK_VALUES // width // tile_rows, 1) * tile_rows
    add = add_moments.sized(100 * (n_rows + 2 * min(n_rows, n_classes)) * -(-width // LANES))
    shape = -(-width // LANES), n_classes, 6 * LANES
    infinite: set[str] = set()

    def count_part(part: slice) -> list[Floats]:
        order, ends = np.empty(tile_rows, np.uint32), np.empty(n_classes + 1, np.uint32)
        scratch = order, ends, aligned_zeros(GROUP_ROWS, 2 * LANES)
        bands: list[Floats] = []
        for chunk in split_by(part.stop - part.start, chunk_rows):
            rows = slice(part.start + chunk.start, part.start + chunk.stop)
            values, times = numbers(rows), np.empty(0) if counts is None else counts[rows]
            for band, (bottom, top) in enumerate(pairwise(BAND_EDGES)):
                if band == len(bands):
                    bands.append(aligned_zeros(*shape))
                if not add(values, labels[rows], times, bottom, top, least, as_flags, *scratch, bands[band]):
                    break
            else:
                infinite.update(_refuse_or_find_infinite(names, values, rows.start, least))
        return bands

    parts = in_threads(count_part, split_evenly(n_rows, max(_THREAD_VALUES // width, 40 * n_classes, 256)))
    if infinite:
        warn_of_infinity(sorted(infinite))
    sums = np.zeros((max(map(len, parts)), *shape))
    for part in parts:
        for band, more in zip(sums, part, strict=False):
            add_sums.sized(band.size)(band.reshape(-1, 6 * LANES), more.reshape(-1, 6 * LANES))
    while len(sums) > 1 and not sums[-1].any():
        sums = sums[:-1]
    by_class = sums.reshape(len(sums), -1, n_classes, 3, 2, LANES).transpose(4, 2, 1, 5, 0, 3)
    high, low = by_class.reshape(2, n_classes, -1, len(sums), 3)[:, :, :width]
    return Moments(names, high, low, np.abs(high))


def _refuse_or_find_infinite(names: Sequence[str], values: Array, first_row: int, least: float) -> list[str]:
    values = values.astype(np.float64)
    refused = np.isfinite(values) & ((values < least) | (np.abs(values) >= BAND_EDGES[-1]))
    if refused.any():
        row, column = np.argwhere(refused)[0]
        value = values[row, column]
        cause = "Negative values in data can't be counts" if value < least else "the limit is 1e140"
        raise DecibanError(f"column {names[column]!r} has {value:g} in row {first_row + row}: {cause}")
    return [names[column] for column in np.flatnonzero(np.isinf(values).any(axis=0)).tolist()]
