"""What is counted of a column whose values are withheld: enough to see them start to tell."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from deciban.columns.fingerprints import hash_strings
from deciban.runtime.arrays import Floats, Ints, concatenated_ranges, offsets
from deciban.runtime.primitives import scramble
from deciban.scorecard.table import Table
from deciban.tallies.base import State, expect
from deciban.tallies.cells import count_places
from deciban.tallies.dense import DenseCounts
from deciban.terms.base import Context, Rows, Term
from deciban.terms.profile import Profile, WordChoice

_BUCKETS = 64  # So few that a bucket names nobody.
# The values tell once the buckets' chi-square is this many times its degrees of freedom, plus three standard
# errors. Chance gives 1, and rows that are learned again up to 1.5 before the model's unit follows them.
_DISPERSION = 1.6
_RECURRENCES = 2.5
_PLACEHOLDERS = 3  # The fullest buckets, which may owe it to a value such as "unknown".


class LenientCounts(DenseCounts):
    """Rows that were learned before the term came aren't here, so subtraction stops at zero."""

    def plus(self, other: DenseCounts, sign: int = 1) -> "LenientCounts":
        counts = self.counts + sign * other.counts
        return LenientCounts(counts * (counts > 1e-9 * self.counts))


class Sketch(Term):
    """Counts by a short hash of the value, or of each of its `words`. It gives no evidence."""

    family = "sketch"
    is_solo = False
    tally_type = LenientCounts
    n_weights = 0

    def __init__(self, columns: Sequence[str], words: bool) -> None:
        super().__init__(columns)
        self.words = bool(words)

    def spec(self) -> State:
        return super().spec() | {"words": self.words}

    def check(self, tally: LenientCounts) -> None:
        expect(len(tally.counts) == _BUCKETS and len(self.columns) == 1)

    def count(self, rows: Rows) -> LenientCounts:
        codes, names = rows.batch.column(self.columns[0]).levels()
        parts = [
            sorted(set(name.lower().split())) if name and self.words else [name] * bool(name)
            for name in names
        ]
        buckets = scramble(hash_strings([str(part) for own in parts for part in own])) % np.uint64(_BUCKETS)
        sizes = np.array(list(map(len, parts)), np.int64)
        entries = concatenated_ranges(offsets(sizes)[:-1][codes], sizes[codes])
        owners = np.repeat(np.arange(len(codes)), sizes[codes])
        counts = None if rows.counts is None else rows.counts[owners]
        places = buckets.astype(np.int32)[entries]
        return LenientCounts(count_places(places, _BUCKETS, rows.labels[owners], counts, rows.n_classes))

    def values_tell(self, tally: LenientCounts, context: Context) -> bool:
        statistic, freedom = chi_square(tally.counts / context.unit)
        return statistic > _DISPERSION * freedom + 3 * sqrt(2 * freedom) > 0

    def values_recur(self, tally: LenientCounts, context: Context) -> bool:
        """The buckets' variance over their mean is about how many rows have a usual row's value."""
        totals = np.sort(tally.counts.sum(axis=1))[:-_PLACEHOLDERS] / context.unit
        return bool(totals.var() > _RECURRENCES * totals.mean())

    def factors(self, tally: LenientCounts, context: Context) -> list[Table]:
        return []

    def profiles(self, tally: LenientCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        yield from ()


def chi_square(counts: Floats | Ints) -> tuple[float, int]:
    """Pearson's statistic for a table of counts, and its degrees of freedom."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return 0.0, 0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    return float(((counts - expected) ** 2 / expected).sum()), (len(counts) - 1) * (counts.shape[1] - 1)
