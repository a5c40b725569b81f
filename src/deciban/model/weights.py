"""The fitted part of an AutoBayes recipe."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints

MOST_COUPLED_CLASSES = 100  # With more, the offsets have no part in the precision.


@dataclass(frozen=True)
class Weights:
    by_term: dict[Names, Floats] = field(default_factory=dict)  # A term that isn't here has no effect.
    n_fitted: int = 0  # The first terms have weights of their own; the rest, in a very wide table, share one.
    offsets: Floats = field(default_factory=lambda: np.zeros(0))  # Added to each class's log prior.
    # How sure the fit is: the log loss's curvature in the fitted weights, in order, then in any offsets
    # but the first class's.
    precision: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    unit: float = 1.0  # See `Context.unit`.
    count_at_fit: float = 0.0  # The total count when `fit` chose the groups.
    log_loss: float | None = None  # Leave-one-out, as last measured.
    unexplained_share: float = 0.8  # The model's Gini impurity over the priors'. It scales the penalties.
    adapts: bool = True  # False in a blank, so that its shards all keep one recipe.
    # By label, the offsets of classes that have no rows for now: a shard may lack a class that the whole has.
    spare_offsets: dict[str, float] = field(default_factory=dict)
    recipe_id: str = ""  # Equal in models that come from one fit, and so can merge.

    def fitted(self) -> Floats:
        return np.concatenate([np.zeros(0), *list(self.by_term.values())[: self.n_fitted]])

    def regrouped(self, new_class: Ints, old_names: list[str], names: list[str], counts: Floats) -> Self:
        """Joined classes take the mean of their offsets, and a new class has none."""
        spare = dict(self.spare_offsets)
        offsets = np.array([spare.pop(name, 0.0) for name in names])
        if len(self.offsets):
            kept, shares = new_class >= 0, counts + 1e-100
            totals = np.bincount(new_class[kept], shares[kept], len(names))
            offsets[totals > 0] = 0
            np.add.at(offsets, new_class[kept], self.offsets[kept] * (shares[kept] / totals[new_class[kept]]))
            spare |= {old_names[old]: float(self.offsets[old]) for old in np.flatnonzero(~kept)}
        precision = _regrouped_precision(self.precision, len(self.fitted()), new_class, len(names))
        return replace(self, offsets=offsets, spare_offsets=spare, precision=precision)


def _regrouped_precision(precision: Floats, n_weights: int, new_class: Ints, n_classes: int) -> Floats:
    """Nothing is known of a new class's offset. A dropped class's is taken to follow the mean."""
    if len(precision) <= n_weights or not 0 < n_classes <= MOST_COUPLED_CLASSES:
        return precision[:n_weights, :n_weights]
    old_offsets = np.vstack((np.eye(n_classes), np.full(n_classes, 1 / n_classes)))[new_class]
    change = np.eye(len(precision), n_weights + n_classes - 1)
    change[n_weights:, n_weights:] = (old_offsets[1:] - old_offsets[0])[:, 1:]
    return change.T @ precision @ change
