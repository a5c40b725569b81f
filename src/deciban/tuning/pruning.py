"""Dropping weights from a fit, and moving the others to keep its answers as they were."""

import numpy as np

from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import add_scaled
from deciban.tuning.trial import Trial

# The share of the loss that may be given up for a smaller model. It is small because answers move by about
# its square root: at 0.002, pruning moved them as much as averaging had steadied them.
_PRUNED_LOSS = 0.0001
_PENALTY_SHARE = 0.3  # Of the usual penalty, on the other weights' moves.


def prune(trial: Trial, first: int, most: int) -> None:
    """Of the weights from `first` on, leave at most `most` above 0, and fewer if that costs little.

    The labels play no part: fitting to them again would undo an average of fits.
    """
    fit, precision = trial.fit, trial.curvature(_PENALTY_SHARE)
    values = np.concatenate((fit.weights, fit.offsets))
    free = np.flatnonzero(values[: len(precision)])
    moved, covariance = values[free], np.linalg.inv(precision[np.ix_(free, free)])
    is_weight, allowance = free < len(fit.weights), _PRUNED_LOSS * trial.loss()
    drop = _drop_cheapest.sized(10 * len(free) * (len(fit.weights) - first))
    drop(covariance, moved, is_weight, is_weight & (free >= first), most, allowance)
    values[free] = moved
    trial.start_at(values[: len(fit.weights)], values[len(fit.weights) :])


@kernel
def _drop_cheapest(
    covariance: Floats, values: Floats, is_weight: Flags, may_go: Flags, most: int, allowance: float
) -> None:
    """Set weights that `may_go` to 0 until there are at most `most` and the `allowance` is spent.

    To second order, the cost is weight² / (2 variance), where the others move as in a regression on it
    (Hassibi and Stork's optimal brain surgeon). A weight that this takes below 0 goes next.
    """
    while True:
        cheapest, cost, n_left = -1, np.inf, 0
        for place in range(len(values)):
            if is_weight[place] and values[place] < 0:
                cheapest, cost = place, 0.0
            elif may_go[place] and values[place] > 0:
                n_left += 1
                own = values[place] * values[place] / (2 * covariance[place, place])
                cheapest, cost = (place, own) if own < cost else (cheapest, cost)
        allowance -= cost
        if cheapest < 0 or (cost > 0 and allowance < 0 and n_left <= most):
            return
        pivot = covariance[cheapest]
        add_scaled(values, -values[cheapest] / pivot[cheapest], pivot)
        for place in range(len(values)):
            if place != cheapest and covariance[place, cheapest] != 0:
                add_scaled(covariance[place], -covariance[place, cheapest] / pivot[cheapest], pivot)
                covariance[place, cheapest] = 0.0
        values[cheapest] = 0.0
        for place in range(len(values)):
            pivot[place] = 0.0
