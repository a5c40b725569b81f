"""The average of several searches, cut back to the size of one.

A greedy search hangs on its early choices, and averaging takes most of that chance away. The searches find
much the same things, so most of the average's groups can then be dropped, and the others made to stand in.
"""

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.runtime.threads import in_threads
from deciban.tuning.admission import Admission, Candidate
from deciban.tuning.pruning import prune
from deciban.tuning.search import Search, SearchResult
from deciban.tuning.trial import Trial

MOST_GROUPS = 60
SEED = 0  # Fixed, so that the same rows give the same model. The benchmarks vary it.
_LEAST_SEARCHES, _MOST_SEARCHES = 2, 6
_MOVEMENT = 0.008  # The mean difference in probability between two seeds' models.
_TRIES = 75  # In all, past which there is no further search. Long searches are the steadiest.
_FULL_TRIES_ROWS = 20_000  # With more, a try costs more, and is less noisy.
_MOST_FEATURE_VALUES = 120_000_000  # In all the searches. Many rows of many classes get fewer searches.
_VALUES_FOR_THREADS = 4000  # Rows times classes. With fewer, the time goes to the interpreter.


def add_groups(trial: Trial, admission: Admission, usefulness: Floats) -> tuple[Trial, list[Candidate]]:
    """A fitted trial that has the groups as its last features. `trial` is fitted without them."""
    n_values = trial.fit.evidence.size

    def run(numbers: range) -> list[SearchResult]:
        searches = [Search(trial, admission, usefulness, np.random.default_rng([SEED, n])) for n in numbers]
        return in_threads(Search.run, searches, n_values > _VALUES_FOR_THREADS)

    results = run(range(_LEAST_SEARCHES))
    if any(found.candidates for found in results):
        results += run(range(_LEAST_SEARCHES, _searches_wanted(results, len(trial.features))))
    candidates, sizes = _merged(results)
    if not candidates:
        return trial, []
    n_columns = len(trial.features)
    weights = np.mean([own.fit.weights[:n_columns] for own, *_ in results], axis=0)
    offsets = np.mean([own.fit.offsets for own, *_ in results], axis=0)
    average = trial.branch(len(candidates))
    average.impurity = float(np.mean([own.impurity for own, *_ in results]))
    for candidate in candidates:
        average.add_group(candidate.feature)
    average.start_at(np.concatenate((weights, sizes)), offsets)
    prune(average, n_columns, MOST_GROUPS)
    return average, [candidates[place] for place in average.drop_idle_groups(n_columns)]


def _searches_wanted(first: list[SearchResult], n_columns: int) -> int:
    """Enough to bring the average's movement down to `_MOVEMENT`, as far as time and memory allow."""
    one, other = first[0].trial, first[-1].trial
    gaps = np.abs(one.fit.probabilities - other.fit.probabilities).sum(axis=0) / 2
    wanted = (float(gaps @ one.labels.counts) / one.n_rows / _MOVEMENT) ** 2
    in_time = (
        _TRIES * min(_FULL_TRIES_ROWS / len(gaps), 1) * len(first) / sum(found.n_tries for found in first)
    )
    in_memory = _MOST_FEATURE_VALUES // (one.fit.evidence.size * (n_columns + MOST_GROUPS))
    return round(min(wanted, in_time, in_memory, _MOST_SEARCHES))


def _merged(results: list[SearchResult]) -> tuple[list[Candidate], list[float]]:
    """The groups and their mean weights. Evidence is linear in the mix, so those of one grid become one."""
    alike: dict[object, list[tuple[float, Candidate]]] = {}
    for trial, found, _ in results:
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
