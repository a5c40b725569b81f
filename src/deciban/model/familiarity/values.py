"""The likeness of a category or a number: its log probability in each class, less that of a usual row."""

from abc import abstractmethod
from collections.abc import Callable
from statistics import NormalDist
from typing import TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.spelling import Lookup
from deciban.model.familiarity.likeness import Counted, Likeness
from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.threads import split_by

_QUANTILES = np.array([NormalDist().cdf(z) for z in np.linspace(-3, 3, 25)])  # Finer in the tails.
_NARROWEST = 0.05  # Of the column's standard deviation. Without it, one common value would outshine the rest.
_FARTHEST = 1e30  # In widths.
_CLASSES_AT_ONCE = 256

Reader: TypeAlias = Callable[[Batch], Floats]


class CategoryLikeness(Likeness):
    """Each class is shrunk toward all of them, by a row for each level that it has (Witten and Bell)."""

    def __init__(self, column: str, levels: list[str], counts: Floats) -> None:
        """`counts` is (levels, classes)."""
        self._column, self._lookup = column, Lookup(levels)
        self._counts, self._totals = np.vstack((counts, np.zeros(counts.shape[1]))), counts.sum(axis=0)
        self._strengths = np.maximum(np.minimum(counts, 1).sum(axis=0), 1)
        # A new level is half as likely as one that came once; and far less where none did.
        n_once = np.count_nonzero(counts.sum(axis=1) < 1.5)
        self._new_count = 0.5 * (n_once + 0.1) / (n_once + 1)
        levels_of, labels = np.nonzero(counts)
        own = counts[levels_of, labels]
        taken, strengths = np.minimum(own, 1), self._strengths[labels]
        shares = self._shares(counts.sum(axis=1)[levels_of] - taken)
        held_out = (own - taken + strengths * shares) / (self._totals[labels] - taken + strengths)
        self._usual = np.average(np.log(held_out), weights=own)

    def _shares(self, level_counts: Floats) -> Floats:
        return np.asarray(np.maximum(level_counts, self._new_count) / (self._totals.sum() + 1))

    def _log_probabilities(self, indices: Floats, counted: Counted | None) -> Floats:
        own = counted.by_class(len(self._totals)) if counted else 0.0
        counts, totals = np.maximum(self._counts[indices] - own, 0), np.maximum(self._totals - own, 0)
        shares = self._shares(counts.sum(axis=1, keepdims=True))
        return np.asarray(np.log((counts + self._strengths * shares) / (totals + self._strengths)))

    def nats(self, batch: Batch, counted: Counted | None) -> tuple[Floats, Flags]:
        codes, names = batch.column(self._column).levels()
        indices = np.array([-1 if name is None else self._lookup.find(name) for name in names])
        known = np.array([name is not None for name in names])[codes]
        if counted:
            return self._log_probabilities(indices[codes], counted) - self._usual, known
        return (self._log_probabilities(indices, None) - self._usual)[codes], known


class NumberLikeness(Likeness):
    """A mixture of Student's t, whose slow tails go on telling far values from further ones."""

    _usual: float

    def __init__(self, read: Reader, centres: Floats, widths: Floats, sizes: Floats) -> None:
        """`sizes` are the components' counts."""
        self._read, self._centres, self._n_rows = read, centres, sizes.sum()
        self._typical = centres + 0.7 * widths  # A usual value of each component.
        shares, scale = sizes / self._n_rows, float(np.abs(centres).max() or widths.max() or 1.0)
        # Scaled, no square overflows.
        spread = np.sqrt(shares @ (((centres - shares @ centres) / scale) ** 2 + (widths / scale) ** 2))
        self._widths = np.maximum(widths, scale * (_NARROWEST * spread or 1e-3))

    def _kernels(self, values: Floats) -> Floats:
        """(values, components): (1 + distance ** 2 / 3) ** -2 over the width, worked out in place."""
        with np.errstate(over="ignore"):
            kernels: Floats = values[:, None] - self._centres
            kernels /= self._widths
        np.square(kernels.clip(-_FARTHEST, _FARTHEST, out=kernels), out=kernels)
        kernels += 3
        np.divide(9 * (self._widths.min() / self._widths), np.square(kernels, out=kernels), out=kernels)
        return kernels

    def _log_densities(self, sums: Floats, all_sums: Floats, totals: Floats) -> Floats:
        """From sums of kernels. Each class has one more row, drawn from them all."""
        return np.asarray(np.log(np.maximum(sums + all_sums / self._n_rows, 1e-200) / (totals + 1)))

    @abstractmethod
    def _sums(self, values: Floats, counted: Counted | None) -> tuple[Floats, Floats]:
        """(values, classes) sums of kernels, and the classes' counts."""

    def nats(self, batch: Batch, counted: Counted | None) -> tuple[Floats, Flags]:
        known = np.isfinite(values := self._read(batch))
        sums, totals = self._sums(np.where(known, values, 0.0), counted)
        return self._log_densities(sums, sums.sum(axis=1, keepdims=True), totals) - self._usual, known


class MomentLikeness(NumberLikeness):
    """With a component for each class. No row is held out."""

    def __init__(self, read: Reader, means: Floats, deviations: Floats, counts: Floats) -> None:
        self._counts, self._has = counts, counts > 0
        super().__init__(read, means[self._has], deviations[self._has], sizes := counts[self._has])
        usual = []
        for run in split_by(len(sizes), _CLASSES_AT_ONCE):
            sums = self._kernels(self._typical[run]) * sizes
            usual.append(self._log_densities(sums.diagonal(run.start), sums.sum(axis=1), sizes[run]))
        self._usual = float(np.average(np.concatenate(usual), weights=sizes))

    def _sums(self, values: Floats, counted: Counted | None) -> tuple[Floats, Floats]:
        sums = np.zeros((len(values), len(self._counts)))
        sums[:, self._has] = self._kernels(values) * self._counts[self._has]
        return sums, self._counts


class RangeLikeness(NumberLikeness):
    """With a component for each of a few ranges of values."""

    def __init__(self, read: Reader, lows: Floats, values: Floats, counts: Floats) -> None:
        """From the cells of the number grid, which begin at `lows`. `counts` is (cells, classes)."""
        totals = counts.sum(axis=1)
        shares = (np.cumsum(totals) - totals / 2) / totals.sum()
        first = np.flatnonzero(np.diff(np.searchsorted(_QUANTILES, shares), prepend=-1))
        sizes = np.add.reduceat(totals, first)
        centres = np.add.reduceat(
            values * (totals / np.repeat(sizes, np.diff(first, append=len(totals)))), first
        )
        gaps = np.diff(centres / 2)
        widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) if len(gaps) else np.zeros(1)
        super().__init__(read, centres, widths, sizes)
        self._starts, self._counts = lows[first], np.add.reduceat(counts, first)
        self._totals = self._counts.sum(axis=0)

        kernels, taken = self._kernels(self._typical), np.minimum(self._counts, 1)
        own = kernels.diagonal()[:, None].copy()
        np.fill_diagonal(kernels, 0)
        others = kernels @ self._counts
        all_sums = others.sum(axis=1, keepdims=True) + own * (self._counts.sum(axis=1, keepdims=True) - taken)
        held_out = self._log_densities(others + own * (self._counts - taken), all_sums, self._totals - taken)
        self._usual = float(np.average(held_out, weights=self._counts))

    def _sums(self, values: Floats, counted: Counted | None) -> tuple[Floats, Floats]:
        kernels = self._kernels(values)
        if not counted:
            return kernels @ self._counts, self._totals
        own = np.maximum(np.searchsorted(self._starts, values, side="right") - 1, 0)
        rows, taken = np.arange(len(values)), counted.by_class(len(self._totals))
        left = kernels[rows, own, None] * np.maximum(self._counts[own] - taken, 0)
        kernels[rows, own] = 0
        return kernels @ self._counts + left, np.maximum(self._totals - taken, 0)
