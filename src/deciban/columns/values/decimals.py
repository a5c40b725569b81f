"""For kernels: the value of a number's bytes, rounded exactly as Python's `float` rounds it."""

from typing import Any

import numpy as np

from deciban.runtime.arrays import Array
from deciban.runtime.kernels import helper
from deciban.runtime.primitives import product_error

_MINUS, _PLUS, _ZERO, _E, _CAPITAL_E = b"-+0eE"
_TEN = np.uint64(10)
_TENS = np.array([float(10**power) for power in range(23)])  # The powers that a float holds exactly.
_EXACT = 2**53


@helper
def decimal_value(text: Array, start: int, end: int, mark: int) -> float:
    """Of `text[start:end]`. NaN unless it is like -12.5 or 1.25e-3, and neither very large nor very small.

    A negative `mark` asks for a whole number with no leading zero, since 007 may be a code.
    `text` must end in something other than a digit.
    """
    negative = text[np.uint64(start)] == _MINUS
    first = start + np.int64(negative)
    at, digits = _digits(text, first, np.uint64(0))
    size, power = at - first, 0
    if mark < 0:
        plain = (at == end) & (size > 0) & (size < 16) & ((size == 1) | (text[np.uint64(first)] != _ZERO))
        value = float(np.int64(digits)) if plain else np.nan
    else:
        if np.int64(text[np.uint64(at)]) == mark:
            at, digits = _digits(text, at + 1, digits)
            size, power = at - first - 1, first + size + 1 - at
        if at == end and 0 < size < 16:  # Both are exact, so it is rounded only once (Clinger).
            value = float(np.int64(digits)) / _TENS[np.uint64(-power)]
        elif size == 0 or at > end or size - _zeros(text, first, mark) > 18:
            value = np.nan
        else:
            value = _scaled(np.int64(digits), power + _exponent(text, at, end))
    return -value if negative else value


@helper
def _digits(text: Array, at: Any, number: Any) -> tuple[Any, Any]:
    """Where a run of digits ends, and `number` with them appended."""
    while True:
        digit = np.uint64(text[np.uint64(at)]) - np.uint64(_ZERO)
        if digit >= _TEN:
            return at, number
        at, number = at + 1, number * _TEN + digit


@helper
def _zeros(text: Array, at: Any, mark: int) -> Any:
    """How many lead the other digits."""
    count = np.int64(0)
    while text[at] == _ZERO or np.int64(text[at]) == mark:
        at, count = at + 1, count + np.int64(text[at] == _ZERO)
    return count


@helper
def _exponent(text: Array, at: Any, end: int) -> Any:
    """Of such as e-05. Anything else gives one that is far too large to read."""
    if at == end:
        return 0
    sign, exponent = text[at + 1], np.int64(0)
    first = at + 1 + np.int64((sign == _MINUS) | (sign == _PLUS))
    if not ((text[at] == _E or text[at] == _CAPITAL_E) and 0 < end - first < 4):
        return _EXACT
    for byte in text[first:end]:
        if not _ZERO <= byte <= _ZERO + 9:
            return _EXACT
        exponent = 10 * exponent + np.int64(byte) - _ZERO
    return -exponent if sign == _MINUS else exponent


@helper
def _scaled(digits: Any, power: int) -> float:
    """`digits * 10**power`, or NaN where that can't be rounded with certainty."""
    if abs(power) >= len(_TENS):
        return np.nan
    high, scale = float(digits), _TENS[np.uint64(abs(power))]
    if power > 0:
        return high * scale if digits <= _EXACT else np.nan
    quotient = high / scale
    remainder = (high - quotient * scale) - product_error(quotient, scale) + float(digits - np.int64(high))
    below, above = quotient + remainder / scale * (1 - 1e-9), quotient + remainder / scale * (1 + 1e-9)
    return below if below == above else np.nan
