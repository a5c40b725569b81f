"""What is counted of a column that has shown only words such as "none" or "-".

Those are blanks if the column turns out to hold numbers or dates, and values if it holds other words.
"""

from collections.abc import Iterator

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ListColumn
from deciban.scorecard.table import Table
from deciban.tallies.cells import CellCounts
from deciban.terms.base import Context, Rows, Term
from deciban.terms.levels import count_levels
from deciban.terms.profile import Profile, WordChoice


class Markers(Term):
    """It gives no evidence, and lasts until its column has a kind."""

    family = "markers"
    is_solo = False
    tally_type = CellCounts
    n_weights = 0

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([False])

    def count(self, rows: Rows) -> CellCounts:
        return count_levels(rows, self.columns[0])

    def rows(self, tally: CellCounts, n_classes: int) -> Rows:
        """Rows of this column alone that have this tally."""
        column = ListColumn(self.columns[0], [tally.levels[0][place] for place in tally.cells[0]])
        return Rows(Batch.of([column]), tally.classes.astype(np.int32), tally.counts, n_classes)

    def factors(self, tally: CellCounts, context: Context) -> list[Table]:
        return []

    def profiles(self, tally: CellCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        yield from ()
