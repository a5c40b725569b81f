"""A table of frequencies for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.families.axes import Axis
from deciban.families.base import Profile, Rows, Setting, Term
from deciban.families.lookup import SMALL_CODES, LookupCard, Table
from deciban.families.lookup_kernels import count_small_codes
from deciban.families.smoothing import draw, laplace, log
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.threads import in_threads, split_evenly
from deciban.tallies.by_column import CellsByColumn
from deciban.tallies.cells import CellCounts, count_cells, from_dense
from deciban.tallies.coding import Coded, coded_levels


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
            return count_cells([coded_levels(rows.batch.column(name))], *rows[1:])

        matrix = rows.batch.as_matrix(self.columns)
        tallies = _count_in_place(matrix, rows) if matrix is not None and matrix.dtype.kind != "b" else None
        tallies = tallies or in_threads(count_column, self.columns, rows.batch.n_rows > 20_000)
        return CellsByColumn(dict(zip(self.columns, tallies, strict=True)))

    def card(self, tally: CellsByColumn, setting: Setting) -> LookupCard:
        left_out = np.zeros((1, len(setting.class_counts)))
        return LookupCard(
            [
                Table(
                    profile.term,
                    (Axis(profile.term, profile.values[0]),),
                    np.vstack((profile.nats, left_out)),
                )
                for profile in self.profiles(tally, setting, None)
            ]
        )

    def profiles(self, tally: CellsByColumn, setting: Setting, most: int | None) -> Iterator[Profile]:
        for name, cells in tally.columns.items():
            counts = cells.dense(len(setting.class_counts))
            shares = laplace(counts, setting.alpha)
            yield Profile(name, self.family, (name,), [list(cells.levels[0])], counts, shares, log(shares))

    def sample(
        self, tally: CellsByColumn, setting: Setting, labels: Ints, rng: np.random.Generator
    ) -> dict[str, Any]:
        return {
            profile.term: np.array(profile.values[0], object)[draw(profile.likelihoods, labels, rng)].tolist()
            for profile in self.profiles(tally, setting, None)
            if len(profile.counts)
        }


def _count_in_place(matrix: Array, rows: Rows) -> list[CellCounts] | None:
    """Categories coded as small numbers in the user's own array need no numbering."""
    count = count_small_codes.sized(2 * matrix.size)

    def count_part(part: slice) -> Floats | None:
        counts = np.empty(0) if rows.counts is None else rows.counts[part]
        for seen in (matrix[part][:256], matrix[part]):  # The first rows nearly always show the largest code.
            largest = np.fmax.reduce(seen, axis=None, initial=0)
            if not largest < SMALL_CODES:
                break
            totals = np.zeros((matrix.shape[1], rows.n_classes, int(largest) + 2))
            if count(matrix[part], rows.labels[part], counts, totals):
                return totals[:, :, :-1]
        return None

    parts = in_threads(
        count_part, split_evenly(len(matrix), max(200_000 // matrix.shape[1], 50 * rows.n_classes))
    )
    counted = [part for part in parts if part is not None]
    if len(counted) < len(parts):
        return None
    totals = np.zeros(max(part.shape for part in counted))
    for part in counted:
        totals[:, :, : part.shape[2]] += part
    names = sorted(map(str, range(totals.shape[2])))
    axes = [Coded(np.zeros(0, np.int32), names)]
    return [from_dense(axes, counts) for counts in totals[:, :, list(map(int, names))].transpose(0, 2, 1)]
