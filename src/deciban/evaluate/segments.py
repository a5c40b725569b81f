"""Scores for each value of a column, or for each band of a number or period of a date."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import Column
from deciban.columns.intake import as_batches, as_column
from deciban.columns.spelling import level_name
from deciban.columns.values.inference import infer_kind
from deciban.columns.values.strings import read_alone
from deciban.evaluate.scoring import Predicted, Scores
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.errors import DecibanError

BESIDE = "\0segment"  # The column that carries each row's segment, where those came apart from the table.

_MOST_SEGMENTS, _MOST_NUMBERS = 1000, 20
_YEAR = 366 * 86400


def with_segments(X: Any, by: Any, rows_are_tokens: bool) -> tuple[Any, str | None]:
    """The table and the name of its segments' column, which is added if `by` is one value a row."""
    if by is None or isinstance(by, str):
        return X, by

    def batches(column: Column) -> Iterator[Batch]:
        done = 0
        for batch in as_batches(X, rows_are_tokens):
            rows = slice(done, done := done + batch.n_rows)
            if done <= len(column):
                yield batch.with_columns({BESIDE: column.take(rows)})
        if done != len(column):
            raise DecibanError(f"X has {done:,} rows but by has {len(column):,}; they must be the same")

    return batches(as_column("by", by)), BESIDE


class Segments:
    """The first rows settle how the column is cut, so that a stream is read once."""

    def __init__(self, name: str, whole: Scores) -> None:
        self.name, self._whole = name, whole
        self._codes: dict[str | None, int] = {}
        self._found: list[tuple[Any, Any, Scores]] = []  # What it sorts by, its value and its scores.
        self._kind: str | None = None
        self._cuts: Floats | None = None
        self._period = "M"

    def codes(self, column: Column) -> Ints:
        """Each row's segment."""
        if self._kind is None:
            self._settle(read_alone(column))
        ranks: Array  # What the values sort by.
        if self._kind == "date":
            seconds = read_alone(column).seconds()
            periods = seconds.astype("M8[s]").astype(f"M8[{self._period}]").view(np.int64)
            ranks, codes = np.unique(periods, return_inverse=True)
            values = [None if name == "NaT" else name for name in map(str, ranks.view(f"M8[{self._period}]"))]
        elif self._cuts is not None:
            numbers = read_alone(column).finite_numbers()
            codes = np.where(numbers == numbers, np.searchsorted(self._cuts, numbers), -1)
            ends = [f"{cut:.10g}" for cut in self._cuts]
            between = (f"over {low}, up to {high}" for low, high in pairwise(ends))
            values = [f"up to {ends[0]}", *between, f"over {ends[-1]}", None]
            ranks = np.arange(len(values))
        else:
            codes, values = column.distinct()
            ranks = np.zeros(len(values))
            ranks[codes] = read_alone(column).numbers() if self._kind == "number" else 0.0
        return np.array(list(map(self._code, values, ranks.tolist())), np.int64)[codes]

    def _settle(self, column: Column) -> None:
        self._kind = infer_kind(column)
        if self._kind == "date":
            seconds = column.seconds()
            self._period = "Y" if np.nanmax(seconds) - np.nanmin(seconds) > 2 * _YEAR else "M"
        elif self._kind == "number" and len(column.distinct()[1]) > _MOST_NUMBERS:
            quartiles = np.nanquantile(column.finite_numbers(), (0.25, 0.5, 0.75), method="lower")
            self._cuts = np.unique(quartiles)

    def _code(self, value: Any, rank: float) -> int:
        if (name := level_name(value)) not in self._codes:
            if len(self._codes) == _MOST_SEGMENTS:
                raise DecibanError(
                    f"{self.name!r} has over {_MOST_SEGMENTS:,} values; choose a column with fewer"
                )
            self._codes[name] = len(self._codes)
            order = name is None, np.nan_to_num(rank), name or ""
            self._found.append((order, name and value, self._whole.part()))
        return self._codes[name]

    def add(self, codes: Ints, scored: Predicted) -> None:
        order = np.argsort(codes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
            self._found[codes[rows[0]]][2].add(scored.take(rows))

    def scores(self) -> dict[Any, Scores]:
        """In the order of their values, with blanks last, as None."""
        found = sorted(self._found, key=lambda entry: entry[0])
        return {value: scores for _, value, scores in found if scores.confusion}
