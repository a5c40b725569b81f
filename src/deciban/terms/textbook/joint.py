"""Full Bayes over a group of columns: one table of frequencies, with no independence assumed inside it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import product
from math import prod
from typing import Any, Self

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Adder, Computed, Evidence, NotPortable
from deciban.scorecard.factor_sum import Factor
from deciban.scorecard.shapley import shapley_values, shared_out
from deciban.scorecard.softmax import log
from deciban.scorecard.table import Table
from deciban.tallies.base import State
from deciban.tallies.cells import CellCounts, count_cells
from deciban.tallies.coding import coded_levels, coded_numbers
from deciban.tallies.grid import cell_ends
from deciban.terms.base import Context, Rows, Term
from deciban.terms.binning import Entries, binned, group_name, quantile_cuts
from deciban.terms.profile import Profile, WordChoice, table_profile
from deciban.terms.textbook.laplace import draw, laplace

_MOST_DENSE_AXES, _MOST_DENSE_VALUES = 6, 1 << 20
_MOST_LISTED_CELLS = 10_000
_MOST_PATTERNS, _MOST_PATTERN_CELLS = 4096, 1_000_000  # For export.


class Joint(Term):
    family = "joint"
    tally_type = CellCounts
    counts_alone = True

    def __init__(self, columns: Sequence[str], group: Sequence[str], numeric: Sequence[str]) -> None:
        """`group` is as the user named it. `columns` differs in having a date's trend for the date."""
        super().__init__(columns)
        self.group = list(group)
        self.numeric = sorted(numeric)

    @property
    def key(self) -> tuple[str, ...]:
        return (self.family, *self.group)

    def spec(self) -> State:
        return {"group": self.group, "columns": list(self.columns), "numeric": self.numeric}

    def merged(self, other: Self) -> Self:
        """A column that was all blank in one model takes its kind from the other."""
        columns = [max(pair, key=len) for pair in zip(self.columns, other.columns, strict=True)]
        return type(self)(columns, self.group, list({*self.numeric, *other.numeric}))

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([name in self.numeric for name in self.columns])

    def levels(self, tally: CellCounts, column: str) -> list[str]:
        return [] if column in self.numeric else list(tally.levels[self.columns.index(column)])

    def count(self, rows: Rows) -> CellCounts:
        readers = [coded_numbers if name in self.numeric else coded_levels for name in self.columns]
        axes = [read(rows.batch.column(name)) for read, name in zip(readers, self.columns, strict=True)]
        return count_cells(axes, *rows[1:])

    def _entries(self, tally: CellCounts, context: Context) -> Entries:
        tally = tally.coarsened()
        # The usual rate for a histogram of this many dimensions.
        n_bins = max(2, round(2 * tally.counts.sum() ** (1 / (len(self.columns) + 2))))
        axes = [
            Axis(name, cuts=quantile_cuts(tally, place, n_bins))
            if name in self.numeric and len(levels)
            else Axis(name, levels if isinstance(levels, list) else [])
            for place, (name, levels) in enumerate(zip(self.columns, tally.levels, strict=True))
        ]
        return binned(tally, axes, len(context.class_counts))

    def factors(self, tally: CellCounts, context: Context) -> list[Factor]:
        entries = self._entries(tally, context)
        wide, shape = WideTable(entries, context.alpha), [axis.size + 1 for axis in entries.axes]
        if len(shape) > _MOST_DENSE_AXES or prod(shape) * entries.n_classes > _MOST_DENSE_VALUES:
            return [wide]
        return [Table(wide.name, entries.axes, wide.look_up(np.indices(shape).reshape(len(shape), -1)))]

    def profiles(self, tally: CellCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        entries = self._entries(tally, context)
        sizes = [axis.size for axis in entries.axes]
        cells, counts = entries.marginal(np.ones(len(sizes), bool))
        if prod(sizes) <= _MOST_LISTED_CELLS:  # List the empty cells too.
            cells = np.array(list(product(*map(range, sizes))), int).reshape(-1, len(sizes)).T
            counts = entries.dense()[tuple(cells)]
        table = _marginal_table(entries, context.alpha, (True,) * len(sizes))
        yield table_profile(
            table, self.family, cells, counts, laplace(counts, context.alpha, _n_cells(sizes))
        )

    def sample(
        self, tally: CellCounts, context: Context, labels: Ints, rng: "np.random.Generator"
    ) -> dict[str, Any]:
        entries, tally = self._entries(tally, context), tally.coarsened()
        sizes = [axis.size for axis in entries.axes if axis.size]
        cells, counts = entries.marginal(np.array([axis.size > 0 for axis in entries.axes]))
        # Smoothing is a mixture: a cell that was seen, or else any cell at all.
        anywhere = np.where(counts.any(axis=0), context.alpha * _n_cells(sizes), 1.0)
        chosen = draw(np.vstack((counts, anywhere)), labels, rng)
        columns: dict[str, Any] = {}
        for place, axis in enumerate(entries.axes):
            if axis.size:
                seen = np.append(cells[place], 0)[chosen]
                bins = np.where(chosen < len(counts), seen, rng.integers(axis.size, size=len(labels)))
                columns[axis.column] = _values_in(bins, axis, tally, place, rng)
        return columns


def _values_in(bins: Ints, axis: Axis, tally: CellCounts, place: int, rng: "np.random.Generator") -> Any:
    if axis.cuts is None:
        return np.array(axis.levels, object)[bins].tolist()
    levels = np.asarray(tally.levels[place])
    in_bin = np.searchsorted(axis.cuts, levels, side="right")[:, None] == np.arange(axis.size)
    counts = tally.totals(place)
    low, high = cell_ends(levels[draw(in_bin * counts[:, None], bins, rng)], tally.shifts[place])
    return low + (high - low) * rng.random(len(bins))


def _n_cells(sizes: Sequence[int]) -> float:
    return float(min(prod(sizes), 10**300))


class WideTable(Computed):
    """A group too large to tabulate whole. It makes a table for each pattern of blanks that it meets."""

    def __init__(self, entries: Entries, alpha: float) -> None:
        self.axes = entries.axes
        self.columns = tuple(axis.column for axis in self.axes)
        self.name, self.n_classes = group_name(self.columns), entries.n_classes
        # From a tuple that says which axes are present to their table, which has `cells`.
        self.table = lru_cache(64)(partial(_marginal_table, entries, alpha))

    def look_up(self, bins: Ints) -> Floats:
        patterns, pattern_of = np.unique(self._present(bins), axis=1, return_inverse=True)
        order = np.argsort(pattern_of, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(pattern_of[order])) + 1)
        nats = [
            self.table(tuple(pattern.tolist())).look_up(bins[:, rows])
            for pattern, rows in zip(patterns.T, runs, strict=True)
        ]
        return np.concatenate(nats)[np.argsort(order)]

    def _present(self, bins: Ints) -> Flags:
        return np.asarray(bins < np.array([[axis.size] for axis in self.axes]))

    def bind(self, batch: Batch) -> Adder:
        bins = np.array([axis.bins(batch) for axis in self.axes])

        def adder(rows: slice, scores: Floats) -> None:
            scores += self.look_up(bins[:, rows])

        return adder

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        bins = np.array([axis.bins(batch) for axis in self.axes])
        yield Evidence(self.name, self.look_up(bins), np.asarray(self._present(bins).any(axis=0)), self.axes)

    def evidence_by_column(self, batch: Batch) -> Iterator[Evidence]:
        bins = np.array([axis.bins(batch) for axis in self.axes])
        left_out = np.array([axis.size for axis in self.axes])
        return shared_out(self.axes, shapley_values(self.look_up, bins, left_out), self._present(bins))

    def portable(self) -> list[Table]:
        n = len(self.axes)
        if 2**n > _MOST_PATTERNS or 2**n * len(self.table((True,) * n).nats) > _MOST_PATTERN_CELLS:
            raise NotPortable("is in a joint group with too many patterns of blanks to list")
        tables = [self.table(present) for present in product((True, False), repeat=n)]
        nats = np.vstack([table.nats[:-1] for table in tables] + [table.nats[-1:] for table in tables])
        return [Table(self.name, self.axes, nats, np.hstack([np.asarray(t.cells) for t in tables]), True)]


def _marginal_table(entries: Entries, alpha: float, present: tuple[bool, ...]) -> Table:
    cells, counts = entries.marginal(np.array(present))
    sizes = [axis.size for axis, kept in zip(entries.axes, present, strict=True) if kept]
    nats = log(laplace(np.vstack((counts, np.zeros(entries.n_classes))), alpha, _n_cells(sizes)))
    name = group_name([axis.column for axis in entries.axes])
    return Table(name, entries.axes, nats if sizes else np.zeros_like(nats), cells)
