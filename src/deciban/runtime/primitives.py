"""Small operations that kernels are built from. The vector ones are one NumPy call when interpreted."""

from typing import Any

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.kernels import helper, instruction, loop_for

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / the golden ratio, as in Fibonacci hashing.
HALF = np.uint64(32)


@helper
def scramble(key: Any) -> Any:
    """Hash a uint64, or an array of them. No two keys give the same hash."""
    key = (key ^ (key >> HALF)) * GOLDEN
    key = (key ^ (key >> HALF)) * GOLDEN
    return key ^ (key >> HALF)


@instruction
def product_error(a: Any, b: Any) -> Any:
    """The exact rounding error of `a * b` (Dekker). Compiled, it is one fused multiply-add."""
    a_high, b_high = a * 134217729.0, b * 134217729.0
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


@helper
def sum_error(a: Any, b: Any) -> Any:
    """The exact rounding error of `a + b` (Knuth)."""
    total = a + b
    part = total - a
    return (a - (total - part)) + (b - part)


@instruction
def prefetch(array: Array, index: Any) -> None:
    """Compiled, starts to load `array[index]` into the processor's cache. Any index is safe."""


def add_scaled(total: Floats, scale: float, values: Array) -> None:
    total += np.float64(scale) * values


@loop_for(add_scaled)
def _add_scaled(total: Floats, scale: float, values: Array) -> None:
    for i in range(len(total)):
        total[i] += scale * values[i]


def add_taken(total: Floats, scale: float, values: Floats, places: Ints) -> None:
    total += scale * values[places]


@loop_for(add_taken)
def _add_taken(total: Floats, scale: float, values: Floats, places: Ints) -> None:
    for i in range(len(places)):
        total[i] += scale * values[np.uint32(places[i])]


@helper
def copy_tile(values: Array, top: int, left: int, height: int, width: int, tile: Floats) -> None:
    """Copy a rectangle of a 2-D array to the corner of `tile`, reading it in the order of memory."""
    if values.strides[1] <= values.strides[0]:
        for row in range(height):
            source, target = values[top + row, left:], tile[row]
            for column in range(width):
                target[column] = source[column]
    else:
        for column in range(width):
            source, target = values[top:, left + column], tile[:, column]
            for row in range(height, 2 * height, 8):  # The next tile's rows, which would otherwise load late.
                prefetch(source, row)
            for row in range(height):
                target[row] = source[row]
