"""A joint group in AutoBayes: a few columns counted together, on bins that `fit` chose."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.scorecard.blurred import BlurredCounts
from deciban.scorecard.monotone import made_monotone
from deciban.scorecard.table import Table
from deciban.tallies.base import State, expect
from deciban.tallies.cells import BLANK, CellCounts, count_cells
from deciban.tallies.coding import Coded, coded_levels
from deciban.terms.auto.gridded import Gridded
from deciban.terms.auto.group_counts import GroupCounts
from deciban.terms.auto.shrinkage import centred, less_chance
from deciban.terms.base import Context, Rows
from deciban.terms.binning import Entries, group_name
from deciban.terms.profile import Profile, WordChoice, table_profile
from deciban.terms.textbook.laplace import laplace

MOST_AXES = 8


class Group(Gridded):
    """Its evidence is a fixed `mix` of the group's own, sharp and smooth, and of each axis's alone.

    An axis is `{"cuts": [...]}` for a number, `{"apart": [...], "levels": [...]}` for some levels against the
    rest, or `{}` for every level that is ever seen; with `"blank"` saying whether blanks have a bin.
    """

    family = "group"
    is_solo = False
    tally_type = CellCounts
    counts_alone = True

    def __init__(
        self, columns: Sequence[str], axes: Sequence[State], mix: Sequence[float], number: int = 1
    ) -> None:
        """`number` tells apart groups of the same columns."""
        super().__init__(columns)
        expect(len(columns) == len(axes) == len(mix) - 2 <= MOST_AXES and np.isfinite(mix).all())
        self.axes, self.mix, self.number = list(axes), list(mix), number
        self.name = group_name(columns) if len(columns) > 1 else f"{columns[0]} (in steps)"
        self.name += f" ({number})" * (number > 1)

    @property
    def key(self) -> Names:
        return (self.family, str(self.number), *self.columns)

    def spec(self) -> State:
        return {"columns": list(self.columns), "axes": self.axes, "mix": self.mix, "number": self.number}

    @cached_property
    def _fixed_axes(self) -> list[Axis | None]:
        """These are tallied by bin number, and the others by level."""
        return [_fixed_axis(column, spec) for column, spec in zip(self.columns, self.axes, strict=True)]

    def check(self, tally: CellCounts) -> None:
        tally.expect_axes([axis is not None for axis in self._fixed_axes])
        for axis, bins in zip(self._fixed_axes, tally.levels, strict=True):
            if axis is not None:
                cuts = [-math.inf, *([] if axis.cuts is None else axis.cuts.tolist())]
                expect(set(np.asarray(bins).tolist()).issubset(range(axis.n_filled)))
                expect(all(map(operator.lt, cuts, cuts[1:])))

    def count(self, rows: Rows) -> CellCounts:
        coded = [
            coded_levels(rows.batch.column(name)) if axis is None else coded_bins(axis, axis.bins(rows.batch))
            for name, axis in zip(self.columns, self._fixed_axes, strict=True)
        ]
        return count_cells(coded, *rows[1:])

    def rebinned(self, tally: CellCounts, finer: "Group") -> CellCounts:
        axes = zip(self._fixed_axes, finer._fixed_axes, strict=True)
        return tally.rebinned([new.filled_bins_of(old) if new and old else None for new, old in axes])

    def _counts(self, tally: CellCounts, context: Context) -> GroupCounts:
        # A tally has no entry for rows that are blank on every axis; they are what is left of each class.
        labels = np.arange(len(context.class_counts), dtype=np.int32)
        all_blank = np.maximum(
            context.class_counts - np.bincount(tally.classes, tally.counts, len(labels)), 0
        )
        axes, bins = [], []
        for place, (fixed, levels) in enumerate(zip(self._fixed_axes, tally.levels, strict=True)):
            axes.append(
                fixed or Axis(self.columns[place], list(levels), has_blank=bool(self.axes[place]["blank"]))
            )
            filled = np.append(levels if fixed else np.arange(len(levels)), axes[-1].n_filled)
            bins.append(filled[np.append(tally.cells[place], np.full(len(labels), BLANK))])
        counted = np.append(tally.classes, labels), np.append(tally.counts, all_blank)
        return GroupCounts(
            Entries(tuple(axes), np.array(bins, np.int32), *counted, len(labels)), context, every_pattern=True
        )

    def held_out(self, tally: CellCounts, context: Context, rows: Rows, own_counts: Floats) -> Floats:
        counts = self._counts(tally, context)
        bins = np.array([axis.bins(rows.batch) for axis in counts.axes])
        return counts.held_out(np.array(self.mix, float), bins, counts.places(bins), rows.labels, own_counts)[
            None
        ]

    def factors(self, tally: CellCounts, context: Context) -> list[Table]:
        return [self._table(self._counts(tally, context), context)]

    def _table(self, counts: GroupCounts, context: Context) -> Table:
        nats = centred(counts.mixed(np.multiply(self.mix, context.mix[0])), context)
        return made_monotone(Table(self.name, counts.axes, nats, counts.listed), context.monotone)

    def blurred_counts(self, tally: CellCounts, context: Context) -> BlurredCounts | None:
        """None if the table isn't just those."""
        counts = self._counts(tally, context)
        if counts.listed is not None or context.monotone:
            return None
        return counts.unmixed(np.multiply(self.mix, context.mix[0]))

    def profiles(self, tally: CellCounts, context: Context, words: WordChoice) -> Iterator[Profile]:
        group = self._counts(tally, context)
        whole = np.flatnonzero((group.cells < np.array(group.shape)[:, None] - 1).all(axis=0))
        table, counts = self._table(group, context), group.raw.T[whole]
        yield table_profile(
            table,
            self.family,
            group.cells[:, whole],
            counts,
            laplace(counts, 0.0),
            less_chance(counts, context),
        )


def _fixed_axis(column: str, spec: State) -> Axis | None:
    if "cuts" in spec:
        return Axis(column, cuts=np.array(spec["cuts"], np.float64), has_blank=bool(spec["blank"]))
    if "apart" not in spec:
        return None
    bin_of = {level: place for place, level in enumerate(spec["apart"])}
    bins = np.fromiter(map(bin_of.get, spec["levels"], repeat(len(bin_of))), np.int64)
    return Axis(column, list(map(str, spec["levels"])), has_blank=bool(spec["blank"]), level_bins=bins)


def coded_bins(axis: Axis, bins: Ints) -> Coded:
    return Coded(np.minimum(bins, axis.n_filled) if axis.has_blank else bins, np.arange(float(axis.n_filled)))
