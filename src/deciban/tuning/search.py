"""The search for joint groups.

Each group is grown on half of the rows or fewer, drawn toward those in doubt. A search always flatters the
rows that it saw, so the others measure how much of a group's promise is real. The rest is taken off the
group's weight, and the search ends when too little is left.
"""

from collections.abc import Callable
from math import log2

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.tuning.admission import Admission
from deciban.tuning.pairs import hidden_pair
from deciban.tuning.splits import Grid, filled_in, grow

MOST_GROUPS = 60
_SEARCH_ROWS, _SEARCH_SHARE, _SEARCH_COLUMNS = 1500, 0.5, 24
_GROUP_SIZES = (4, 3, 5, 6)  # In turn. Few columns allow fine bins; many allow deep interactions.
_MOST_CUTS = 12
_MEMORY = 0.85  # One group's measure is noisy, so it is pooled with about six before it.
_LEAST_TRIES = 4
_LEAST_REAL_SHARE = 0.2
_LEAST_GAIN, _LEAST_NATS = 0.0006, 0.15  # For each try: a share of the loss, and an amount.
_LEAST_SIGMAS = 2.0  # With fewer, small tables sometimes kept groups that cost a tenth in log loss.
_GROUPS_PER_REFIT = 12


class Search:
    def __init__(self, admission: Admission, usefulness: Floats) -> None:
        """`usefulness` is what each column gains alone. In a wide table, useful ones are searched more."""
        self._admission, self._trial, self._binned = admission, admission.trial, admission.binned
        self._rng = admission.rng
        self._odds = np.log(np.maximum(usefulness, 0) / max(usefulness.max(), 1e-9) + 0.05)
        # A grid's cells need rows of more than one class, so imbalanced rows support fewer cells.
        self._n_rows = admission.n_observations * min(1.0, 2 * self._trial.prior_impurity)

    def run(self, show: Callable[[str], None]) -> bool:
        """Add groups to the trial. Returns whether, taken together, they gained more than chance would."""
        trial, tried = self._trial, set()
        promised = delivered = gained = tries = 0.0
        credit = np.zeros(len(trial.fit.losses))
        seed = self._seed()
        for attempt in range(MOST_GROUPS):
            if trial.impurity * trial.n_rows < 1.3:  # Hardly one row is still in doubt.
                break
            show(f"joining columns: {len(self._admission.groups)} groups")
            before, loss = trial.fit, trial.loss()
            chances, rows, sums = self._search_rows()
            grid = self._grow(rows, sums, _GROUP_SIZES[attempt % len(_GROUP_SIZES)], seed)
            promised, delivered, tries = promised * _MEMORY, delivered * _MEMORY, tries * _MEMORY + 1
            gained *= _MEMORY
            if (
                grid
                and (key := frozenset(grid.items())) not in tried
                and (step := self._admission.step_for(grid))
            ):
                tried.add(key)
                slopes = step.slopes(before, trial.labels)
                slope = max(float(slopes.sum()), 1e-9)
                slopes[rows] = 0
                slopes /= 1 - chances
                promised, delivered = promised + slope, delivered + float(slopes.sum())
                real = min(max(delivered / promised, _LEAST_REAL_SHARE), 1.0)
                credit += slopes
                trial.take(step, real, optimism=(1 - real) * slope)
                gained += real * (loss - trial.loss())
                if len(self._admission.groups) % _GROUPS_PER_REFIT == 0:
                    trial.refit(steps=1)
                trial.measure_impurity()
            # By the unseen rows' slopes, and by how far the loss really fell: either can be too hopeful.
            gain = min(max(delivered, 0.0) ** 2 / (2 * promised + 1e-9), gained) / tries
            spent = attempt + 1 >= _LEAST_TRIES and gain < _LEAST_GAIN * loss + _LEAST_NATS
            seed = self._seed() if spent and not seed else []
            if spent and not seed:
                break
        return bool(credit.sum() > _LEAST_SIGMAS * np.sqrt(credit @ credit))

    def _search_rows(self) -> tuple[Floats, Ints, Floats]:
        """Each row's chance, the rows drawn, and their sums for `grow`.

        Many classes are cut down to two random contrasts, which loses little and varies the groups.
        """
        trial, fit = self._trial, self._trial.fit
        chances, rows = trial.draw(max(_SEARCH_ROWS, len(fit.losses) // 16), _SEARCH_SHARE, self._rng)
        scale = trial.labels.counts[rows] / chances[rows] * _SEARCH_SHARE
        shares, residuals = fit.probabilities.take(rows, axis=1), fit.residuals.take(rows, axis=1)
        sums = np.zeros((len(rows), 4), np.float32)
        if trial.n_classes == 2:
            sums[:, 0], sums[:, 3] = residuals[1] * scale, shares[0] * shares[1] * scale
        else:
            directions = self._rng.standard_normal((2, trial.n_classes)).astype(np.float32)
            directions -= directions.mean(axis=1, keepdims=True)
            directions[1] -= directions[0] * (directions[0] @ directions[1] / (directions[0] @ directions[0]))
            directions /= np.sqrt((directions**2).sum(axis=1, keepdims=True))
            sums[:, :2] = (directions @ residuals * scale).T
            sums[:, 3] = (directions**2 @ shares - (directions @ shares) ** 2).sum(axis=0) * scale
        sums[:, 2] = sums[:, 0] ** 2 + sums[:, 1] ** 2
        return chances, rows, sums

    def _seed(self) -> list[int]:
        _, rows, sums = self._search_rows()
        return hidden_pair(self._binned, rows, sums, self._rng)

    def _grow(self, rows: Ints, sums: Floats, most_columns: int, seed: list[int]) -> Grid:
        if not len(rows):
            return {}
        odds = self._odds + self._rng.gumbel(size=len(self._odds))
        odds[seed] = np.inf
        columns = sorted(np.argsort(-odds)[:_SEARCH_COLUMNS].tolist())
        depth = min(max(int(log2(self._n_rows + 1)) - 2, 2), _MOST_CUTS)
        grid = grow(self._binned, columns, rows, sums, depth, most_columns, seed)
        return filled_in(self._binned.axes, grid, min(self._n_rows, self._binned.most_cells), self._rng)
