"""Weka's ARFF. Its declared types are used."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import NamedTuple

import polars as pl

from deciban.columns.intake import check_width
from deciban.columns.values.patterns import looks_typed
from deciban.runtime.errors import DecibanError
from deciban.sources.block import Block, numbered
from deciban.sources.decoding import runs_of_lines
from deciban.sources.formats.layout import column_names
from deciban.sources.inputs import Input
from deciban.sources.options import ReadContext

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# An atomic group, since with *+ this never ends before Python 3.11.5.
_BEFORE_COMMENT = re.compile(rf"(?>(?:{_QUOTED}|\w++|[^%]|(?<=\S)%)*)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?!\s|relational)(\{{|\w+)\s*(.*)")
_VALUE = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})(?=\s*+,)|[^,]*+)\s*+,")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's letters for the parts of a date, and strftime's.
_JAVA = "yyyy yy MMMM MMM MM M dd d EEE HH H hh h mm ss SSS a"
_DATE_PARTS = dict(zip(_JAVA.split(), "Y y B b m m d d a H H I I M S 3f p".split(), strict=True))  # noqa: SIM905
_BLOCK_CELLS = 2_000_000


class _Attribute(NamedTuple):
    name: str
    kind: str  # "{" for nominal; or string, date, numeric and the like.
    details: list[str]  # Its levels, or the format of its dates.


def read_arff(source: Input, context: ReadContext) -> Iterator[Block]:
    every = (line for first, lines in runs_of_lines(source, context) for line in enumerate(lines, first))
    bare = ((n, _BEFORE_COMMENT.findall(line)[0] if "%" in line else line) for n, line in every)
    lines = ((number, line.strip()) for number, line in bare if line.strip())
    head = takewhile(lambda line: line[1][:5].lower() != "@data", lines)
    where = f"{source.name}, line"
    attributes = [_attribute(line, f"{where} {n}") for n, line in head if line[:10].lower() == "@attribute"]
    if not attributes:
        raise DecibanError(f"{source.name} declares no @attribute; an ARFF file needs one for each column")
    check_width(source.name, len(attributes))
    names = column_names([attribute.name for attribute in attributes])
    words = frozenset(n for n, a in zip(names, attributes, strict=True) if a.kind in ("{", "string"))
    # What a sparse row means by leaving a value out.
    zeros = [attribute.details[0] if attribute.kind == "{" else "0" for attribute in attributes]
    while True:
        some = dict(islice(lines, most := _BLOCK_CELLS // len(names)))
        rows = [_row(line, zeros, f"{where} {number}") for number, line in some.items()]
        frame = pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")
        yield Block(pl.DataFrame(list(map(_typed, frame, attributes))), numbered(where, list(some)), words)
        if len(some) < most:
            return


def _attribute(line: str, place: str) -> _Attribute:
    if not (found := _ATTRIBUTE.match(line)):
        raise DecibanError(f"{place}: an @attribute needs a name, and a type other than relational")
    details = _split(found[3].rpartition("}")[0] if found[2] == "{" else found[3])
    return _Attribute(_unquoted(found[1]) or "", found[2].lower(), [_unquoted(d) or "" for d in details])


def _row(line: str, zeros: list[str], place: str) -> list[str | None]:
    if line[-1] == "}" and re.search(r",\s*+\{[\d.]++\}$", line):
        raise DecibanError(f"{place}: a row's weight in braces isn't read; give the weights as a column")
    row: list[str | None] = list(zeros)
    if line[0] != "{":
        cells = _split(line) if "," in line or len(row) == 1 else re.findall(rf"{_QUOTED}|\S+", line)
        if len(cells) < len(row) or any(cells[len(row) :]):
            raise DecibanError(f"{place} has {len(cells)} values for {len(row)} attributes; mend the line")
        return list(map(_unquoted, cells[: len(row)]))
    for entry in filter(None, _split(line[1:].removesuffix("}"))):
        index, *value = entry.split(maxsplit=1)
        if not (value and index.isdecimal() and len(index) < 9 and int(index) < len(row)):
            raise DecibanError(f"{place}: {entry[:40]!r} isn't an attribute's index and a value; mend it")
        row[int(index)] = _unquoted(value[0])
    return row


def _split(line: str) -> list[str]:
    cells = _VALUE.findall(line + ",") if "'" in line or '"' in line else line.split(",")
    return [cell.strip() for cell in cells]


def _unquoted(value: str) -> str | None:
    if len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]:
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), value[1:-1])
    return None if value in ("?", "") else value


def _typed(cells: pl.Series, attribute: _Attribute) -> pl.Series:
    """Numbers and dates that aren't as declared stay strings, to be read as any file's are."""
    if attribute.kind in ("{", "string"):  # A model must be told that levels such as 1 and 2 aren't numbers.
        return cells.cast(pl.Categorical) if any(map(looks_typed, attribute.details)) else cells
    if attribute.kind == "date":
        form = re.sub("|".join(_DATE_PARTS), lambda part: "%" + _DATE_PARTS[part[0]], attribute.details[0])
        with suppress(pl.exceptions.PolarsError):
            dtype = pl.Datetime if re.search("%[HI]", form) else pl.Date
            return cells.str.strptime(dtype, form.replace("'", "")) if form else cells
    numbers = (cells.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
    return next((values for values in numbers if values.null_count() == cells.null_count()), cells)
