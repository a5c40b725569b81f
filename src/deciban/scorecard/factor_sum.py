"""Weighted factors of any types, read and added together."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.scorecard.factor import Adder, Computed, Evidence
from deciban.scorecard.table import Table
from deciban.scorecard.table_kernels import UNWEIGHTED
from deciban.scorecard.table_set import TableSet

Factor: TypeAlias = Table | Computed


class Lookups(NamedTuple):
    """What the factors need of a run of rows."""

    bins: Ints  # (the tables' columns, rows or more)
    nats: list[Floats]  # (rows, classes), for each computed factor.

    def take(self, rows: Ints) -> "Lookups":
        return Lookups(
            self.bins.take(rows, 1) if self.bins.size else self.bins, [each[rows] for each in self.nats]
        )


class FactorSum:
    """Row weights go in the order of `factors`."""

    def __init__(self, factors: Sequence[tuple[Factor, float]]) -> None:
        tables = {factor: weight for factor, weight in factors if isinstance(factor, Table)}
        self.computed = [(factor, weight) for factor, weight in factors if isinstance(factor, Computed)]
        self.factors, self._is_table = factors, np.array([factor in tables for factor, _ in factors], bool)
        self._computed_indices = np.flatnonzero(~self._is_table).tolist()
        self.tables = TableSet(list(tables), list(tables.values()))
        # A number that also counts as a code is known even where its code is new.
        numbers = {axis.column for axis in self.tables.axes if axis.cuts is not None}
        is_code = [axis.cuts is None and axis.column in numbers for axis in self.tables.axes]
        self._first_gap = self.tables.blank_bins + 2 * np.array(is_code, np.int32)[:, None]

    def adders(self, batch: Batch) -> list[Adder]:
        """For rows that all have the factors' own weights."""
        adders = [_weighted(factor.bind(batch), weight) for factor, weight in self.computed]
        if self.tables.tables:
            read = self.tables.bind(batch)
            adders.append(lambda rows, scores: self.tables.add(read(rows), scores))
        return adders

    def bind(self, batch: Batch) -> Callable[[slice], Lookups]:
        read_bins, adders = self.tables.bind(batch), [factor.bind(batch) for factor, _ in self.computed]

        def read(rows: slice) -> Lookups:
            nats = [np.zeros((rows.stop - rows.start, factor.n_classes)) for factor, _ in self.computed]
            for add, into in zip(adders, nats, strict=True):
                add(rows, into)
            return Lookups(read_bins(rows), nats)

        return read

    def add(self, found: Lookups, scores: Floats, row_weights: Floats = UNWEIGHTED) -> None:
        """`row_weights`, (factors, rows), multiply the factors' own."""
        by_row = bool(len(row_weights))
        self.tables.add(
            found.bins, scores, row_weights[self._is_table] if by_row and self.computed else row_weights
        )
        for (_, weight), nats, index in zip(self.computed, found.nats, self._computed_indices, strict=True):
            if by_row:  # A row with no weight stays finite, whatever the factor rules out.
                scores += np.maximum(nats, -1e300) * (weight * row_weights[index, :, None])
            else:
                scores += weight * nats

    def gaps(self, found: Lookups, n_rows: int) -> Flags:
        """The rows in which some column is blank, absent or new."""
        gaps = np.zeros(n_rows, bool)
        if found.bins.size:
            np.logical_or.reduce(found.bins[:, :n_rows] >= self._first_gap, out=gaps)
        for nats in found.nats:
            gaps |= ~np.ascontiguousarray(nats.T != 0).any(axis=0)  # NumPy is slow along a short axis.
        return gaps

    def leave_out_blanks(self, found: Lookups, rows: Flags) -> None:
        if self.tables.tables and rows.any():
            bins = found.bins[:, : len(rows)]
            bins += (bins == self.tables.blank_bins) & rows

    def evidence(self, batch: Batch, bins: Ints, row_weights: Floats, by_column: bool) -> Iterator[Evidence]:
        """With `by_column`, each group's evidence is shared among its columns."""
        for (factor, weight), own in zip(self.factors, row_weights, strict=True):
            if isinstance(factor, Table):
                parts = factor.evidence(self.tables.bins_in(factor, bins[:, : batch.n_rows]), by_column)
            else:
                parts = factor.evidence_by_column(batch) if by_column else factor.evidence(batch)
            for part in parts:
                scale = weight * (own if part.rows is None else own[part.rows])[:, None]
                if not (scale > 0).all():  # A row with no weight gets 0, whatever the factor rules out.
                    part = part._replace(nats=np.where(scale > 0, part.nats, 0.0))
                    if by_column and len(factor.columns) > 1:  # A pair puts a gap among its rare levels.
                        part = part._replace(known=part.known & (scale[:, 0] > 0))
                yield part if (scale == 1).all() else part._replace(nats=part.nats * scale)


def _weighted(add: Adder, weight: float) -> Adder:
    def add_weighted(rows: slice, scores: Floats) -> None:
        add(rows, nats := np.zeros_like(scores))
        scores += weight * nats

    return add if weight == 1 else add_weighted
