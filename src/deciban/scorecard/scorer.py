"""The one scorer: score(class) = log prior + offset + the sum over factors of weight * evidence."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.kernels import kernel
from deciban.runtime.threads import in_threads, split_by
from deciban.scorecard.factor import Adder, Computed, Evidence
from deciban.scorecard.softmax import Scale, log, normalise
from deciban.scorecard.table import Table
from deciban.scorecard.table_set import TableSet

Factor: TypeAlias = Table | Computed
_RUN_VALUES = 1 << 18  # A run of rows should stay in the cache from the first factor to the last.


class Scorecard:
    def __init__(self, factors: Sequence[tuple[Factor, float]], priors: Floats, offsets: Floats) -> None:
        """Each factor comes with its weight. `offsets` count in a row that has some evidence."""
        self.factors, self.priors, self.offsets = factors, priors, offsets
        self.log_priors, self._has_offsets = log(priors), bool(offsets.any())
        tables = {factor: weight for factor, weight in factors if isinstance(factor, Table)}
        self._tables = TableSet(list(tables), list(tables.values()))
        self._computed = [(factor, weight) for factor, weight in factors if isinstance(factor, Computed)]
        columns = [name for factor, _ in factors for name in factor.columns]
        self.groups_overlap = len(set(columns)) < len(columns)
        self.is_plain_product = not self._has_offsets and all(weight == 1 for _, weight in factors)
        run_rows = max(_RUN_VALUES // max(len(priors), len(set(columns))), 256)
        self._run_rows = min([run_rows, *(factor.most_rows for factor, _ in self._computed)])

    def scores(self, batch: Batch, scale: Scale, priors: Floats | None = None) -> Floats:
        """(rows, classes). Except on the joint scale, a row that every class rules out gets the priors."""
        start = self.log_priors if priors is None else log(priors)
        scores = np.empty((batch.n_rows, len(start)))
        if not batch.n_rows:
            return scores
        read = self._tables.bind(batch)
        adders = [_weighted(factor.bind(batch), weight) for factor, weight in self._computed]

        def score(rows: slice) -> None:
            run = scores[rows]
            _fill.sized(run.size)(run, np.zeros_like(start) if self._has_offsets else start)
            self._tables.add(read(rows), run)
            for add in adders:
                add(rows, run)
            if self._has_offsets:
                run += start + self.offsets_for(run)
            if scale != "joint":
                normalise(run, start, scale)

        in_threads(score, split_by(batch.n_rows, self._run_rows))
        return scores

    def offsets_for(self, evidence: Floats) -> Floats:
        """(rows, classes). Offsets correct the evidence, so a row with none gets exactly the priors."""
        return np.outer(evidence.any(axis=1), self.offsets)

    def breakdown(self, batch: Batch, by_column: bool = False) -> tuple[Floats, list[Evidence]]:
        """Each row's offsets, and the weighted evidence. With the log priors, they add up to the scores.

        With `by_column`, where groups overlap, each one's evidence is shared among its columns.
        """
        parts = list(self._evidence(batch, by_column and self.groups_overlap)) if batch.n_rows else []
        moved = np.zeros((batch.n_rows, 1), bool)
        for part in parts if self._has_offsets else ():
            adds = part.nats.any(axis=1)
            moved[adds if part.rows is None else part.rows[adds]] = True
        return self.offsets_for(moved), parts

    def _evidence(self, batch: Batch, by_column: bool) -> Iterator[Evidence]:
        for factor, weight, bins in self._with_bins(batch):
            for part in (
                _table_evidence(factor, bins, by_column)
                if isinstance(factor, Table)
                else factor.evidence(batch)
            ):
                yield part if weight == 1 else part._replace(nats=weight * part.nats)

    def _with_bins(self, batch: Batch) -> Iterator[tuple[Factor, float, Ints]]:
        bins = self._tables.bind(batch)(slice(0, batch.n_rows))[..., : batch.n_rows]
        for factor, weight in self.factors:
            yield factor, weight, self._tables.bins_in(factor, bins) if isinstance(factor, Table) else bins

    def has_evidence(self, batch: Batch) -> Flags:
        """For each row, whether any value in it is one that the model knows."""
        found = np.zeros(batch.n_rows, bool)
        for factor, _, bins in self._with_bins(batch) if batch.n_rows else ():
            found |= _known(factor, bins).any(axis=0) if isinstance(factor, Table) else factor.known(batch)
            if found.all():
                break
        return found


def _known(table: Table, bins: Ints) -> Flags:
    return np.asarray(bins < np.array(table.shape)[:, None] - 1)


def _table_evidence(table: Table, bins: Ints, by_column: bool) -> Iterator[Evidence]:
    if not by_column or len(table.axes) == 1:
        name = table.columns[0] if by_column else table.name
        yield Evidence(name, table.look_up(bins), np.asarray(_known(table, bins).any(axis=0)), table.axes)
        return
    for axis, nats, known in zip(table.axes, table.shapley_values(bins), _known(table, bins), strict=True):
        yield Evidence(axis.column, nats, known, (axis,))


def _weighted(add: Adder, weight: float) -> Adder:
    def add_weighted(rows: slice, scores: Floats) -> None:
        add(rows, nats := np.zeros_like(scores))
        scores += weight * nats

    return add if weight == 1 else add_weighted


@kernel
def _fill(scores: Floats, start: Floats) -> None:
    for row in range(len(scores)):
        for label in range(len(start)):
            scores[row, label] = start[label]
