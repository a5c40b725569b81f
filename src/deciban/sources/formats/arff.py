"""Weka's ARFF. Its declared types are used."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from deciban.columns.intake import check_width
from deciban.columns.values.patterns import looks_typed
from deciban.runtime.errors import DecibanError
from deciban.sources.block import Block
from deciban.sources.decoding import chunks, decoding, lines_of
from deciban.sources.formats.layout import column_names
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_VALUE = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})(?=\s*+,)|[^,]*+)\s*+,")
_WEIGHT = re.compile(r",\s*+\{[\d.]++\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class _Attribute:
    name: str
    declared: bool  # As words. Numbers and dates are read as any file's are.
    zero: str  # What a sparse row means by leaving it out.
    coded: bool = False  # Its levels look like numbers, so a model must be told that they aren't.


def read_arff(source: Input, context: ReadContext) -> Iterator[Block]:
    lines = _lines(source, context)
    attributes = []
    for number, line in lines:
        if line[:5].lower() == "@data":
            break
        if line[:10].lower() == "@attribute":
            attributes.append(_attribute(line, f"{source.name}, line {number}"))
            check_width(source.name, len(attributes))
    if not attributes:
        raise DecibanError(f"{source.name} declares no @attribute; an ARFF file needs one for each column")
    rows: dict[int, list[str | None]] = {}
    for number, line in lines:
        rows[number] = _row(line, attributes, f"{source.name}, line {number}")
        if len(rows) * len(attributes) >= _BLOCK_CELLS:
            yield _block(rows, attributes, source.name)
            rows = {}
    yield _block(rows, attributes, source.name)


def _lines(source: Input, context: ReadContext) -> Iterator[tuple[int, str]]:
    with decoding(source, context):
        every = (line.strip() for chunk in chunks(source, context) for line in lines_of(chunk))
        yield from ((number, line) for number, line in enumerate(every, 1) if line and line[0] != "%")


def _attribute(line: str, place: str) -> _Attribute:
    found = _ATTRIBUTE.match(line)
    if not found or found[2].lower().startswith("relational"):
        raise DecibanError(
            f"{place}: an @attribute needs a name, and a numeric, nominal, string or date type"
        )
    name, kind = _unquoted(found[1]) or "", found[2]
    if kind[0] == "{":
        levels = [_unquoted(level) or "" for level in _split(kind[1:].rpartition("}")[0])]
        return _Attribute(name, True, levels[0], any(map(looks_typed, levels)))
    return _Attribute(name, kind.lower().startswith("string"), "0")


def _row(line: str, attributes: list[_Attribute], place: str) -> list[str | None]:
    if _WEIGHT.search(line):
        raise DecibanError(f"{place}: a row's weight in braces isn't read; give the weights as a column")
    if line[0] != "{":
        cells = _split(line if "," in line or len(attributes) == 1 else ",".join(line.split()))
        if len(cells) < len(attributes) or any(cells[len(attributes) :]):
            raise DecibanError(
                f"{place} has {len(cells)} values for {len(attributes)} attributes; mend the line"
            )
        return list(map(_unquoted, cells[: len(attributes)]))
    row: list[str | None] = [attribute.zero for attribute in attributes]
    for entry in filter(None, _split(line[1:].removesuffix("}"))):
        index, *value = entry.split(maxsplit=1)
        if not (value and index.isdecimal() and len(index) < 9 and int(index) < len(row)):
            raise DecibanError(
                f"{place}: {entry[:40]!r} isn't an attribute's index and a value; mend the line"
            )
        row[int(index)] = _unquoted(value[0])
    return row


def _split(line: str) -> list[str]:
    cells = _VALUE.findall(line + ",") if "'" in line or '"' in line else line.split(",")
    return [cell.strip() for cell in cells]


def _unquoted(value: str) -> str | None:
    if len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]:
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
    return None if value in ("?", "") else value


def _block(rows: dict[int, list[str | None]], attributes: list[_Attribute], name: str) -> Block:
    names, numbers = column_names([attribute.name for attribute in attributes]), list(rows)
    by_name = dict(zip(names, attributes, strict=True))
    schema = {column: pl.Categorical if by_name[column].coded else pl.String for column in names}
    frame = pl.DataFrame(list(rows.values()), schema, orient="row")
    declared = frozenset(column for column in names if by_name[column].declared)
    return Block(frame, lambda row: f"{name}, line {numbers[row]}", declared)
