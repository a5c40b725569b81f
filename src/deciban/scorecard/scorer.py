"""The one scorer: score(class) = log prior + the sum over factors of weight(what is known) * evidence."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.kernels import kernel
from deciban.runtime.threads import in_threads, split_by, split_in_pairs
from deciban.scorecard.factor import Adder, Evidence
from deciban.scorecard.factor_sum import Factor, FactorSum, Lookups
from deciban.scorecard.partial import PartialCard, Weighed
from deciban.scorecard.softmax import Scale, log, normalise

_RUN_VALUES = 1 << 18  # A run of rows should stay in the cache from the first factor to the last.
_PARTIAL_RUN_ROWS = 2048
_SHARED_STEPS = 800_000  # Look-ups and additions that repay waking a thread.


class Scorecard:
    def __init__(
        self,
        factors: Sequence[tuple[Factor, float]],
        priors: Floats,
        offsets: Floats | None = None,
        make_partial: Callable[[], PartialCard | None] | None = None,
    ) -> None:
        """Each factor comes with its weight in a full row, to which `offsets` are added too.

        Without `make_partial`, those weights hold for every row, and there are no offsets.
        """
        self.factors, self.priors, self.log_priors = factors, priors, log(priors)
        self.offsets = offsets if offsets is not None and len(offsets) and factors else np.zeros(len(priors))
        self._sum, self._make_partial = FactorSum(factors), make_partial
        columns = [name for factor, _ in factors for name in factor.columns]
        self.groups_overlap = make_partial is not None or len(set(columns)) < len(columns)
        self.is_plain_product = make_partial is None and all(weight == 1 for _, weight in factors)
        run_rows = max(_RUN_VALUES // max(len(priors), len(set(columns))), 256)
        self._run_rows = min([run_rows, *(factor.most_rows for factor, _ in self._sum.computed)])
        self._shared_rows = _SHARED_STEPS // (len(columns) + len(factors) * len(priors) // 4 + 1)

    @cached_property
    def partial(self) -> PartialCard | None:
        """Made when a partial row first comes."""
        return self._make_partial() if self._make_partial and self.factors else None

    def scores(self, batch: Batch, scale: Scale, priors: Floats | None = None) -> Floats:
        """(rows, classes). Except on the joint scale, a row that every class rules out gets the priors."""
        start = self.log_priors if priors is None else log(priors)
        scores = np.empty((batch.n_rows, len(start)))
        if not batch.n_rows:
            return scores
        adders = [self._following_adder(batch)] if self._make_partial else self._sum.adders(batch)

        def score(rows: slice) -> None:
            run = scores[rows]
            _fill.sized(run.size)(run, start)
            for add in adders:
                add(rows, run)
            if scale != "joint":
                normalise(run, start, scale)

        if batch.n_rows <= min(self._run_rows, self._shared_rows):
            score(slice(0, batch.n_rows))
        else:
            in_threads(score, split_in_pairs(batch.n_rows, batch.n_rows / self._run_rows))
        return scores

    def _following_adder(self, batch: Batch) -> Adder:
        """It gives a row with a gap the weights that follow from what the row knows."""
        read = self._sum.bind(batch)
        for_batch: list[Callable[[slice], Weighed]] = []

        def add(rows: slice, scores: Floats) -> None:
            found, nats = read(rows), np.empty_like(scores)
            gaps = self._sum.gaps(found, len(scores)).nonzero()[0]
            card = self.partial if len(gaps) else None
            if card is None or 4 * len(gaps) < len(scores):
                _fill.sized(nats.size)(nats, self.offsets)
                self._sum.add(found, nats)
            if card is not None:
                if 4 * len(gaps) < len(scores):
                    weigh, first = card.bind(batch.take(gaps + rows.start)), 0
                else:  # Cheaper than picking so many rows out.
                    for_batch[:] = for_batch or [card.bind(batch)]
                    weigh, first, gaps = for_batch[0], rows.start, np.arange(len(scores))
                for some in split_by(len(gaps), _PARTIAL_RUN_ROWS):
                    weighed = weigh(slice(first + some.start, first + some.stop))
                    nats[gaps[some]] = self._partial_evidence(card, found.take(gaps[some]), weighed)
            scores += nats

        return add

    def _partial_evidence(self, partial: PartialCard, found: Lookups, weighed: Weighed) -> Floats:
        nats = np.tile(self.offsets, (len(weighed.full), 1))
        if weighed.full.any():
            self._sum.leave_out_blanks(found, weighed.unasked)
            self._sum.add(found, nats)
        nats = np.where(weighed.full[:, None] > 0, nats, 0.0) * weighed.full[:, None]
        if (weighed.full < 1).any():
            partial.sum.add(weighed.found, nats, weighed.weights)
        return nats

    def breakdown(self, batch: Batch, by_column: bool = False) -> tuple[Floats, Iterator[Evidence]]:
        """Each row's offsets, and the weighted evidence. With the log priors, they add up to the scores.

        With `by_column`, each group's evidence is shared among its columns.
        """
        if not batch.n_rows:
            return np.zeros((0, len(self.priors))), iter(())
        rows, full = slice(0, batch.n_rows), np.ones(batch.n_rows)
        more: Iterable[Evidence] = ()
        found = (
            self._sum.bind(batch)(rows)
            if self._make_partial
            else Lookups(self._sum.tables.bind(batch)(rows), [])
        )
        if self._make_partial and self._sum.gaps(found, batch.n_rows).any() and (card := self.partial):
            weighed = card.bind(batch)(rows)
            self._sum.leave_out_blanks(found, weighed.unasked)
            if ((full := weighed.full) < 1).any():
                parts = card.sum.evidence(batch, weighed.found.bins, weighed.weights, by_column)
                more = (part for part in parts if len(part.axes) < 2 or part.nats.any())
        weights = np.broadcast_to(full, (len(self.factors), batch.n_rows))
        return np.outer(full, self.offsets), chain(
            self._sum.evidence(batch, found.bins, weights, by_column), more
        )

    def has_evidence(self, batch: Batch) -> Flags:
        """For each row, whether any value in it is one that the model knows."""
        found = np.zeros(batch.n_rows, bool)
        for axis in self._sum.tables.axes if batch.n_rows else ():
            found |= (axis.only_bin(batch) if batch.n_rows == 1 else axis.bins(batch)) < axis.n_filled
            if found.all():
                return found
        for factor, _ in self._sum.computed:
            found |= False if found.all() else factor.known(batch)
        if len(rest := np.flatnonzero(~found)) and self.partial:
            found[rest] = self.partial.bind(batch.take(rest))(slice(0, len(rest))).known.any(axis=0)
        return found


@kernel
def _fill(scores: Floats, start: Floats) -> None:
    for row in range(len(scores)):
        for label in range(len(start)):
            scores[row, label] = start[label]
