"""A table of frequencies for each class."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.runtime.threads import in_threads, split_evenly
from deciban.scorecard.axes import Axis
from deciban.scorecard.softmax import log
from deciban.scorecard.table import Table
from deciban.scorecard.table_kernels import SMALL_CODES, count_small_codes
from deciban.tallies.by_column import CellsByColumn
from deciban.tallies.cells import CellCounts, from_dense
from deciban.tallies.coding import Coded
from deciban.terms.base import Context, Rows, Term
from deciban.terms.levels import count_levels
from deciban.terms.profile import Profile, WordChoice, table_profile
from deciban.terms.textbook.laplace import draw, laplace

_RUN_VALUES = 1 << 18


class Categorical(Term):
    family = "categorical"
    tally_type = CellsByColumn
    block = True

    def check(self, tally: CellsByColumn) -> None:
        for cells in tally.columns.values():
            cells.expect_axes([False])

    def levels(self, tally: CellsByColumn, column: str) -> list[str]:
        return list(tally.columns[column].levels[0]) if column in tally.columns else []

    def count(self, rows: Rows) -> CellsByColumn:
        def count_column(name: str) -> CellCounts:
            return count_levels(rows, name)

        tallies = _count_in_place(self.columns, rows) if rows.batch.holds_numbers(self.columns) else None
        tallies = tallies or in_threads(count_column, self.columns, rows.batch.n_rows > 20_000)
        return CellsByColumn(dict(zip(self.columns, tallies, strict=True)))

    def factors(self, tally: CellsByColumn, context: Context) -> list[Table]:
        return [table for table, _, _ in _tables(tally, context)]

    def profiles(self, tally: CellsByColumn, context: Context, words: WordChoice) -> Iterator[Profile]:
        for table, counts, shares in _tables(tally, context):
            yield table_profile(table, self.family, np.arange(len(counts))[None], counts, shares)

    def sample(self, tally: CellsByColumn, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        return {
            table.name: np.array(table.axes[0].levels, object)[draw(shares, labels, rng)].tolist()
            for table, _, shares in _tables(tally, context)
            if len(shares)
        }


def _tables(tally: CellsByColumn, context: Context) -> Iterator[tuple[Table, Floats, Floats]]:
    """Each with its (levels, classes) counts and smoothed shares."""
    left_out = np.zeros((1, len(context.class_counts)))
    for name, cells in tally.columns.items():
        counts = cells.dense(len(context.class_counts))
        shares = laplace(counts, context.alpha)
        table = Table(name, (Axis(name, list(cells.levels[0])),), np.vstack((log(shares), left_out)))
        yield table, counts, shares


def _count_in_place(names: Names, rows: Rows) -> list[CellCounts] | None:
    """Categories coded as small numbers need no numbering. None if these aren't."""
    numbers, n_rows = rows.batch.numbers(names), rows.batch.n_rows
    count = count_small_codes.sized(2 * n_rows * len(names))

    def count_part(part: slice, span: float) -> Floats | None:
        totals = np.zeros((len(names), rows.n_classes, int(span) + 1))
        for start in range(part.start, part.stop, run_rows := max(_RUN_VALUES // len(names), 1024)):
            run = slice(start, min(start + run_rows, part.stop))
            counts = np.empty(0) if rows.counts is None else rows.counts[run]
            if not count(numbers(run), rows.labels[run], counts, totals):
                return None
        return totals

    parts = split_evenly(n_rows, max(_RUN_VALUES // len(names), 50 * rows.n_classes))
    # The first rows nearly always show the largest code.
    for span in (np.fmax.reduce(numbers(slice(0, 256)), axis=None, initial=0) + 1.0, SMALL_CODES):
        if span > SMALL_CODES or span * len(names) * rows.n_classes > 50_000_000:
            return None
        counted = [
            totals for totals in in_threads(partial(count_part, span=span), parts) if totals is not None
        ]
        if len(counted) == len(parts):
            break
    else:
        return None
    levels = sorted(map(str, range(int(span))))
    by_column = sum(counted[1:], counted[0])[:, :, list(map(int, levels))].transpose(0, 2, 1)
    axes = [Coded(np.zeros(0, np.int32), levels)]
    if not by_column.all():
        return [from_dense(axes, totals) for totals in by_column]
    full = from_dense(axes, by_column[0])  # Every column then has the same entries, but for their counts.
    return [replace(full, counts=totals.ravel()) for totals in by_column]
