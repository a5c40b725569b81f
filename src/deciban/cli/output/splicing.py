"""Adding cells to lines of CSV, whose own cells then needn't be made into strings and written again."""

from typing import Any

import numpy as np

from deciban.runtime.arrays import Array, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.sources.block import Lines
from deciban.sources.formats.scanning import octet_at, octets_of

_CR, _LF, _QUOTE = b'\r\n"'


def spliced(lines: Lines, added: bytes, separator: str) -> memoryview:
    """Each of `lines`, without idle quotes, and then the same row of `added`.

    >>> lines = Lines(b'"a",1\\r\\nb,2\\n', 2, np.array([0, 7, 11], np.int32), np.array([0, 2], np.int32))
    >>> bytes(spliced(lines, b'"x\\ny"\\nz\\n', ","))
    b'a,1,"x\\ny"\\nb,2,z\\n'
    """
    text = np.frombuffer(added, np.uint8)
    ends = np.flatnonzero(text == _LF)
    if len(ends) >= len(lines.starts):  # Some are inside quotes.
        ends = ends[np.searchsorted(np.flatnonzero(text == _QUOTE), ends) % 2 == 0]
    idle = lines.idle_quotes[np.searchsorted(lines.idle_quotes, lines.starts[0]) :]
    joined = np.empty(int(lines.starts[-1] - lines.starts[0]) + len(added) + 8, np.uint8)
    own, splice = np.frombuffer(lines.data, np.uint8), _splice.sized(len(joined) / 4)
    sources = octets_of(lines.data), octets_of(added)
    return joined.data[: splice(own, *sources, lines.starts, idle, ends, ord(separator), octets_of(joined))]


@kernel
def _splice(
    text: Array, own: Array, added: Array, starts: Ints, idle: Ints, ends: Ints, separator: int, joined: Array
) -> int:
    """Returns the size of what was joined. `own`, `added` and `joined` are octets."""
    size = next_idle = next_added = 0
    for row in range(len(ends)):
        at, end = np.int64(starts[row]), np.int64(starts[row + 1]) - 1
        while next_idle < len(idle) and idle[next_idle] < end:
            size = _copy(own, at, np.int64(idle[next_idle]), joined, size)
            at, next_idle = np.int64(idle[next_idle]) + 1, next_idle + 1
        size = _copy(own, at, end - np.int64(text[end - 1] == _CR), joined, size)
        joined[size] = separator
        size = _copy(added, next_added, ends[row] + 1, joined, size + 1)
        next_added = ends[row] + 1
    return size


@helper
def _copy(source: Array, start: Any, end: Any, target: Array, size: int) -> Any:
    """Eight bytes at a time, so up to seven more are overwritten. Returns the new `size`."""
    for at in range(start, end, 8):
        target[np.uint64(size + at - start)] = octet_at(source, at)
    return size + end - start
