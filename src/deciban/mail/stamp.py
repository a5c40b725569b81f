"""Copying a message with our header in it, and every other byte as it came."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import IO

from deciban.sources.mail.boxes import BOM, ENVELOPE
from deciban.sources.mail.limits import MOST_MESSAGE_BYTES

HEADER = b"X-Deciban"

_BLOCK = 2**16
_OURS = re.compile(HEADER + rb"[ \t]*:", re.I)
# What must stay before our header: an mbox's From line, and lines that would otherwise continue ours.
_OPENING = re.compile(rb"(?:%s)?(?:>?%s[^\n]*\n)*(?:[ \t][^\n]*\n)*" % (BOM, ENVELOPE))


def copy_stamped(source: IO[bytes], sink: IO[bytes], judge: Callable[[bytes], str | None]) -> None:
    """`judge` gets the start of the message and gives the header's value, or None for no header.

    Any such header that the message came with is left out, whatever `judge` gives.
    """
    start = source.read(MOST_MESSAGE_BYTES)
    value = judge(start) if start else None
    place = _OPENING.match(start).end()  # type: ignore[union-attr]
    sink.write(start[:place])
    if value is not None and start[place : place + 1] not in (b" ", b"\t"):  # That line has no end.
        first_end = start.find(b"\n", place) if b"\n" in start[place:] else start.rfind(b"\n")
        line_end = b"\r\n" if start[: first_end + 1].endswith(b"\r\n") else b"\n"
        sink.write(b"%s: %s%s" % (HEADER, value.encode(), line_end))
    rest = io.BufferedReader(_Joined(start[place:], source))
    sink.writelines(chain(_genuine_headers(rest), iter(partial(rest.read, _BLOCK), b"")))
    sink.flush()


def _genuine_headers(stream: IO[bytes]) -> Iterator[bytes]:
    """Up to the blank line, and in pieces: a line may be of any length."""
    forged, at_line_start = False, True
    while piece := stream.readline(_BLOCK):
        if at_line_start and piece in (b"\n", b"\r\n"):
            yield piece
            return
        if at_line_start and piece[0] not in b" \t":
            forged = bool(_OURS.match(piece))
        if not forged:
            yield piece
        at_line_start = piece.endswith(b"\n")


class _Joined(io.RawIOBase):
    """Bytes that were read already, then the rest of their stream."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._start.readinto(buffer) or self._rest.readinto(buffer)  # type: ignore[attr-defined]
