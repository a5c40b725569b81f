"""The kernel that sums a bag's features, for scoring and for rows that are held out.

A document is taken in runs of tokens of one group. Each run is gathered into scratch arrays, and then goes
through several short loops: the compiler can vectorise those, or keep their sums in registers.
"""

from math import log, sqrt
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.tokens.grams import N_GROUPS
from deciban.runtime.arrays import Array, Arrays, Floats, Ints
from deciban.runtime.kernels import helper, kernel, loop_for
from deciban.runtime.primitives import prefetch
from deciban.scorecard.bags.features import (
    BAND_EDGES,
    GAINS,
    LENGTH_POWER,
    OPENING_FLOOR,
    PRECISION_PSEUDOCOUNT,
    RATIO_PSEUDOCOUNT,
    VOTE_FLOOR,
    VOTE_PSEUDOCOUNT,
    broad_scale,
    opening_share,
    sharp_scale,
)
from deciban.scorecard.bags.token_table import SPAN_LENGTH, SPAN_SHIFT

_GROUP_MASK, _ONE, _TWO = np.uint64(N_GROUPS - 1), np.uint64(1), np.uint64(2)
_WIDE = 8  # From this many classes on, a dense row is worth vectorising.
_AHEAD, _VECTOR = 12, 4
TILE_ROWS = 32

# For each token of a run: its count, even count, prominence, even count in the held-out class, span and band.
_Run: TypeAlias = Arrays
# A group's features: the first of its votes, their last band, the same of its ratios, and its opening.
# Then whether the two markers that follow are wanted.
_Places: TypeAlias = tuple[Any, Any, Any, Any, Any, bool]


def new_scratch(longest: int, n_features: int, n_classes: int) -> Arrays:
    """For documents of up to `longest` entries. `add_features` names the arrays."""
    by_feature = np.empty((n_features, n_classes)), np.empty((2, n_features)), np.empty(n_classes)
    by_entry = np.zeros((4, longest + _VECTOR)), np.empty((3, longest + _VECTOR), np.int64)
    return *by_feature, np.empty((N_GROUPS, 2)), *by_entry


def _clear(values: Floats) -> None:
    values[:] = 0.0


@loop_for(_clear)
def _clear_loop(values: Floats) -> None:
    """Quicker than Numba's assignment to a slice."""
    for i in range(values.size):
        values.flat[i] = 0.0


@helper
def _find_runs(begin: int, finish: int, bags: Arrays, sizes: Floats, ends: Ints) -> int:
    """Returns the number of runs. `sizes` gets each group's number of tokens and their total prominence."""
    _, tokens, prominences, keys = bags
    _clear(sizes)
    n_runs = 0
    while begin < finish:
        group, end, total = keys[tokens[np.uint64(begin)]] & _GROUP_MASK, begin, 0.0
        while end < finish and keys[tokens[np.uint64(end)]] & _GROUP_MASK == group:
            end, total = end + 1, total + np.float64(prominences[np.uint64(end)])
        sizes[group, 0] += end - begin
        sizes[group, 1] += total
        ends[n_runs] = begin = end
        n_runs += 1
    return n_runs


@helper
def _gather(
    begin: int, end: int, bags: Arrays, found: Arrays, table: Arrays, own_count: Any, run: _Run
) -> int:
    """Lists the tokens that have a count, beyond a held-out row's `own_count`, and returns their number."""
    (_, tokens, prominences, _), (rows, spans, _), (even, ratios, token_sums) = bags, found, table
    counts, totals, shares, _, listed, _ = run
    # Row -1, taken as unsigned, is cut to the last row, which is zeros.
    n, last, unknown = np.uint64(0), len(tokens) - 1, np.uint32(len(token_sums) // 2 - 1)
    for entry in range(begin, end):
        token, share = tokens[np.uint64(entry)], np.float64(prominences[np.uint64(entry)])
        at, span = _TWO * min(np.uint32(rows[token]), unknown), spans[token]
        prefetch(token_sums, 2 * rows[tokens[np.uint64(min(entry + _AHEAD, last))]])
        prefetch(even, span >> SPAN_SHIFT)
        prefetch(ratios, span >> SPAN_SHIFT)
        count = token_sums[at] if own_count is None else token_sums[at] - own_count * share
        counts[n], totals[n], shares[n], listed[n] = count, token_sums[at + _ONE], share, span
        n += np.uint64(count > 1e-9 * share)  # A branch would often be mispredicted.
    return np.int64(n)  # type: ignore[return-value]


@helper
def _find_bands(n: int, run: _Run) -> None:
    counts, _, _, _, _, bands = run
    for i in range(n):
        band = 0
        for edge in BAND_EDGES:
            band += counts[i] > edge
        bands[i] = band


@helper
def _count_in(label: Any, span: Any, classes: Ints, even: Array, n_classes: int) -> Any:
    """A token's even count in one class."""
    start, length = np.uint64(span >> SPAN_SHIFT), span & SPAN_LENGTH
    if length == n_classes:
        return even[start + label]
    for i in range(length):
        if classes[start + np.uint64(i)] == label:
            return even[start + np.uint64(i)]
    return np.float32(0)


@helper
def _hold_out(n: int, run: _Run, own_count: float, scale: float, unscale: float, rescale: float) -> None:
    """Takes a document out of its class's even counts, and rescales that class for the text that it loses."""
    counts, totals, shares, owns, _, _ = run
    for i in range(n):
        remaining = owns[i] - own_count * shares[i] * scale
        remaining = remaining if remaining > 0 else 0.0  # Quicker than `max`, which minds NaN.
        held_out = remaining * rescale
        totals[i] = totals[i] - owns[i] + held_out
        counts[i] += (held_out - remaining) * unscale
        owns[i] = held_out


@helper
def _invert(n: int, run: _Run) -> None:
    """Turns the two counts into what `_parts` multiplies by."""
    counts, totals, _, _, _, _ = run
    for i in range(n):
        counts[i] = 1.0 / (counts[i] + PRECISION_PSEUDOCOUNT)
        totals[i] = 1.0 / ((totals[i] + VOTE_PSEUDOCOUNT) * (totals[i] + VOTE_PSEUDOCOUNT))


@helper
def _parts(even: Any, even_prior: Any, by: tuple[Any, Any, Any]) -> tuple[Any, ...]:
    """What a token gives a class: its vote, its opening vote, and its broad and sharp marks.

    The marks lack the factors that `_take_roots` puts in.
    """
    per_use, per_square, prominence = by
    vote, excess = even * even * per_square, even * per_use - even_prior
    excess = excess if excess > 0 else 0.0
    broad = excess * even
    return vote, vote * opening_share(prominence), broad, (excess * excess) * (excess * prominence) * broad


@helper
def _add_to_one(
    n: int, run: _Run, table: Arrays, label: Any, even_prior: float, to: _Places, sums: Floats, products: Any
) -> None:
    """A run's parts for one class. The held-out class has `products`, which save a log for each ratio."""
    (per_uses, per_squares, shares, owns, spans, bands), (even, ratios, _) = run, table
    first_votes, last_vote_band, first_ratios, last_ratio_band, opening, has_markers = to
    votes, early, broad, sharp = 0.0, 0.0, 0.0, 0.0
    for i in range(n):
        place, band = np.uint64(spans[i] >> SPAN_SHIFT) + label, np.uint64(bands[i])
        count = np.float64(even[place]) if products is None else owns[i]
        parts = _parts(count, even_prior, (per_uses[i], per_squares[i], shares[i]))
        early, broad, sharp = early + parts[1], broad + parts[2], sharp + parts[3]
        if last_vote_band:
            sums[first_votes + band] += parts[0]
        else:
            votes += parts[0]
        feature = first_ratios + min(band, last_ratio_band)
        if products is None:
            sums[feature] += ratios[place]
        else:
            products[feature] *= 1.0 + count * (1.0 / RATIO_PSEUDOCOUNT)
            if products[feature] > 1e200:
                sums[feature], products[feature] = sums[feature] + log(products[feature]), 1.0
    sums[first_votes] += votes
    sums[opening] += early
    if has_markers:
        sums[opening + _ONE] += broad
        sums[opening + _TWO] += sharp


@helper
def _add_votes(label: Any, parts: Any, ratio: Any, votes: Floats, early: Floats, logs: Floats) -> None:
    votes[label] += parts[0]
    early[label] += parts[1]
    logs[label] += ratio


@helper
def _add_marks(label: Any, parts: Any, broad: Floats, sharp: Floats) -> None:
    broad[label] += parts[2]
    sharp[label] += parts[3]


@helper
def _add_to_all(
    n: int, run: _Run, table: Arrays, classes: Ints, even_priors: Floats, to: _Places, sums: Floats
) -> None:
    """A run's parts for every class, with none held out."""
    (per_uses, per_squares, shares, _, spans, bands), (even, ratios, _) = run, table
    first_votes, last_vote_band, first_ratios, last_ratio_band, opening, has_markers = to
    early, broad, sharp = (
        sums[opening],
        sums[opening + _ONE * has_markers],
        sums[opening + _TWO * has_markers],
    )
    for i in range(n):
        start, length, band = np.uint64(spans[i] >> SPAN_SHIFT), spans[i] & SPAN_LENGTH, np.uint64(bands[i])
        votes = sums[first_votes + min(band, last_vote_band)]
        logs = sums[first_ratios + min(band, last_ratio_band)]
        by = per_uses[i], per_squares[i], shares[i]
        if length == len(even_priors) >= _WIDE:  # As one loop, it has too many arrays to be vectorised.
            for label in range(length):
                place = start + np.uint64(label)
                _add_votes(label, _parts(np.float64(even[place]), 0.0, by), ratios[place], votes, early, logs)
            for label in range(length if has_markers else 0):
                place = start + np.uint64(label)
                _add_marks(label, _parts(np.float64(even[place]), even_priors[label], by), broad, sharp)
            continue
        for step in range(length):  # The empty places of a dense row add 0 to the first class.
            place = start + np.uint64(step)
            used_by = classes[place]
            parts = _parts(np.float64(even[place]), even_priors[used_by], by)
            _add_votes(used_by, parts, ratios[place], votes, early, logs)
            if has_markers:
                _add_marks(used_by, parts, broad, sharp)


@helper
def _damping(votes: Floats, floor: float) -> float:
    """1 / the root sum of squares of the classes' votes, about their mean.

    Votes are far from independent, so their sum would be overconfident.
    """
    total, squares = 0.0, 0.0
    for label in range(len(votes)):
        total, squares = total + votes[label], squares + votes[label] * votes[label]
    return 1.0 / sqrt(squares - total * total / len(votes) + floor)


@helper
def _take_roots(broad: Floats, sharp: Floats, unscales: Floats, recalls: Floats, rarities: Floats) -> None:
    for label in range(len(recalls)):
        unscale = unscales[label]
        to_broad = unscale * unscale * recalls[label]
        total, powers = broad[label] * to_broad, sharp[label] * (to_broad * unscale * unscale * unscale)
        broad[label] = rarities[label] * total * broad_scale(total)
        sharp[label] = rarities[label] * powers * sharp_scale(powers)


@helper
def _find_factors(
    first: int, size: float, feature_set: Any, sums: Floats, all_votes: Floats, factors: Floats
) -> None:
    """For the features of a group that has `size` tokens in the document."""
    vote_bands, ratio_bands, has_markers, _ = feature_set
    opening, votes = first + vote_bands + ratio_bands, sums[first]
    for band in range(first + 1, first + vote_bands):
        for label in range(len(votes)):
            all_votes[label] = votes[label] + sums[band, label]
        votes = all_votes
    by_votes, by_length = GAINS[0] * _damping(votes, VOTE_FLOOR), GAINS[1] * max(size, 1.0) ** -LENGTH_POWER
    for feature in range(first, opening):
        factors[np.uint64(feature)] = by_votes if feature < first + vote_bands else by_length
    factors[opening] = GAINS[2] * _damping(sums[opening], OPENING_FLOOR)
    if has_markers:
        factors[opening + 1], factors[opening + 2] = GAINS[3], GAINS[4]


@helper
def _write_tile(tile: Array, features: Array, first_row: int) -> None:
    """Written a row at a time, each value would fall in a cache line of its own."""
    for feature in range(tile.shape[1]):
        for label in range(tile.shape[2]):
            for row in range(len(tile)):
                features[feature, label, np.uint64(first_row + row)] = tile[row, feature, label]


@kernel
def add_features(  # noqa: C901
    bags: Arrays,
    found: Arrays,
    table: Arrays,
    class_sizes: Arrays,
    feature_set: tuple[int, int, bool, float],
    group_starts: Ints,
    weights: Floats,
    scratch: Arrays,
    factors: Floats,
    scores: Floats,
    held_out: tuple[Ints, Floats, Array, int, Array] | None,
) -> None:
    """Feature `f` of a document is `factors[document, f]` times its sum. Its last factor is 1 if it has any.

    The features of rows that are `held_out` are written out; else their weighted sum is added to `scores`.
    None is a type of its own, so scoring is compiled apart, without the other's work.
    """
    (indptr, tokens, _, keys), classes, even = bags, found[2], table[0]
    sums, own_lines, all_votes, sizes, numbers, places = scratch
    run, ends = (numbers[0], numbers[1], numbers[2], numbers[3], places[0], places[1]), places[2]
    (n_features, n_classes), own_sums, products = sums.shape, own_lines[0], own_lines[1]
    class_totals, scales, unscales, _, even_priors, recalls, rarities = class_sizes
    vote_bands, ratio_bands, has_markers, _ = feature_set
    for document in range(len(indptr) - 1):
        _clear(sums)
        own, own_count = np.uint64(n_classes), 0.0
        if held_out is not None:
            own, own_count = np.uint64(held_out[0][document]), held_out[1][document]
            for feature in range(n_features):
                own_sums[feature], products[feature] = 0.0, 1.0
        end, any_known = indptr[document], False
        for number in range(_find_runs(end, indptr[document + 1], bags, sizes, ends)):
            begin, end = end, ends[number]
            group = keys[tokens[begin]] & _GROUP_MASK
            if held_out is None:
                n = _gather(begin, end, bags, found, table, None, run)
            else:
                n = _gather(begin, end, bags, found, table, own_count, run)
            any_known |= n > 0
            first = max(group_starts[group], 0)
            opening = first + vote_bands + ratio_bands
            marks = has_markers and (held_out is not None or weights[opening + 1] + weights[opening + 2] > 0)
            to = (
                np.uint64(first), np.uint64(vote_bands - 1),
                np.uint64(first + vote_bands), np.uint64(ratio_bands - 1), np.uint64(opening), marks,
            )  # fmt: skip
            padded = (n + _VECTOR - 1) & -_VECTOR  # A vectorised loop then has no remainder to mispredict.
            _find_bands(padded, run)
            if held_out is not None:
                for i in range(n):
                    run[3][i] = _count_in(own, run[4][i], classes, even, n_classes)
                total = class_totals[group, own]
                rescale = total / max(total - own_count * sizes[group, 1], 1.0)
                _hold_out(padded, run, own_count, scales[group, own], unscales[group, own], rescale)
            _invert(padded, run)
            if held_out is not None:
                _add_to_one(n, run, table, own, even_priors[group, own], to, own_sums, products)
            if n_classes != 2:
                _add_to_all(n, run, table, classes, even_priors[group], to, sums)
            for label in range(2 if n_classes == 2 else 0):
                if label != own:
                    prior = even_priors[group, label]
                    _add_to_one(n, run, table, np.uint64(label), prior, to, sums[:, label], None)
        if held_out is not None:
            for feature in range(n_features):
                product = products[feature]
                sums[feature, own] = own_sums[feature] + (log(product) if product != 1 else 0.0)

        factor = factors[document]
        factor[n_features] = any_known
        for g in range(N_GROUPS):
            if group_starts[g] >= 0:
                _find_factors(group_starts[g], sizes[g, 0], feature_set, sums, all_votes, factor)
                if has_markers:
                    broad = group_starts[g] + vote_bands + ratio_bands + 1
                    _take_roots(sums[broad], sums[broad + 1], unscales[g], recalls, rarities)
        for feature in range(n_features):
            by = factor[feature]
            if held_out is not None:
                for c in range(n_classes):
                    held_out[4][document % TILE_ROWS, feature, c] = by * sums[feature, c]
            elif weights[feature]:
                by *= weights[feature]
                for c in range(n_classes):
                    scores[document, c] += by * sums[feature, c]
        if held_out is not None and ((document + 1) % TILE_ROWS == 0 or document == len(indptr) - 2):
            waited = document % TILE_ROWS
            _write_tile(held_out[4][: waited + 1], held_out[2], held_out[3] + document - waited)
