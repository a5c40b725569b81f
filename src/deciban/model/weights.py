"""The fitted part of an AutoBayes recipe."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Weights:
    by_term: dict[Names, Floats] = field(default_factory=dict)  # A term that isn't here has no effect.
    offsets: Floats = field(default_factory=lambda: np.zeros(0))  # Added to each class's log prior.
    # How sure the fit is: the log loss's curvature in all the weights, in order, then in any offsets
    # but the first class's.
    precision: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    unit: float = 1.0  # See `Setting.unit`.
    count_at_fit: float = 0.0  # The total count when `fit` chose the groups.
    log_loss: float | None = None  # Leave-one-out, as last measured.
    doubt: float = 0.8  # The share of the priors' doubt about labels that remains. It sets the penalties.
    adapts: bool = True  # False in a blank, so that its shards all keep one recipe.
    recipe_id: str = ""  # Equal in models that come from one fit, and so can merge.

    def regrouped(self, new_class: Ints, n_classes: int, counts: Floats) -> Self:
        """Joined classes take the mean of their offsets, and a new class has none."""
        kept = new_class >= 0
        offsets = np.zeros(n_classes)
        if len(self.offsets) == len(new_class):
            shares = counts[kept] + 1e-300
            total = np.bincount(new_class[kept], shares, n_classes)
            offsets = np.bincount(new_class[kept], shares * self.offsets[kept], n_classes) / np.maximum(
                total, 1e-300
            )
        n_weights = sum(map(len, self.by_term.values()))
        return replace(self, offsets=offsets, precision=self.precision[:n_weights, :n_weights])
