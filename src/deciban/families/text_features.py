"""The evidence that AutoBayes draws from a bag. docs/text.md gives the formulas and their reasons."""

from math import log, log2, sqrt
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.grams import N_GROUPS
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.kernels import helper, kernel

# Each constant was tried at a third and at three times its value on eight corpora: mean log loss moved
# by under 1%.
BAND_EDGES = (1.0, 4.0, 16.0, 64.0)  # Of a token's total count.
N_BANDS = len(BAND_EDGES) + 1
VOTE_DOUBT = 2.0  # Counts that are added to a token's total before its classes' shares are taken.
RATIO_DOUBT = 0.1
OPENING = 8.0  # The token at this place is half as much a part of the opening as the first.
VOTE_FLOOR, OPENING_FLOOR = 0.5, 0.1  # A sum of votes whose squared spread is below this stays small.
LENGTH_POWER = 0.6

# A group's features: votes for each band, ratios for each band, and the opening's votes.
VOTES, RATIOS, OPENING_VOTES = 0, N_BANDS, 2 * N_BANDS
PER_GROUP = 2 * N_BANDS + 1
# So that weights near 1 are ordinary, for the three kinds of feature.
GAINS = (8.0, 2.0, 4.0)

_GRAIN = 1024.0  # Prominences are multiples of its inverse, so their sums are exact in any order.
_GROUP_MASK = np.uint64(N_GROUPS - 1)


class Table(NamedTuple):
    """A count is "even" once it is scaled as if all classes had equally much text."""

    even: Array  # float32, for each place in the layout.
    ratios: Array  # float32: log(1 + even / RATIO_DOUBT)
    sums: Floats  # (tokens, 2): each token's total count, and its total even count.


@helper
def prominence(amount: Any, place: float) -> float:
    """What a token adds to its class's count: more for being repeated, less for coming late."""
    uses = 1.0 if amount == 1 else log2(1.0 + amount)
    return max(float(int(uses / sqrt(1.0 + place / OPENING) * _GRAIN + 0.5)), 1.0) / _GRAIN


@helper
def opening_share(prominence: Any) -> Any:
    return prominence * prominence


@helper
def place_in(ordered: bool, before: Any, length: Any) -> float:
    """Where tokens have no order, each counts as standing in the middle."""
    return float(before) if ordered else 0.5 * length


@kernel
def find_prominences(
    firsts: Ints, tokens: Ints, amounts: Array, keys: Array, ordered: bool, seen: Ints, found: Array
) -> None:
    for document in range(len(firsts) - 1):
        seen[:] = 0
        length = firsts[document + 1] - firsts[document]
        for entry in range(firsts[document], firsts[document + 1]):
            group = keys[tokens[np.uint64(entry)]] & _GROUP_MASK
            found[np.uint64(entry)] = prominence(
                amounts[np.uint64(entry)], place_in(ordered, seen[group], length)
            )
            seen[group] += 1


@helper
def _place_of(label: int, start: int, end: int, classes: Ints, n_classes: int) -> int:
    """Where a token's count for a class stands, or -1."""
    if end - start == n_classes:
        return start + label
    for place in range(start, end):
        if classes[np.uint64(place)] == label:
            return place
    return -1


@helper
def _damping(sums: Floats, first: int, last: int, floor: float) -> float:
    """1 over the spread across the classes of these features' total: many votes are not independent."""
    total, squares = 0.0, 0.0
    for label in range(sums.shape[1]):
        value = 0.0
        for feature in range(first, last):
            value += sums[feature, label]
        total, squares = total + value, squares + value * value
    return 1.0 / sqrt(squares - total * total / sums.shape[1] + floor)


@kernel
def add_features(  # noqa: C901
    firsts: Ints,
    tokens: Ints,
    prominences: Array,
    keys: Array,
    rows: Ints,
    places: Ints,
    classes: Ints,
    even: Array,
    ratios: Array,
    token_sums: Floats,
    class_totals: Floats,
    scales: Floats,
    group_starts: Ints,
    labels: Ints,
    leave: Floats,
    sums: Floats,
    sizes: Floats,
    factors: Floats,
    weights: Floats,
    scores: Floats,
    features: Array,
    first_row: int,
) -> None:
    """Feature `f` of a document is `factors[document, f] * sums[f]`. Its last factor is 1 if it has any.

    With `labels`, `leave` of each document is held out and the features are written to `features`.
    Without, their weighted sum is added to `scores`.
    """
    n_features, n_classes = sums.shape
    for document in range(len(firsts) - 1):
        sums[:] = 0.0
        sizes[:] = 0.0
        for entry in range(firsts[document], firsts[document + 1]):
            group = keys[tokens[np.uint64(entry)]] & _GROUP_MASK
            sizes[group, 0] += 1.0
            sizes[group, 1] += prominences[np.uint64(entry)]
        own, left = 0, 0.0
        if len(labels):
            own, left = labels[document], leave[document]
        for g in range(N_GROUPS):  # With less text, the rest of the document's class counts for more.
            sizes[g, 1] = class_totals[g, own] / max(class_totals[g, own] - left * sizes[g, 1], 1.0)
        informed = 0.0
        for entry in range(firsts[document], firsts[document + 1]):
            token = tokens[np.uint64(entry)]
            row, group = rows[token], keys[token] & _GROUP_MASK
            if row < 0:
                continue
            share = np.float64(prominences[np.uint64(entry)])
            count, total = token_sums[np.uint64(row), 0], token_sums[np.uint64(row), 1]
            if count - left * share <= 1e-9 * count:
                continue
            start, end = places[np.uint64(row)], places[np.uint64(row + 1)]
            at = _place_of(own, start, end, classes, n_classes) if left > 0 else -1
            counted, held_out = 0.0, 0.0
            if at >= 0:
                counted = np.float64(even[np.uint64(at)])
                held_out = max(counted - left * share * scales[group, own], 0.0) * sizes[group, 1]
                count, total = count - left * share, total - counted + held_out
            band = group_starts[group]
            opening = np.uint64(band + OPENING_VOTES)
            for edge in BAND_EDGES:
                band += count > edge
            votes, logs = np.uint64(band + VOTES), np.uint64(band + RATIOS)
            scale, early = 1.0 / (total + VOTE_DOUBT) ** 2, opening_share(share)
            informed, full = 1.0, end - start == n_classes
            for place in range(start, end):
                label = np.uint64(place - start) if full else np.uint64(classes[np.uint64(place)])
                value = held_out if place == at else np.float64(even[np.uint64(place)])
                vote = value * value * scale
                sums[votes, label] += vote
                sums[opening, label] += vote * early
                sums[logs, label] += ratios[np.uint64(place)]
            if at >= 0:
                sums[logs, own] += log(1.0 + held_out / RATIO_DOUBT) - ratios[np.uint64(at)]

        factor = factors[document]
        factor[n_features] = informed
        for g in range(N_GROUPS):
            first = group_starts[g]
            if first >= 0:
                last = first + OPENING_VOTES
                by_votes = GAINS[0] * _damping(sums, first, first + RATIOS, VOTE_FLOOR)
                by_length = GAINS[1] * max(sizes[g, 0], 1.0) ** -LENGTH_POWER
                for band in range(first, first + N_BANDS):
                    factor[band + VOTES], factor[band + RATIOS] = by_votes, by_length
                factor[last] = GAINS[2] * _damping(sums, last, last + 1, OPENING_FLOOR)
        for feature in range(n_features):
            if len(labels):
                for c in range(n_classes):
                    features[feature, c, first_row + document] = factor[feature] * sums[feature, c]
            else:
                for c in range(n_classes):
                    scores[document, c] += weights[feature] * factor[feature] * sums[feature, c]
