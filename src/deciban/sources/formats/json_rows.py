"""JSON and JSON Lines. Values become cells of text, so that they are typed as a CSV file's are."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from deciban.columns.batch import TEXT
from deciban.columns.intake import check_width
from deciban.columns.values.patterns import looks_typed
from deciban.runtime.errors import DecibanError
from deciban.sources import limits
from deciban.sources.ahead import two_at_once
from deciban.sources.block import Block, numbered
from deciban.sources.decoding import chunks, count_of, decoding, lines_of, whole_text
from deciban.sources.formats.body import sheet_block
from deciban.sources.formats.layout import column_names
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_SPACE = re.compile(r"(?:[\s,]++|(?://|```).*+)*+")  # With comments, and Markdown's fences.
_SURROGATE = re.compile("[\ud800-\udfff]")
_MOST_CELLS = 20_000_000  # In one block. Objects that share no keys would make it rows x rows.


def read_json_lines(source: Input, context: ReadContext) -> Iterator[Block]:
    line, where = 1, f"{source.name}, line"
    for chunk, parse in two_at_once(partial(_by_polars, context), chunks(source, context)):
        if (block := parse()) is not None:
            yield block._replace(place=numbered(where, line))
            line += len(block.frame)
            continue
        with decoding(source, context):
            lines = lines_of(chunk)
        rows = [(n, row) for n, text in enumerate(lines, line) for row in _values(text, source.name, n)]
        if rows or line == 1:  # Only at the start does a run with no rows mean an empty file.
            frame = _frame([row for _, row in rows], source.name, context)
            yield Block(frame, numbered(where, [number for number, _ in rows]))
        line += len(lines)


def _by_polars(context: ReadContext, chunk: bytes) -> Block | None:
    """The fast path. None unless each line is one flat object, and no key is new after the first few."""
    lines = count_of(chunk, "\n") + (not chunk.endswith(b"\n"))
    if lines < 1000 or b"[" in chunk or count_of(chunk, "{") != lines:
        return None
    try:
        keys = (first := pl.scan_ndjson(chunk).collect_schema()).names()
        if lines * len(keys) != count_of(chunk, '":'):
            return None
        block = _with_numbers(chunk, first, context)
    except pl.exceptions.PolarsError:
        return None
    gapped = [key for key, cells in zip(keys, block.frame, strict=True) if cells.null_count()]
    complete = all(count_of(chunk, f"{json.dumps(key)}:") == lines for key in gapped)
    return block if complete and len(block.frame) == lines else None


def _with_numbers(chunk: bytes, first: pl.Schema, context: ReadContext) -> Block:
    """The columns of plain numbers so far are read as such, if the `first` rows and the rest allow it."""
    names, plain = column_names(keys := first.names()), context.plain if context.expected.wants_labels else {}

    def read(types: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
        schema = {key: types.get(name, pl.String) for key, name in zip(keys, names, strict=True)}
        return pl.read_ndjson(chunk, schema=schema).rename(dict(zip(keys, names, strict=True)))

    parsed = [
        n for n, t in zip(names, first.dtypes(), strict=True) if t.is_numeric() and plain.get(n, ",") != ","
    ]
    if types := {name: pl.Float64 if plain[name] else pl.Int64 for name in parsed}:
        with suppress(pl.exceptions.PolarsError):
            return Block(read(types), str, spell=partial(read, {}))
    return Block(read({}), str)


def read_json(source: Input, context: ReadContext) -> Iterator[Block]:
    text = whole_text(source, context, limits.MOST_WHOLE_BYTES, "save it as JSON Lines, which has no limit")
    values = _values(text, source.name, 1)
    rows = _rows_of(values[0]) if len(values) == 1 else values
    if rows and all(isinstance(row, list) for row in rows):
        yield sheet_block(([_cell(value) or "" for value in row] for row in rows), source.name, context)
    else:
        yield Block(_frame(rows, source.name, context), numbered(f"{source.name}, record", 1))


def _values(text: str, name: str, line: int) -> list[Any]:
    values, end = [], 0
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = _DECODER.raw_decode(text, start)
            values.append(value)
    except json.JSONDecodeError as error:
        line += text.count("\n", 0, min(error.pos, len(text.rstrip())))
        near = text[max(error.pos - 20, 0) : error.pos + 10].strip()
        raise DecibanError(f"{name}, line {line} isn't valid JSON near {near!r} ({error.msg})") from None
    except RecursionError:
        raise _too_deep(name) from None
    return values


def _too_deep(name: str) -> DecibanError:
    return DecibanError(f"{name} is nested over the limit of {limits.MOST_JSON_DEPTH} deep; flatten it")


def _rows_of(document: Any) -> list[Any]:
    """A list of rows, perhaps in an envelope; or columns, in the forms that pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(_cell, document["columns"]))
        if all(isinstance(row, list) and len(row) == len(names) for row in document["data"]):
            return [dict(zip(map(str, names), row, strict=True)) for row in document["data"]]
    members = list(document.values())
    lists = [member for member in members if isinstance(member, list)]
    if tables := [member for member in lists if member and isinstance(member[0], dict)]:
        return max(tables, key=len)
    if len(lists) == len(members) and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*members, strict=True)]
    if members and all(isinstance(member, dict) for member in members):
        if _is_by_column(document):
            return [{name: column.get(key) for name, column in document.items()} for key in members[0]]
        return members
    return [document]


def _is_by_column(document: dict[str, dict[str, Any]]) -> bool:
    """Numeric keys number the rows. Failing those, a column is all numbers or all words; a row is mixed."""
    members = list(document.values())
    outer, inner = (all(map(str.isdecimal, keys)) for keys in (document, members[0]))
    if outer or inner:
        return not outer
    typed = [{looks_typed(cell) for cell in member.values() if isinstance(cell, str)} for member in members]
    return {True} in typed and {False} in typed and {True, False} not in typed


def _frame(rows: list[Any], name: str, context: ReadContext) -> pl.DataFrame:
    try:
        flat = [_flat(row if isinstance(row, dict) else {TEXT: row}) for row in rows]
        keys = list(dict.fromkeys(key for row in flat for key in row))
        check_width(name, len(keys))
        if len(keys) * len(flat) > max(_MOST_CELLS, 10 * sum(map(len, flat))):
            raise DecibanError(f"{name} has {len(keys):,} keys, which few rows share; make each a value")
        names = zip(column_names([_cell(key) or "" for key in keys]), keys, strict=True)
        return pl.DataFrame([_column(new, [row.get(key) for row in flat], context) for new, key in names])
    except RecursionError:
        raise _too_deep(name) from None


def _flat(row: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    """{"a": {"b": 1}} is the column a.b."""
    if dict not in map(type, row.values()):
        return row
    if depth >= limits.MOST_JSON_DEPTH:
        raise RecursionError
    inner = ((k, _flat(v, depth + 1) if type(v) is dict else {None: v}) for k, v in row.items())
    return {k if part is None else f"{k}.{part}": cell for k, cells in inner for part, cell in cells.items()}


def _column(name: str, values: list[Any], context: ReadContext) -> pl.Series:
    """Equally long lists of numbers with fractions are vectors. Other lists are the user's own tokens."""
    if list not in map(type, values):
        return pl.Series(name, list(map(_cell, values)), pl.String)
    lists = [v if v is None else list(map(_cell, v if isinstance(v, list) else [v])) for v in values]
    tokens, kind = pl.Series(name, lists, pl.List(pl.String)), str(context.expected.kinds.get(name))
    if kind == "vector" or (kind != "text" and len(set(map(len, filter(None, lists)))) == 1):
        with suppress(pl.exceptions.PolarsError):
            numbers = tokens.cast(pl.List(pl.Float64))
            if kind == "vector" or (numbers.explode() % 1 > 0).any():
                return numbers
    return tokens


def _cell(value: Any) -> str | None:
    if isinstance(value, str):
        return (value if value.isascii() else _SURROGATE.sub("\ufffd", value)) or None
    return None if value is None else json.dumps(value)
