"""Parquet and Arrow files, which carry their own types."""

from collections.abc import Iterator

import polars as pl

from deciban.columns.intake import check_width
from deciban.sources import limits
from deciban.sources.block import Block, numbered
from deciban.sources.formats.layout import column_names
from deciban.sources.inputs import Input, unreadable
from deciban.sources.options import ReadContext

# Polars reads ahead without bound, so the file is taken in slices of about this many cells.
_SLICE_CELLS = 3_000_000
_PROBE_ROWS = 1000


def read_columnar(
    source: Input, context: ReadContext, span: tuple[int, int] | None = None
) -> Iterator[Block]:
    with unreadable(source.name, "Parquet or Arrow"):
        scan = _scan(source)
        first, end = span or (0, scan.select(pl.len()).collect().item())
        probe = scan.head(_PROBE_ROWS).collect()
        cells_a_row = max(probe.width, int(probe.estimated_size()) // 8 // max(len(probe), 1), 1)
        step = max(_SLICE_CELLS // cells_a_row, 1)
        for start in range(first, max(end, 1), step):
            frame = scan.slice(start, min(step, end - start)).collect()
            source.position = source.size * start // max(end, 1)
            yield Block(frame, numbered(f"{source.name}, row", start + 1), frozenset(frame.columns))


def row_count(source: Input) -> int:
    with unreadable(source.name, "Parquet or Arrow"):
        return int(_scan(source).select(pl.len()).collect().item())


def _scan(source: Input) -> pl.LazyFrame:
    with source.open() as stream:
        parquet, plain = stream.read(4) == b"PAR1", stream.seekable()
    data = source.path.resolve() if plain else source.whole(limits.MOST_WHOLE_BYTES, "unpack it first")
    scan = pl.scan_parquet(data, glob=False) if parquet else pl.scan_ipc(data, glob=False)
    names = scan.collect_schema().names()
    check_width(source.name, len(names))
    scan = scan.rename(dict(zip(names, column_names(names), strict=True)))
    return scan.drop("__index_level_0__", strict=False)  # pandas' row numbers.
