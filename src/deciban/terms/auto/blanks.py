"""Which columns are blank together. It gives no evidence, but says when a blank may."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Flags, Floats
from deciban.scorecard.blanks import ABSENT, BLANK, BlankPatterns
from deciban.scorecard.factor_sum import Factor
from deciban.tallies.base import State, expect
from deciban.tallies.coding import coded_levels
from deciban.tallies.dense import DenseCounts
from deciban.terms.auto.single import Smoothing
from deciban.terms.base import Context, Rows, Term
from deciban.terms.profile import Profile, WordChoice

_MOST_COLUMNS = 48  # With a row's class, their flags fit in 64 bits.


class Blanks(Term):
    """Its tally counts the rows in which both of two columns are blank."""

    family = "blanks"
    is_solo = False
    tally_type = DenseCounts
    n_weights = 0
    counts_alone = True

    def __init__(self, columns: Sequence[str], numeric: Sequence[str]) -> None:
        super().__init__(sorted(columns))
        expect(len(columns) <= _MOST_COLUMNS)
        self.numeric = sorted(numeric)

    @classmethod
    def of_most_often_blank(cls, columns: Sequence[Smoothing]) -> Self:
        ranked = sorted(columns, key=lambda each: (round(each.n_present, 6), each.axis.column))
        axes = [each.axis for each in ranked[:_MOST_COLUMNS]]
        return cls([axis.column for axis in axes], [axis.column for axis in axes if axis.cuts is not None])

    @property
    def key(self) -> Names:
        return (self.family,)

    def spec(self) -> State:
        return super().spec() | {"numeric": self.numeric}

    def check(self, tally: DenseCounts) -> None:
        expect(len(tally.counts) == len(self.columns) ** 2)

    def _is_blank(self, batch: Batch, name: str) -> Flags:
        if name in self.numeric:
            return np.isnan(batch.column(name).finite_numbers())
        codes, levels, _ = coded_levels(batch.column(name))
        return np.asarray(codes == len(levels))

    def count(self, rows: Rows) -> DenseCounts:
        n, keys = len(self.columns), rows.labels.astype(np.uint64) << np.uint64(_MOST_COLUMNS)
        for bit, name in enumerate(self.columns):
            keys[self._is_blank(rows.batch, name)] |= np.uint64(1 << bit)
        codes, examples = factorize(keys)
        patterns = (keys[examples, None] >> np.arange(n, dtype=np.uint64) & np.uint64(1)).astype(float)
        counts, labels = np.bincount(codes, rows.counts), rows.labels[examples]
        both = np.zeros((n, n, rows.n_classes))
        for label in np.unique(labels[patterns.any(axis=1)]).tolist():
            own = patterns[labels == label]
            both[:, :, label] = own.T * counts[labels == label] @ own
        return DenseCounts(both.reshape(n * n, -1))

    def factors(self, tally: DenseCounts, context: Context) -> list[Factor]:
        return []

    def profiles(self, tally: DenseCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        yield from ()


def blank_patterns(ever_blank: Flags, counted: list[int], both: Floats, n_rows: float) -> BlankPatterns:
    """Chow and Liu's tree over the `counted` columns, which are blank together in `both` of the rows.

    Any other column that is ever blank gets the benefit of the doubt.
    """
    parents, log_chances = np.arange(len(ever_blank)), np.zeros((len(ever_blank), 3, 3))
    log_chances[~ever_blank, :, BLANK] = np.log(0.5 / (n_rows + 1))
    alone = np.diag(both)
    only_second = alone - both
    joint = np.maximum([[n_rows - alone[:, None] - only_second, only_second], [only_second.T, both]], 0)
    margins = (np.array([np.maximum(n_rows - alone, 0), alone]) + 0.5) / (n_rows + 1)
    # (the first is blank, the second is, first, second): the chance of the second, given the first.
    given = (joint + margins[None, :, None, :]) / (joint.sum(axis=1, keepdims=True) + 1)
    information = (joint * np.log(given / margins[None, :, None, :])).sum(axis=(0, 1))
    best, nearest = np.zeros(len(counted)), np.arange(len(counted))
    for _ in counted:  # Prim's algorithm.
        column = int(best.argmax())
        parent, best[column] = nearest[column], -np.inf
        own, parents[counted[column]] = log_chances[counted[column], :, :ABSENT], counted[parent]
        own[:] = np.log(margins[:, column])
        if parent != column:
            own[:ABSENT] = np.log(given[:, :, parent, column])
        closer = (information[column] > best + 1e-6) & (best > -np.inf)
        best[closer], nearest[closer] = information[column, closer], column
    return BlankPatterns(parents, log_chances)
