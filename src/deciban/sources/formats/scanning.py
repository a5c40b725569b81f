"""Reading well-formed CSV in place, with no string made for a plain number or for a cell that repeats.

That takes half the time of splitting and then typing. Columns of other cells are left to Polars.
"""

from typing import Any

import numpy as np
import polars as pl

from deciban.columns.factorize import factorize
from deciban.columns.values.decimals import decimal_value
from deciban.columns.values.spellings import Repeats
from deciban.columns.values.words import NO_VALUE
from deciban.runtime.arrays import Array, Floats, Ints, windows_on
from deciban.runtime.kernels import expect, helper, kernel
from deciban.runtime.primitives import prefetch, scramble
from deciban.sources.block import Lines

_QUOTE, _CR, _LF = b'"\r\n'
_BYTES_A_STEP = 750  # Scanning so many saves the time of one interpreted step.
_LEAST_REPEATS = 16  # Rows for each distinct cell.
_TILE_BYTES = 4096

_PACK = np.uint64(0x0102040810204080)  # Multiplying by it gathers the lowest bit of each byte in the top one.
_DE_BRUIJN = np.uint64(0x03F79D71B4CB0A89)  # Its top six bits differ at each shift, and so tell the shift.
_SHIFTS = np.argsort((_DE_BRUIJN << np.arange(64, dtype=np.uint64)) >> np.uint64(58))


def announce(size: int) -> None:
    """What scanning this many bytes would save counts toward loading the kernels."""
    expect(size / _BYTES_A_STEP)


def is_worthwhile() -> bool:
    """Polars is far quicker than the interpreter."""
    return _split.sized(0) != _split.interpreted


class Scan:
    """Where the cells of some rows lie. It has no rows unless all are whole, and quotes only enclose cells.

    >>> rows = Scan(b'1,a\\n-2.5,"b"\\nNA,c\\n', 3, ",", 2)
    >>> rows.numbers(0, ".").to_list(), rows.numbers(1, ".")
    ([1.0, -2.5, None], None)
    """

    def __init__(self, data: bytes, most_rows: int, separator: str, width: int) -> None:
        self._data = data = data if data.endswith(b"\n") else data + b"\n"
        self._text, self._octets, self._width = np.frombuffer(data, np.uint8), octets_of(data), width
        flags = np.empty(_TILE_BYTES, np.uint8)
        starts = np.empty(most_rows * width + 1 + _TILE_BYTES, np.int32)
        idle = np.empty(2 * len(starts) * (b'"' in data), np.int32)
        split = _split.sized(len(data))
        self.n_rows, n_idle = split(self._text, ord(separator), width, flags, flags.view("u8"), starts, idle)
        self._starts, self._idle = starts[: self.n_rows * width + 1], idle[:n_idle]

    def lines(self) -> Lines:
        return Lines(self._data, self._width, self._starts[:: self._width].copy(), self._idle.copy())

    def numbers(self, place: int, decimal: str | None) -> pl.Series | None:
        """Whole ones if there is no `decimal` mark. None unless each cell is a plain number, or a blank."""
        values = np.empty(self.n_rows)
        parse, mark = _parse.sized(10 * len(values)), ord(decimal) if decimal else -1
        if parse(self._text, self._starts[place:], self._width, mark, values):
            others = self._distinct(place, np.flatnonzero(np.isnan(values)), len(NO_VALUE))
            if not others or any((cell or "").strip().lower() not in NO_VALUE for cell in others[1]):
                return None
            if len(others[1]) > 1 and np.isnan(values[-1]) and others[1][others[0][-1]] is None:
                return None  # An empty last cell may mark a row of sums, and so must be told from NA.
            return pl.Series(values, nan_to_null=True).cast(pl.Float64 if decimal else pl.Int64)
        return pl.Series(values if decimal else values.astype(np.int64))

    def repeats(self, place: int) -> Repeats | None:
        """None where the cells seldom repeat, since Polars then makes their strings sooner."""
        if self.n_rows > 8000 and not self._distinct(place, np.arange(1000), 990):  # A glance saves time.
            return None
        found = self._distinct(place, np.zeros(0, np.int64), max(self.n_rows // _LEAST_REPEATS, 1))
        return Repeats(found[0], pl.Series(found[1], dtype=pl.String)) if found else None

    def _distinct(self, place: int, rows: Ints, most: int) -> tuple[Ints, list[str | None]] | None:
        """A code for a column's cell in each of `rows`, or else in every row; and the cell for each code."""
        starts, keys = self._starts[place:], np.empty(len(rows) or self.n_rows, np.uint64)
        _hash_cells.sized(4 * len(keys))(self._octets, starts, self._width, rows, keys)
        codes, firsts = factorize(keys)
        if len(firsts) > most:
            return None
        firsts = (rows[firsts] if len(rows) else firsts) * self._width
        spans = zip(starts[firsts].tolist(), starts[firsts + 1].tolist(), strict=True)
        try:
            cells = [self._data[start : end - 1].decode().removesuffix("\r") for start, end in spans]
        except UnicodeError:
            return None
        return codes, [cell[1:-1].replace('""', '"') if cell[:1] == '"' else cell or None for cell in cells]


def octets_of(data: Any) -> Array:
    """A buffer's windows, at least two: just one would be another type to Numba."""
    return windows_on(data if len(data) > 8 else bytes(data).ljust(9))


@helper
def octet_at(octets: Array, at: Any) -> Any:
    """As `octets[at]`, but up to the buffer's last byte."""
    last = len(octets) - 1
    return octets[np.uint64(at)] if at <= last else octets[last] >> np.uint64(8 * (at - last))


@kernel
def _split(
    text: Array, separator: int, width: int, flags: Array, octets: Array, starts: Ints, idle: Ints
) -> tuple[int, int]:
    """Fill in where each cell `starts`, and the `idle` quotes, around cells that need none.

    Returns the numbers of rows and of idle quotes, or 0 for both. `octets` is a view of `flags`.
    """
    starts[0] = n_cells = n_rows = n_idle = opened = 0
    inside = needed = False
    for top in range(0, len(text), len(flags)):
        tile = text[top : top + len(flags) + 1]
        n_lines, has_quotes, has_stray = _flag(tile, separator, flags)
        if has_stray or n_cells >= len(starts) - len(flags):
            return 0, 0
        n_rows, quoting = n_rows + n_lines, has_quotes or inside
        for base in range(0, min(len(tile), len(flags)), 64):
            mask = _packed(octets, base // 8)
            while mask:
                rest = mask & (mask - np.uint64(1))
                at, mask = top + base + _SHIFTS[((mask ^ rest) * _DE_BRUIJN) >> np.uint64(58)], rest
                if quoting and text[np.uint64(at)] == _QUOTE:
                    inside = not inside
                    outer = text[at - 1 if inside else at + 1]  # Before the first byte comes the last.
                    if not (_is_special(outer, separator) or outer == _CR):
                        return 0, 0
                    needed = outer == _QUOTE or (needed and not inside)
                    if inside:
                        opened = at
                    elif not needed and at > opened + 1:
                        idle[n_idle], idle[n_idle + 1] = opened, at
                        n_idle += 2
                elif quoting and inside:
                    needed, n_rows = True, n_rows - (text[np.uint64(at)] == _LF)
                else:
                    n_cells += 1
                    starts[np.uint64(n_cells)] = at + 1
    whole = not inside and n_cells == n_rows * width
    for row in range(1, n_rows + 1):
        whole = whole and text[starts[row * width] - 1] == _LF
    return (n_rows, n_idle) if whole else (0, 0)


@helper
def _is_special(byte: Any, separator: int) -> Any:
    return (byte == np.uint8(separator)) | (byte == _LF) | (byte == _QUOTE)


@helper
def _flag(tile: Array, separator: int, flags: Array) -> tuple[Any, Any, Any]:
    """Flag the special bytes. Returns how many end lines, and whether there is a quote, and a lone CR.

    `tile` runs one byte past `flags`, except at the end of the text.
    """
    size, n_lines, has_quotes, has_stray = min(len(tile), len(flags)), np.uint16(0), False, False
    for at in range(size):
        flags[at] = _is_special(tile[at], separator)
        n_lines, has_quotes = np.uint16(n_lines + (tile[at] == _LF)), has_quotes | (tile[at] == _QUOTE)
    for at in range(len(tile) - 1):
        has_stray |= (tile[at] == _CR) & (tile[at + 1] != _LF)
    for at in range(size, len(flags)):
        flags[at] = 0
    return np.int64(n_lines), has_quotes, has_stray


@helper
def _packed(octets: Array, first: int) -> Any:
    """64 flags, as the bits of one number."""
    mask = np.uint64(0)
    for part in range(8):
        mask |= (octets[np.uint64(first + part)] * _PACK) >> np.uint64(56) << np.uint64(8 * part)
    return mask


@kernel
def _parse(text: Array, starts: Ints, width: int, mark: int, values: Floats) -> int:
    """Returns how many cells aren't plain numbers, and so are NaN."""
    n_unread = 0
    for row in range(len(values)):
        # In a wide table, a column's cells lie too far apart for the processor to fetch them unasked.
        prefetch(starts, (row + 16) * width)
        prefetch(text, starts[np.uint64(min(row + 8, len(values) - 1) * width)])
        start, end = _span(starts, row * width)
        quoted = np.int64(text[np.uint64(start)] == _QUOTE)
        end -= np.int64(text[np.uint64(max(end - 1, 0))] == _CR) + quoted
        value = values[row] = decimal_value(text, start + quoted, end, mark)
        n_unread += value != value
    return n_unread


@kernel
def _hash_cells(octets: Array, starts: Ints, width: int, rows: Ints, keys: Array) -> None:
    for index in range(len(keys)):
        start, end = _span(starts, (rows[index] if len(rows) else index) * width)
        keys[index] = _hash(octets, start, end)


@helper
def _span(starts: Ints, cell: int) -> tuple[Any, Any]:
    return np.int64(starts[np.uint64(cell)]), np.int64(starts[np.uint64(cell + 1)]) - 1


@helper
def _hash(octets: Array, at: int, end: int) -> Any:
    """Two of a block's distinct cells collide once in a billion blocks."""
    key = scramble(np.uint64(end - at))
    while end - at > 8:
        at, key = at + 8, scramble(key ^ octets[np.uint64(at)])
    if at == end:
        return key
    return key ^ (octet_at(octets, at) << np.uint64(8 * (at + 8 - end)))
