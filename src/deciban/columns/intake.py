"""Whatever the user hands over, as a batch."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from operator import contains
from typing import Any

import numpy as np

from deciban.columns.arrow import from_arrow
from deciban.columns.batch import SPARSE, TEXT, Batch, Names, positional_names
from deciban.columns.column import Column, ListColumn, SparseColumn, VectorColumn
from deciban.columns.series import from_array, from_pandas, from_polars, plain_numbers
from deciban.runtime.arrays import Array
from deciban.runtime.errors import DecibanError, listed
from deciban.runtime.limits import MOST_COLUMNS

STREAM_ROWS = 200_000
_COPIED_ROWS = 4000

_ONE_ROW = "Reshape your data: give [row] for one row, or one value a row as [[a], [b]] for one column"


def library_of(value: object) -> str:
    """The package that a value's type, or the nearest known base of it, comes from."""
    packages = [base.__module__.partition(".")[0] for base in type(value).__mro__]
    known = ("numpy", "pandas", "polars", "pyarrow", "scipy", "dask")
    return next((package for package in packages if package in known), packages[0])


def as_batch(X: Any, rows_are_tokens: bool = False) -> Batch:
    """`rows_are_tokens` settles whether equally long lists of strings are documents or a table's rows."""
    if type(X) is np.ndarray:
        return _from_array(X)
    if isinstance(X, list | tuple):
        return _from_rows(X, rows_are_tokens)
    if isinstance(X, Batch):
        return X
    library = library_of(X)
    if library == "scipy":
        return _from_sparse(X)
    if library in ("pandas", "polars", "pyarrow") or hasattr(X, "__arrow_c_stream__"):
        return _from_frame(X, library)
    if isinstance(X, Mapping):
        return _from_mapping(X)
    if hasattr(X, "__array__"):
        return _from_array(X if isinstance(X, np.ma.MaskedArray) else np.asarray(X))
    if isinstance(X, str):
        raise DecibanError("X is one string; give [text] for one document, or read_table(path) for a file")
    if isinstance(X, Iterable) and not isinstance(X, bytes):
        return _from_rows(list(X), rows_are_tokens)
    raise DecibanError(f"X must be a table, an array, or a list of dicts or strings, not {type(X).__name__}")


def is_stream(X: Any) -> bool:
    return type(X).__name__ == "LazyFrame" or hasattr(type(X), "table_batches") or reads_once(X)


def reads_once(X: Any) -> bool:
    return isinstance(X, Iterator) or type(X).__name__ == "RecordBatchReader"


def as_batches(X: Any, rows_are_tokens: bool = False) -> Iterator[Batch]:
    """A LazyFrame, an Arrow batch reader or an iterator of tables, piece by piece; else the one batch."""
    if not is_stream(X):
        yield as_batch(X, rows_are_tokens)
        return
    if hasattr(type(X), "table_batches"):  # The user's files.
        X = X.table_batches()
    pieces = iter(X.collect_batches(chunk_size=STREAM_ROWS) if type(X).__name__ == "LazyFrame" else X)
    for piece in pieces:
        if piece is None or isinstance(piece, str | Mapping | list | tuple):  # Rows, not tables.
            yield as_batch([piece, *pieces], rows_are_tokens)
        else:
            yield as_batch(piece)


def only_row(X: Any, names: Names = (), spelled: Container[str] = ()) -> dict[Any, Any] | None:
    """A table's one row by column, or None. Values that have no names take `names`.

    It is None too where a `spelled` column may hold a float32, whose spelling would change as a Python float.
    """
    if type(X) is dict:
        return X if is_one_row(X) else None
    if type(X) is list and len(X) == 1 and type(X[0]) in (dict, list, tuple):
        return X[0] if type(X[0]) is dict else _by_name(names, X[0])
    if type(X) is np.ndarray and X.shape[:-1] == (1,) and X.dtype.kind in "fiubOU":
        row = _by_name(names, X[0].tolist())
    elif (
        type(X).__name__ != "DataFrame"
        or (library := library_of(X)) not in ("pandas", "polars")
        or len(X) != 1
        or hasattr(type(X), "conventions")
    ):
        return None
    elif library == "polars":
        row = X.row(0, named=True)
    else:
        labels = X.columns.tolist()
        row = _by_name(
            names if labels == list(range(len(labels))) else labels, X.to_numpy(object)[0].tolist()
        )
    floats = (value for name, value in (row or {}).items() if type(value) is float and name in spelled)
    return None if any(value % 1 > 0 or abs(value) > 2**24 for value in floats) else row


def _by_name(names: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any] | None:
    row = dict(zip(names, values, strict=False))
    return row if len(row) == len(names) == len(values) else None


def as_column(name: str, values: Any) -> Column:
    """One value a row, from any kind of sequence."""
    library = library_of(values)
    if library == "pandas" and values.ndim == 1:
        import pandas as pd

        return from_pandas(name, values if isinstance(values, pd.Series) else pd.Series(values))
    if library in ("polars", "pyarrow") and not hasattr(values, "columns"):
        import polars as pl

        return from_polars(name, pl.Series(values)) if library == "polars" else from_arrow(name, values)
    if hasattr(values, "__array__"):
        array = np.asanyarray(values)
        if array.ndim != 1:
            raise DecibanError(f"{name} should be a 1d array, one value a row; its shape is {array.shape}")
        return from_array(name, array)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise DecibanError(f"{name} should be a 1d array or a list, one value a row, not {values!r:.40}")
    return ListColumn(name, list(values))


def _from_array(X: Array) -> Batch:
    if X.ndim == 2 and X.dtype.kind in "fiub" and type(X) is np.ndarray:
        check_width("X", X.shape[1], "use a sparse matrix")
        return Batch(positional_names(X.shape[1]), {}, len(X), False, plain_numbers(X))
    if X.ndim == 2:
        names = positional_names(X.shape[1])
        return _assemble([from_array(name, X[:, place]) for place, name in enumerate(names)], named=False)
    if X.ndim == 1 and X.dtype.names:
        return _assemble([from_array(name, X[name]) for name in X.dtype.names])
    if X.ndim == 1 and X.dtype.kind in "OUST":
        return _from_rows(X.tolist(), rows_are_tokens=True)
    raise DecibanError(f"X must have rows and columns, but its shape is {X.shape}. {_ONE_ROW}")


def _from_rows(rows: Sequence[Any], rows_are_tokens: bool) -> Batch:
    if len(rows) == 1 and type(rows[0]) is dict:  # For speed.
        return _assemble([ListColumn(str(key), [value]) for key, value in rows[0].items()], n_rows=1)
    types = set(map(type, rows))
    if types and all(issubclass(kind, Mapping) for kind in types):
        if any(issubclass(kind, defaultdict) for kind in types):  # Asking one for a key would add the key.
            rows = [row.copy() if isinstance(row, defaultdict) else row for row in rows]
        get = dict.get if types == {dict} else Mapping.get
        keys = dict.fromkeys(chain.from_iterable(rows))
        named = [ListColumn(str(key), list(map(get, rows, repeat(key)))) for key in keys]
        batch = _assemble(named, n_rows=len(rows))
        if len(rows) > 1 and min(map(len, rows)) < len(keys):
            given = {str(key): np.fromiter(map(contains, rows, repeat(key)), bool) for key in keys}
            batch.lacking = {name: ~flags for name, flags in given.items() if not flags.all()}
        return batch
    if types and all(issubclass(kind, list | tuple | np.ndarray) for kind in types):
        ragged = len(set(map(len, rows))) > 1
        if not ((ragged or rows_are_tokens) and all(isinstance(v, str) for row in rows for v in row)):
            if ragged:
                place = next(i for i, row in enumerate(rows) if len(row) != len(rows[0]))
                raise DecibanError(f"row {place} has {len(rows[place])} values, but row 0 has {len(rows[0])}")
            names = positional_names(len(rows[0]))
            columns = map(list, zip(*rows, strict=True))
            return _assemble(list(map(ListColumn, names, columns)), named=False, n_rows=len(rows))
    if tables := [kind.__name__ for kind in types if hasattr(kind, "columns")]:
        raise DecibanError(f"X is a list of {tables[0]}s; join them into one table")
    column = ListColumn(TEXT, rows if isinstance(rows, list) else list(rows))
    if types == {str}:
        column.storage = "string"
    return _documents(column, str in types)


def _documents(column: Column, has_strings: bool = False) -> Batch:
    if (
        not has_strings
        and column.storage not in ("string", "tokens", "vector", "blank")
        and any(column.levels()[1])
    ):
        raise DecibanError(f"X must have rows and columns, but is one run of values. {_ONE_ROW}")
    return Batch((TEXT,), {TEXT: column}, len(column), False)


def _from_mapping(X: Mapping[Any, Any]) -> Batch:
    if is_one_row(X):
        return _from_rows([X], rows_are_tokens=False)
    return _assemble([_column_or_vectors(str(name), values) for name, values in X.items()])


def is_one_row(X: Mapping[Any, Any]) -> bool:
    """As against a mapping of columns."""
    return any(isinstance(value, str | bytes) or not isinstance(value, Iterable) for value in X.values())


def _column_or_vectors(name: str, values: Any) -> Column:
    if isinstance(values, np.ndarray) and values.ndim > 1 and values.dtype.kind in "fiub":
        return VectorColumn(name, values.reshape(len(values), math.prod(values.shape[1:])))
    return as_column(name, values)


def _from_sparse(X: Any) -> Batch:
    if X.ndim != 2:
        raise DecibanError(f"X must have rows and columns, but its shape is {X.shape}. {_ONE_ROW}")
    if X.dtype.kind == "c":
        raise DecibanError("Complex data not supported; a sparse matrix holds counts")
    return Batch((SPARSE,), {SPARSE: SparseColumn(SPARSE, X.tocsr())}, X.shape[0], False)


def _from_frame(X: Any, library: str) -> Batch:
    if library == "pandas":
        return _from_pandas(X) if X.ndim == 2 else _documents(as_column(TEXT, X))
    if library == "pyarrow" and hasattr(X, "column_names"):
        return _assemble(list(map(from_arrow, X.column_names, X.columns)))
    import polars as pl

    if isinstance(X, pl.LazyFrame):
        X = X.collect()
    elif not isinstance(X, pl.DataFrame):
        if isinstance(X, pl.Series) or hasattr(X, "null_count"):
            return _documents(as_column(TEXT, X))
        try:
            X = pl.DataFrame(X)
        except pl.exceptions.ComputeError as error:  # As for DuckDB's intervals.
            cause = str(error).partition(". Hint")[0]
            raise DecibanError(f"X can't be read as it is ({cause}); give pyarrow.table(X)") from error
    return _assemble([from_polars(series.name, series) for series in X.get_columns()])


def _from_pandas(X: Any) -> Batch:
    labels = X.columns.tolist()
    named = set(labels) != set(range(len(labels)))
    if not named and labels != sorted(labels):  # Such labels are positions, wherever their columns now are.
        X = X[sorted(labels)]
    names = tuple(map(str, labels)) if named else positional_names(len(labels))
    dtypes = X.dtypes.tolist()  # They are hashed last, since a categorical one is slow to hash.
    numeric = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
    plain = numeric and len(set(dtypes)) == 1
    # Columns that lie in one block of memory are read in place; any others would be copied.
    if plain and (
        len(X) < _COPIED_ROWS or np.may_share_memory(X.iloc[:1].to_numpy(), X.iloc[:, 0].to_numpy())
    ):
        _check_names(names)
        return Batch(names, {}, len(X), named, plain_numbers(X.to_numpy()))
    if numeric and len(X) < _COPIED_ROWS and np.result_type(*set(dtypes), np.float64) == np.float64:
        # Copying a short column twice is quicker than having pandas make a series of it.
        copied = X.to_numpy(np.float64).T
        if not (np.abs(copied) >= 2**53).any():  # Every whole number is then exact.
            own_types = map(np.ndarray.astype, copied, dtypes)
            return _assemble(list(map(from_array, names, own_types)), named, len(X))
    X = X.copy(deep=False)
    X.columns = range(len(names))  # Or pandas would look each name up again.
    columns = [from_pandas(name, series) for name, (_, series) in zip(names, X.items(), strict=True)]
    return _assemble(columns, named, len(X))


def _assemble(columns: Sequence[Column], named: bool = True, n_rows: int | None = None) -> Batch:
    names = tuple([column.name for column in columns])
    _check_names(names)
    if n_rows is None:
        n_rows = len(columns[0]) if columns else 0
        for column in columns:
            if len(column) != n_rows:
                raise DecibanError(
                    f"column {column.name!r} has {len(column)} rows, but {names[0]!r} has {n_rows}"
                )
    return Batch(names, dict(zip(names, columns, strict=True)), n_rows, named)


def check_width(table: str, width: int, remedy: str = "drop some") -> None:
    if width > MOST_COLUMNS:
        raise DecibanError(f"{table} has {width:,} columns, over the limit of {MOST_COLUMNS:,}; {remedy}")


def _check_names(names: Sequence[str]) -> None:
    check_width("X", len(names), "use a sparse matrix")
    if len(set(names)) < len(names):
        repeated = [name for name, times in Counter(names).items() if times > 1]
        raise DecibanError(f"more than one column is named {listed(repeated)}; rename them")
