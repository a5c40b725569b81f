"""Parquet and Arrow files, which carry their own types."""

import os
import re
from collections.abc import Iterator

import polars as pl

from deciban.columns.intake import check_width
from deciban.sources import limits
from deciban.sources.block import Block, Span, numbered
from deciban.sources.formats.layout import column_names
from deciban.sources.inputs import Input, unreadable
from deciban.sources.options import ReadContext

# Polars reads ahead without bound, so the file is taken in slices of about this many cells.
_SLICE_CELLS = 3_000_000
_PROBE_ROWS = 1000


def read_columnar(source: Input, context: ReadContext, span: Span = None) -> Iterator[Block]:
    scan, n_rows = scanned(source)
    first, end = span or (0, n_rows)
    with unreadable(source.name, "Parquet or Arrow"):
        step = max(n_rows if context.gathers else _SLICE_CELLS // _cells_a_row(scan), 1)
        for start in range(first, max(end, 1), step):
            frame = scan.slice(start, min(step, end - start)).collect()
            source.position = source.size * start // max(end, 1)
            yield Block(frame, numbered(f"{source.name}, row", start + 1), frozenset(frame.columns))


def _cells_a_row(scan: pl.LazyFrame) -> int:
    """A long cell counts as several."""
    probe = scan.head(_PROBE_ROWS).collect()
    return max(probe.width, int(probe.estimated_size()) // 8 // max(len(probe), 1), 1)


def scanned(source: Input) -> tuple[pl.LazyFrame, int]:
    """The table, and how many rows it has."""
    with source.open() as stream:
        start, plain = stream.read(4), stream.seekable()
    data = source.path.resolve() if plain else source.whole(limits.MOST_WHOLE_BYTES, "unpack it first")
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")  # Or it panics at +05:30.
    with unreadable(source.name, "Parquet or Arrow"):
        read = {b"PAR1": pl.scan_parquet, b"ARRO": pl.scan_ipc}.get(start)
        scan = read(data, glob=False) if read else pl.read_ipc_stream(data).lazy()  # type: ignore[operator]
        schema = scan.collect_schema()
        check_width(source.name, len(schema))
        scan = scan.rename(dict(zip(schema, names := column_names(schema.names()), strict=True)))
        for name, dtype in zip(names, schema.dtypes(), strict=True):
            if zone := re.fullmatch(r"([-+]\d\d):(\d\d)", getattr(dtype, "time_zone", None) or ""):
                utc = pl.col(name).to_physical().cast(pl.Datetime(dtype.time_unit))  # type: ignore[union-attr]
                scan = scan.with_columns(utc.dt.offset_by(f"{zone[1]}h{zone[2]}m"))
        # pandas keeps its row numbers in a column.
        return scan.drop("__index_level_0__", strict=False), scan.select(pl.len()).collect().item()
