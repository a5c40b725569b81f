"""Counting one column's categories, as several terms do."""

from deciban.tallies.cells import CellCounts, count_cells
from deciban.tallies.coding import coded_levels
from deciban.terms.base import Rows


def count_levels(rows: Rows, column: str) -> CellCounts:
    return count_cells([coded_levels(rows.batch.column(column))], *rows[1:])
