"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import fastexcel
import polars as pl

from deciban.columns.spelling import loose
from deciban.runtime.errors import DecibanError, unknown
from deciban.sources import limits
from deciban.sources.block import Block
from deciban.sources.formats.body import sheet_block
from deciban.sources.inputs import Input, unreadable
from deciban.sources.options import ReadContext

_NO_DAY_OR_NO_TIME = r"^1899-12-31 ([0-9:.]+)$|^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$"
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,200}>')


def read_workbook(source: Input, context: ReadContext) -> Iterator[Block]:
    with unreadable(source.name, "a workbook"):
        if source.members:
            _check_size(source)
        book = fastexcel.read_excel(source.path.read_bytes())
        sheet, cells = _chosen_sheet(book, context)
        if len(book.sheet_names) > 1 and not context.options.sheet:
            context.note(
                f"{source.name}: read sheet {sheet!r}; for another, give {context.options.spell('sheet')}"
            )
        cells = _with_all_digits(cells, _load(book, sheet, "float"))
    rows = cells.select(pl.all().fill_null("").str.replace(_NO_DAY_OR_NO_TIME, "$1$2")).iter_rows()
    yield sheet_block([(number, list(row)) for number, row in enumerate(rows, 1)], source.name, context)


def _load(book: Any, sheet: str, dtype: str) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars())


def _chosen_sheet(book: Any, context: ReadContext) -> tuple[str, pl.DataFrame]:
    """The one named; or else the first that has the expected columns, or that is no mere cover sheet."""
    names: list[str] = book.sheet_names
    if wanted := context.options.sheet:
        sheet = next((name for name in names if loose(name) == loose(wanted)), None)
        if sheet is None:
            raise unknown("sheet", wanted, names)
        return sheet, _load(book, sheet, "string")
    expected, sheets = set(map(loose, context.expected.names)), {}
    for name in names:
        cells = sheets[name] = _load(book, name, "string")
        shared = expected & {loose(cell) for row in cells.head(40).iter_rows() for cell in row if cell}
        if len(shared) * 2 > len(expected) and cells.width > 1:
            return name, cells
    sizes = {name: sum(column.count() for column in cells) for name, cells in sheets.items()}
    sheet = next(name for name in names if sizes[name] * 5 >= max(sizes.values()))
    return sheet, sheets[sheet]


def _with_all_digits(text: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """Restores the digits that fastexcel drops when it gives a number as text, to nine places."""
    columns = []
    for cells, exact in zip(text, numbers, strict=True):
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(rounded, cells))
    return pl.DataFrame(columns)


def _check_size(source: Input) -> None:
    """The reader holds a sheet whole, with room for every cell up to the last that is filled."""
    with zipfile.ZipFile(source.path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > min(limits.MOST_WHOLE_BYTES, source.most_unpacked):
            raise DecibanError(
                f"{source.name} unpacks to {unpacked // limits.MB:,} MB, over the limit; save it as CSV"
            )
        for name in source.members:
            if "/worksheets/" in name and name.endswith(".xml"):
                with archive.open(name) as sheet:
                    _check_extent(source, sheet)


def _check_extent(source: Input, sheet: IO[bytes]) -> None:
    piece = sheet.read(limits.MB)
    if (stated := _EXTENT.search(piece)) and _area(stated[1], stated[2]) <= limits.MOST_SHEET_CELLS:
        return
    column, row = b"A", b"1"  # The stated extent includes empty, formatted cells, so find the filled ones.
    while piece:
        for letters, row in _FILLED_CELL.findall(piece):  # noqa: B007
            column = max(column, letters, key=lambda name: (len(name), name))
        if _area(column, row) > limits.MOST_SHEET_CELLS:
            raise DecibanError(
                f"{source.name} has cells as far as {(column + row).decode()}, over the limit of"
                f" {limits.MOST_SHEET_CELLS:,} cells in a sheet; delete stray cells, or save it as CSV"
            )
        piece = sheet.read(limits.MB)


def _area(column: bytes, row: bytes) -> int:
    return int(row) * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(column)))
