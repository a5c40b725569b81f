"""Writing batches of rows: CSV on standard output, or a file in the format that its name gives."""

import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from deciban.cli.output.splicing import spliced
from deciban.columns.values.words import FORMULA_START
from deciban.runtime.errors import DecibanError, listed
from deciban.runtime.file_kinds import DELIMITED, JSON, PARQUET, WORKBOOK, check_replaceable
from deciban.runtime.files import replacing
from deciban.runtime.terminal import printable
from deciban.sources.block import Lines
from deciban.sources.inputs import COMPRESSIONS

# Numbers, and bare signs as labels, can't be formulas.
_HARMLESS = r"^\s*(?:[-+]+|[=@]|[-+] ?[$€£]?[0-9.,' ]+(?:[eE][-+]?[0-9]+)?%?)\s*$"
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ","}
_KINDS = {".parquet": PARQUET, ".xlsx": WORKBOOK, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON}
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767


def output_format(path: str | None) -> tuple[str, str | None]:
    """The format's suffix, and the compression's if there is one. Refuses to lose a file of another kind."""
    name = Path((path or "-").lower())
    compression = name.suffix if name.suffix in COMPRESSIONS else None
    suffix = (Path(name.stem) if compression else name).suffix or ".csv"
    if suffix not in _WRITERS or (compression and suffix in (".xlsx", ".parquet")):
        raise DecibanError(f"can't tell what format to write {path} in; end its name in {listed(_WRITERS)}")
    if path is not None and path != "-":
        opener = import_module(COMPRESSIONS[compression][1]).open if compression else open
        check_replaceable(path, _KINDS.get(suffix, DELIMITED), opener)
    return suffix, compression


class Extended(NamedTuple):
    """Rows whose first columns are written already, in `lines`. No other cell holds a line end."""

    frame: pl.DataFrame
    lines: Lines


def separator_of(path: str | None) -> str | None:
    """None for a format whose cells have types."""
    return _SEPARATORS.get(output_format(path)[0])


def write_table(frames: Iterable[pl.DataFrame | Extended], path: str | None) -> None:
    """There must be at least one frame. A file appears only once it is whole."""
    suffix, compression = output_format(path)
    with ExitStack() as stack:
        if path is None or path == "-":
            sys.stdout.flush()
            stream: IO[bytes] = sys.stdout.buffer
        else:
            stream = stack.enter_context(replacing(path))
        if compression:
            stream = stack.enter_context(import_module(COMPRESSIONS[compression][1]).open(stream, "wb"))
        _WRITERS[suffix](iter(frames), stream)
        stream.flush()


def formulas_in(cells: pl.Series) -> pl.Series:
    """The rows that a spreadsheet would run as formulas."""
    # A formula's first character sorts into one of two ranges, far quicker to test than a pattern.
    if str(cells.min()) >= "A":
        return pl.Series(dtype=pl.UInt32)
    rows = ((cells < ".") | ((cells >= "=") & (cells < "A"))).arg_true()
    rows = rows.filter(cells[rows].cast(pl.Float64, strict=False).is_null())
    suspects = cells[rows]
    return rows.filter(suspects.str.contains(f"^{FORMULA_START}") & ~suspects.str.contains(_HARMLESS))


def _escaped(cells: pl.Series) -> pl.Series:
    """With an apostrophe before each formula."""
    return cells.clone().scatter(rows, "'" + cells[rows]) if len(rows := formulas_in(cells)) else cells


def _flat(cells: pl.Series) -> pl.Series:
    """For formats whose cells hold one plain value."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        spell = partial(json.dumps, ensure_ascii=False, default=str) if cells.dtype.is_nested() else str
        return pl.Series(cells.name, [v if v is None else spell(v) for v in cells.to_list()], pl.String)
    return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells


def _delimited(frames: Iterator[pl.DataFrame | Extended], stream: IO[bytes], separator: str) -> None:
    for index, rows in enumerate(frames):
        frame, lines = rows if isinstance(rows, Extended) else (rows, None)
        if not index:
            names = _escaped(pl.Series(frame.columns))
            _send(
                pl.DataFrame(schema=names.to_list()).write_csv(separator=separator).encode(),
                stream,
                separator,
            )
        cells, text = map(_flat, frame.get_columns()[lines.width if lines else 0 :]), io.BytesIO()
        frame = pl.DataFrame([_escaped(column) if column.dtype == pl.String else column for column in cells])
        frame.write_csv(text, include_header=False, separator=separator)
        _send(spliced(lines, text.getvalue(), separator) if lines else text.getbuffer(), stream, separator)


def _send(text: bytes | memoryview, stream: IO[bytes], keep: str = "") -> None:
    """Not through Polars, whose errors wouldn't tell a closed pipe from a full disk."""
    stream.write(printable(str(text, "utf-8"), "\n" + keep).encode() if stream.isatty() else text)


def _json_lines(frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    for frame in frames:
        _send(_as_json_lines(frame).getbuffer(), stream)


def _as_json_lines(frame: pl.DataFrame) -> io.BytesIO:
    text = io.BytesIO()
    frame.with_columns(_flat(cells) for cells in frame if cells.dtype == pl.Binary).write_ndjson(text)
    return text


def _json(frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    lead = b"[\n"
    for frame in frames:
        if len(frame):
            stream.write(lead + _as_json_lines(frame).getvalue()[:-1].replace(b"\n", b",\n"))
            lead = b",\n"
    stream.write(b"\n]\n" if lead == b",\n" else b"[]\n")


def _parquet(frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    """By way of pieces on disk, because Polars can't be handed batches one by one."""
    with tempfile.TemporaryDirectory(prefix="deciban-") as folder:
        pieces = []
        for index, frame in enumerate(frames):
            frame.write_parquet(path := Path(folder, f"{index}.parquet"), compression="lz4", statistics=False)
            pieces.append(pl.scan_parquet(path, glob=False))
        try:
            pl.concat(pieces, how="vertical_relaxed").sink_parquet(stream)
        except pl.exceptions.PolarsError as error:
            raise DecibanError(
                f"can't write Parquet ({str(error).splitlines()[0]}); write CSV instead"
            ) from error


def _workbook(frames: Iterator[pl.DataFrame], stream: IO[bytes]) -> None:
    import xlsxwriter

    settings = dict.fromkeys(["constant_memory", "nan_inf_to_errors", "remove_timezone", "use_zip64"], True)
    first = next(frames)
    with tempfile.TemporaryDirectory(prefix="deciban-") as folder:
        book = xlsxwriter.Workbook(stream, {**settings, "tmpdir": folder})
        sheet, written = book.add_worksheet("predictions"), 0
        # Otherwise a string could be taken for a formula or a link.
        sheet.add_write_handler(str, lambda _, *cell: sheet.write_string(*cell))
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, first.columns, book.add_format({"bold": True}))
        _set_columns(book, sheet, first)
        for frame in chain([first], frames):
            frame = pl.DataFrame(list(map(_for_sheet, frame)))
            _check_fit(frame, written)
            for written, row in enumerate(frame.iter_rows(), written + 1):  # noqa: B020
                sheet.write_row(written, 0, row)
        book.close()


def _for_sheet(cells: pl.Series) -> pl.Series:
    """A spreadsheet keeps fifteen digits of a number."""
    too_long = cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 1e15).any()
    return cells.cast(pl.String) if too_long else _flat(cells)


def _set_columns(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    layouts = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
    for place, (name, dtype) in enumerate(list(frame.schema.items())[:_SHEET_COLUMNS]):
        layout = layouts.get(dtype.base_type(), "")
        width = min(max(len(name), len(layout), 10) + 2, 40)
        sheet.set_column(place, place, width, book.add_format({"num_format": layout}) if layout else None)


def _check_fit(frame: pl.DataFrame, written: int) -> None:
    longest = [cells.str.len_chars().max() or 0 for cells in frame if cells.dtype == pl.String]
    for size, most, what in (
        (written + len(frame), _SHEET_ROWS, "rows"),
        (frame.width, _SHEET_COLUMNS, "columns"),
        (max(longest, default=0), _SHEET_CELL, "characters in a cell"),
    ):
        if size > most:  # type: ignore[operator]
            raise DecibanError(f"a spreadsheet holds at most {most:,} {what}; write CSV or Parquet instead")


_WRITERS: dict[str, Callable[[Iterator[Any], IO[bytes]], None]] = {
    **{suffix: partial(_delimited, separator=mark) for suffix, mark in _SEPARATORS.items()},
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".xlsx": _workbook,
}
