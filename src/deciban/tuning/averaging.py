"""The average of several searches, cut back to the size of one.

A greedy search hangs on its early choices, and averaging takes most of that chance away. The searches find
much the same things, so most of the average's groups can then be dropped, and the others made to stand in.
"""

from collections.abc import Callable

import numpy as np

from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import add_scaled
from deciban.runtime.threads import in_threads
from deciban.tuning.admission import Admission, Candidate
from deciban.tuning.search import Search
from deciban.tuning.trial import Trial

MOST_GROUPS = 60
SEED = 0
_SEARCHES = 3
_MOST_FEATURE_VALUES = 120_000_000  # In all the searches. Many rows of many classes get fewer searches.
_VALUES_FOR_THREADS = 4000  # Rows times classes. With fewer, the time goes to the interpreter.
_PENALTY_SHARE = 0.3  # Of the usual penalty, on the weights' moves when a group is dropped.
_PRUNED_LOSS = 0.002  # The share of the loss that may be given up for fewer groups.


def add_groups(
    trial: Trial, admission: Admission, usefulness: Floats, show: Callable[[str], None]
) -> tuple[Trial, list[Candidate]]:
    """A fitted trial that has the groups as its last features. `trial` is fitted without them."""
    n_values = trial.fit.evidence.size
    n_searches = min(
        max(_MOST_FEATURE_VALUES // (n_values * (len(trial.features) + MOST_GROUPS)), 1), _SEARCHES
    )

    def search(number: int) -> tuple[Trial, list[Candidate]]:
        show(f"joining columns: search {number + 1} of {n_searches}")
        return Search(trial, admission, usefulness, np.random.default_rng([SEED, number])).run()

    results = in_threads(search, range(n_searches), n_values > _VALUES_FOR_THREADS)
    candidates, sizes = _merged(results)
    if not candidates:
        return trial, []
    n_columns = len(trial.features)
    weights = np.mean([own.fit.weights[:n_columns] for own, _ in results], axis=0)
    offsets = np.mean([own.fit.offsets for own, _ in results], axis=0)
    average = trial.branch(len(candidates))
    average.impurity = float(np.mean([own.impurity for own, _ in results]))
    for candidate in candidates:
        average.add_group(candidate.feature)
    average.start_at(np.concatenate((weights, sizes)), offsets)
    return average, [candidates[place] for place in _prune(average, n_columns)]


def _merged(results: list[tuple[Trial, list[Candidate]]]) -> tuple[list[Candidate], list[float]]:
    """The groups and their mean weights. Evidence is linear in the mix, so those of one grid become one."""
    alike: dict[object, list[tuple[float, Candidate]]] = {}
    for trial, found in results:
        for weight, candidate in zip(trial.fit.weights[::-1].tolist(), found[::-1], strict=False):
            if weight > 0:
                alike.setdefault(tuple(candidate.grid.items()), []).append((weight / len(results), candidate))
    candidates, weights = [], []
    for same in alike.values():
        weight, candidate = same[0]
        if len(same) > 1:
            mix = np.sum([share * each.mix for share, each in same], axis=0)
            weight = float(np.sqrt(mix @ mix))
            feature = np.sum([np.float32(share / weight) * each.feature for share, each in same], axis=0)
            candidate = Candidate(candidate.grid, mix / weight, feature)
        candidates.append(candidate)
        weights.append(weight)
    return candidates, weights


def _prune(trial: Trial, n_columns: int) -> list[int]:
    """Drop groups from the trial, and move the other weights to keep its answers. Returns those kept.

    The labels play no part: fitting to them again would undo the averaging.
    """
    fit, precision = trial.fit, trial.curvature(_PENALTY_SHARE)
    values = np.concatenate((fit.weights, fit.offsets))
    free = np.flatnonzero((values != 0)[: len(precision)])
    moved, is_weight = values[free], free < len(fit.weights)
    covariance = np.linalg.inv(precision[np.ix_(free, free)])
    is_group, allowance = is_weight & (free >= n_columns), _PRUNED_LOSS * trial.loss()
    _drop_cheapest.sized(len(free) ** 2)(covariance, moved, is_weight, is_group, MOST_GROUPS, allowance)
    values[free] = moved
    kept = np.flatnonzero(values[n_columns : len(fit.weights)])
    places = np.concatenate((np.arange(n_columns), n_columns + kept))
    trial.keep(places, values[places], values[len(fit.weights) :])
    return list(kept.tolist())


@kernel
def _drop_cheapest(
    covariance: Floats, values: Floats, is_weight: Flags, is_group: Flags, most: int, allowance: float
) -> None:
    """Set groups' weights to 0 until there are at most `most` and the `allowance` is spent.

    To second order, the cost is weight² / (2 variance), where the others move as in a regression on it
    (Hassibi and Stork's optimal brain surgeon). A weight that this takes below 0 goes next.
    """
    while True:
        cheapest, cost, n_groups = -1, np.inf, 0
        for place in range(len(values)):
            if is_weight[place] and values[place] < 0:
                cheapest, cost = place, 0.0
            elif is_group[place] and values[place] > 0:
                n_groups += 1
                own = values[place] * values[place] / (2 * covariance[place, place])
                cheapest, cost = (place, own) if own < cost else (cheapest, cost)
        allowance -= cost
        if cheapest < 0 or (cost > 0 and allowance < 0 and n_groups <= most):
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
