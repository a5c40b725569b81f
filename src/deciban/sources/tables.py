"""Reading a user's file as it is."""

import os
from collections.abc import Iterable, Mapping
from typing import Literal, get_args

import polars as pl

from deciban.columns.kinds import Kind
from deciban.runtime.errors import DecibanError, unknown
from deciban.runtime.files import PathLike
from deciban.sources.options import Expected, Options
from deciban.sources.stream import TableStream


def read_table(
    source: PathLike | Iterable[PathLike],
    *,
    target: str | None = None,
    kinds: Mapping[str, Kind] | None = None,
    header: bool | None = None,
    skip: int = 0,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
    ragged: Literal["keep", "skip"] | None = None,
    sheet: str | None = None,
    exact_labels: bool = False,
) -> pl.DataFrame:
    """A table from a file, a glob, a folder, "-" for standard input, or a list of those.

    It reads CSV with any usual separator, Excel, Parquet, Arrow, JSON, JSON Lines and ARFF, compressed or
    not. A folder with a subfolder of documents for each class gives the columns `text` and `label`.

    `target` names the column of labels, which keep their spelling; those that differ only in case are
    joined, unless `exact_labels`. `kinds` fixes columns' types: give a model's `kinds_` to read new rows as
    its training rows were read. The rest settle what the file leaves open: whether it has a `header`, how
    many lines to `skip` above it, and whether to keep or skip `ragged` lines.
    """
    paths = (
        [source]
        if isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)
        else list(source)
    )
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise DecibanError("read_table takes a path, a glob, or a list of those")
    for kind in (kinds or {}).values():
        if kind not in get_args(Kind):
            raise unknown("kind", kind, get_args(Kind))
    options = Options(header, skip, separator, encoding, decimal, dates, ragged, sheet, exact_labels)
    stream = TableStream([os.fspath(path) for path in paths], options, Expected(kinds or {}, target))
    frame = stream.read()
    if target is not None:
        frame = frame.rename({stream.target: target})
    blank = [column.cast(pl.String) for column in frame if column.dtype == pl.Null]
    return frame.with_columns(blank) if blank else frame
