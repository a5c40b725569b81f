"""What `fit` measures of each column on its own, for rows that lack the others."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats
from deciban.tallies.base import State, expect, stored

# Between two columns for which it wasn't measured: one came after the fit, or the model is from format 1.
USUAL_OVERLAP = 0.1


@dataclass(frozen=True, eq=False)
class SoloWeights:
    """A term is known here by its first column."""

    # For a term that isn't a smoothed table: its weights, and its gain on the priors in nats a row.
    weights: dict[str, Floats] = field(default_factory=dict)
    gains: dict[str, float] = field(default_factory=dict)
    columns: Names = ()  # The most informative first.
    # (columns, leading columns + 1), as in `PartialWeights`.
    overlap: Floats = field(default_factory=lambda: np.zeros((0, 1)))
    boost: float = 0.0
    pair_scale: float = 1.0

    def overlap_for(self, columns: list[str]) -> tuple[list[int], Floats]:
        """Which of these columns lead, and their overlap."""
        index_of = {name: index for index, name in enumerate(self.columns)}
        measured = np.array([index_of.get(name, -1) for name in columns])
        leaders = np.flatnonzero((measured >= 0) & (measured < self.overlap.shape[1] - 1))
        overlap = np.vstack((self.overlap, np.full(self.overlap.shape[1], USUAL_OVERLAP)))
        overlap = overlap[np.ix_(measured, np.append(measured[leaders], -1))]
        if len(self.columns) < self.overlap.shape[1]:  # All of them lead, so any other is new.
            overlap[:, -1] = USUAL_OVERLAP * (len(leaders) < len(columns))
        return leaders.tolist(), overlap

    def state(self) -> State:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        solo = replace(cls(**state), columns=tuple(state.get("columns", ())))
        overlap = stored(vars(solo), "overlap", np.float64, len(solo.columns), None)
        numbers = np.concatenate([overlap.ravel(), *solo.weights.values(), list(solo.gains.values())])
        expect(overlap.shape[1] > 0 and ((numbers >= 0) & (numbers < np.inf)).all())
        expect(-1 <= solo.boost < np.inf and 0 <= solo.pair_scale < np.inf)
        return solo
