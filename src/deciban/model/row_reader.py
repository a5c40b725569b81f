"""Taking in one row at a time, without making a batch of each.

It takes only rows that the model is sure to read without fault. Any other goes the usual way, which says
what is wrong with it.
"""

import datetime as dt
from collections.abc import Callable, Collection, Container, Sequence
from contextlib import suppress
from math import hypot, nan
from operator import contains, itemgetter
from struct import Struct
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn, Column, ListColumn
from deciban.columns.intake import only_row
from deciban.columns.spelling import is_blank
from deciban.columns.values.readings import WANTED
from deciban.columns.values.strings import plain_value
from deciban.columns.values.words import MISSING
from deciban.model.schema import Schema

Cells: TypeAlias = tuple[Any, ...]
Row: TypeAlias = tuple[bytes, Cells]  # The numbers, packed as float64, and the other cells as they came.

_EXACT, _LARGEST = 2.0**53, 1e100  # Past the first, an integer isn't what its float is.
_ANY_NUMBER = ("gaussian", "kernel", "bernoulli", "joint", "lda", "qda")
_COUNTS = ("poisson", "multinomial", "complement")  # These families refuse a negative number.
_DOUBTFUL_TEXTS = MISSING - {""}  # Blanks in a table, but words in a bare list of texts.


class _Everything:
    def __contains__(self, _: object) -> bool:
        return True


def picker(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """As `itemgetter`, but it always gives a tuple."""
    if len(keys) > 1:
        return itemgetter(*keys)
    return (lambda row: (row[keys[0]],)) if keys else lambda _: ()


class RowReader:
    def __init__(self, schema: Schema, roles: Collection[str | None]) -> None:
        """`roles` name the label's and the weight's columns, which a row may hold too."""
        self._schema, self._width, self._keys = schema, len(schema.names), {*schema.names, *roles}
        numbers = [name for name in schema.names if _is_packed(schema, name)]
        self.number_places = {name: place for place, name in enumerate(numbers)}
        others = [name for name in schema.names if name not in self.number_places]
        self.cell_places = {name: place for place, name in enumerate(others)}
        self._numbers_in, self._cells_in = picker(numbers), picker(others)
        self._pack, self._types = Struct(f"{len(numbers)}d").pack, [_types(schema, name) for name in others]
        self._counts = [place for place, name in enumerate(numbers) if schema.columns[name].family in _COUNTS]
        # NumPy's durations can pass for plain numbers, in their own units.
        has_durations = any(schema.columns[name].held_as == "duration" for name in numbers)
        self._usual_size = 0.0 if self._counts or has_durations else _EXACT
        texts = [self.cell_places[name] for name in schema.used if schema.columns[name].kind == "text"]
        self._texts_in = picker(texts) if texts else None
        self._takes_documents = schema.takes_documents and bool(texts)

    def read(self, X: Any, learning: bool = True) -> Row | None:
        """None unless `X` is one such row. It warns of absent columns, so the row must then be used."""
        if type(X) is list and len(X) == 1:
            if type(row := X[0]) is dict and len(row) == self._width:
                try:  # The usual row, checked without a step of Python for each value.
                    numbers = self._numbers_in(row)
                    if hypot(*numbers) < self._usual_size:
                        if not self._types:
                            return self._pack(*numbers), ()
                        if self._are_sound(cells := self._cells_in(row)):
                            return self._pack(*numbers), cells
                except (KeyError, TypeError, ValueError, OverflowError):
                    pass
            elif type(row) is not dict and self._takes_documents:
                return (b"", (row,)) if self._are_sound((row,)) else None
        elif type(X) is np.ndarray and X.shape == (1, self._width) and X.dtype.kind in "fiub":
            values = X.astype(np.float64)
            if not self._types and np.vdot(values, values) < self._usual_size**2:
                return values.tobytes(), ()
        return self._read_closely(X, learning)

    def _are_sound(self, cells: Sequence[Any]) -> bool:
        return all(map(contains, self._types, map(type, cells))) and (
            not self._texts_in or _DOUBTFUL_TEXTS.isdisjoint(self._texts_in(cells))
        )

    def _read_closely(self, X: Any, learning: bool) -> Row | None:
        row = only_row(X, self._schema.names, self.cell_places)
        if row is None:
            return None
        is_whole = row.keys() >= self.number_places.keys() and row.keys() >= self.cell_places.keys()
        # Another key may be a new column, or an absent one's name in other letters.
        if (learning or not is_whole) and not row.keys() <= self._keys:
            return None
        if not is_whole and row.keys().isdisjoint(self._schema.used):
            return None
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            numbers = [
                x if type(x := row.get(name)) is float and -_LARGEST < x < _LARGEST else self._number(name, x)
                for name in self.number_places
            ]
            cells = tuple(map(row.get, self.cell_places))
            if not all(map(contains, self._types, map(type, cells))):
                cells = tuple(map(self._cell, self.cell_places, cells, self._types))
            if not any(numbers[place] < 0 for place in self._counts) and self._are_sound(cells):
                if not is_whole:
                    self._schema.warn_of_absent(row)
                return self._pack(*numbers), cells
        return None

    def _number(self, name: str, value: Any) -> float:
        if type(value) is str:
            value = self._from_string(name, value)
        if value is None or is_blank(value):
            return nan
        if type(value) is np.timedelta64 or not (
            (isinstance(value, float | np.floating) and abs(float(value)) < _LARGEST)
            or (isinstance(value, int | np.integer | np.bool_) and abs(float(value)) < _EXACT)
        ):
            raise ValueError(value)
        return float(value)

    def _cell(self, name: str, value: Any, types: Container[type]) -> Any:
        if type(value) in types:
            return value
        if isinstance(value, np.float64) or (isinstance(value, np.generic) and value.dtype.kind in "Uiub"):
            value = value.item()
        if type(value) is str:
            return value if str in types else self._from_string(name, value)
        return None if is_blank(value) else value

    def _from_string(self, name: str, cell: str) -> Any:
        if (reading := self._schema.readings[name]).kind not in WANTED:
            raise ValueError(cell)
        return plain_value(cell, reading)

    def batch(self, packed: Sequence[bytes], cells: Sequence[Cells]) -> Batch:
        """Of rows that were read here."""
        matrix = np.frombuffer(bytearray().join(packed)).reshape(len(packed), len(self.number_places))
        if not self.cell_places:
            return Batch(self._schema.names, {}, len(matrix), True, matrix)
        columns: dict[str, Column] = {
            name: ListColumn(name, list(values))
            for name, values in zip(self.cell_places, zip(*cells, strict=True), strict=True)
        }
        for name, values in zip(self.number_places, np.ascontiguousarray(matrix.T), strict=True):
            columns[name] = ArrayColumn(name, values)
        return Batch(self._schema.names, columns, len(matrix), True)


def _is_packed(schema: Schema, name: str) -> bool:
    """Whether its terms read the column only as numbers."""
    kind, family = schema.columns.get(name, ("", ""))[:2]
    return family in {"number": _ANY_NUMBER + _COUNTS, "boolean": ("bernoulli",)}.get(kind, ())


def _types(schema: Schema, name: str) -> Container[type]:
    """Those whose values mean the same in this column whichever rows they are read beside."""
    if name not in schema.columns:  # Its first value will give it a kind.
        return {NoneType}
    kind, family = schema.columns[name][:2]
    if family == "ignore":
        return _Everything()
    if kind == "category" and (reading := schema.readings.get(name)) and reading.kind == kind:
        return {NoneType, str} if reading.truths else {NoneType, str, int, float}
    by_kind: dict[str, set[type]] = {"text": {str}, "boolean": {bool}, "date": {dt.date, dt.datetime}}
    return by_kind[kind] | {NoneType} if kind in by_kind else set()
