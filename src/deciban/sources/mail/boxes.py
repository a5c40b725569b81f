"""Finding the messages in a file, an mbox, a Maildir or a pipe. Content tells them apart, not names."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from deciban.runtime.errors import DecibanError, warn
from deciban.sources.mail.limits import MOST_MESSAGE_BYTES

BOM = b"\xef\xbb\xbf"
FIELD = rb"[\w.+-]+[ \t]*:"
ENVELOPE = rb"From (?![ \t]*:)"

_BLOCK = 2**20
_LONGEST_SEPARATOR = 2000
_MAIL_START = re.compile(rb"(?:%s)?\s*(?:%s|%s)" % (BOM, ENVELOPE, FIELD))
_MBOX_START = re.compile(rb"(?:%s)?\s*(?=%s)" % (BOM, ENVELOPE))
# Not every writer escapes "From " in a body, so it takes a date, and a header on the next line, to start a
# message. Only where the first line has no date either will a blank line before it do instead.
_DATE = rb"[^\n]{0,300} (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [^\n]{0,30}\d:\d\d"
_DATED = re.compile(rb"From" + _DATE)
_SEPARATOR = re.compile(rb"\nFrom(?= )%s[^\n]{0,300}\n(?=%s|>From |\r?\n)" % (_DATE, FIELD))
_UNDATED_SEPARATOR = re.compile(rb"\n\r?\nFrom [^\n]{0,300}\n(?=%s)" % FIELD)


class Message(NamedTuple):
    source: str
    raw: bytes  # Its first MOST_MESSAGE_BYTES.
    alone: bool  # Given by itself, not as one of a mailbox.


def read_messages(path: str | None) -> Iterator[Message]:
    """Every message at `path`, in order. "-" is standard input; so is None, but see `_piped_message`."""
    if path is None and not standard_input().seekable():
        yield _piped_message()
    elif path not in (None, "-") and Path(str(path)).is_dir():
        yield from _in_folder(str(path))
    else:
        for message in _in_file(path or "-"):
            if not _MAIL_START.match(message.raw):
                warn(f"{message.source} has no mail headers, so it was read as the text of one message")
            yield message


def standard_input() -> IO[bytes]:
    if sys.stdin is None or sys.stdin.isatty():
        raise DecibanError("no message: name a file or a mailbox, or pipe a message in")
    return sys.stdin.buffer


def _piped_message() -> Message:
    """Never split: delivery agents don't escape "From " in a body, so a sender could forge a separator."""
    with _opened("-") as (start, stream):
        raw = start + stream.read(MOST_MESSAGE_BYTES - len(start))
        _drain(stream)
    if _MBOX_START.match(raw) and _SEPARATOR.search(raw, 1):
        warn("standard input was read as one message; if it is a mailbox, give - as its path")
    return Message("-", raw, True)


def _in_folder(folder: str) -> Iterator[Message]:
    """Every message under a folder. A Maildir's subfolders are left out, as one of them holds spam."""
    entries = _entries(folder)
    if delivered := [entry.path for entry in entries if entry.name in ("cur", "new") and entry.is_dir()]:
        for entry in (entry for part in delivered for entry in _entries(part) if entry.is_file()):
            try:
                with _opened(entry.path) as (start, stream):
                    yield Message(entry.path, start + stream.read(MOST_MESSAGE_BYTES - len(start)), False)
            except FileNotFoundError:
                warn(f"skipped {entry.path}, which was moved or deleted meanwhile")
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _in_folder(entry.path)
        elif entry.is_file():
            for message in _in_file(entry.path):
                if _MAIL_START.match(message.raw):
                    yield message._replace(alone=False)
                else:
                    warn(f"skipped {entry.path}, which isn't mail")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return sorted((entry for entry in found if entry.name[0] != "."), key=lambda entry: entry.name)


def _in_file(path: str) -> Iterator[Message]:
    with _opened(path) as (start, stream):
        if not (lead := _MBOX_START.match(start)):
            if start:
                yield Message(path, start + stream.read(MOST_MESSAGE_BYTES - len(start)), True)
            if path == "-":
                _drain(stream)
            return
        for number, (raw, last) in enumerate(_split(start[lead.end() :], stream), 1):
            alone = last and number == 1
            yield Message(path if alone else f"{path}:{number}", raw, alone)


def _split(pending: bytes, stream: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
    """An mbox's messages, each with whether it is the last. Memory is bounded, however long one is."""
    line_end = b"\r" if b"\n" not in pending else b"\n"  # Old Macs ended lines with CR alone.
    pending = pending.replace(line_end, b"\n")
    separator = _SEPARATOR if _DATED.match(pending) else _UNDATED_SEPARATOR
    kept = b""  # The part of the current message that came before `pending`.
    while True:
        block = stream.read(_BLOCK).replace(line_end, b"\n")
        pending, start = pending + block, 0
        for found in separator.finditer(pending):
            end = pending.index(b"From", found.start())
            yield (kept + pending[start:end])[:MOST_MESSAGE_BYTES], False
            kept, start = b"", end
        # A separator may lie across two blocks.
        settled = max(start, len(pending) - _LONGEST_SEPARATOR) if block else len(pending)
        kept += pending[start:settled][: MOST_MESSAGE_BYTES - len(kept)]
        pending = pending[settled:]
        if not block:
            yield kept, True
            return


@contextmanager
def _opened(path: str) -> Iterator[tuple[bytes, IO[bytes]]]:
    """The first block, unpacked, and the stream after it."""
    with _decompressed(path) as stream:
        start = stream.read(_BLOCK)
        if not start and path == "-":
            raise DecibanError("no message: standard input is empty")
        yield start, stream


@contextmanager
def _decompressed(path: str) -> Iterator[IO[bytes]]:
    # Plain mail skips the imports for decompression, which are a tenth of one message's time.
    if path == "-":
        if _MAIL_START.match(standard_input().peek(1)):  # type: ignore[attr-defined]
            yield standard_input()
            return
    elif Path(path).is_file():
        with Path(path).open("rb") as stream:
            if _MAIL_START.match(stream.peek(1)):
                yield stream
                return
    from deciban.sources.inputs import Input

    with Input(path).open() as unpacked:
        yield unpacked


def _drain(stream: IO[bytes]) -> None:
    """A delivery agent takes a pipe that closes early for a failure."""
    for _ in iter(partial(stream.read, _BLOCK), b""):
        pass
