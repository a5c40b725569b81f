"""Delimited text. Each regular run of lines is split at once, and the csv module splits the rest."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice, pairwise
from typing import NamedTuple

from deciban.columns.intake import check_width
from deciban.runtime.errors import DecibanError
from deciban.sources import block, limits
from deciban.sources.ahead import two_at_once
from deciban.sources.block import Block, Span
from deciban.sources.decoding import chunks, count_of, decoding, encoding_of, first_lines, lines_of
from deciban.sources.formats import scanning
from deciban.sources.formats.body import TableBody
from deciban.sources.formats.dialect import SAMPLE_BYTES, CsvDialect, find_dialect, unescaped
from deciban.sources.formats.layout import find_layout
from deciban.sources.formats.regular import regular_rows
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)?")
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*')
_MOST_ROW_LINES = 5_000_000
_SLOW_CELLS = 500_000  # Rows as Python lists take twenty times the memory, so fewer are made at once.


class _Run(NamedTuple):
    data: bytes
    first_line: int
    lines: int
    is_last: bool


def read_delimited(source: Input, context: ReadContext, span: Span = None) -> Iterator[Block]:
    """With a `span` of bytes, only the rows that start in it; their line numbers are then not known."""
    dialect, body, size = _inspect(source, context)
    first = body.layout.first_line
    # The first block is read as strings, which is slow, to find the columns of plain numbers.
    # It also shows whether an unnamed column is empty, and for that it must be full.
    first_size = size // 32 if context.gathers and source.size > size and not body.layout.spare else size
    pieces = map(unescaped, chunks(source, context, size, span, first_size))
    scanning.announce(source.size)
    runs = _whole_rows(pieces, first if span and span[0] else 1, first, dialect, source.name)
    to_the_end = span is None or span[1] >= source.size
    most = _SLOW_CELLS // max(body.width, 10)
    for (data, line, lines, is_last), parse in two_at_once(
        lambda run: regular_rows(run.data, run.lines, dialect, body), runs
    ):
        with decoding(source, context):
            if not body.held and (rows := parse()) is not None:
                line_of = _line_finder(data, line, dialect) if lines > len(rows.frame) else line.__add__
                yield body.placed(rows, line_of)
                continue
            records = dialect.records(lines_of(data), line, body.width)
            while len(some := list(islice(records, most))) == most:
                yield body.take(some, last=False)
            yield body.take(some, last=to_the_end and is_last)
    if not to_the_end and (body.held or dialect.last_row_end(data) < len(data)):
        raise DecibanError(f"{source.name} can't be cut where it was, in the middle of a row")


def _whole_rows(
    pieces: Iterator[bytes], line: int, first: int, dialect: CsvDialect, name: str
) -> Iterator[_Run]:
    """Runs of rows from line `first` on. There is at least one."""
    data = b""
    for piece, coming in pairwise(chain(pieces, [b""])):
        start = 0
        while line < first and start < len(piece):
            start, line = _LINE.match(piece, start).end(), line + 1  # type: ignore[union-attr]
        data += piece[start:]
        end = dialect.last_row_end(data) if coming else len(data)
        rows, data = data[:end], data[end:]
        if rows or not coming:
            lines = count_of(rows, "\n") + (not rows.endswith(b"\n"))
            yield _Run(rows, line, lines, not coming)
            line += lines
        if len(data) > limits.MOST_ROW_BYTES or count_of(data, "\n") > _MOST_ROW_LINES:
            raise DecibanError(f"{name}, line {line}: a quote opens, and runs past a row's limit; close it")


def can_be_cut(source: Input, context: ReadContext) -> bool:
    """Whether it is plain UTF-8 whose first lines, at least, are each one row."""
    with source.open() as stream:
        start = stream.read(SAMPLE_BYTES).split(b"\n")[:-1]
        plain = stream.seekable() and encoding_of(source, context) == "utf-8"
    return plain and len(start) > 1 and not any(line.count(b'"') % 2 for line in start)


def _inspect(source: Input, context: ReadContext) -> tuple[CsvDialect, TableBody, int]:
    """How the cells are separated, where the rows start, and how many bytes of them make a block."""
    skip = context.options.skip
    lines = first_lines(source, context, SAMPLE_BYTES, least=skip + 20)[skip:]
    lines = lines_of(unescaped("".join(lines).encode()))
    check_width(source.name, 1 + max((line.count(mark) for line in lines[:1] for mark in ",;\t"), default=0))
    if hint := lines and _EXCEL_HINT.fullmatch(lines[0]):
        dialect, lines, skip = CsvDialect(hint[1]), lines[1:], skip + 1
    else:
        dialect = find_dialect(lines, context)
    layout = find_layout(dialect.sample(lines, skip + 1), source.name, context, dialect.separator)
    cell_bytes = sum(map(len, lines)) / len(lines) / len(layout.names)
    size = int(block.BLOCK_BYTES * min(max(cell_bytes, 2) / 6, 1))  # A cell takes 16 bytes, however short.
    return dialect, TableBody(layout, source.name, context, dialect.separator), size


def _line_finder(data: bytes, line: int, dialect: CsvDialect) -> Callable[[int], int]:
    starts = cache(lambda: [start for start, _ in dialect.records(lines_of(data), line)])
    return lambda row: starts()[min(row, len(starts()) - 1)]
