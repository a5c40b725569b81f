"""Delimited text. Polars splits each regular run of lines, and the csv module splits the rest."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count, islice
from math import isnan
from typing import TypeAlias

import numpy as np
import polars as pl

from deciban.columns.intake import check_width
from deciban.runtime.errors import DecibanError
from deciban.runtime.threads import split_by
from deciban.sources import block, limits
from deciban.sources.ahead import in_background, read_ahead
from deciban.sources.block import Block
from deciban.sources.decoding import chunks, count_of, decoding, encoding_of, first_lines, lines_of
from deciban.sources.formats.body import TableBody
from deciban.sources.formats.dialect import NO_SEPARATOR, SAMPLE_BYTES, CsvDialect, OpenQuote, find_dialect
from deciban.sources.formats.layout import SAMPLE_ROWS, Record, find_layout
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_Parsed: TypeAlias = tuple[pl.DataFrame, int, int]  # Rows, and the lines and bytes that they took.

_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)?")
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[,;\s]*')
_CONTROLS = re.compile("[\0-\x08\x0e-\x1a]")
_MOST_ROW_LINES = 5_000_000
_SLOW_LINES = 50_000  # Rows as Python lists take twenty times the memory, so fewer are made at once.


def read_delimited(
    source: Input, context: ReadContext, span: tuple[int, int] | None = None
) -> Iterator[Block]:
    """With a `span` of bytes, only the rows that start in it; their line numbers are then not known."""
    dialect, body, size = _inspect(source, context)
    line, carried = body.layout.first_line if span and span[0] else 1, b""
    pieces = read_ahead(chunks(source, context, size, span))
    to_the_end = span is None or span[1] >= source.size
    waiting = deque(islice(pieces, 2))
    guessed = None  # The next chunk, parsed on the guess that it starts at the start of a row.
    while waiting:
        closes = not carried or _gather_quoted(carried, waiting, pieces, f"{source.name}, line {line}")
        data = carried + waiting.popleft()
        waiting.extend(islice(pieces, not waiting))
        start = 0
        while line < body.layout.first_line and start < len(data):
            start, line = _LINE.match(data, start).end(), line + 1  # type: ignore[union-attr]
        last = to_the_end and not waiting
        parse: Callable[[], _Parsed | None] = partial(_whole_rows, data[start:], dialect, body, last)
        if guessed and not (carried or start or last):
            parse = guessed
        # Polars leaves cores idle at the start and end of each chunk, so two chunks are under way at once.
        guess_ahead = waiting and line > body.layout.first_line and not carried
        guessed = (
            in_background(partial(_whole_rows, waiting[0], dialect, body, False)) if guess_ahead else None
        )
        with decoding(source, context):
            split = partial(_split, parse=parse) if closes else partial(_by_python, closes=False)
            blocks, lines, carried = split(data[start:], line, dialect, body, last)
            yield from blocks
        line += lines
    if not to_the_end and (carried or body.held):
        raise DecibanError(f"{source.name} can't be cut where it was, in the middle of a row")


def _gather_quoted(carried: bytes, waiting: deque[bytes], pieces: Iterator[bytes], place: str) -> bool:
    """Join the chunks that a row in quotes runs on into. False if the file has no quote left to close it."""
    size, lines = len(carried), count_of(carried, "\n")
    for seen in count():
        if size > limits.MOST_ROW_BYTES or lines > _MOST_ROW_LINES:
            raise DecibanError(
                f"{place}: a quote opens, and doesn't close within the limit for a row; mend the line"
            )
        waiting.extend(islice(pieces, seen >= len(waiting)))
        if seen >= len(waiting):
            break
        size, lines = size + len(waiting[seen]), lines + count_of(waiting[seen], "\n")
        # Taking at least as much again keeps a huge cell from being split many times over.
        if b'"' in waiting[seen] and size >= 2 * len(carried):
            break
    quoted = [index for index, chunk in enumerate(islice(waiting, seen + 1)) if b'"' in chunk]
    if quoted:
        waiting.appendleft(b"".join([waiting.popleft() for _ in range(quoted[-1] + 1)]))
    return bool(quoted) or b'"' not in carried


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
    sample = "".join(lines[:SAMPLE_ROWS])[:10_000]
    if len(_CONTROLS.findall(sample)) > 10 + len(sample) // 10:
        raise DecibanError(f"{source.name} isn't a table in a format known here; save it as CSV or Parquet")
    check_width(source.name, 1 + max((line.count(mark) for line in lines[:1] for mark in ",;\t"), default=0))
    if hint := lines and _EXCEL_HINT.fullmatch(lines[0]):
        dialect, lines, skip = CsvDialect(hint[1]), lines[1:], skip + 1
    else:
        dialect = find_dialect(lines, context)
    layout = find_layout(dialect.sample(lines, skip + 1), source.name, context)
    cell_bytes = sum(map(len, lines)) / len(lines) / len(layout.names)
    size = int(block.BLOCK_BYTES * min(max(cell_bytes, 2) / 6, 1))  # A cell takes 16 bytes, however short.
    return dialect, TableBody(layout, source.name, context, dialect.separator), size


def _whole_rows(data: bytes, dialect: CsvDialect, body: TableBody, last: bool) -> _Parsed | None:
    end = _last_row_end(data)
    if last and end == len(data):
        end = _before_blank_lines(data)
    regular = _by_polars(data[:end], dialect, body) if end and not dialect.wrapped else None
    return regular and (*regular, end)


def _split(
    data: bytes,
    line: int,
    dialect: CsvDialect,
    body: TableBody,
    last: bool,
    parse: Callable[[], _Parsed | None],
) -> tuple[list[Block], int, bytes]:
    """Blocks, the number of lines that they took, and the start of a row that ends in the next chunk."""
    if not body.held and (regular := parse()):
        frame, lines, end = regular
        line_of = _line_finder(data[:end], line, dialect) if lines > len(frame) else line.__add__
        whole = body.block(frame, line_of)
        if last and data[end:].strip():
            more, rest, _ = _by_python(data[end:], line + lines, dialect, body, last)
            return [whole, *more], lines + rest, b""
        return [whole], lines, data[end:]
    return _by_python(data, line, dialect, body, last)


def _has_leading_zero(data: bytes, separator: str, every_cell: bool) -> bool:
    """Whether a cell starts like 01, whose zero parsing would lose. Unless `every_cell`, from a sample."""
    codes = np.frombuffer(data, np.uint8)
    for piece in split_by(len(codes), 2**17)[:: 1 if every_cell else 16]:
        run = codes[piece.start : piece.stop + 2]
        # Line ends, quotes and most separators lie below the minus sign; digits and the point, above.
        starts = run[:-2] < ord("-")
        if separator >= "-":
            starts |= run[:-2] == ord(separator)
        starts &= run[1:-1] == ord("0")
        starts &= run[2:] - np.uint8(ord("0")) < 10
        if starts.any():
            return True
    return data[:1] == b"0" and data[1:2].isdigit()


def _last_row_end(data: bytes) -> int:
    """The last line end outside quotes, if quotes come in pairs; 0 if there is none near the end."""
    end, odd = len(data), b'"' in data and count_of(data, '"') % 2
    for _ in range(100):
        if not odd:
            return end
        start = data.rfind(b"\n", 0, data.rfind(b'"', 0, end)) + 1
        end, odd = start, odd ^ data.count(b'"', start, end) % 2
    return 0


def _before_blank_lines(data: bytes) -> int:
    tail = data[-4096:]
    return data.find(b"\n", len(data) - len(tail) + len(tail.rstrip())) + 1 or len(data)


def _by_polars(data: bytes, dialect: CsvDialect, body: TableBody) -> tuple[pl.DataFrame, int] | None:
    """The rows and the number of lines, if each row is a plain, whole one."""
    lines = count_of(data, "\n") + (not data.endswith(b"\n"))
    if lines * body.width > 2 * len(data) or dialect.separator == " ":
        return None
    # Polars would unpack, or strip, lines that start like a compressed file or a byte-order mark.
    lead = data[0] in b"x(\x1f\xef"
    text = (dialect.separator * (body.width - 1) + "x\n").encode() + data if lead else data
    strings: dict[str, type[pl.DataType]] = dict.fromkeys(body.layout.names, pl.String)
    decimal = "." if dialect.separator == "," or b"." in data else ","
    plain = body.plain_columns(decimal)
    if pl.Int64 in plain.values() and _has_leading_zero(data, dialect.separator, body.context.codelike):
        plain = {name: dtype for name, dtype in plain.items() if dtype is not pl.Int64}
    read = partial(pl.read_csv, text, has_header=False, skip_lines=int(lead), separator=dialect.separator)
    for schema in [strings | plain, strings] if plain else [strings]:
        try:
            frame = read(schema=schema, decimal_comma=decimal == ",")
        except pl.exceptions.PolarsError:
            continue
        if not any(isnan(frame[name].sum()) for name in plain if schema[name] is pl.Float64):
            return (frame, lines) if len(frame) and _is_regular(frame, data, lines, dialect, body) else None
    return None


def _is_regular(frame: pl.DataFrame, data: bytes, lines: int, dialect: CsvDialect, body: TableBody) -> bool:
    quoted, separator = b'"' in data, dialect.separator
    words = [cells for cells in frame if cells.dtype == pl.String]
    if quoted and any(cells.str.starts_with(' "').any() for cells in words):  # Polars takes it for text.
        return False
    if quoted and b"\\" in data and re.search(rb'\\"[^"\r\n%s]' % re.escape(separator.encode()), data):
        return False  # Quotes escaped with a backslash.
    if not any(cell is not None and str(cell).strip() for cell in frame.row(-1)[body.width > 2 :]):
        return False  # It may be a title or a note.
    if frame.to_series(body.width - 1).null_count() and separator != NO_SEPARATOR:  # Polars pads short lines.
        inside = sum(cells.str.count_matches(separator, literal=True).sum() for cells in words if quoted)
        if count_of(data, separator) - inside != len(frame) * (body.width - 1):
            return False
    # A header that came again would have failed to parse as numbers.
    return (len(words) < body.width or not body.repeats_header(frame)) and (quoted or lines == len(frame))


def _line_finder(data: bytes, line: int, dialect: CsvDialect) -> Callable[[int], int]:
    starts = cache(lambda: [start for start, _ in dialect.records(lines_of(data), line)])
    return lambda row: starts()[min(row, len(starts()) - 1)]


def _by_python(
    data: bytes, line: int, dialect: CsvDialect, body: TableBody, last: bool, closes: bool = True
) -> tuple[list[Block], int, bytes]:
    if data.isspace() and body.width > 1 and not last:
        return [], count_of(data, "\n"), b""
    lines = lines_of(data)
    used, blocks = len(lines), []
    records: list[Record] = []
    try:
        for record in dialect.records(lines, line, body.width, last or not closes):
            if record[1] or body.width == 1:
                records.append(record)
            if len(records) * body.width >= 10 * _SLOW_LINES or len(records) >= _SLOW_LINES:
                blocks.append(body.take(records, last=False))
                records = []
    except OpenQuote as quote:
        used = quote.line
    return [*blocks, body.take(records, last)], used, "".join(lines[used:]).encode()
