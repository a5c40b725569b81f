"""Adding cells to lines of CSV, whose own cells then needn't be made into strings and written again."""

from typing import Any

import numpy as np

from deciban.runtime.arrays import Array, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.sources.block import Lines
from deciban.sources.formats.scanning import octet_at, octets_of

_CR, _LF = b"\r\n"
_ONES = np.uint64(0x0101010101010101)
_LINE_ENDS, _TOP_BITS = _ONES * np.uint64(_LF), _ONES << np.uint64(7)


def spliced(lines: Lines, added: bytes, separator: str) -> memoryview:
    """Each of `lines`, without idle quotes, and then the same line of `added`.

    >>> lines = Lines(b'"a",1\\r\\nb,2\\n', 2, np.array([0, 7, 11], np.int32), np.array([0, 2], np.int32))
    >>> bytes(spliced(lines, b"x\\ny\\n", ","))
    b'a,1,x\\nb,2,y\\n'
    """
    idle = lines.idle_quotes[np.searchsorted(lines.idle_quotes, lines.starts[0]) :]
    joined = np.empty(int(lines.starts[-1] - lines.starts[0]) + len(added) + 8, np.uint8)
    own, more, splice = octets_of(lines.data), octets_of(added), _splice.sized(len(joined) / 4)
    return joined.data[: splice(own, more, lines.starts, idle, ord(separator), octets_of(joined))]


@kernel
def _splice(own: Array, added: Array, starts: Ints, idle: Ints, separator: int, joined: Array) -> int:
    """Returns the size of what was joined. `own`, `added` and `joined` are octets."""
    size = next_idle = next_added = 0
    for row in range(len(starts) - 1):
        at, end = np.int64(starts[row]), np.int64(starts[row + 1]) - 1
        while next_idle < len(idle) and idle[next_idle] < end:
            size = _copy(own, at, np.int64(idle[next_idle]), joined, size)
            at, next_idle = np.int64(idle[next_idle]) + 1, next_idle + 1
        size = _copy(
            own, at, end - np.int64(np.uint8(octet_at(own, end - 1) & np.uint64(255)) == _CR), joined, size
        )
        joined[size] = separator
        length = _copy_line(added, next_added, joined, size + 1)
        size, next_added = size + 1 + length, next_added + length
    return size


@helper
def _copy(source: Array, start: Any, end: Any, target: Array, size: int) -> Any:
    """Eight bytes at a time, so up to seven more are overwritten. Returns the new `size`."""
    for at in range(start, end, 8):
        target[np.uint64(size + at - start)] = octet_at(source, at)
    return size + end - start


@helper
def _copy_line(source: Array, start: int, target: Array, size: int) -> Any:
    """As `_copy`, up to and with the next line end. Returns the line's length."""
    length = 0
    while True:
        octet = target[np.uint64(size + length)] = octet_at(source, start + length)
        unlike = octet ^ _LINE_ENDS
        ends = (unlike - _ONES) & ~unlike & _TOP_BITS  # Its lowest bit that is set marks the first.
        if ends:
            return length + np.int64((((ends - np.uint64(1)) & ~ends & _ONES) * _ONES) >> np.uint64(56))
        length += 8
