"""A run of a file's rows, as it spelled them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import polars as pl

from deciban.columns.values.spellings import Repeats
from deciban.runtime.arrays import Ints

Span: TypeAlias = tuple[int, int] | None  # Of a text file's bytes, or a Parquet file's rows.

# Smaller blocks spend their time in calls to Polars; larger ones fall out of the processor's cache.
BLOCK_BYTES = 8 * 2**20


class Lines(NamedTuple):
    """The text of some rows of CSV."""

    data: bytes
    width: int
    starts: Ints  # Of each row, and then the end of the last.
    idle_quotes: Ints  # The places of those around cells that need none.

    def part(self, first: int, n_rows: int) -> "Lines":
        return self._replace(starts=self.starts[first : first + n_rows + 1])


class Block(NamedTuple):
    """`place(row)` says where a row stands, as "a.csv, line 7".

    The types of string columns are yet to be decided, unless the file has `declared` them.
    """

    frame: pl.DataFrame
    place: Callable[[int], str]
    declared: frozenset[str] = frozenset()
    headerless: bool = False
    # Columns that tell the rows apart, shown beside the answers in place of `frame`.
    caption: pl.DataFrame | None = None
    separator: str | None = None
    repeats: Mapping[str, Repeats] = {}  # Of the columns where the reader has found them.
    lines: Lines | None = None  # If the frame's first columns are just their cells.
    spell: Callable[[], pl.DataFrame] | None = None  # Reads those as strings, if some were read as numbers.

    def as_written(self) -> "Block":
        """With no cell parsed."""
        if self.spell is None:
            return self
        pairs = zip(self.spell(), self.frame, strict=False)
        cells = [written.alias(read.name) for written, read in pairs if read.dtype != pl.String]
        return self._replace(frame=self.frame.with_columns(cells), spell=None)


def numbered(where: str, numbers: int | Sequence[int]) -> Callable[[int], str]:
    """Given the first row's number, or every row's."""
    return lambda row: f"{where} {numbers + row if isinstance(numbers, int) else numbers[row]}"
