"""Dropping weights from a fit, and moving the others to keep its answers as they were."""

import numpy as np

from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import add_scaled
from deciban.tuning.trial import Trial

_PRUNED_LOSS = 0.002  # The share of the loss that may be given up for a smaller model.
_PENALTY_SHARE = 0.3  # Of the usual penalty, on the other weights' moves.


def prune(trial: Trial, may_go: Flags, most: int, nats: float = 0.0) -> None:
    """Leave at most `most` of the weights that `may_go` above 0, and fewer if that costs little, or `nats`.

    The labels play no part: fitting to them again would undo an average of fits.
    """
    fit, precision = trial.fit, trial.curvature(_PENALTY_SHARE)
    values = np.concatenate((fit.weights, fit.offsets))
    free = np.flatnonzero(values[: len(precision)])
    moved, covariance = values[free], np.linalg.inv(precision[np.ix_(free, free)])
    flags = free < len(may_go), np.pad(may_go, (0, len(fit.offsets)))[free]
    drop = _drop_cheapest.sized(10 * len(free) * may_go.sum())
    drop(covariance, moved, *flags, most, _PRUNED_LOSS * trial.loss() + nats)
    values[free] = moved
    trial.start_at(values[: len(may_go)], values[len(may_go) :])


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
