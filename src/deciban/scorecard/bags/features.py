"""The features that AutoBayes draws from a bag. docs/text.md gives the formulas and their reasons.

A token's *vote* for a class is the square of that class's share of its count, and its *ratio* is its smoothed
log count there. Each is summed separately for each *band* of total count, so that rare and common tokens get
their own weights. The *opening* is the votes again, weighted towards the start of the text.
"""

from math import log, log2, sqrt
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.tokens.grams import N_GROUPS
from deciban.runtime.arrays import Array, Arrays, Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import prefetch
from deciban.scorecard.bags.token_table import SPAN_LENGTH, SPAN_SHIFT

# On eight corpora, mean log loss moved by about 1% or less with 3 to 6 bands, RATIO_PSEUDOCOUNT from
# 0.03 to 0.3, VOTE_FLOOR from 0.1 to 2 and LENGTH_POWER at 0.8. Prominence, the opening and the damping of
# votes each lowered it by 1 to 3%, and the document's length by 5%.
BAND_EDGES = (1.0, 4.0, 16.0, 64.0)  # Of a token's total count.
N_BANDS = len(BAND_EDGES) + 1
VOTE_PSEUDOCOUNT = 2.0  # Counts that are added to a token's total before its classes' shares are taken.
RATIO_PSEUDOCOUNT = 0.1
OPENING = 8.0  # In the opening, the token at this position has half the weight of the first.
VOTE_FLOOR, OPENING_FLOOR = 0.5, 0.1  # Added to the sum of squares in `_damping`, so weak votes stay weak.
LENGTH_POWER = 0.6

# A group's features: votes for each band, ratios for each band, and the opening's votes.
VOTES, RATIOS, OPENING_VOTES = 0, N_BANDS, 2 * N_BANDS
PER_GROUP = 2 * N_BANDS + 1
# These scale the votes, ratios and opening, so that their fitted weights are near 1.
GAINS = (8.0, 2.0, 4.0)

GRAIN = 1024.0  # Prominences are multiples of its inverse, so their sums are exact in any order.
_GROUP_MASK = np.uint64(N_GROUPS - 1)
_AHEAD, _CACHED_VALUES = 12, 1 << 16  # A table no larger than this gains nothing by prefetching.


class TokenEvidence(NamedTuple):
    """A count is "even" once it is scaled as if all classes had equally much text."""

    even: Array  # float32, for each place in the layout.
    ratios: Array  # float32: log(1 + even / RATIO_PSEUDOCOUNT)
    sums: Floats  # (tokens, 2): each token's total count, and its total even count.


class HeldOut(NamedTuple):
    """Training rows to score as if they hadn't been counted."""

    labels: Ints
    own_counts: Floats  # How much of each row to take out of its class.
    features: Array  # float32 (features, classes, rows), to fill from `first_row` on.
    first_row: int


@helper
def prominence(amount: Any, place: float) -> float:
    """What a token adds to its class's count: more for being repeated, less for coming late."""
    uses = 1.0 if amount == 1 else log2(1.0 + amount)
    return max(float(int(uses / sqrt(1.0 + place / OPENING) * GRAIN + 0.5)), 1.0) / GRAIN


@helper
def opening_share(prominence: Any) -> Any:
    return prominence * prominence


@kernel
def find_prominences(
    indptr: Ints, tokens: Ints, amounts: Array, keys: Array, ordered: bool, seen: Ints, found: Array
) -> None:
    """Where tokens have no order, each counts as standing in the middle."""
    for document in range(len(indptr) - 1):
        seen[:] = 0
        current, place, middle = np.uint64(0), 0, 0.5 * (indptr[document + 1] - indptr[document])
        for entry in range(indptr[document], indptr[document + 1]):
            group = keys[tokens[np.uint64(entry)]] & _GROUP_MASK
            if group != current:
                seen[current] = place
                current, place = group, seen[group]
            found[np.uint64(entry)] = prominence(amounts[np.uint64(entry)], place if ordered else middle)
            place += 1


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
    """1 / the root sum of squares, about its mean over classes, of these features' total.

    Votes are far from independent, so their sum would be overconfident.
    """
    total, squares = 0.0, 0.0
    for label in range(sums.shape[1]):
        value = 0.0
        for feature in range(first, last):
            value += sums[feature, label]
        total, squares = total + value, squares + value * value
    return 1.0 / sqrt(squares - total * total / sums.shape[1] + floor)


@helper
def _sum_groups(
    begin: int, finish: int, tokens: Ints, prominences: Array, keys: Array, sizes: Floats
) -> None:
    """For each group, the number of a document's tokens and their total prominence."""
    sizes[:] = 0.0
    current, number, total = np.uint64(0), 0.0, 0.0
    for entry in range(begin, finish):
        group = keys[tokens[np.uint64(entry)]] & _GROUP_MASK
        if group != current:
            sizes[current, 0], sizes[current, 1] = number, total
            current, number, total = group, sizes[group, 0], sizes[group, 1]
        number, total = number + 1.0, total + np.float64(prominences[np.uint64(entry)])
    sizes[current, 0], sizes[current, 1] = number, total


@kernel
def add_features(  # noqa: C901
    indptr: Ints,
    tokens: Ints,
    prominences: Array,
    keys: Array,
    rows: Ints,
    spans: Ints,
    classes: Ints,
    table: Arrays,
    class_totals: Floats,
    scales: Floats,
    group_starts: Ints,
    sums: Floats,
    products: Floats,
    sizes: Floats,
    factors: Floats,
    weights: Floats,
    scores: Floats,
    held_out_rows: tuple[Ints, Floats, Array, int],
) -> None:
    """Feature `f` of a document is `factors[document, f] * sums[f]`. Its last factor is 1 if it has any.

    The features of `held_out_rows` are written out. If it has none, their weighted sum is added to `scores`.
    """
    (n_features, n_classes), (even, ratios, token_sums) = sums.shape, table
    labels, own_counts, features, first_row = held_out_rows
    fetching = len(tokens) - _AHEAD if len(even) > _CACHED_VALUES else 0
    for document in range(len(indptr) - 1):
        begin, finish = indptr[document], indptr[document + 1]
        sums[:] = 0.0
        products[:] = 1.0  # The own class's held-out ratios are multiplied, to save a log for each token.
        _sum_groups(begin, finish, tokens, prominences, keys, sizes)
        own, own_count = 0, 0.0
        if len(labels):
            own, own_count = labels[document], own_counts[document]
        for g in range(N_GROUPS):  # Rescale the own class for the text that is held out of it.
            sizes[g, 1] = class_totals[g, own] / max(class_totals[g, own] - own_count * sizes[g, 1], 1.0)
        any_known = 0.0
        for entry in range(begin, finish):
            if entry < fetching:
                coming = tokens[np.uint64(entry + _AHEAD)]
                prefetch(token_sums, 2 * rows[coming])
                prefetch(even, spans[coming] >> SPAN_SHIFT)
                prefetch(ratios, spans[coming] >> SPAN_SHIFT)
            token = tokens[np.uint64(entry)]
            span = spans[token]
            if span < 0:
                continue
            row, share = np.uint64(rows[token]), np.float64(prominences[np.uint64(entry)])
            count, total = token_sums[row, 0] - own_count * share, token_sums[row, 1]
            if count <= 1e-9 * share:
                continue
            start, length, group = span >> SPAN_SHIFT, span & SPAN_LENGTH, keys[token] & _GROUP_MASK
            band = max(group_starts[group], 0)
            opening = np.uint64(band + OPENING_VOTES)
            for edge in BAND_EDGES:
                band += count > edge
            votes, logs = np.uint64(band + VOTES), np.uint64(band + RATIOS)
            at = _place_of(own, start, start + length, classes, n_classes) if own_count > 0 else -1
            own_square = 0.0
            if at >= 0:
                counted = np.float64(even[np.uint64(at)])
                held_out = max(counted - own_count * share * scales[group, own], 0.0) * sizes[group, 1]
                total, own_square = total - counted + held_out, counted * counted - held_out * held_out
                sums[logs, own] -= ratios[np.uint64(at)]
                products[logs] *= 1.0 + held_out * (1.0 / RATIO_PSEUDOCOUNT)
                if products[logs] > 1e200:
                    sums[logs, own], products[logs] = sums[logs, own] + log(products[logs]), 1.0
            scale = 1.0 / ((total + VOTE_PSEUDOCOUNT) * (total + VOTE_PSEUDOCOUNT))
            early, any_known = scale * opening_share(share), 1.0
            for i in range(length):
                place = np.uint64(start + i)
                label = np.uint64(i) if length == n_classes else np.uint64(classes[place])
                square = np.float64(even[place]) * even[place]
                sums[votes, label] += square * scale
                sums[opening, label] += square * early
                sums[logs, label] += ratios[place]
            if at >= 0:
                sums[votes, own] -= own_square * scale
                sums[opening, own] -= own_square * early
        for feature in range(n_features):
            if products[feature] != 1:
                sums[feature, own] += log(products[feature])

        factor = factors[document]
        factor[n_features] = any_known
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
