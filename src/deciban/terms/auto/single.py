"""One number or category in AutoBayes. Its bins and smoothing follow from its tally, so they grow with it."""

import weakref
from abc import abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.scorecard.monotone import made_monotone
from deciban.scorecard.table import Table
from deciban.tallies.cells import CellCounts, count_cells
from deciban.tallies.coding import coded_numbers
from deciban.terms.auto.shrinkage import Shrunk, best_strength, centred, held_out_fit, less_chance
from deciban.terms.base import Context, Rows, Term
from deciban.terms.binning import binned, quantile_cuts
from deciban.terms.levels import count_levels
from deciban.terms.profile import Profile, WordChoice, table_profile
from deciban.terms.textbook.laplace import laplace

_BINS = 255
_WIDTHS = np.array([0.004, 0.008, 0.016, 0.032, 0.064, 0.128, 0.25])  # Of the blur, as a share of the bins.
# Blanks are evidence where they predict the label by this many nats, which chance reaches once in 70.
# Rare ones must also outweigh their own surprise, since a column that goes blank in use is likelier broken.
_BLANK_NATS = 2.0


class Smoothing(NamedTuple):
    axis: Axis
    counts: Floats  # (classes, bins + 1), with nothing in the last, left-out bin.
    features: list[Shrunk]
    gains: list[float]  # What each feature alone gains on the prior, in nats.
    positions: Ints  # Where each bin of a number lies, for blurring.

    def held_out(self, bins: Ints, labels: Ints, own_counts: Floats, context: Context) -> Floats:
        nats = np.zeros((len(self.features), len(self.counts), len(bins)), np.float32)
        for feature, into in zip(self.features, nats, strict=True):
            feature.add_held_out(1.0, bins, labels, own_counts, context, into)
        return nats

    def gain_of_neighbours(self, context: Context) -> float:
        """What a number gains on the prior when a bin knows only the bins around it, and not itself."""
        around = _blurred(self.counts, self.positions)[1:] - self.counts
        return float(held_out_fit(self.counts, around, np.array([4.0]), context, holds_own=False).max())

    @property
    def n_present(self) -> float:
        """The count of rows that aren't blank."""
        return float(self.counts[:, : self.axis.n_filled].sum())

    @property
    def best(self) -> int:
        """The feature that is the column's evidence when nothing else is known."""
        return int(np.argmax(self.gains))

    def table(self, context: Context) -> Table:
        nats = np.einsum("f,fcb->cb", context.mix, [feature.nats for feature in self.features])
        return made_monotone(Table(self.axis.column, (self.axis,), centred(nats, context)), context.monotone)


# For each number's tally, while it lives. An update, the scorecard and partial rows all ask for the same.
_LATEST: dict[int, tuple[object, Smoothing]] = {}
_MOST_KEPT = 10_000  # Counts. Many classes would take more memory than the time is worth.


class Smoothed(Term):
    tally_type = CellCounts
    counts_alone = True

    @abstractmethod
    def _filled(self, tally: CellCounts, n_classes: int) -> tuple[Axis, Floats]:
        """The axis without a bin for blanks, and its (classes, bins) counts."""

    def _positions(self, tally: CellCounts, axis: Axis) -> Ints:
        return np.arange(axis.n_filled)

    def _blurs(self, counts: Floats, positions: Ints, context: Context) -> list[Floats]:
        """The counts that each feature is made from."""
        return [counts]

    def smoothing(self, tally: CellCounts, context: Context) -> Smoothing:
        axis, filled = self._filled(tally, len(context.class_counts))
        present = filled.sum(axis=1)
        blanks = np.maximum(context.class_counts - present, 0)
        either = np.column_stack((present, blanks))
        if blanks.sum() > 1e-9 * present.sum() and held_out_fit(
            either, either[None], np.ones(1), context
        ) > max(_BLANK_NATS, np.log(either.sum() / blanks.sum())):
            axis = Axis(axis.column, axis.levels, axis.cuts, has_blank=True)
        counts = np.zeros((len(filled), axis.size + 1))
        counts[:, : axis.n_filled] = filled
        if axis.has_blank:
            counts[:, axis.n_filled] = blanks
        features, gains, positions = [], [], self._positions(tally, axis)
        for blurred in self._blurs(counts, positions, context):
            strength, gain = best_strength(counts, blurred, context)
            features.append(Shrunk.of(blurred * (axis.size > 1), strength, context))
            gains.append(gain)
        return Smoothing(axis, counts, features, gains, positions)

    def held_out(self, tally: CellCounts, context: Context, rows: Rows, own_counts: Floats) -> Floats:
        smoothing = self.smoothing(tally, context)
        return smoothing.held_out(smoothing.axis.bins(rows.batch), rows.labels, own_counts, context)

    def factors(self, tally: CellCounts, context: Context) -> list[Table]:
        smoothing = self.smoothing(tally, context)
        return [smoothing.table(context)] if smoothing.axis.size > 1 else []

    def profiles(self, tally: CellCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        smoothing = self.smoothing(tally, context)
        counts, best = smoothing.counts.T[:-1], smoothing.features[smoothing.best]
        shares, cells = (
            laplace(best.counts.T[:-1] + best.priors / max(len(counts), 1), 0.0),
            np.arange(len(counts)),
        )
        yield table_profile(
            smoothing.table(context), self.family, cells[None], counts, shares, less_chance(counts, context)
        )


class SmoothedCategory(Smoothed):
    family = "category"

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([False])

    def levels(self, tally: CellCounts, column: str) -> list[str]:
        return list(tally.levels[0])

    def count(self, rows: Rows) -> CellCounts:
        return count_levels(rows, self.columns[0])

    def _filled(self, tally: CellCounts, n_classes: int) -> tuple[Axis, Floats]:
        return Axis(self.columns[0], list(tally.levels[0])), tally.dense(n_classes).T


class SmoothedNumber(Smoothed):
    """Two kernel density estimates along the ranks: the best one, and one of a very different width.

    The wider comes last.
    """

    family = "number"
    n_weights = 2

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([True])

    def count(self, rows: Rows) -> CellCounts:
        return count_cells([coded_numbers(rows.batch.column(self.columns[0]))], *rows[1:])

    def smoothing(self, tally: CellCounts, context: Context) -> Smoothing:
        """On the grid that `fit` would use, so that forgetting rows brings the same bins back."""
        key, latest = (context.class_counts.tobytes(), context.unit, self.columns), _LATEST.get(id(tally))
        if latest and latest[0] == key:
            return latest[1]
        smoothing = super().smoothing(tally.coarsened(), context)
        if smoothing.counts.size <= _MOST_KEPT:
            _LATEST[id(tally)] = key, smoothing
            if not latest:
                weakref.finalize(tally, _LATEST.pop, id(tally), None)
        return smoothing

    def _filled(self, tally: CellCounts, n_classes: int) -> tuple[Axis, Floats]:
        axis = Axis(self.columns[0], cuts=quantile_cuts(tally, 0, _BINS))
        return axis, binned(tally, [axis], n_classes).dense()[:-1].T

    def _positions(self, tally: CellCounts, axis: Axis) -> Ints:
        """Ranks, moved apart where an empty stretch of values is much of the range around it.

        Ranks alone would blur a cluster that stands apart into whatever comes before it. The range is
        local, so a long tail, whose gaps widen gradually, stays joined.
        """
        values, n_bins = np.asarray(tally.levels[0], np.float64) / 2, axis.n_filled  # Halves can't overflow.
        if n_bins < 2:
            return np.arange(n_bins)
        above = np.searchsorted(tally.levels[0], np.asarray(axis.cuts))
        lows, highs = values[np.append(0, above)], values[np.append(above, 0) - 1]
        cuts, reach = np.arange(n_bins - 1), max(n_bins // 4, 2)
        around = highs.take(cuts + 1 + reach, mode="clip") - lows.take(cuts - reach, mode="clip")
        shares = (lows[1:] - highs[:-1]) / np.maximum(around, 1e-300)
        return np.append(0, np.cumsum(1 + (n_bins * shares**4).astype(np.int64)))

    def _blurs(self, counts: Floats, positions: Ints, context: Context) -> list[Floats]:
        candidates = _blurred(counts, positions)
        fits = held_out_fit(counts, candidates, np.array([2.0]), context)
        best = int(np.argmax(fits + 0.01 * np.arange(len(fits))))
        return list(candidates[[best, -1] if best < len(fits) - 2 else [best - 3, best]])


def _blurred(counts: Floats, positions: Ints) -> Floats:
    """(widths + 1, classes, bins): the counts as they are, and then blurred ever more."""
    n_filled = len(positions)
    spaced = np.zeros((len(counts), 2 ** int(positions[-1] + n_filled).bit_length()))  # No blur wraps around.
    spaced[:, positions] = counts[:, :n_filled]
    waves = np.fft.rfft(spaced) * _blur_spectra(n_filled, spaced.shape[1])
    candidates = np.repeat(counts[None], len(waves) + 1, axis=0)
    candidates[1:, :, :n_filled] += np.maximum(np.fft.irfft(waves)[:, :, positions], 0)
    return candidates


@lru_cache(_BINS + 1)
def _blur_spectra(n_bins: int, length: int) -> Floats:
    """(widths, 1, frequencies): Gaussian kernels of peak 1, less the peak, for use by FFT."""
    distances = np.minimum(np.arange(length), length - np.arange(length))
    kernels = np.exp(-0.5 * (distances / (_WIDTHS[:, None] * n_bins)) ** 2) * (distances > 0)
    return np.asarray(np.fft.rfft(kernels).real[:, None])
