"""Eight floats at a time, for kernels whose sums should stay in the processor's vector registers.

Interpreted, lanes are a NumPy array of eight. Compiled (compiled_lanes.py), they take these functions, and
`+`, `-`, `*`, `abs`, `<`, `>=`, `>`, `&` and `np.where`, with a float on either side. There is no `+=`, which
would change an array in place.
"""

from typing import Any, TypeAlias

import numpy as np

from deciban.runtime.arrays import Array, Floats

LANES = 8
Lanes: TypeAlias = Any


def spread(value: float) -> Lanes:
    """The same value in every lane."""
    return np.full(LANES, value, np.float64)


def load(line: Array, start: Any) -> Lanes:
    """From a 1-D array of any numeric type. Lanes past its end are 0."""
    lanes, given = np.zeros(LANES), line[start : start + LANES]
    lanes[: len(given)] = given
    return lanes


def load_whole(line: Floats, start: Any) -> Lanes:
    """From a contiguous 1-D array of floats, which must have room for every lane."""
    return line[start : start + LANES].copy()


def store(line: Floats, start: Any, lanes: Lanes) -> None:
    """Into a contiguous 1-D array. Lanes past its end are dropped."""
    line[start : start + LANES] = lanes[: len(line) - start]


def store_whole(line: Floats, start: Any, lanes: Lanes) -> None:
    """As `store`, where the array has room for every lane."""
    line[start : start + LANES] = lanes


def product_less(a: Lanes, b: Lanes, near: Lanes) -> Lanes:
    """`a * b - near`, rounded once. `near` is the product, rounded to the same or fewer digits."""
    a_high, b_high = a * 134217729.0, b * 134217729.0  # Dekker's halves, whose products are exact.
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    return (a * b - near) + (((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low)


def every(flags: Lanes) -> bool:
    return bool(flags.all())


def square_root(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


def lower(a: Lanes, b: Lanes) -> Lanes:
    return np.where(a < b, a, b)


def higher(a: Lanes, b: Lanes) -> Lanes:
    return np.where(a > b, a, b)
