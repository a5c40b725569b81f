"""From a grid to a group: counting it, and finding the mix of its parts that helps most."""

from collections import Counter

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.tallies.base import State
from deciban.tallies.cells import CellCounts
from deciban.terms.auto.group import Group
from deciban.terms.auto.group_counts import GroupCounts
from deciban.terms.base import Context, Rows
from deciban.terms.binning import Entries
from deciban.tuning.leaves import EVERY_LEVEL
from deciban.tuning.splits import Binned, Grid, coarse_bins
from deciban.tuning.trial import Step, Trial
from deciban.tuning.weights import Fit, Labels, contrasts, fit_weights, ridge

_MIXING_VALUES = 3000  # Rows times classes: plenty for a handful of numbers.


class Admission:
    def __init__(self, trial: Trial, binned: Binned, rows: Rows, context: Context) -> None:
        """`binned` and `rows` hold the whole sample, of which the trial scores the first rows."""
        self.trial, self.binned, self._rows, self._context = trial, binned, rows, context
        self.n_observations = float(context.class_counts.sum()) / context.unit
        self.rng = np.random.default_rng(0)
        self.groups: dict[Group, CellCounts] = {}
        self._times_joined: Counter[frozenset[int]] = Counter()

    def step_for(self, grid: Grid, always: bool = False) -> Step | None:
        """Add the grid's group to the trial, with no weight yet. None where no mix of it helps."""
        trial, fine = self.trial, self.binned
        grid = dict(sorted(grid.items()))
        maps = [coarse_bins(fine.axes[column], marks) for column, marks in grid.items()]
        axes = tuple(
            _coarse_axis(fine.axes[column], marks, coarse)
            for (column, marks), coarse in zip(grid.items(), maps, strict=True)
        )
        bins = np.empty((len(grid), len(self._rows.labels)), np.int32)
        for column, coarse, into in zip(grid, maps, bins, strict=True):
            coarse.take(fine.bins[column], out=into, mode="wrap")
        entries = Entries(axes, bins, self._rows.labels, np.asarray(self._rows.counts), trial.n_classes)
        counts = GroupCounts(entries, self._context, every_pattern=False)
        mix, scale, offsets = self._best_mix(counts, bins)
        if (size := float(np.sqrt(mix @ mix))) < 1e-6:
            if not always:
                return None
            mix[0] = size = 1e-6
        self._times_joined[frozenset(grid)] += 1
        specs = [_spec(axis, marks) for axis, marks in zip(axes, grid.values(), strict=True)]
        group = Group(
            [axis.column for axis in axes],
            specs,
            (mix / size).round(6).tolist(),
            self._times_joined[frozenset(grid)],
        )
        self.groups[group] = group.tally_of(entries, counts)
        nats = counts.held_out(
            np.array([group.mix]), bins, counts.entry_places, trial.labels.classes, trial.scored.own_counts
        )
        change = np.float32(scale - 1) * trial.fit.evidence + np.float32(size) * trial.add(group, nats)[0]
        return Step(np.append(trial.fit.weights * (scale - 1), size), offsets - trial.fit.offsets, change)

    def _best_mix(self, counts: GroupCounts, bins: Ints) -> tuple[Floats, float, Floats]:
        """Also a factor for the evidence so far, which a new group may partly repeat, and new offsets."""
        trial, fit = self.trial, self.trial.fit
        labels, own_counts, places = trial.labels, trial.scored.own_counts, counts.entry_places
        if len(own_counts) > (most := max(_MIXING_VALUES // trial.n_classes, 1000, len(own_counts) // 8)):
            chances, rows = trial.draw(most, 1.0, self.rng)
            labels = Labels(labels.classes[rows], labels.counts[rows] / chances[rows], labels.base)
            own_counts, places, bins = own_counts[rows], places[rows], bins.take(rows, axis=1)
            fit = Fit(fit.weights, fit.offsets, *(by_row.take(rows, axis=-1) for by_row in fit[2:-1]))
        n_parts = len(counts.parts)
        parts = np.eye(n_parts, len(bins) + 2)
        features = np.empty((n_parts + 1, *fit.evidence.shape), np.float32)
        contrasts(counts.held_out(parts, bins, places, labels.classes, own_counts), out=features[:-1])
        features[-1] = fit.evidence
        strengths = np.array([*[trial.group_penalty] * n_parts, fit.weights**2 @ trial.strengths() + 1e-3])
        # An axis's own part may count against the group's, which leaves what the group adds to it.
        least = np.array([0, 0, *[-np.inf] * (n_parts - 2), 0.5])
        penalty = ridge(np.zeros(n_parts + 1), strengths, least, trial.n_classes)
        start = fit._replace(weights=np.array([*[0.0] * n_parts, 1.0]))
        found = fit_weights(features, labels, penalty, start, steps=2, tolerance=0.01)
        return found.weights[:-1] @ parts, float(found.weights[-1]), found.offsets


def _coarse_axis(fine: Axis, marks: frozenset[int], coarse: Ints) -> Axis:
    if EVERY_LEVEL in marks:
        return fine
    if fine.cuts is not None:
        return Axis(fine.column, cuts=fine.cuts[sorted(marks)], has_blank=fine.has_blank)
    return Axis(fine.column, fine.levels, None, fine.has_blank, coarse[: fine.n_filled])


def _spec(axis: Axis, marks: frozenset[int]) -> State:
    if axis.cuts is not None:
        return {"cuts": axis.cuts.tolist(), "blank": axis.has_blank}
    if axis.level_bins is None or axis.levels is None:
        return {"blank": axis.has_blank}
    return {
        "apart": [axis.levels[mark] for mark in sorted(marks)],
        "levels": axis.levels,
        "blank": axis.has_blank,
    }
