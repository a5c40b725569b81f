"""Stand-ins for texts: each token gives way to one as typical of another class as it is of its own."""

import numpy as np

from deciban.columns.tokens.bags import Bags
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.bags.lengths import length_range
from deciban.tallies.token_counts import groups_of
from deciban.tallies.tokens import TokenTally

_LONGEST = 10_000  # Tokens in a stand-in.


def stand_in_bags(
    tally: TokenTally,
    unit: float,
    real: Bags,
    sources: Ints,
    label: int,
    labels: Ints,
    rng: np.random.Generator,
) -> Bags:
    """A document of each of `labels`, from those of `real` at `sources`, which are all of class `label`."""
    real_lengths = np.diff(real.indptr)[sources]
    lengths = _lengths(tally.documents, real_lengths, label, labels, rng)
    indptr, rows = np.append(0, np.cumsum(lengths)), np.repeat(np.arange(len(labels)), lengths)
    shares = (np.arange(len(rows)) - indptr[rows] + 0.5) / lengths[rows]
    real_keys = real.keys[real.tokens[real.indptr[sources][rows] + (shares * real_lengths[rows]).astype(int)]]

    counts = tally.whole
    tokens, usual = counts.rows(), unit * (np.quantile(real.amounts, 0.75) if len(real.amounts) else 1.0)
    groups = groups_of(counts.keys)[tokens]
    totals = tally.totals[groups, counts.classes]
    # The tally doesn't say how many documents a count came from, and one of them must be left out.
    one_use = counts.counts / np.maximum(np.round(counts.counts / usual), 1)
    in_all_classes = np.bincount(tokens, counts.counts / totals)[tokens] * totals
    typicality = (counts.counts - one_use + usual) / (in_all_classes - one_use + 2 * usual)
    order = np.lexsort((typicality + 1e-9 * rng.random(len(tokens)), groups, counts.classes))
    # On one scale, each class's groups take a unit each, along which their tokens grow more typical.
    widths, blocks = counts.counts / totals, counts.classes * np.int64(len(tally.totals)) + groups
    ends = np.empty(len(order))
    ends[order] = np.cumsum(widths[order])
    starts = np.unique(blocks)

    own = np.flatnonzero(counts.classes == label)
    places = np.searchsorted(counts.keys[tokens[own]], real_keys).clip(max=len(own) - 1)
    entries = own[places]
    quantiles = (ends[entries] - widths[entries] * rng.random(len(rows))) % 1
    block = np.searchsorted(starts, labels[rows] * len(tally.totals) + groups_of(real_keys))
    drawn = order[np.searchsorted(ends[order], block + quantiles).clip(max=len(order) - 1)]
    keys, codes = np.unique(counts.keys[tokens[drawn]], return_inverse=True)
    # A hair over, so that rounding leaves nothing of a token that was used once.
    return Bags(
        indptr, codes.astype(np.uint32), (one_use[drawn] / unit * (1 + 1e-6)).astype(np.float32), keys
    )


def _lengths(documents: Floats, real: Ints, label: int, labels: Ints, rng: np.random.Generator) -> Ints:
    """At the same quantile of each class's lengths. A blank stays blank."""
    shares = documents / np.maximum(documents.sum(axis=0), 1e-300)
    ends, ranges = np.cumsum(shares, axis=0), length_range(real)
    quantiles = ends[ranges, label] - shares[ranges, label] * rng.random(len(real))
    lengths = np.searchsorted(length_range(np.arange(_LONGEST)), (ends[:, labels] < quantiles).sum(axis=0))
    return np.asarray(np.maximum(lengths, 1) * (real > 0) * shares.any(axis=0)[labels])
