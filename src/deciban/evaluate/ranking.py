"""Hits and misses by probability, in bounded memory: the source of ranking measures and thresholds."""

import math
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats

_NEARLY = 0.99


class Cutoff(NamedTuple):
    """What comes of answering only where the probability is at least `min_probability`."""

    min_probability: float
    coverage: float  # The share of rows that get an answer; for one class, its recall.
    precision: float  # The share of those answers that are right.


class Ranking:
    """Exact up to `most` different probabilities. Past that, neighbours are pooled at the lower one."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._pieces = [np.empty((3, 0))]  # Probability, hits, misses.
        self._size = 0
        self._bits = 53  # Of each probability's odds that are kept.

    def add(self, probabilities: Floats, hits: Floats, misses: Floats) -> None:
        self._pieces.append(np.array([probabilities, hits, misses]))
        self._size += len(probabilities)
        if self._size > 2 * self._most:
            while len(self.steps()[0]) > self._most and self._bits > 1:
                self._bits = min(self._bits - 2, int(math.log2(self._most)))
                self._pieces.append(np.empty((3, 0)))

    def steps(self) -> Floats:
        """Each different probability, from the highest down, with its hits and its misses."""
        if len(self._pieces) > 1:
            scores, hits, misses = np.concatenate(self._pieces, axis=1)
            scores, places = np.unique(-self._pooled(scores), return_inverse=True)
            sums = [np.bincount(places, counts, len(scores)) for counts in (hits, misses)]
            self._pieces, self._size = [np.array([-scores, *sums])], len(scores)
        return self._pieces[0]

    def _pooled(self, scores: Floats) -> Floats:
        """Rounds down the distance from 0, or up the distance from 1, so both ends keep their detail."""
        if self._bits == 53:
            return scores
        high = scores > 0.5
        dropped = (1 << (53 - self._bits)) - 1  # The low bits of a float.
        near = ((np.minimum(scores, 1 - scores).view(np.int64) + high * dropped) & ~dropped).view(np.float64)
        return np.where(high, 1 - near, np.where(near < 1e-30, 0.0, near))

    def auc(self) -> float | None:
        _, hits, misses = self.steps()
        pairs = hits.sum() * misses.sum()
        return float(misses @ (np.cumsum(hits) - hits / 2) / pairs) if pairs else None

    def average_precision(self) -> float | None:
        """The precision at each hit's own probability, averaged over the hits."""
        _, hits, misses = self.steps()
        precisions = np.cumsum(hits) / np.cumsum(hits + misses)
        return float(hits @ precisions / hits.sum()) if hits.any() and misses.any() else None

    def at(self, min_probability: float) -> tuple[float, float]:
        """The hits and the misses at or above a probability."""
        scores, hits, misses = self.steps()
        above = scores >= min_probability
        return float(hits[above].sum()), float(misses[above].sum())

    def least_for(self, precision: float) -> float | None:
        """The lowest threshold that gives `precision`, on enough rows for one miss to be within it."""
        scores, hits, misses = self.steps()
        right, answered = np.cumsum(hits), np.cumsum(hits + misses)
        enough = (answered * (1 - precision) >= 1 - 1e-9) | (precision == 1)
        good = np.flatnonzero(enough & (right >= precision * answered - 1e-9))
        if not len(good):
            return None
        least = float(scores[good[-1]])
        for digits in range(2, 16):  # A round number will do, if it answers nearly as many rows.
            rounded = math.ceil(least * 10**digits - 1e-6) / 10**digits
            for value in (rounded - 10**-digits, rounded):
                last = int((scores >= (value := round(value, digits))).sum()) - 1
                if last in good and answered[last] >= _NEARLY * answered[good[-1]]:
                    return max(value, 0.0)
        return least
