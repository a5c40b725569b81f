"""Bytes to text, in runs of whole lines."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, AnyStr

import numpy as np

from deciban.runtime.errors import DecibanError
from deciban.runtime.threads import split_by
from deciban.sources import block, limits
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_SAMPLE_BYTES = 4 * limits.MB


def encoding_of(source: Input, context: ReadContext) -> str:
    if source.encoding is None:
        source.encoding = context.options.encoding or _detect(source)
        if source.encoding != "utf-8" and not context.options.encoding:
            remedy = context.options.spell("encoding")
            context.note(f"{source.name} was read as {source.encoding}; if that is wrong, give {remedy}")
    return source.encoding


def _detect(source: Input) -> str:
    import chardet

    sample = source.head(min(_SAMPLE_BYTES, 50 * source.size))
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, encoding_era=chardet.EncodingEra.MODERN_WEB)
    name = codecs.lookup(found["encoding"] or "utf-8").name
    return "utf-8" if name in ("ascii", "utf-8-sig") else name


@contextmanager
def decoding(source: Input, context: ReadContext) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" near {repr(bytes(error.object[max(error.start - 20, 0) : error.end + 5]))[1:]}"
        raise DecibanError(
            f"{source.name} isn't {source.encoding} text{near}; if it is text,"
            f" name its encoding, as in {context.options.spell('encoding', 'cp1252')}"
        ) from error


def whole_text(source: Input, context: ReadContext, most: int, remedy: str) -> str:
    data = source.whole(most, remedy)
    with decoding(source, context):
        return data.decode(encoding_of(source, context)).removeprefix("\ufeff")


def chunks(
    source: Input, context: ReadContext, size: int | None = None, span: tuple[int, int] | None = None
) -> Iterator[bytes]:
    """UTF-8, cut at line ends. Nothing is mapped into memory, so none of the file stays resident.

    A `span` of a plain UTF-8 file's bytes gives the lines that start inside it.
    """
    size, (first, last) = min(size or block.BLOCK_BYTES, 50 * source.size + 100), span or (0, source.size)
    encoding, bom = encoding_of(source, context), codecs.BOM_UTF8
    with source.open() as stream, decoding(source, context):
        is_utf8 = span or (encoding == "utf-8" and b"\n" in stream.peek(1))  # type: ignore[attr-defined]
        text = None if is_utf8 else io.TextIOWrapper(stream, encoding)
        if first:
            stream.seek(first)
            _rest_of_line(stream, source)
        while not span or stream.tell() <= last:
            if text:
                chunk = (text.read(size) + _rest_of_line(text, source)).encode()
            elif stream.seekable():  # Finding the line's end first saves a copy.
                start = stream.tell()
                end = stream.seek(min(start + size, max(last, start))) + len(_rest_of_line(stream, source))
                stream.seek(start)
                chunk = stream.read(end - start)
            else:
                chunk = stream.read(size) + _rest_of_line(stream, source)
            if not chunk:
                return
            if stream.seekable():
                source.position = stream.tell()
            yield chunk.removeprefix(bom)
            bom = b""


def _rest_of_line(stream: IO[AnyStr], source: Input) -> AnyStr:
    rest = stream.readline(limits.MOST_ROW_BYTES)
    if len(rest) >= limits.MOST_ROW_BYTES:
        raise DecibanError(
            f"{source.name} has a line over the limit of {limits.MOST_ROW_BYTES // limits.MB} MB;"
            " a table has one row a line"
        )
    return rest


def count_of(data: bytes, character: str) -> int:
    """Ten times as fast as `bytes.count`, in pieces that stay in the processor's cache."""
    codes = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(codes[piece] == ord(character))) for piece in split_by(len(codes), 2**20))


def lines_of(chunk: bytes) -> list[str]:
    """With their ends. Unlike `str.splitlines`, a form feed or U+2028 in a cell is no line end."""
    return io.StringIO(chunk.decode(), newline="").readlines()


def first_lines(source: Input, context: ReadContext, size: int, least: int) -> list[str]:
    """About `size` bytes' worth, or more where that makes fewer than `least` lines."""
    lines: list[str] = []
    for index, chunk in enumerate(chunks(source, context, size)):
        with decoding(source, context):
            lines += lines_of(chunk)
        if len(lines) >= least or index >= least or len(chunk) > block.BLOCK_BYTES:
            break
    return lines
