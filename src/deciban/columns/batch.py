"""Rows of a user's table, in the one form that the engine reads."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from deciban.columns.column import ArrayColumn, Column
from deciban.runtime.arrays import Array, Flags, Ints

# The name of the column that a sparse matrix stands as, and of a bare list of strings.
SPARSE, TEXT = "counts", "text"

Names: TypeAlias = tuple[str, ...]
NumberRows: TypeAlias = Callable[[slice], Array]


@lru_cache(16)
def positional_names(width: int) -> Names:
    return tuple(f"column_{place}" for place in range(1, width + 1))


@dataclass(eq=False, repr=False, slots=True)
class Batch:
    """Named columns of equal length.

    `named` is false where the user gave no names. Numbers that came as one 2-D array stay in `matrix`,
    whose columns are the first of `names`, so that kernels can read them in place.
    """

    names: Names
    _columns: dict[str, Column]
    n_rows: int
    named: bool
    matrix: Array | None = None
    lacking: Mapping[str, Flags] = field(default_factory=dict)  # The rows, given as dicts, that lack a key.
    _places: dict[str, int] | None = None

    @classmethod
    def of(cls, columns: Sequence[Column], named: bool = True) -> "Batch":
        by_name = {column.name: column for column in columns}
        return cls(tuple(by_name), by_name, len(columns[0]) if columns else 0, named)

    def __contains__(self, name: object) -> bool:
        return name in self._place_of()

    def _place_of(self) -> dict[str, int]:
        if self._places is None:
            self._places = {name: place for place, name in enumerate(self.names)}
        return self._places

    def column(self, name: str) -> Column:
        """An absent column reads as all blank."""
        if name not in self._columns:
            if self.matrix is None or name not in self:
                return ArrayColumn(name, np.full(self.n_rows, np.nan))
            self._columns[name] = ArrayColumn(name, self.matrix[:, self._place_of()[name]])
        return self._columns[name]

    def absent(self, name: str) -> Flags | bool:
        """Whether the user left the column out, as against giving a blank: for all rows, or for each."""
        return name not in self or self.lacking.get(name, False)

    def with_strings(self, names: Container[str]) -> Iterator[tuple[str, Column]]:
        """Those of these columns that may have a string among their values."""
        for name, column in self._columns.items():
            if name in names and column.has_strings():
                yield name, column

    def holds_numbers(self, names: Names) -> bool:
        """Whether these columns are all plain arrays of numbers, which `numbers` reads at no cost."""
        if self._is_matrix(names):
            return self.matrix is not None and self.matrix.dtype.kind != "b"
        columns = (self.column(name) if name in self else None for name in names)
        return all(isinstance(column, ArrayColumn) and column.storage == "number" for column in columns)

    def _is_matrix(self, names: Names) -> bool:
        return names == self.names and len(names) == self._matrix_width()

    def numbers(self, names: Names) -> NumberRows:
        """A function from a run of rows to those rows of these columns: 2-D, any numeric dtype and layout."""
        if self.matrix is not None and self._is_matrix(names):
            return _read_only(self.matrix).__getitem__
        if self.matrix is not None:
            whole, places = self.matrix, [self._place_of().get(name, len(self.names)) for name in names]
            if max(places) < whole.shape[1]:
                if places == list(range(places[0], places[0] + len(places))):
                    return _read_only(whole[:, places[0] : places[-1] + 1]).__getitem__
                return lambda rows: _read_only(whole[rows][:, places])
        columns = [self.column(name).numbers() for name in names]
        return partial(_side_by_side, columns, np.result_type(*{column.dtype for column in columns}))

    def take(self, rows: Ints | slice) -> "Batch":
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        matrix = None if self.matrix is None else self.matrix[rows]
        columns = {name: self._columns[name].picked(rows) for name in self.names[self._matrix_width() :]}
        lacking = {name: flags[rows] for name, flags in self.lacking.items()}
        return Batch(self.names, columns, n_rows, self.named, matrix, lacking)

    def renamed(self, names: Names) -> "Batch":
        """The same columns, in order, under other names."""
        pairs = list(zip(self.names[self._matrix_width() :], names[self._matrix_width() :], strict=True))
        lacking = {new: self.lacking[old] for old, new in pairs if old in self.lacking}
        columns = {new: self._columns[old] for old, new in pairs}
        return Batch(names, columns, self.n_rows, True, self.matrix, lacking)

    def select(self, names: Sequence[str]) -> "Batch":
        if tuple(names) == self.names:
            return self
        columns = {name: self.column(name) for name in names}
        return Batch(tuple(names), columns, self.n_rows, self.named, lacking=self.lacking)

    def with_columns(self, columns: Mapping[str, Column], source: str = "") -> "Batch":
        """Columns that are derived from a `source` column are absent where it is."""
        names = self.names + tuple(name for name in columns if name not in self)
        derived = dict.fromkeys(columns, self.lacking[source]) if source in self.lacking else {}
        lacking = {**self.lacking, **derived}
        return Batch(names, self._columns | dict(columns), self.n_rows, self.named, self.matrix, lacking)

    def _matrix_width(self) -> int:
        return 0 if self.matrix is None else int(self.matrix.shape[1])


def _side_by_side(columns: list[Array], dtype: np.dtype[Any], rows: slice) -> Array:
    joined = np.concatenate([column[rows] for column in columns], dtype=dtype)
    return _read_only(joined.reshape(len(columns), -1).T)


def _read_only(values: Array) -> Array:
    """As pandas gives them. Numba would compile each kernel again for arrays that can be written."""
    view = values.view()
    view.setflags(write=False)
    return view
