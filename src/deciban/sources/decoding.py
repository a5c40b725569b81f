"""Bytes to text, in runs of whole lines."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from deciban.runtime.errors import DecibanError
from deciban.runtime.threads import split_by
from deciban.sources import block, limits
from deciban.sources.block import Span
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_SAMPLE_BYTES = 4 * limits.MB
# A lone sign such as £ is no evidence of any language, and leaves the guesses within this of each other.
_PRIORS: dict[str | None, float] = {"Windows-1252": 0.0075}


def encoding_of(source: Input, context: ReadContext) -> str:
    source.encoding = source.encoding or context.options.encoding
    if source.encoding is None:
        import chardet

        sample = source.head(min(_SAMPLE_BYTES, 50 * source.size))
        era = chardet.EncodingEra.MODERN_WEB
        guesses = chardet.detect_all(sample, True, encoding_era=era, max_bytes=_SAMPLE_BYTES)
        best = max(guesses, key=lambda g: g["confidence"] + _PRIORS.get(g["encoding"], 0))
        name = codecs.lookup(best["encoding"] or "utf-8").name
        source.encoding = "utf-8" if name in ("ascii", "utf-8-sig") else name
        if source.encoding != "utf-8":
            remedy = context.options.spell("encoding")
            context.note(f"{source.name} was read as {source.encoding}; if that is wrong, give {remedy}")
    return source.encoding


@contextmanager
def decoding(source: Input, context: ReadContext) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        start = getattr(error, "start", 0)
        near = repr(bytes(getattr(error, "object", b"")[max(start - 20, 0) : start + 6]))[1:]
        remedy = f"if it is text, name its encoding, as in {context.options.spell('encoding', 'cp1252')}"
        raise DecibanError(f"{source.name} isn't {source.encoding} text near {near}; {remedy}") from error


def whole_text(source: Input, context: ReadContext, most: int, remedy: str) -> str:
    with decoding(source, context):
        return source.whole(most, remedy).decode(encoding_of(source, context)).removeprefix("\ufeff")


def chunks(
    source: Input, context: ReadContext, size: int = 0, span: Span = None, first_size: int = 0
) -> Iterator[bytes]:
    """UTF-8, cut at line ends. Nothing is mapped into memory, so none of the file stays resident.

    A `span` of a plain UTF-8 file's bytes gives the lines that start inside it.
    """
    size, (first, last) = min(size or block.BLOCK_BYTES, 50 * source.size + 100), span or (0, 0)
    encoding, bom = encoding_of(source, context), codecs.BOM_UTF8
    with source.open() as stream, decoding(source, context):
        is_utf8 = span or (encoding == "utf-8" and b"\n" in stream.peek(1))  # type: ignore[attr-defined]
        reader: IO[Any] = stream if is_utf8 else io.TextIOWrapper(stream, encoding)
        if first:
            stream.seek(first)
            stream.readline()
        most = first_size or size
        while (most := min(most, last - stream.tell()) if span else most) >= 0:
            if is_utf8 and stream.seekable():  # Finding the line's end first saves a copy.
                start = stream.tell()
                end = stream.seek(start + most) + len(_rest_of_line(stream, source))
                chunk: Any = stream.read(end - stream.seek(start))
            else:
                chunk = reader.read(most) + _rest_of_line(reader, source)
            if not chunk:
                return
            source.position = stream.tell() if stream.seekable() else source.position
            yield (chunk if is_utf8 else chunk.encode()).removeprefix(bom)
            bom, most = b"", size


def _rest_of_line(reader: IO[Any], source: Input) -> Any:
    if len(rest := reader.readline(limits.MOST_ROW_BYTES)) >= limits.MOST_ROW_BYTES:
        raise DecibanError(f"{source.name} has a line over the limit of {len(rest) // limits.MB} MB")
    return rest


def count_of(data: bytes, text: str) -> int:
    """Of ASCII `text`. Several times as fast as `bytes.count`, in pieces that stay in the cache."""
    codes, total, last = np.frombuffer(data, np.uint8), 0, len(text) - 1
    for piece in split_by(len(codes) - last, 2**20):
        found = codes[piece] == ord(text[0])
        if last:
            found &= codes[last:][piece] == ord(text[last])
        if last > 1:
            starts = piece.start + np.flatnonzero(found)
            found = np.logical_and.reduce([codes[at:][starts] == ord(text[at]) for at in range(1, last)])
        total += int(np.count_nonzero(found))
    return total


def lines_of(chunk: bytes) -> list[str]:
    """With their ends. Unlike `str.splitlines`, a form feed or U+2028 in a cell is no line end."""
    return io.StringIO(chunk.decode(), newline="").readlines()


def runs_of_lines(source: Input, context: ReadContext, size: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its first line."""
    first = 1
    with decoding(source, context):
        for lines in map(lines_of, chunks(source, context, size)):
            yield first, lines
            first += len(lines)


def first_lines(source: Input, context: ReadContext, size: int, least: int) -> list[str]:
    """About `size` bytes' worth, or more where that makes fewer than `least` lines."""
    lines: list[str] = []
    for _, more in runs_of_lines(source, context, size):
        if len(lines := lines + more) >= least or sum(map(len, more)) > block.BLOCK_BYTES:
            break
    return lines
