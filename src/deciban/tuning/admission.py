"""From a grid to a group: counting it, and finding the mix of its parts that helps most."""

from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.scorecard.axes import Axis
from deciban.tallies.base import State
from deciban.terms.auto.group import Group
from deciban.terms.auto.group_counts import GroupCounts
from deciban.terms.base import Context, Rows
from deciban.terms.binning import Entries
from deciban.tuning.leaves import EVERY_LEVEL
from deciban.tuning.mixing import best_mix
from deciban.tuning.splits import Binned, Grid
from deciban.tuning.trial import Step, Trial
from deciban.tuning.weights import contrasts

# A mix is a handful of numbers, so a few rows will do, drawn toward those in doubt. Noisy labels take more.
_MIXING_ROWS, _NOISY_MIXING_ROWS = 450, 2400


class Candidate(NamedTuple):
    """A group that may yet be dropped."""

    grid: Grid
    mix: Floats  # Of its sharp and smooth parts, and of each axis alone.
    feature: Floats  # (classes - 1, rows): the contrasts of its held-out evidence.


class Admission:
    """What every search shares."""

    def __init__(self, binned: Binned, rows: Rows, context: Context) -> None:
        """`binned` and `rows` hold the whole sample, of which a trial scores the first rows."""
        self.binned, self._rows, self._context = binned, rows, context
        self.n_observations = float(context.class_counts.sum()) / context.unit

    def candidate(self, grid: Grid, trial: Trial, rng: np.random.Generator) -> tuple[Candidate, Step]:
        """The grid's group, and the step that would bring it into the trial."""
        entries = self._entries(grid)
        counts = GroupCounts(entries, self._context, every_pattern=False)
        labels = trial.labels
        scored = entries.bins, counts.entry_places, labels.classes, trial.scored.own_counts
        rows, row_counts = np.arange(len(labels.counts)), labels.counts
        if len(rows) > (most := int(_MIXING_ROWS + _NOISY_MIXING_ROWS * trial.unexplained_share)):
            chances, rows = trial.draw(most, 1.0, rng)
            row_counts = row_counts[rows] / chances[rows]
        parts = counts.parts_held_out(*scored, rows)
        found, step = best_mix(parts, rows, row_counts, trial)
        mix = np.zeros(len(grid) + 2)  # Of length 1. Where no mix helps, it is the sharp part alone.
        mix[: len(found)] = (
            (found / step.weight).round(6) if step.weight > 1e-6 else np.arange(len(found)) == 0
        )
        return Candidate(grid, mix, contrasts(counts.held_out(mix, *scored))), step

    def _entries(self, grid: Grid) -> Entries:
        rows, binned, axes = self._rows, self.binned, []
        bins = np.empty((len(grid), len(rows.labels)), np.int32)
        for (column, marks), into in zip(grid.items(), bins, strict=True):
            axes.append(binned.coarsened(column, marks, into))
        return Entries(tuple(axes), bins, rows.labels, np.asarray(rows.counts), rows.n_classes)

    def group(self, candidate: Candidate, earlier: list[Group]) -> Group:
        """The term, numbered after any `earlier` ones of the same columns."""
        axes = [self.binned.axes[column] for column in candidate.grid]
        specs = [_spec(axis, marks) for axis, marks in zip(axes, candidate.grid.values(), strict=True)]
        columns = tuple(axis.column for axis in axes)
        number = 1 + sum(group.columns == columns for group in earlier)
        return Group(columns, specs, candidate.mix.round(6).tolist(), number)


def _spec(fine: Axis, marks: frozenset[int]) -> State:
    if fine.cuts is not None:
        cuts = fine.cuts if EVERY_LEVEL in marks else fine.cuts[sorted(marks)]
        return {"cuts": cuts.tolist(), "blank": fine.has_blank}
    if EVERY_LEVEL in marks or fine.levels is None:
        return {"blank": fine.has_blank}
    return {
        "apart": [fine.levels[mark] for mark in sorted(marks)],
        "levels": fine.levels,
        "blank": fine.has_blank,
    }
