"""Splitting a run of delimited lines at once, where each is a plain, whole row."""

from contextlib import suppress
from functools import partial
from math import isnan

import numpy as np
import polars as pl

from deciban.columns.values.patterns import looks_typed
from deciban.columns.values.words import NO_VALUE
from deciban.runtime.threads import split_by
from deciban.sources.block import Block
from deciban.sources.decoding import count_of
from deciban.sources.formats import scanning
from deciban.sources.formats.body import Doubt, TableBody, ends_in_sums
from deciban.sources.formats.dialect import NO_SEPARATOR, CsvDialect


def regular_rows(data: bytes, lines: int, dialect: CsvDialect, body: TableBody) -> Block | None:
    """None where the lines need a closer look. The block doesn't know its place in the file."""
    if data.endswith((b"\n\n", b"\n\r\n")) and body.width > 1:
        lines = count_of(data := data.rstrip(b"\r\n"), "\n") + 1
    usual = dialect == CsvDialect(dialect.separator) != CsvDialect(" ")
    if not (data and usual) or lines * body.width > 2 * len(data):
        return None
    context, names, separator = body.context, body.layout.names, dialect.separator
    # With no header, the columns are yet to take the model's names.
    known = context.plain if body.layout.headers or not context.expected.from_model else {}
    plain = {name: known[name] for name in names if name in known and not _would_parse(name)}
    may_scan = body.width > 1 and scanning.is_worthwhile()
    if may_scan and (scan := scanning.Scan(data, lines, separator, body.width)).n_rows:
        block = _scanned(scan, data, separator, body, plain)
    else:
        # Cells that are to be written back would have to be read a second time.
        frame = _split(data, separator, body, names, plain if context.expected.wants_labels else {})
        block = Block(frame, str) if frame is not None and _is_regular(frame, data, lines, dialect) else None
    if block is None or not _is_data(block.frame, body):
        return None
    spell = partial(_by_polars, data, separator, names, dict.fromkeys(names, pl.String))
    return block if set(block.frame.dtypes) == {pl.String} else block._replace(spell=spell)


def _would_parse(name: str) -> bool:
    """Whether a header that comes again would pass for a row of numbers."""
    return looks_typed(name) or name.lower() in NO_VALUE


def _scanned(
    scan: scanning.Scan, data: bytes, separator: str, body: TableBody, plain: dict[str, str | None]
) -> Block | None:
    names, columns, repeats = body.layout.names, {}, {}
    for place, name in enumerate(names):
        if name in plain and (numbers := scan.numbers(place, plain[name])) is not None:
            columns[name] = numbers
        elif name not in plain and (found := scan.repeats(place)):
            repeats[name] = found = found._replace(distinct=found.distinct.alias(name))
            columns[name] = found.spread(found.distinct)
    if rest := [name for name in names if name not in columns]:
        if (frame := _split(data, separator, body, rest, plain)) is None:
            return None
        columns |= frame.to_dict()
    return Block(
        pl.DataFrame({name: columns[name] for name in names}), str, repeats=repeats, lines=scan.lines()
    )


def _split(
    data: bytes, separator: str, body: TableBody, wanted: list[str], plain: dict[str, str | None]
) -> pl.DataFrame | None:
    """The `wanted` columns, with the `plain` ones as numbers if Polars can read them all so."""
    strings: dict[str, type[pl.DataType]] = dict.fromkeys(wanted, pl.String)
    decimal = "." if separator == "," or b"." in data else ","
    names = [name for name in wanted if plain.get(name, "") in (None, decimal)]
    types = {
        name: pl.Float64 if plain[name] else pl.Int64 for name in names if name not in body.context.marked
    }
    if pl.Int64 in types.values() and _has_leading_zero(data, separator, body.context.codelike):
        types = {name: dtype for name, dtype in types.items() if dtype is not pl.Int64}
    for schema in [strings | types, strings] if types else [strings]:
        with suppress(pl.exceptions.PolarsError):
            frame = _by_polars(data, separator, body.layout.names, schema, decimal)
            if not any(isnan(frame[name].sum()) for name in types if schema[name] is pl.Float64):
                return frame
    return None


def _by_polars(
    data: bytes, separator: str, names: list[str], wanted: dict[str, type[pl.DataType]], decimal: str = "."
) -> pl.DataFrame:
    # Polars would unpack, or strip, lines that start like a compressed file or a byte-order mark.
    lead = data[0] in b"x(\x1f\xef"
    return pl.read_csv(
        (separator * (len(names) - 1) + "x\n").encode() + data if lead else data,
        has_header=False,
        columns=None
        if len(wanted) == len(names)
        else [at for at, name in enumerate(names) if name in wanted],
        separator=separator,
        skip_lines=int(lead),
        schema={name: wanted.get(name, pl.String) for name in names},
        decimal_comma=decimal == ",",
    )


def _has_leading_zero(data: bytes, separator: str, every_cell: bool) -> bool:
    """Whether a cell starts like 01, whose zero parsing would lose. Unless `every_cell`, from a sample."""
    codes = np.frombuffer(data, np.uint8)
    for piece in split_by(len(codes), 2**17)[:: 1 if every_cell else 16]:
        run = codes[piece.start : piece.stop + 2]
        starts = run[:-2] < ord(",")  # Line ends, spaces and quotes, but no decimal mark or minus sign.
        if separator >= ",":
            starts |= run[:-2] == ord(separator)
        starts &= run[1:-1] == ord("0")
        starts &= run[2:] - np.uint8(ord("0")) < 10
        if starts.any():
            return True
    return data[:1] == b"0" and data[1:2].isdigit()


def _is_regular(frame: pl.DataFrame, data: bytes, lines: int, dialect: CsvDialect) -> bool:
    """Whether Polars split the lines as they were meant."""
    quoted, separator = b'"' in data, dialect.separator
    words = [cells for cells in frame if cells.dtype == pl.String and quoted]
    if any(cells.str.starts_with(' "').any() for cells in words):  # Polars takes it for text.
        return False
    if frame[:, -1].null_count() and separator != NO_SEPARATOR:  # Polars pads short lines.
        inside = sum(cells.str.count_matches(separator, literal=True).sum() for cells in words)
        if count_of(data, separator) - inside != len(frame) * (frame.width - 1):
            return False
    return len(frame) > 0 and (quoted or lines == len(frame))


def _is_data(frame: pl.DataFrame, body: TableBody) -> bool:
    """Whether no row is the header again, and the last is no title, total or note."""
    tail = [["" if cell is None else str(cell) for cell in row] for row in frame.tail(10).rows()]
    if not all(map(any, tail)) or body.doubt(tail[-1]) >= Doubt.AT_THE_END or ends_in_sums(frame):
        return False
    header = body.layout.headers[0][: frame.width] if body.layout.headers else []
    named, types = [(place, name) for place, name in enumerate(header) if name.strip()], frame.dtypes
    if not named or any(types[place] != pl.String for place, _ in named):  # A name wouldn't have parsed.
        return True
    # By their ends, because a name may have padding or a byte-order mark before it.
    for place, name in named[:2]:
        if (frame := frame.filter(frame.to_series(place).fill_null("").str.ends_with(name))).is_empty():
            return True
    return body.width == 1
