"""One search for joint groups.

Each group is grown on half of the rows or fewer, drawn toward those in doubt. A search always flatters the
rows that it saw, so the others measure how much of a group's promise is real. The rest is taken off the
group's weight, and the search ends when too little is left.
"""

from dataclasses import dataclass
from math import log2
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import kernel
from deciban.tuning.admission import Admission, Candidate
from deciban.tuning.pairs import hidden_pair
from deciban.tuning.splits import Grid, filled_in, grow
from deciban.tuning.trial import Step, Trial

_MOST_TRIES = 52
_SEARCH_ROWS, _SEARCH_SHARE, _SEARCH_COLUMNS = 700, 0.5, 24
_GROUP_SIZES = (4, 3, 5, 6)  # In turn. Few columns allow fine bins; many allow deep interactions.
_MOST_CUTS = 12
_MEMORY = 0.85  # One group's measure is noisy, so it is pooled with about six before it.
_LEAST_TRIES = 4
_LEAST_REAL_SHARE = 0.2
_MIX_OPTIMISM = 0.4
_LEAST_GAIN, _LEAST_NATS = 0.0006, 0.2  # For each try: a share of the loss, and an amount.
_FAST_GAIN = 0.003  # For each try, as a share of the loss.
_STEP = 0.5  # The share of each Newton step that is taken. Short steps leave room for later groups.
_TWO_CLASSES = np.array([[0.0, 1.0], [0.0, 0.0]])


class SearchResult(NamedTuple):
    trial: Trial  # Fitted, with the candidates as its last features.
    candidates: list[Candidate]
    n_tries: int


@dataclass
class _Record:
    """Fading sums over the latest tries."""

    tries: float = 0.0
    promised: float = 0.0  # The slopes of the loss along their steps.
    delivered: float = 0.0  # The same, as judged by the rows that each group wasn't grown on.
    gained: float = 0.0  # How far the loss really fell, times the real share.

    def start_try(self) -> None:
        self.tries, self.gained = self.tries * _MEMORY + 1, self.gained * _MEMORY
        self.promised, self.delivered = self.promised * _MEMORY, self.delivered * _MEMORY

    @property
    def real_share(self) -> float:
        return min(max(self.delivered / self.promised, _LEAST_REAL_SHARE), 1.0)

    @property
    def gain(self) -> float:
        """A try's worth, by the slopes and by the fall in the loss: either can be too hopeful."""
        return min(max(self.delivered, 0.0) ** 2 / (2 * self.promised + 1e-9), self.gained) / self.tries


class Search:
    def __init__(
        self, start: Trial, admission: Admission, usefulness: Floats, rng: np.random.Generator
    ) -> None:
        """`usefulness` is what each column gains alone. In a wide table, useful ones are searched more."""
        self._start, self._trial = start, start.branch(_MOST_TRIES)
        self._admission, self._binned, self._rng = admission, admission.binned, rng
        self._odds = np.log(np.maximum(usefulness, 0) / max(usefulness.max(), 1e-9) + 0.05)
        # A grid's cells need rows of more than one class, so imbalanced rows support fewer cells.
        self._n_rows = admission.n_observations * min(1.0, 2 * start.prior_impurity)
        self._found, self._record, self._loss = list[Candidate](), _Record(), start.loss()
        # Each row's part in the slopes delivered, and their total less what fitting the mixes explains.
        self._unseen_slopes, self._delivered = np.zeros(len(start.fit.losses)), 0.0

    def run(self) -> SearchResult:
        """There are no groups unless together they beat chance."""
        trial, pair, n_tries = self._trial, list[int](), 0
        # It also ends when hardly one row is still in doubt.
        while n_tries < _MOST_TRIES and trial.impurity * trial.n_rows >= 1.3:
            self._try(_GROUP_SIZES[n_tries % len(_GROUP_SIZES)], pair)
            n_tries += 1
            spent = n_tries >= _LEAST_TRIES and self._record.gain < _LEAST_GAIN * self._loss + _LEAST_NATS
            pair = self._hidden_pair() if spent and not pair else []
            if spent and not pair:
                break
        # The noisier the labels, the more a false find costs, so the bar is one to two standard errors.
        if self._delivered <= (1 + self._start.unexplained_share) * np.sqrt(
            self._unseen_slopes @ self._unseen_slopes
        ):
            return SearchResult(self._start, [], n_tries)
        trial.refit(tolerance=0.002)
        return SearchResult(trial, self._found, n_tries)

    def _try(self, most_columns: int, pair: list[int]) -> None:
        trial, record = self._trial, self._record
        record.start_try()
        chances, rows, sums = self._search_rows()
        grid = self._grow(rows, sums, most_columns, pair)
        if not grid or any(grid == other.grid for other in self._found):
            return
        candidate, step = self._admission.candidate(grid, trial, self._rng)
        if step.weight <= 1e-6:
            return
        slopes = _slopes(trial, candidate, step)
        promised = max(float(slopes.sum()), 1e-9)
        slopes[rows] = 0
        slopes /= 1 - chances
        # The mix was fitted on those rows too. Where labels are noisy, each of its numbers flatters them.
        delivered = float(slopes.sum()) - _MIX_OPTIMISM * step.freedom * trial.unexplained_share
        self._unseen_slopes += slopes
        self._delivered += delivered
        record.promised, record.delivered = record.promised + promised, record.delivered + delivered
        real = record.real_share
        feature = trial.add_group(candidate.feature, (1 - real) * promised / step.weight)
        self._found.append(candidate._replace(feature=feature))
        trial.take(step, real * _STEP)
        trial.measure_impurity()
        before, self._loss = self._loss, trial.loss()
        record.gained += real * (before - self._loss)

    def _search_rows(self) -> tuple[Floats, Ints, Floats]:
        """Each row's chance, the rows drawn, and their sums for `grow`.

        Many classes are cut down to two random contrasts, which loses little and varies the groups.
        """
        trial, fit = self._trial, self._trial.fit
        chances, rows = trial.draw(_SEARCH_ROWS, _SEARCH_SHARE, self._rng)
        directions = _TWO_CLASSES
        if trial.n_classes > 2:
            directions = self._rng.standard_normal((2, trial.n_classes))
            directions -= directions.mean(axis=1, keepdims=True)
            first, second = directions
            first /= np.sqrt(first @ first)
            second -= first * (first @ second)
            second /= np.sqrt(second @ second)
        sums = np.empty((len(rows), 4), np.float32)
        add = _fill_sums.sized(3 * len(rows) * trial.n_classes)
        add(fit.probabilities, fit.residuals, trial.labels.counts, chances, rows, directions, sums)
        return chances, rows, sums

    def _hidden_pair(self) -> list[int]:
        _, rows, sums = self._search_rows()
        return hidden_pair(self._binned, rows, sums, self._rng)

    def _grow(self, rows: Ints, sums: Floats, most_columns: int, pair: list[int]) -> Grid:
        if not len(rows):
            return {}
        odds = self._odds + self._rng.gumbel(size=len(self._odds))
        odds[pair] = np.inf
        columns = np.argsort(-odds, kind="stable")[:_SEARCH_COLUMNS]
        depth = min(max(int(log2(self._n_rows + 1)) - 2, 2), _MOST_CUTS)
        grid = grow(self._binned, columns, rows, sums, depth, most_columns, pair)
        # A cell a row suits certain labels and intricate surfaces, but noise needs many rows in a cell. Until
        # the search is gaining fast, which of them this is can't be told, so the grids vary.
        power = 2 * self._rng.random() * (self._record.gain < _FAST_GAIN * self._loss)
        n_cells = self._n_rows * max(1 - self._trial.unexplained_share, 0.1) ** power
        return filled_in(self._binned.axes, grid, min(n_cells, self._binned.most_cells), self._rng)


def _slopes(trial: Trial, candidate: Candidate, step: Step) -> Floats:
    """How fast each row's loss falls at the start of the step."""
    fit, slopes = trial.fit, np.zeros(len(trial.labels.counts))
    change = fit.evidence, candidate.feature, step.weight, step.rescale, step.offsets
    _fill_slopes.sized(2 * fit.evidence.size)(*change, fit.residuals, trial.labels.counts, slopes)
    return slopes


@kernel
def _fill_sums(
    probabilities: Floats,
    residuals: Floats,
    counts: Floats,
    chances: Floats,
    rows: Ints,
    directions: Floats,
    sums: Floats,
) -> None:
    """Each row's residuals along two directions, their squares, and the loss's curvature along both."""
    for at in range(len(rows)):
        row = np.uint64(rows[at])
        first = second = first_mean = second_mean = squares = np.float64(0)
        for label in range(len(residuals)):
            a, b, share = directions[0, label], directions[1, label], probabilities[label, row]
            first, second = first + a * residuals[label, row], second + b * residuals[label, row]
            first_mean, second_mean = first_mean + a * share, second_mean + b * share
            squares += (a * a + b * b) * share
        scale = counts[row] / chances[row] * _SEARCH_SHARE
        sums[at, 0], sums[at, 1] = first * scale, second * scale
        sums[at, 2] = (first * first + second * second) * scale * scale
        sums[at, 3] = (squares - first_mean * first_mean - second_mean * second_mean) * scale


@kernel
def _fill_slopes(
    evidence: Floats,
    feature: Floats,
    weight: float,
    rescale: float,
    offsets: Floats,
    residuals: Floats,
    counts: Floats,
    slopes: Floats,
) -> None:
    for label in range(len(offsets)):
        old, new, left = evidence[label], feature[label], residuals[label + 1]
        for row in range(len(slopes)):
            change = rescale * np.float64(old[row]) + weight * np.float64(new[row]) + offsets[label]
            slopes[row] += change * left[row] * counts[row]
