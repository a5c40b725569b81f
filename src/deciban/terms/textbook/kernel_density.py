"""A Gaussian kernel density estimate for each class, tabulated so that a prediction is one look-up."""

from collections.abc import Iterator, Sequence
from itertools import chain
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.runtime.threads import in_threads, split_by, thread_count
from deciban.scorecard.axes import Axis
from deciban.scorecard.table import Table
from deciban.tallies.base import Tally
from deciban.tallies.cells import CellCounts, count_cells
from deciban.tallies.coding import SAMPLED_ROWS, coded_numbers
from deciban.tallies.grid import cell_ends
from deciban.tallies.number_counting import count_measurements
from deciban.terms.base import Context, Rows, Term
from deciban.terms.profile import Profile, WordChoice, density_profile

_MOST_TOGETHER, _MOST_CLASSES = 16, 32  # Of columns and classes whose cells are all held at once.
_STEPS = 1024  # Half evenly spaced, half where the values are.
_REACH = 4  # In bandwidths. Further beyond the values seen, the evidence stays as it is there.


class _Density(NamedTuple):
    centres: Floats
    shares: Floats
    bandwidth: float

    def log_at(self, xs: Floats) -> Floats:
        exponents = -0.5 * ((xs[:, None] - self.centres) / self.bandwidth) ** 2
        nearest = exponents.max(axis=1)
        exponents -= nearest[:, None]
        mixed = (np.exp(np.maximum(exponents, -60.0)) * self.shares).sum(axis=1)
        logs: Floats = nearest + np.log(mixed / (self.bandwidth * np.sqrt(2 * np.pi)))
        return logs


class KernelDensity(Term):
    family = "kernel"
    tally_type = CellCounts
    counts_alone = True

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([True])

    def count(self, rows: Rows) -> CellCounts:
        # A view of its own, or the batch would keep a copy and the codes of every column until the end.
        column = rows.batch.column(self.columns[0]).take(slice(None))
        return count_cells([coded_numbers(column)], *rows[1:])

    @classmethod
    def count_each(cls, terms: Sequence[Self], rows: Rows) -> Sequence[Tally]:
        """Several columns at a time, so that an array of rows isn't read again for each."""
        if len(rows.labels) <= SAMPLED_ROWS or rows.n_classes > _MOST_CLASSES:
            return super().count_each(terms, rows)

        def count_some(some: Sequence[Self]) -> list[CellCounts]:
            names = tuple(term.columns[0] for term in some)
            if not rows.batch.holds_numbers(names):
                return [term.count(rows) for term in some]
            tallies = count_measurements(rows.batch.numbers(names), *rows[1:])
            return [tally or term.count(rows) for term, tally in zip(some, tallies, strict=True)]

        n_pieces = thread_count() * ceil(len(terms) / (_MOST_TOGETHER * thread_count()))
        pieces = [terms[some] for some in split_by(len(terms), ceil(len(terms) / n_pieces))]
        return list(chain.from_iterable(in_threads(count_some, pieces)))

    def factors(self, tally: CellCounts, context: Context) -> list[Table]:
        xs, nats, _ = _tabulated(tally, context, _STEPS)
        axis = Axis(self.columns[0], cuts=xs[1:] / 2 + xs[:-1] / 2)
        return [Table(axis.column, (axis,), np.vstack((nats, np.zeros_like(nats[:1]))))]

    def profiles(self, tally: CellCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        (name,), counts = self.columns, tally.dense(len(context.class_counts)).sum(axis=0)
        xs, nats, bandwidths = _tabulated(tally, context, 160)
        yield density_profile(name, self.family, xs, nats, counts, {"bandwidth": bandwidths})

    def sample(self, tally: CellCounts, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        values = np.full(len(labels), tally.levels[0][0] if len(tally.levels[0]) else np.nan)
        for label, density in enumerate(_densities(tally, context)):
            rows = np.flatnonzero(labels == label)
            values[rows] = rng.normal(
                rng.choice(density.centres, len(rows), p=density.shares), density.bandwidth
            )
        return {self.columns[0]: values}


def _tabulated(tally: CellCounts, context: Context, steps: int) -> tuple[Floats, Floats, Floats]:
    """Points, the log density of each class there, and the bandwidths."""
    densities = _densities(tally, context)
    if not densities:
        nothing = np.zeros(len(context.class_counts))
        return np.append(tally.levels[0], 0.0)[:1], nothing[None], nothing
    near = [d.centres[:, None] + d.bandwidth * np.linspace(-_REACH, _REACH, 9) for d in densities]
    knots = np.sort(np.concatenate(near, axis=None))
    where_values_are = np.interp(np.linspace(0, len(knots) - 1, steps // 2), np.arange(len(knots)), knots)
    xs = np.unique(np.append(where_values_are, np.linspace(knots[0], knots[-1], steps // 2)[1:-1]))
    return xs, np.column_stack([d.log_at(xs) for d in densities]), np.array([d.bandwidth for d in densities])


def _densities(tally: CellCounts, context: Context) -> list[_Density]:
    """One for each class, or none for a constant column. A class with no values takes the column's."""
    tally = tally.coarsened()
    if len(tally.levels[0]) < 2:
        return []
    low, high = cell_ends(np.asarray(tally.levels[0]), tally.shifts[0])
    values, counts = low / 2 + high / 2, tally.dense(len(context.class_counts))
    overall = counts.sum(axis=1)
    floor = _robust_sd(values, overall) / 10
    return [_density(values, own if own.any() else overall, floor) for own in counts.T]


def _density(values: Floats, counts: Floats, floor: float) -> _Density:
    values, counts = values[counts > 0], counts[counts > 0]
    bandwidth = (_robust_sd(values, counts) or floor) * max(counts.sum(), 1.0) ** -0.2  # Scott's rule
    # Values within an eighth of a bandwidth act as one.
    starts = np.flatnonzero(np.diff(np.floor((values - values[0]) / bandwidth * 8), prepend=-1))
    shares = np.add.reduceat(counts, starts)
    return _Density(np.add.reduceat(values * counts, starts) / shares, shares / shares.sum(), bandwidth)


def _robust_sd(values: Floats, counts: Floats) -> float:
    """The standard deviation, unless the quartiles show that outliers have more than doubled it."""
    if len(values) < 2:
        return 0.0
    shares = counts / counts.sum()
    deviation = float(np.sqrt((shares * (values - (shares * values).sum()) ** 2).sum()))
    lower, upper = values[np.searchsorted(np.cumsum(shares), (0.25 + 1e-9, 0.75 + 1e-9))]
    return min(deviation, 2 * (upper - lower) / 1.349) if upper > lower else deviation
