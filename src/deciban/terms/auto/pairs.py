"""Pairs of columns on coarse bins: what two say together beyond what they say apart."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.kernels import kernel, loop_for
from deciban.runtime.threads import in_threads, split_evenly
from deciban.scorecard.axes import Axis
from deciban.scorecard.table import Table
from deciban.tallies.base import State, expect
from deciban.tallies.dense import DenseCounts
from deciban.terms.auto.gridded import Gridded
from deciban.terms.auto.shrinkage import centred
from deciban.terms.base import Context, Rows
from deciban.terms.binning import group_name
from deciban.terms.profile import Profile, WordChoice

_STRENGTH = 2.0  # Rows' worth of belief that a cell is as its two columns say.


class Pairs(Gridded):
    """Only partial rows use it. Its cells are each column's bins, and then each pair's grid of them.

    An axis is `{"cuts": [...]}` for a number, or `{"levels": [...]}` for its commonest categories, with
    one bin for all others; `"blank"` says whether blanks have a bin. `powers` temper each side of each pair,
    for what the other side repeats.
    """

    family = "pairs"
    is_solo = False
    tally_type = DenseCounts
    n_weights = 0

    def __init__(
        self,
        columns: Sequence[str],
        axes: Sequence[State],
        pairs: Sequence[Sequence[int]],
        powers: Sequence[Sequence[float]],
    ) -> None:
        super().__init__(columns)
        self.axis_specs, self.pairs, self.powers = (
            list(axes),
            np.array(pairs, np.int64),
            np.array(powers, float),
        )
        expect(
            self.pairs.shape == self.powers.shape == (2, self.pairs.size // 2) and len(axes) == len(columns)
        )
        expect(
            ((self.pairs >= 0) & (self.pairs < len(columns)) & (self.powers > 0) & (self.powers <= 1)).all()
        )
        self.axes = list(map(coarse_axis, columns, axes))
        self.sizes = np.array([axis.size + 1 for axis in self.axes])
        self.starts = offsets(np.append(self.sizes, self.sizes[self.pairs].prod(axis=0)))

    @property
    def key(self) -> Names:
        return (self.family,)

    def spec(self) -> State:
        return super().spec() | {
            "axes": self.axis_specs,
            "pairs": self.pairs.tolist(),
            "powers": self.powers.tolist(),
        }

    def check(self, tally: DenseCounts) -> None:
        expect(len(tally.counts) == self.starts[-1])
        expect(
            all(axis.cuts is None or (np.diff(axis.cuts, prepend=-np.inf) > 0).all() for axis in self.axes)
        )

    @cached_property
    def _grids(self) -> Ints:
        """(grids, 4): two columns, the first's stride, and the first cell. A column alone is a grid too."""
        alone = np.arange(len(self.axes))
        first, second = np.hstack(([alone, alone], self.pairs))
        return np.column_stack(
            (first, second, np.append(0 * alone, self.sizes[self.pairs[1]]), self.starts[:-1])
        )

    def count(self, rows: Rows) -> DenseCounts:
        bins = in_threads(lambda axis: axis.bins(rows.batch), self.axes, len(rows.labels) > 20_000)
        return self.count_bins(np.array(bins), rows.labels, rows.counts, rows.n_classes)

    def count_bins(self, bins: Ints, labels: Ints, counts: Floats | None, n_classes: int) -> DenseCounts:
        totals, counts = (
            np.zeros((self.starts[-1], n_classes)),
            np.ones(len(labels)) if counts is None else counts,
        )
        add = _count_grids.sized(len(self._grids) * (20 + len(labels) / 30))
        shares = split_evenly(len(self._grids), 1 + 200_000 // max(len(labels), 1))
        in_threads(lambda some: add(self._grids[some], bins, labels, counts, totals), shares)
        return DenseCounts(totals)

    def rebinned(self, tally: DenseCounts, finer: "Pairs") -> DenseCounts:
        bins = [new.bins_of_finer(old) for new, old in zip(self.axes, finer.axes, strict=True)]
        grids = [(bins[first][:, None] * self.sizes[second] + bins[second]) for first, second in self.pairs.T]
        cells = [start + own.ravel() for start, own in zip(self.starts, bins + grids, strict=False)]
        totals = np.zeros((self.starts[-1], tally.counts.shape[1]))
        np.add.at(totals, np.concatenate(cells), tally.counts)
        return DenseCounts(totals)

    def cells(self, bins: Ints, pairs: Ints, rows: Ints) -> Ints:
        first, second, stride, start = self._grids[len(self.axes) + pairs].T
        return np.asarray(start + bins[first, rows] * stride + bins[second, rows])

    def factors(self, tally: DenseCounts, context: Context) -> list[Table]:
        cells, nats = Interactions(self, tally, context), np.zeros(tally.counts.shape)
        nats[cells.indices] = centred(np.log1p(cells.counts / (_STRENGTH * cells.expected)).T, context)
        axes = [(self.axes[first], self.axes[second]) for first, second in self.pairs.T.tolist()]
        grids = np.split(nats, self.starts[len(self.axes) : -1])[1:]
        return [
            Table(group_name([a.column, b.column]), (a, b), grid)
            for (a, b), grid in zip(axes, grids, strict=True)
        ]

    def profiles(self, tally: DenseCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        yield from ()


def coarse_axis(column: str, spec: State) -> Axis:
    if "cuts" in spec:
        return Axis(column, cuts=np.array(spec["cuts"], np.float64), has_blank=bool(spec["blank"]))
    return Axis(column, list(map(str, spec["levels"])), has_blank=bool(spec["blank"]), has_other=True)


class Interactions:
    """The pairs' occupied cells. Each is shrunk toward the shares that its two columns lead one to expect."""

    def __init__(self, term: Pairs, tally: DenseCounts, context: Context) -> None:
        n = len(term.axes)
        self._priors = priors = context.class_counts / context.class_counts.sum()
        starts = term.starts[n:]
        indices = starts[0] + np.flatnonzero(np.einsum("ck->c", tally.counts[starts[0] :]))
        pair = np.searchsorted(starts, indices, side="right") - 1
        columns = term.pairs[:, pair]
        bins = np.array(np.divmod(indices - starts[pair], term.sizes[columns[1]]))
        whole = (bins < term.sizes[columns] - 1).all(axis=0)
        self.indices, self._pair, self._n_pairs = indices[whole], pair[whole], term.pairs.shape[1]
        self.counts = tally.counts[self.indices] / context.unit
        self._margins = tally.counts[: starts[0]] / context.unit + priors
        self._sides = (bins + term.starts[columns])[:, whole]
        self._powers = term.powers[:, self._pair]
        nats = np.log(self._margins / priors)
        odds = (
            np.exp(
                self._powers[0, :, None] * nats[self._sides[0]]
                + self._powers[1, :, None] * nats[self._sides[1]]
            )
            * priors
        )
        self.expected = odds / np.einsum("ck->c", odds)[:, None]

    def _expected_without(self, cells: Ints, labels: Ints, own: Floats) -> tuple[Floats, Floats]:
        """With `own` rows of a label held out: its expected share, and the factor on the other labels'."""
        margins = self._margins.take(self._sides.take(cells, axis=1) * len(self._priors) + labels)
        logs = np.log(np.maximum(margins - own, self._priors[labels]) / margins)
        kept = np.exp(np.einsum("se,se->e", logs, self._powers.take(cells, axis=1)))
        share = self.expected[cells, labels]
        factor = 1 / (np.maximum(1 - share, 0) + share * kept)
        return share * kept * factor, factor

    def gains(self) -> Floats:
        """Each pair's leave-one-out gain on what is expected, in nats."""
        cells, labels = np.nonzero(self.counts)
        counts, totals = self.counts[cells, labels], np.einsum("ck->c", self.counts)[cells]
        own = np.minimum(counts, 1)
        expected, _ = self._expected_without(cells, labels, own)
        nats = np.log(((counts - own) / expected + _STRENGTH) / (totals - own + _STRENGTH))
        return np.bincount(self._pair[cells], counts * nats, self._n_pairs)

    def held_out(self, indices: Ints, labels: Ints, own: Floats) -> Floats:
        """(entries, classes): the evidence of counted rows in these cells, each less its `own` count."""
        cells = np.searchsorted(self.indices, indices)
        expected, factor = self._expected_without(cells, labels, own)
        ratios = self.counts[cells] / (self.expected[cells] * factor[:, None])
        ratios[np.arange(len(cells)), labels] = np.maximum(self.counts[cells, labels] - own, 0) / expected
        return np.asarray(np.log1p(ratios / _STRENGTH))


def _count_grid(first: Ints, second: Ints, stride: int, labels: Ints, counts: Floats, totals: Floats) -> None:
    np.add.at(totals.reshape(-1), (first * stride + second) * totals.shape[1] + labels, counts)


@loop_for(_count_grid)
def _count_grid_loop(
    first: Ints, second: Ints, stride: int, labels: Ints, counts: Floats, totals: Floats
) -> None:
    for row in range(len(labels)):
        totals[np.uint64(first[row] * stride + second[row]), np.uint32(labels[row])] += counts[row]


@kernel
def _count_grids(grids: Ints, bins: Ints, labels: Ints, counts: Floats, totals: Floats) -> None:
    for start in range(0, len(labels), 4096):  # A run of every column's bins stays in the cache.
        end = start + 4096
        for grid in grids:
            first, second = bins[grid[0], start:end], bins[grid[1], start:end]
            _count_grid(first, second, grid[2], labels[start:end], counts[start:end], totals[grid[3] :])
