"""Short names for the array types in signatures."""

from math import prod
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Floats: TypeAlias = Array
Ints: TypeAlias = Array
Flags: TypeAlias = Array
Arrays: TypeAlias = tuple[Array, ...]  # Give a kernel `named[:]`: Numba takes longer to pass a named tuple.
Rng: TypeAlias = "np.random.Generator"  # Quoted, because NumPy imports np.random only when it is used.


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """Concatenate ranges.

    >>> concatenated_ranges(np.array([10, 20]), np.array([2, 3])).tolist()
    [10, 11, 20, 21, 22]
    """
    ends = np.cumsum(lengths, dtype=np.int64)
    positions: Ints = np.repeat(starts - (ends - lengths), lengths)
    return positions + np.arange(len(positions))


def offsets(lengths: Ints | list[int]) -> Ints:
    """Where each of a run of pieces starts, and where the last one ends."""
    edges = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=edges[1:])
    return edges


def sorting_order(values: Array) -> Ints:
    """`argsort`, in one pass where the values are a few sorted runs."""
    return np.argsort(values, kind="stable" if np.count_nonzero(values[1:] < values[:-1]) < 8 else None)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start at a multiple of 64 bytes, which vector instructions read fastest."""
    size = prod(shape)
    room = np.zeros(size + 7)
    start = -room.__array_interface__["data"][0] % 64 // 8
    return room[start : start + size].reshape(shape)


def evenly_spaced(ends: Floats, n: int) -> Ints:
    """A systematic sample: `n` indices, in proportion to the counts whose running sum is `ends`."""
    return np.asarray(np.searchsorted(ends, (np.arange(n) + 0.5) / max(n, 1) * ends[-1]))


def windows_on(text: Array | bytes) -> Array:
    """The eight bytes from each place on, as one number."""
    return np.ndarray(max(len(text) - 7, 0), np.uint64, text, strides=(1,))
