"""The features that AutoBayes draws from a bag. docs/method.md gives the formulas and their reasons.

A token's *vote* for a class is the square of that class's share of its count, and its *ratio* is its smoothed
log count there. Ratios are summed separately for each *band* of total count, so that rare and common tokens
get their own weights. The *opening* is the votes again, weighted towards the start of the text.

A token *marks* a class as far as it is both precise (its uses fall in that class more than the prior says)
and common there. Votes and ratios lack the second part, so that a rare class's few real markers would be lost
among the many words that it has used once by chance.
"""

from functools import cache
from math import log2, sqrt
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.tokens.grams import N_GROUPS, PIECE
from deciban.runtime.arrays import Array, Arrays, Floats, Ints
from deciban.runtime.kernels import helper, kernel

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

# Added to a token's count before its precision is taken, and to a class's documents before its recall is.
PRECISION_PSEUDOCOUNT, RECALL_PSEUDOCOUNT = 1.0, 2.0
BROAD_FLOOR, SHARP_FLOOR = (
    1e-4,
    1e-12,
)  # Below these a sum's root turns linear, or its slope would be infinite.
# These scale the votes, ratios, opening, and broad and sharp markers, so that their weights are near 1.
GAINS = (8.0, 2.0, 4.0, 4.0, 8.0)


class FeatureSet(NamedTuple):
    """Each group of tokens has votes, ratios, the opening's votes, and then any broad and sharp markers."""

    vote_bands: int
    ratio_bands: int
    has_markers: bool
    piece_opening: float  # `OPENING` for character n-grams.

    @property
    def per_group(self) -> int:
        return self.vote_bands + self.ratio_bands + 1 + 2 * self.has_markers


# On seven sets of one-against-rest tasks, markers cut 1 - average precision by two fifths. Beside them, bands
# of votes only overfit. A word has about five character n-grams, so their opening is five times as long.
MARKED = FeatureSet(1, N_BANDS, True, 5 * OPENING)
# For a category's words. Its rows may have only common ones, yet the weights must suit a new value's too.
UNBANDED = MARKED._replace(ratio_bands=1)
# For models of format 1.
UNMARKED = FeatureSet(N_BANDS, N_BANDS, False, OPENING)

GRAIN = 1024.0  # Prominences are multiples of its inverse, so their sums are exact in any order.
_GROUP_MASK = np.uint64(N_GROUPS - 1)
_LISTED_USES, _LISTED_PLACES = 8, 1024


class TokenEvidence(NamedTuple):
    """A count is "even" once it is scaled as if all classes had equally much text."""

    even: Array  # float32, for each place in the layout.
    ratios: Array  # float32: log(1 + even / RATIO_PSEUDOCOUNT)
    sums: Floats  # (tokens + 1, 2): each token's total count and total even count; last, an unknown one's.


class ClassSizes(NamedTuple):
    totals: Floats  # (groups, classes): smoothed amounts of text.
    scales: Floats  # (groups, classes): from a count to an even count.
    unscales: Floats  # And back.
    priors: Floats  # (groups, classes): each class's share of the text.
    even_priors: Floats  # (groups, classes): the priors times the scales.
    recalls: Floats  # The recall of a count of 1.
    rarities: Floats  # 1 + the nats that a sure sign of each class would be worth. They scale its markers.


class HeldOut(NamedTuple):
    """Training rows to score as if they hadn't been counted."""

    labels: Ints
    own_counts: Floats  # How much of each row to take out of its class.
    features: Array  # float32 (features, classes, rows), to fill from `first_row` on.
    first_row: int
    tile: Array  # float32 (a few rows, features, classes), where they wait to be written.


@helper
def prominence(amount: Any, lateness: float) -> float:
    """What a token adds to its class's count: more for being repeated, less for coming late."""
    uses = 1.0 if amount == 1 else log2(1.0 + amount)
    return max(float(int(uses / sqrt(1.0 + lateness) * GRAIN + 0.5)), 1.0) / GRAIN


@cache
def listed_prominences(piece_opening: float) -> Array:
    """(groups, uses, places): `prominence` for the usual cases, since looking it up is quicker."""
    uses = np.array([log2(1.0 + amount) for amount in range(_LISTED_USES)])[:, None]
    per_place = 1.0 / np.where(np.arange(N_GROUPS) == PIECE, piece_opening, OPENING)[:, None, None]
    grains = np.floor(uses / np.sqrt(1.0 + np.arange(_LISTED_PLACES) * per_place) * GRAIN + 0.5)
    return np.asarray(np.maximum(grains, 1.0) / GRAIN, np.float32)


@helper
def opening_share(prominence: Any) -> Any:
    return prominence * prominence


@helper
def broad_scale(total: Any) -> Any:
    """What turns a sum of markers into its square root."""
    return 1.0 / np.sqrt(total + BROAD_FLOOR)


@helper
def sharp_scale(total: Any) -> Any:
    """What turns a sum of fourth powers into its fourth root: a soft maximum."""
    return np.sqrt(np.sqrt(total + SHARP_FLOOR)) / (total + SHARP_FLOOR)


@kernel
def even_out(counts: Arrays, slots: Ints, unit: float, scales: Floats, even: Array, sums: Floats) -> None:
    """Fills those arrays of a `TokenEvidence`, from those of a `TokenCounts` and each entry's place."""
    keys, indptr, classes, amounts = counts
    for token in range(len(keys)):
        group, count, total = keys[token] & _GROUP_MASK, 0.0, 0.0
        for entry in range(indptr[token], indptr[token + 1]):
            uses = amounts[np.uint64(entry)] / unit
            evened = np.float32(uses * scales[group, classes[np.uint64(entry)]])
            even[np.uint64(slots[np.uint64(entry)])] = evened
            count, total = count + uses, total + np.float64(evened)
        sums[token, 0], sums[token, 1] = count, total


@kernel
def find_prominences(
    indptr: Ints,
    tokens: Ints,
    amounts: Array,
    keys: Array,
    ordered: bool,
    piece_opening: float,
    listed: Array,
    seen: Ints,
    found: Array,
) -> None:
    """Where tokens have no order, each counts as standing in the middle."""
    for document in range(len(indptr) - 1):
        seen[:] = 0
        current, place, middle = np.uint64(0), 0, 0.5 * (indptr[document + 1] - indptr[document]) / OPENING
        per_place = 1.0 / OPENING
        for entry in range(indptr[document], indptr[document + 1]):
            group = keys[tokens[np.uint64(entry)]] & _GROUP_MASK
            if group != current:
                seen[current] = place
                current, place = group, seen[group]
                per_place = 1.0 / (piece_opening if group == PIECE else OPENING)
            amount = amounts[np.uint64(entry)]
            if ordered and place < _LISTED_PLACES and amount < _LISTED_USES and amount == int(amount):
                found[np.uint64(entry)] = listed[group, np.uint64(amount), np.uint64(place)]
            else:
                found[np.uint64(entry)] = prominence(amount, place * per_place if ordered else middle)
            place += 1
