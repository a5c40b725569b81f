"""The likeness of a category or a number: its log probability in each class, less that of a usual row."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.spelling import Lookup
from deciban.model.familiarity.likeness import Counted, Likeness
from deciban.runtime.arrays import Flags, Floats, Ints

_QUANTILES = np.array([NormalDist().cdf(z) for z in np.linspace(-3, 3, 25)])  # Finer in the tails.
_NARROWEST = 0.05  # Of the column's standard deviation. Without it, one common value would outshine the rest.
_FARTHEST = 1e30  # In widths.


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
        each = Counted(labels, np.minimum(counts[levels_of, labels], 1))
        held_out = self._log_probabilities(levels_of, each)[np.arange(len(labels)), labels]
        self._usual = np.average(held_out, weights=counts[levels_of, labels])

    def _log_probabilities(self, indices: Floats, counted: Counted | None) -> Floats:
        own = counted.by_class(len(self._totals)) if counted else 0.0
        counts, totals = np.maximum(self._counts[indices] - own, 0), np.maximum(self._totals - own, 0)
        shares = np.maximum(counts.sum(axis=1, keepdims=True), self._new_count) / (self._totals.sum() + 1)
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

    def __init__(
        self,
        read: Callable[[Batch], Floats],
        centres: Floats,
        widths: Floats,
        counts: Floats,
        starts: Floats | None = None,
    ) -> None:
        """`counts` is (components, classes). Where components are ranges of values, they have `starts`."""
        self._read, self._centres, self._counts, self._starts = read, centres, counts, starts
        shares = counts.sum(axis=1) / counts.sum()
        scale = float(np.abs(centres).max() or widths.max() or 1.0)  # So that no square overflows.
        spread = np.sqrt(shares @ (((centres - shares @ centres) / scale) ** 2 + (widths / scale) ** 2))
        self._widths = np.maximum(widths, scale * (_NARROWEST * spread or 1e-3))
        own, labels = np.nonzero(counts)
        each = Counted(labels, np.minimum(counts[own, labels], 1))
        held_out = self._log_densities((centres + 0.7 * widths)[own], each, own)[np.arange(len(own)), labels]
        self._usual = np.average(held_out, weights=counts[own, labels])

    @classmethod
    def of_ranges(
        cls, read: Callable[[Batch], Floats], lows: Floats, values: Floats, counts: Floats
    ) -> "NumberLikeness":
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
        return cls(read, centres, widths, np.add.reduceat(counts, first), lows[first])

    def _log_densities(self, values: Floats, counted: Counted | None, own: Ints | None = None) -> Floats:
        """`own` has the components that `counted` rows are in, if their values don't say."""
        with np.errstate(over="ignore"):
            kernels = values[:, None] - self._centres
            kernels /= self._widths
        # In place, this is (1 + distance ** 2 / 3) ** -2 over the width.
        np.square(kernels.clip(-_FARTHEST, _FARTHEST, out=kernels), out=kernels)
        kernels += 3
        np.divide(9 * (self._widths.min() / self._widths), np.square(kernels, out=kernels), out=kernels)
        totals = self._counts.sum(axis=0)
        if counted and self._starts is not None:
            if own is None:
                own = np.maximum(np.searchsorted(self._starts, values, side="right") - 1, 0)
            rows, taken = np.arange(len(values)), counted.by_class(len(totals))
            left = kernels[rows, own, None] * np.maximum(self._counts[own] - taken, 0)
            kernels[rows, own] = 0
            sums, totals = kernels @ self._counts + left, np.maximum(totals - taken, 0)
        else:
            sums = kernels @ self._counts
        # Each class has one more row, drawn from them all.
        sums += sums.sum(axis=1, keepdims=True) / self._counts.sum()
        return np.asarray(np.log(np.maximum(sums, 1e-200) / (totals + 1)))

    def nats(self, batch: Batch, counted: Counted | None) -> tuple[Floats, Flags]:
        known = np.isfinite(values := self._read(batch))
        return self._log_densities(np.where(known, values, 0.0), counted) - self._usual, known
