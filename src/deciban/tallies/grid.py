"""A grid for numbers that merges: floats with their low bits cleared.

Quantile edges depend on the rows seen. These cells don't: two tallies meet at the coarser `shift`, and the
shift is the least that leaves a bounded number of cells, whatever the order of the rows. Up to that number
of distinct values, a cell is just a value.
"""

import numpy as np

from deciban.runtime.arrays import Floats, Ints


def snap(values: Floats, shift: int) -> Floats:
    """The end of each value's cell that is nearest zero. NaN stays NaN."""
    if not shift:
        return values + 0.0
    snapped = (values.view(np.uint64) & np.uint64(2**64 - 2**shift)).view(np.float64) + 0.0
    return snapped if shift < 52 else np.where(np.isnan(values), np.nan, snapped)


def least_shift(levels: Floats, most: int) -> int:
    """The least shift that puts these sorted, distinct values in at most `most` cells."""
    if len(levels) <= most:
        return 0
    bits = levels.view(np.uint64)
    # Neighbours stay apart until the shift passes the highest bit in which they differ.
    differences = np.partition(bits[1:] ^ bits[:-1], -most)
    return min(int(differences[-most]).bit_length(), 63)


def cell_ends(levels: Floats, shift: int) -> tuple[Floats, Floats]:
    """The lowest and the highest value in each cell."""
    far = (levels.view(np.uint64) | np.uint64(2**shift - 1)).view(np.float64)
    far = np.where(np.isfinite(far), far, levels)
    return np.minimum(levels, far), np.maximum(levels, far)


def cuts_between(levels: Floats, shift: int, below: Ints) -> Floats:
    """A cut just above each of the cells `below`. A value belongs above a cut that it equals."""
    low, high = cell_ends(levels, shift)
    middle = high[below] / 2 + low[below + 1] / 2
    return np.asarray(np.where(middle > high[below], middle, low[below + 1]))


def quantile_ends(counts: Floats, n_bins: int) -> Ints:
    """The last cell of each bin but the last, for bins of about equal count.

    A heavy cell gets a bin to itself, and leaves the others their full number of bins.

    >>> quantile_ends(np.array([90.0, 1, 1, 1, 1, 1, 1]), 3).tolist()
    [0, 3]
    """
    if len(counts) <= n_bins:
        return np.arange(len(counts) - 1)
    largest = np.sort(counts)[::-1][:n_bins]
    shares = (counts.sum() - np.cumsum(largest) + largest) / np.arange(n_bins, 0, -1)
    share = shares[np.argmax(largest <= shares * (1 + 1e-9))]
    capped = np.minimum(counts, share)
    bins = ((np.cumsum(capped) - capped / 2) / share + 1e-7).astype(np.int64)
    return np.flatnonzero(bins[1:] != bins[:-1])
