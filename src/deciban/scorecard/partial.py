"""The part of a scorecard that only partial rows need: each column alone, and pairs of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats
from deciban.scorecard.blanks import BlankPatterns
from deciban.scorecard.factor import Computed
from deciban.scorecard.factor_sum import Factor, FactorSum, Lookups
from deciban.scorecard.table import Table
from deciban.scorecard.weights import PartialWeights


class Weighed(NamedTuple):
    """A run of rows, with the weights that follow from what each one knows."""

    found: Lookups
    unasked: Flags  # The rows whose blanks are unlike training's, and so are left out.
    known: Flags  # (sources, rows)
    full: Floats  # The weight of the full model, offsets included.
    weights: Floats  # (factors, rows)


class PartialCard:
    def __init__(
        self,
        tables: Sequence[Table],
        computed: Sequence[tuple[Computed, float]],
        pairs: Sequence[Table],
        weights: PartialWeights,
        blanks: BlankPatterns,
    ) -> None:
        """The sources are `tables`, each of one column, and then `computed`. `blanks` goes by `tables`."""
        self.tables, self.pairs, self.weights, self.blanks = tables, pairs, weights, blanks
        self.sources: list[tuple[Factor, float]] = [*((table, 1.0) for table in tables), *computed]
        self.sum = FactorSum([*self.sources, *((pair, 1.0) for pair in pairs)])
        self.telling_blanks = np.array([table.axes[0].has_blank for table in tables], bool)

    def bind(self, batch: Batch) -> Callable[[slice], Weighed]:
        read, n = self.sum.bind(batch), len(self.tables)
        absent = np.array([table.columns[0] not in batch for table in self.tables], bool)[:, None]

        def weigh(rows: slice) -> Weighed:
            found, n_rows = read(rows), rows.stop - rows.start
            bins, blank_bins = found.bins[:n, :n_rows].reshape(n, n_rows), self.sum.tables.blank_bins[:n]
            known, unasked = bins < blank_bins, np.ones(n_rows, bool)
            if self.telling_blanks.any():
                blank = bins == blank_bins
                unasked = ~self.blanks.like_training(blank | absent)
                known |= blank & self.telling_blanks[:, None] & ~unasked
            self.sum.leave_out_blanks(found, unasked)
            known = np.vstack([known, *(nats.any(axis=1) for nats in found.nats)])
            full, weights = self.weights.for_rows(known)
            return Weighed(found, unasked, known, full, weights)

        return weigh
