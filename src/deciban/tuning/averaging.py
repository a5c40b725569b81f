"""The average of several searches, cut back to the size of one.

A greedy search hangs on its early choices, and averaging takes most of that chance away. The searches find
much the same things, so most of the average's groups can then be dropped, and the others made to stand in.
"""

from collections.abc import Callable

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.runtime.threads import in_threads
from deciban.tuning.admission import Admission, Candidate
from deciban.tuning.pruning import prune
from deciban.tuning.search import Search
from deciban.tuning.trial import Trial

MOST_GROUPS = 60
SEED = 0
_SEARCHES = 3
_MOST_FEATURE_VALUES = 120_000_000  # In all the searches. Many rows of many classes get fewer searches.
_VALUES_FOR_THREADS = 4000  # Rows times classes. With fewer, the time goes to the interpreter.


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
    prune(average, np.arange(len(average.features)) >= n_columns, MOST_GROUPS)
    kept = np.flatnonzero(average.fit.weights[n_columns:])
    average.keep(np.concatenate((np.arange(n_columns), n_columns + kept)))
    return average, [candidates[place] for place in kept]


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
