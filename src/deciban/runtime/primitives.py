"""Small operations that kernels are built from. The vector ones are one NumPy call when interpreted."""

from math import factorial
from typing import Any

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.kernels import helper, instruction, kernel, loop_for
from deciban.runtime.lanes import product_less

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / the golden ratio, as in Fibonacci hashing.
HALF = np.uint64(32)
_LN_2 = 0.693147180369123816490, 1.90821492927058770002e-10  # The first's multiples are exact.
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, and leaves that in the low bits.
_EXP_SERIES = tuple(1 / factorial(power) for power in range(13, -1, -1))


@helper
def scramble(key: Any) -> Any:
    """Hash a uint64, or an array of them. No two keys give the same hash."""
    key = (key ^ (key >> HALF)) * GOLDEN
    key = (key ^ (key >> HALF)) * GOLDEN
    return key ^ (key >> HALF)


@instruction
def product_error(a: Any, b: Any) -> Any:
    """The exact rounding error of `a * b`. Compiled, it is one fused multiply-add."""
    return product_less(a, b, a * b)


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


def recoded(codes: Ints, new_codes: Ints) -> Ints:
    """`new_codes[codes]`, both int32. NumPy would first copy the codes to 64 bits."""
    if len(codes) < 1000 or codes.dtype != np.int32:
        return new_codes.take(codes)
    found = np.empty(len(codes), np.int32)
    _recode.sized(len(codes) / 100)(codes if codes.flags.carray else codes.copy(), new_codes, found)
    return found


@kernel
def _recode(codes: Ints, new_codes: Ints, found: Ints) -> None:
    _take(new_codes, codes, found)


def _take(values: Array, places: Ints, found: Array) -> None:
    values.take(places, out=found)


@loop_for(_take)
def _take_each(values: Array, places: Ints, found: Array) -> None:
    for i in range(len(places)):
        found[i] = values[np.uint32(places[i])]


def add_taken(total: Floats, scale: float, values: Floats, places: Ints) -> None:
    total += scale * values[places]


@loop_for(add_taken)
def _add_taken(total: Floats, scale: float, values: Floats, places: Ints) -> None:
    for i in range(len(places)):
        total[i] += scale * values[np.uint32(places[i])]


@helper
def prefetch_column(values: Array, top: int, column: int, height: int) -> None:
    """Start to load one column's share of `height` rows of a 2-D array, in the order of memory."""
    row_step, column_step = values.strides[0] // values.itemsize, values.strides[1] // values.itemsize
    for place in range(0, height, 8):
        prefetch(values, top * row_step + column * max(column_step, height) + place)


def exponentiate(values: Floats) -> None:
    """In place, for values of at most 0. Within a unit in the last place of NumPy's, which most processors
    take one value at a time.
    """
    values[:] = _exp(values)


@loop_for(exponentiate)
def _exponentiate(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = _exp(values[i])


@helper
def _exp(x: Any) -> Any:
    """2**k times a series in x - k ln 2. The power is split in two, so that it can underflow gradually."""
    x = np.maximum(x, -750.0)
    rounded = x * (1 / 0.6931471805599453) + _ROUNDER
    k = rounded - _ROUNDER
    rest, total = x - k * _LN_2[0] - k * _LN_2[1], 0.0 * k
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    power = np.int64((np.float64(rounded).view(np.int64) + (1023 + 64)) << 52).view(np.float64)
    return total * power * 2.0**-64
