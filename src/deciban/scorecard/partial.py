"""The part of a scorecard that only partial rows need: each column alone, and pairs of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats
from deciban.scorecard.blanks import ABSENT, BlankPatterns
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
        codes: Mapping[int, Table],
        weights: PartialWeights,
        blanks: BlankPatterns,
        gains: Mapping[str, float],
    ) -> None:
        """The sources are `tables`, each of one column, and then `computed`. `blanks` goes by `tables`.

        `codes` has, by source, what a number that is also a code adds for the values seen.
        """
        self.tables, self.weights, self.blanks = tables, weights, blanks
        self.gains = gains  # What each source gains on the priors, in nats a row.
        self.sources: list[tuple[Factor, float]] = [*((table, 1.0) for table in tables), *computed]
        self.sum = FactorSum([*self.sources, *((table, 1.0) for table in (*pairs, *codes.values()))])
        self.weight_indices = [*range(len(self.sources) + len(pairs)), *codes]  # For each factor of the sum.
        self._has_codes = bool(codes)
        self.telling_blanks = np.array([table.axes[0].has_blank for table in tables], bool)
        self.reads_blanks = bool(self.telling_blanks.any())

    def bind(self, batch: Batch) -> Callable[[slice], Weighed]:
        read, n = self.sum.bind(batch), len(self.tables)
        absent: list[Any] = [batch.absent(table.columns[0]) for table in self.tables if self.reads_blanks]
        if batch.lacking:
            absent = [np.broadcast_to(own, batch.n_rows) for own in absent]

        def weigh(rows: slice) -> Weighed:
            found, n_rows = read(rows), rows.stop - rows.start
            bins, blank_bins = found.bins[:n, :n_rows].reshape(n, n_rows), self.sum.tables.blank_bins[:n]
            known, unasked = bins < blank_bins, np.ones(n_rows, bool)
            if self.reads_blanks and (blank := bins == blank_bins).any():
                left_out = [own[rows] for own in absent] if batch.lacking else np.array(absent)[:, None]
                states = np.where(left_out, np.int8(ABSENT), blank)
                unasked = ~self.blanks.like_training(states)
                known |= blank & self.telling_blanks[:, None] & ~unasked
            self.sum.leave_out_blanks(found, unasked)
            known = np.vstack([known, *(nats.any(axis=1) for nats in found.nats)])
            full, weights = self.weights.for_rows(known)
            return Weighed(
                found, unasked, known, full, weights[self.weight_indices] if self._has_codes else weights
            )

        return weigh
