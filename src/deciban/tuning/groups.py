"""The search for joint groups.

Each group is grown on a random part of the rows, weighted toward those in doubt. The rows that its search
didn't see then give an honest figure for what it gained, and the search ends when those figures run out.
"""

import os
from collections import Counter
from collections.abc import Callable
from math import log2

import numpy as np

from deciban.families.axes import Axis
from deciban.families.base import Rows, Setting
from deciban.families.group import Group, GroupCounts
from deciban.families.marginals import Entries
from deciban.runtime.arrays import Floats, Ints
from deciban.tallies.base import State
from deciban.tuning.pairs import hidden_pair
from deciban.tuning.splits import EVERY_LEVEL, Binned, Grid, coarse_bins, filled_in, grow
from deciban.tuning.trial import Trial
from deciban.tuning.weights import Labels, contrasts, fit_at, fit_weights, ridge

X = dict(
    groups=60,
    rows=3000,
    share=0.7,
    cols=40,
    pat=5,
    gain=0.002,
    per=8,
    depth=-2,
    fill=1.0,
    back=1,
    step=3000,
    minpat=0,
)
X.update(eval("dict(" + os.environ.get("X", "") + ")"))
MOST_GROUPS = X["groups"]


class Search:
    def __init__(
        self, trial: Trial, binned: Binned, usefulness: Floats, rows: Rows, setting: Setting
    ) -> None:
        """`binned` and `rows` hold the whole sample, of which the trial scores the first."""
        self._trial, self._binned, self._rows, self._setting = trial, binned, rows, setting
        self._odds = np.log(np.maximum(usefulness, 0) / max(usefulness.max(), 1e-9) + 0.05)
        self._rng = np.random.default_rng(X.get("seed", 0))
        self._names: Counter[frozenset[int]] = Counter()
        self.groups: list[Group] = []

    def run(self, most: int, show: Callable[[str], None]) -> None:
        trial, tried = self._trial, set()
        best = len(self.groups), len(trial.features), trial.fit
        credit, since_best, seed = 0.0, 0, self._seed()
        while len(self.groups) < most and trial.doubt * trial.labels.counts.sum() > 1.3:
            show(f"joining columns: {len(self.groups)} groups")
            losses, loss = trial.fit.losses, trial.loss()
            chances, rows, sums = self._search_rows()
            grid = self._grow(rows, sums, seed)
            if (key := frozenset(grid.items())) not in tried and grid and self.admit(grid):
                unseen = trial.labels.counts / (1 - chances)
                unseen[rows] = 0
                credit += float((losses - trial.fit.losses) @ unseen) - X["gain"] * loss
                if len(self.groups) % X["per"] == 0:
                    trial.refit(steps=1)
                trial.measure_doubt()
            tried.add(key)
            since_best += 1
            if credit > 0:
                best, credit, since_best = (len(self.groups), len(trial.features), trial.fit), 0.0, 0
            seed = self._seed() if since_best == X["pat"] - 1 or (seed and not since_best) else []
            if since_best >= X["pat"] + len(self.groups) // 8:
                break
        if X["back"]:
            del self.groups[best[0] :]
            trial.drop_after(best[1])
            trial.fit = best[2]
            trial.measure_doubt()

    def _draw(self, residuals: Floats, most: int, share: float) -> tuple[Floats, Ints]:
        """Each row's chance, which follows its doubt, and the rows drawn."""
        fit, counts = self._trial.fit, self._trial.labels.counts
        doubt = (
            np.einsum("kn,kn->n", residuals, residuals)
            + 1
            - np.einsum("kn,kn->n", fit.probabilities, fit.probabilities)
        )
        sizes = np.sqrt(np.maximum(doubt, 1e-9)) * counts
        chances = np.minimum(sizes * (min(most, share * len(sizes)) / sizes.sum()), share)
        return chances, np.flatnonzero(self._rng.random(len(chances)) < chances)

    def _search_rows(self) -> tuple[Floats, Ints, Floats]:
        """Rows to search on, with their sums for `grow`. Many classes are cut down to two random contrasts."""
        trial = self._trial
        residuals = trial.fit.residuals(trial.labels)
        chances, rows = self._draw(residuals, X["rows"], X["share"])
        scale = trial.labels.counts[rows] / chances[rows] * X["share"]
        shares = trial.fit.probabilities.take(rows, axis=1)
        sums = np.zeros((len(rows), 4), np.float32)
        if trial.n_classes == 2:
            sums[:, 0], curvature = residuals[1, rows] * scale, shares[0] * shares[1]
        else:
            directions = self._rng.standard_normal((trial.n_classes, 2))
            directions = np.linalg.qr(directions - directions.mean(axis=0))[0].T.astype(np.float32)
            sums[:, :2] = (directions @ residuals.take(rows, axis=1) * scale).T
            curvature = (directions**2 @ shares - (directions @ shares) ** 2).sum(axis=0)
        observations = np.asarray(trial.scored.rows.counts)[rows] / trial.scored.leave[rows]
        # A folded row's repeats are separate draws, so their sum varies less than copies' would.
        sums[:, 3] = curvature * scale
        sums[:, 2] = (sums[:, 0] ** 2 + sums[:, 1] ** 2) / observations
        return chances, rows, sums

    def _seed(self) -> list[int]:
        _, rows, sums = self._search_rows()
        return hidden_pair(self._binned, rows, sums, self._rng)

    def _grow(self, rows: Ints, sums: Floats, seed: list[int]) -> Grid:
        if not len(rows):
            return {}
        odds = self._odds + self._rng.gumbel(size=len(self._odds))
        odds[seed] = np.inf
        columns = np.sort(np.argsort(-odds)[: X["cols"]])
        n_rows = float(np.sum(self._rows.counts)) / self._setting.unit
        grid = grow(self._binned, columns, rows, sums, min(max(int(log2(n_rows)) + X["depth"], 2), 12), seed)
        return filled_in(self._binned.axes, grid, n_rows * X["fill"], self._rng)

    def admit(self, grid: Grid, always: bool = False) -> bool:
        """Count a grid, find the mix of its parts that helps most, and add it if there is one."""
        trial, fit, fine = self._trial, self._trial.fit, self._binned
        grid = dict(sorted(grid.items()))
        specs = [_axis_spec(fine.axes[column], marks) for column, marks in grid.items()]
        maps = [coarse_bins(fine.axes[column], marks) for column, marks in grid.items()]
        axes = tuple(
            _coarse_axis(fine.axes[column], spec, coarse)
            for column, spec, coarse in zip(grid, specs, maps, strict=True)
        )
        bins = np.array([coarse.take(fine.bins[column]) for column, coarse in zip(grid, maps, strict=True)])
        entries = Entries(axes, bins, self._rows.labels, np.asarray(self._rows.counts), trial.n_classes)
        counts = GroupCounts(entries, self._setting, every_pattern=False)
        mix, scale, offsets = self._best_mix(counts, bins)
        if (size := float(np.sqrt(mix @ mix))) < 1e-6:
            if not always:
                return False
            mix[0], size = 1e-6, 1e-6
        self._names[frozenset(grid)] += 1
        group = Group(
            [axis.column for axis in axes],
            specs,
            (mix / size).round(6).tolist(),
            self._names[frozenset(grid)],
        )
        n_scored = len(trial.scored.leave)
        nats = counts.held_out(
            np.array([group.mix]),
            bins[:, :n_scored],
            counts.entry_places[:n_scored],
            trial.labels.classes,
            trial.scored.leave,
        )
        evidence = np.float32(scale) * fit.evidence + np.float32(size) * trial.add(group, nats)[0]
        trial.fit = fit_at(np.append(fit.weights * scale, size), offsets, evidence, trial.labels)
        self.groups.append(group)
        return True

    def _best_mix(self, counts: GroupCounts, bins: Ints) -> tuple[Floats, float, Floats]:
        """Also gives a factor for the evidence so far, which a new group may partly repeat, and new offsets."""
        trial, fit = self._trial, self._trial.fit
        rows, row_counts = np.arange(len(fit.losses)), trial.labels.counts
        if len(rows) > X["step"]:
            chances, rows = self._draw(fit.residuals(trial.labels), X["step"], 1.0)
            row_counts = row_counts[rows] / chances[rows]
        labels = Labels(trial.labels.classes[rows], row_counts, trial.labels.base)
        n_parts = len(counts.parts) if counts.listed is None else 2
        parts = np.eye(len(counts.parts))[:n_parts]
        nats = counts.held_out(
            parts,
            bins.take(rows, axis=1),
            counts.entry_places[rows],
            labels.classes,
            trial.scored.leave[rows],
        )
        features = np.concatenate((contrasts(nats), fit.evidence.take(rows, axis=1)[None]))
        so_far = fit.weights**2 @ trial.strengths()
        least = np.array([0, 0, *[-np.inf] * (n_parts - 2), 0.5])
        penalty = ridge(
            np.zeros(n_parts + 1),
            np.append(np.full(n_parts, trial.group_penalty), so_far + 1e-3),
            least,
            trial.n_classes,
        )
        start = fit._replace(
            weights=np.append(np.zeros(n_parts), 1.0),
            evidence=features[-1],
            probabilities=fit.probabilities.take(rows, axis=1),
            losses=fit.losses[rows],
        )
        found = fit_weights(
            features, labels, penalty, start, steps=X.get("its", 2), tolerance=X.get("tol", 0.01)
        )
        return found.weights[:-1] @ parts, float(found.weights[-1]), found.offsets


def _axis_spec(fine: Axis, marks: frozenset[int]) -> State:
    if fine.cuts is not None:
        return {
            "cuts": (fine.cuts if EVERY_LEVEL in marks else fine.cuts[sorted(marks)]).tolist(),
            "blank": fine.has_blank,
        }
    levels = fine.levels or ()
    if EVERY_LEVEL in marks:
        return {"blank": fine.has_blank}
    return {"apart": [levels[mark] for mark in sorted(marks)], "levels": levels, "blank": fine.has_blank}


def _coarse_axis(fine: Axis, spec: State, coarse: Ints) -> Axis:
    if "cuts" in spec:
        return Axis(fine.column, cuts=np.array(spec["cuts"]), has_blank=fine.has_blank)
    return (
        Axis(fine.column, fine.levels, None, fine.has_blank, coarse[: fine.n_filled])
        if "apart" in spec
        else fine
    )
