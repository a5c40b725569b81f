"""Reading a batch's columns of strings as the same cells are read in a file.

Words, and a few plainly written numbers or dates, are read without importing Polars.
"""

import datetime as dt
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from deciban.columns.batch import Batch
from deciban.columns.column import CodedColumn, Column, ListColumn, warn_of_strays
from deciban.columns.series import FEW_ROWS, PolarsStrings, from_polars
from deciban.columns.spelling import level_name
from deciban.columns.values.readings import WANTED, Conventions, Reading, truths_among
from deciban.columns.values.words import MISSING, NO_VALUE, TRUTHS, not_missing_among, spell_booleans, tidy
from deciban.runtime.errors import DecibanError, warn

_PLAIN_DATE = "[0-9]{4}-[01][0-9]-[0-3][0-9](?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?"
_REMEDY = "convert the column to {}s first, or keep it as words with families={{{!r}: 'categorical'}}"


def read_known(batch: Batch, readings: Mapping[str, Reading], trained: Conventions) -> Batch:
    """`batch` with the strings in these columns read as a model reads them. Other values stay as they are."""
    read: dict[str, Column] = {}
    strings, kinds = {}, {}
    for name, column in batch.with_strings(readings):
        reading = readings[name]
        if reading.kind == "category" and batch.n_rows == 1:  # For speed.
            (cell,) = column.to_list()
            if isinstance(cell, str) and (level := reading.level(cell)) != cell:
                read[name] = ListColumn(name, [level])
        elif reading.kind not in WANTED:
            if (words := _read_words(column, reading)) is not column:
                read[name] = words
        elif plain := _read_plain(column, reading):
            read[name] = ListColumn(name, plain)
        else:
            kinds[name] = reading.kind
            if isinstance(column, ListColumn):
                strings[name] = ListColumn(name, [v if isinstance(v, str) else None for v in column.values])
    if kinds:
        read |= _read_by_census(batch.with_columns(strings), kinds, trained)[1]
    for name, reading in readings.items():
        if reading.truths and name in batch and (column := batch.column(name)).storage in WANTED:
            codes, levels = column.levels()  # True and 1 find "Yes", as "true" and "1" do.
            read[name] = CodedColumn.merging(name, codes, [each and reading.level(each) for each in levels])
    for name in strings:
        pairs = zip(batch.column(name).values, read[name].to_list(), strict=True)
        read[name] = ListColumn(name, [new if isinstance(old, str) else old for old, new in pairs])
    return batch.with_columns(read) if read else batch


def read_new(
    batch: Batch, kinds: Mapping[str, str | None], trained: Conventions
) -> tuple[dict[str, Reading], Batch]:
    """A reading for each of these columns that holds strings, and `batch` so read. None is any kind."""
    readings, undecided = {}, {}
    for name, column in batch.with_strings(kinds):
        if kinds[name] == "text" or column.storage == "tokens":
            readings[name] = Reading("text")
        elif column.storage in WANTED and kinds[name] != "category":  # With a few strings among them.
            readings[name] = Reading(column.storage)
        elif kinds[name] not in WANTED and (words := _as_words(column)):
            readings[name] = words
        else:
            undecided[name] = kinds[name]
    found, read = _read_by_census(batch, undecided, trained) if undecided else ({}, {})
    batch = read_known(batch.with_columns(read), readings, trained)
    return readings | {name: r for name, r in found.items() if r.kind not in ("empty", "missing")}, batch


def read_alone(column: Column) -> Column:
    """A column that is no part of a model, such as the times that put rows in order."""
    return read_new(Batch.of([column]), {column.name: None}, Conventions())[1].column(column.name)


def _read_plain(column: Column, reading: Reading) -> list[Any] | None:
    """The values of a short column, if every string is written unambiguously."""
    with suppress(ValueError, KeyError):
        if len(column) < FEW_ROWS:
            cells = column.to_list()
            # Beside other numbers, 1.500 may prove to be in thousands.
            if reading.style or len(cells) < 3 or not any(str(cell)[-4:-3] == "." for cell in cells):
                return [plain_value(v, reading) if isinstance(v, str) else v for v in cells]
    return None


def plain_value(cell: str, reading: Reading) -> Any:
    if cell in MISSING:
        return None
    if reading.kind == "boolean":
        return TRUTHS[cell.lower()]
    if reading.kind == "date" and re.fullmatch(_PLAIN_DATE, cell):
        return dt.datetime.fromisoformat(cell)
    if reading.kind == "number" and re.fullmatch(r"-?[0-9]{1,18}(?:\.[0-9]+)?", cell):
        return float(cell) if "." in cell and reading.style != "," else int(cell)
    raise ValueError(cell)


def _as_words(column: Column) -> Reading | None:
    """The column's reading, if a sample shows that it holds no numbers, dates or booleans."""
    from deciban.columns.values.patterns import looks_like_date, looks_typed

    codes, values = column.distinct()
    spelled = set(map(_spelled, values[:300]))
    words = spelled - MISSING
    probes = Counter(codes[:: len(codes) // 50 | 1].tolist())
    cells = {_spelled(values[code]): times for code, times in probes.items()}
    present = {cell: times for cell, times in cells.items() if cell.lower() not in NO_VALUE}
    # Dates are often held as categories to save memory, whereas digits that are held so are codes.
    fits = looks_like_date if column.is_categorical else looks_typed
    is_typed = 4 * sum(times for cell, times in present.items() if fits(cell)) >= sum(present.values())
    if column.is_categorical == "unless dates" and is_typed and present:
        return None
    if not column.is_categorical and (is_typed or spell_booleans(words)):
        return None
    if len(values) > max(1000, len(codes) / 2) and sum(cell.count(" ") > 5 for cell in present) > 25:
        return Reading("text")  # Surely prose, which needs no tidying.
    truths = truths_among(words) if min(map(len, words), default=0) > 1 else ()  # Letters may be codes.
    kept = ("NA",) if column.is_categorical and "NA" in spelled else not_missing_among(words)
    return Reading("category", kept=kept, truths=truths)


def _spelled(value: Any) -> str:
    return tidy(value) if isinstance(value, str) else level_name(value) or ""


def _read_words(column: Column, reading: Reading) -> Column:
    """The same object, if no cell changes."""
    if reading.kind == "text":
        texts = column.memo("documents", column.to_list)  # As the tokeniser will ask for them.
        blanks = {row for row, v in enumerate(texts) if type(v) is str and len(v) < 9 and v in MISSING}
        if not blanks:
            return column
        return ListColumn(column.name, [None if row in blanks else text for row, text in enumerate(texts)])
    codes, values = column.distinct()
    if column.is_tidy() and not reading.truths and MISSING.isdisjoint(values):
        return column
    levels = [reading.level(value) if isinstance(value, str) else value for value in values]
    return column if levels == values else CodedColumn.merging(column.name, codes, levels)


def _read_by_census(
    batch: Batch, kinds: Mapping[str, str | None], trained: Conventions
) -> tuple[dict[str, Reading], dict[str, Column]]:
    from deciban.columns.values.cells import Cells
    from deciban.columns.values.census import Census
    from deciban.columns.values.choice import Chooser

    cells, censuses = {}, {name: Census() for name in kinds}
    for name, kind in kinds.items():
        cells[name] = Cells(_as_series(batch.column(name)))
        censuses[name].add(cells[name], str, kind)
    chooser = Chooser(censuses, trained, separator=",", by_hand=True)
    readings, read = {name: chooser.reading(name, kind) for name, kind in kinds.items()}, {}
    for name, ambiguity in chooser.ambiguities.items():
        question = ambiguity.question(name)
        if ambiguity.style is None:
            raise DecibanError(f"{question}; {_REMEDY.format(ambiguity.kind, name)}")
        by_convention = ambiguity.basis == "convention" and re.fullmatch("-?[0-9]+,[0-9]+", ambiguity.cell)
        if by_convention or ambiguity.basis == "thousands":
            warn(f"{question}, and was read as thousands; if that is wrong, convert the column")
    for name, reading in readings.items():
        column = batch.column(name)
        if name in chooser.warnings:
            warn(chooser.warnings[name])
        if reading.kind in ("category", "missing"):  # Later rows may show that "none" is a level.
            read[name] = _read_words(column, reading)
            continue
        values = cells[name].read(reading)
        read[name] = from_polars(name, values)
        if reading.kind in WANTED:
            strays = cells[name].raw.gather(cells[name].strays(values)).str.head(40).unique().sort()
            warn_of_strays(name, strays.to_list(), reading.wanted)
    return readings, read


def _as_series(column: Column) -> Any:
    import polars as pl

    if isinstance(column, PolarsStrings):
        return column.values.cast(pl.String)
    codes, values = column.distinct()
    # Through bytes, because Polars refuses a lone surrogate.
    spelled = [(v if isinstance(v, str) else _spelled(v)).encode(errors="replace") or None for v in values]
    return pl.Series(column.name, spelled, pl.Binary).cast(pl.String).gather(codes)
