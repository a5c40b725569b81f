"""Whether a row's blanks mean what they meant in training, or only that nobody asked."""

from math import lgamma, log
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Flags, Floats, Ints

_UNASKED_ODDS = 0.05  # Before its pattern is seen, that a row is a half-filled form.


class BlankPatterns(NamedTuple):
    """The chance of each pattern of blanks in training, as a tree: each column depends on one other."""

    parents: Ints  # A root is its own parent.
    log_chances: Floats  # (columns, parent is blank, column is blank)

    def thresholds(self) -> Floats:
        """For each number of blanks, the log chance of a given pattern on a form with any share filled in."""
        n = len(self.parents)
        chances = [lgamma(k + 1) + lgamma(n - k + 1) - lgamma(n + 2) for k in range(n + 1)]
        return np.array([chance + log(_UNASKED_ODDS) for chance in chances])

    def like_training(self, blank: Flags) -> Flags:
        """For (columns, rows) flags, whether training's account of each row's blanks is the likelier."""
        cells = 2 * blank[self.parents].view(np.uint8) + blank + 4 * np.arange(len(blank))[:, None]
        return np.asarray(self.log_chances.take(cells).sum(axis=0) > self.thresholds()[blank.sum(axis=0)])
