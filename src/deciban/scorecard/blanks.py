"""Whether a row's blanks mean what they meant in training, or only that nobody asked."""

from math import log
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Flags, Floats, Ints

FILLED, BLANK, ABSENT = range(3)
LOG_UNASKED_ODDS = log(0.05)  # That a row is a half-filled form, before its pattern is seen.


class BlankPatterns(NamedTuple):
    """The chance of each pattern of blanks in training, as a tree: each column depends on one other."""

    parents: Ints  # A root is its own parent.
    log_chances: Floats  # (columns, the parent's state, the column's state). An absent column's is 0.

    def log_factorials(self) -> Floats:
        return np.append(0.0, np.cumsum(np.log(np.arange(len(self.parents) + 1) + 1.0)))

    def least_log_chance(self, n_filled: Ints, n_blank: Ints) -> Floats:
        """What the other account gives a pattern: a form on which any share of the fields may be blank."""
        logs = self.log_factorials()
        return np.asarray(LOG_UNASKED_ODDS + logs[n_filled] + logs[n_blank] - logs[n_filled + n_blank + 1])

    def like_training(self, states: Ints) -> Flags:
        """For (columns, rows) states, whether training's account of each row's blanks is the likelier."""
        cells = 3 * states[self.parents] + states + 9 * np.arange(len(states))[:, None]
        least = self.least_log_chance(*((states == state).sum(axis=0) for state in (FILLED, BLANK)))
        return np.asarray(self.log_chances.take(cells).sum(axis=0) > least)
