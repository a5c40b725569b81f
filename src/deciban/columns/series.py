"""Polars and pandas series as columns. Neither library is imported unless the user's data came from it."""

import re
from typing import Any

import numpy as np

from deciban.columns.column import ArrayColumn, CodedColumn, Column, ListColumn, VectorColumn, zone_name
from deciban.columns.dates import MONTHS, WEEKDAYS
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Array, Ints, offsets
from deciban.runtime.errors import DecibanError

FEW_ROWS = 128  # Below this, a list is quicker than any call into a data frame library.
DECLARED = "deciban"  # The namespace of a Polars Categorical whose strings the user has said are words.
_PERIOD = re.compile(r'"freq": ?"[0-9]*(?:([YAQM])E?|(W)|(D|h|min|[mun]?s))(?:-([A-Z]{3}))?"')


class PolarsStrings(Column):
    def _numbered(self) -> tuple[Ints, Any]:
        # Five times as fast as a cast to Categorical. Two of a million levels collide once in 40 million.
        codes, firsts = self.memo("numbered", lambda: factorize(self.values.hash().to_numpy()))
        return codes, self.values.gather(firsts)

    def _distinct(self) -> tuple[Ints, list[Any]]:
        if len(self) < 16 * FEW_ROWS:  # Numbering takes two calls.
            return ListColumn(self.name, self.to_list()).distinct()
        codes, levels = self._numbered()
        return codes, levels.to_list()

    def encoded(self) -> tuple[Ints, bytes, Ints]:
        if len((self._memo.get("distinct") or self._numbered())[1]) < 10 * FEW_ROWS:
            return super().encoded()
        codes, levels = self._numbered()
        levels = levels.cast(str).fill_null("")
        return codes, levels.str.join("").cast(bytes).item(), offsets(levels.str.len_bytes().to_numpy())

    def take(self, rows: Ints | slice) -> Column:
        # Polars gives a slice with a step to its thread pool, which hangs in a forked process.
        if isinstance(rows, slice) and rows.step:
            rows = np.arange(*rows.indices(len(self)))
        return super().take(rows)

    def to_list(self) -> list[Any]:
        return list(self.values.to_list())


class PandasStrings(Column):
    """A pandas string array, or an object array that holds only strings and blanks."""

    def _distinct(self) -> tuple[Ints, list[Any]]:
        import pandas as pd

        try:
            codes, values = pd.factorize(self.values)
        except UnicodeError:  # pandas can't hash a lone surrogate.
            return ListColumn(self.name, self.to_list()).distinct()
        if len(codes) and codes.min() < 0:
            return (codes + 1).astype(np.int32), [None, *np.asarray(values).tolist()]
        return codes.astype(np.int32), np.asarray(values).tolist()


class PandasPeriods(PandasStrings):
    """Each is the date on which it starts. As a category it keeps its own spelling, such as 2024Q1."""

    storage = "date"


def from_array(name: str, values: Array) -> Column:
    kind = values.dtype.kind
    if kind == "c":
        raise DecibanError(f"Complex data not supported, in column {name!r}; give its two parts as columns")
    if kind == "m":
        return ArrayColumn(name, values / np.timedelta64(1, "s")).holding("duration")
    if isinstance(values, np.ma.MaskedArray) or kind not in "biufM":
        return ListColumn(name, values.tolist())
    return ArrayColumn(name, plain_numbers(values))


def plain_numbers(values: Array) -> Array:
    """In a dtype that kernels take."""
    odd_float = values.dtype.kind == "f" and values.itemsize not in (4, 8)
    return values.astype(np.float64) if odd_float or not values.dtype.isnative else values


def from_polars(name: str, series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        column = ListColumn(name, series.to_list()) if len(series) < FEW_ROWS else PolarsStrings(name, series)
        if isinstance(dtype, pl.String):
            return column
        declared = isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == DECLARED
        return column.as_categorical(declared or "unless dates")
    if isinstance(dtype, pl.BaseExtension) and (period := _PERIOD.search(dtype.ext_metadata() or "")):
        return ArrayColumn(name, _period_starts(series.ext.storage(), *period.groups()))
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_float():
        # Equal lists are read in place. With blanks among them, they go the slower way of any list.
        lengths = series.cast(pl.List(dtype.inner)).list.len()
        if not series.null_count() and lengths.n_unique() == 1 and lengths[0]:
            numbers = series.explode()
            if (numbers.head(100_000) % 1 > 0).any():  # Whole numbers may be tokens.
                return VectorColumn(name, numbers.to_numpy().reshape(len(series), -1))
    if isinstance(dtype, pl.Boolean):
        flags = series.cast(pl.Float32) if series.null_count() else series
        return ArrayColumn(name, flags.to_numpy(), bool)
    if dtype.is_integer() and series.null_count():
        if max(series.max() or 0, -(series.min() or 0)) > 2**53:
            return ListColumn(name, series.to_list())  # As floats, long ids would run together.
        return ArrayColumn(name, series.cast(pl.Float64).to_numpy(), int)
    if isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128):
        series = series.cast(pl.Float64)
    elif isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return from_array(name, series.dt.replace_time_zone(None).to_numpy()).holding(dtype.time_zone)
    elif isinstance(dtype, pl.Time):
        return ArrayColumn(name, series.to_physical().to_numpy() / 3.6e12).holding("time")
    elif not (dtype.is_numeric() or dtype.is_temporal()):
        return ListColumn(name, series.to_list())
    return from_array(name, series.to_numpy())


def from_pandas(name: str, series: Any) -> Column:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        values = series.to_numpy()
        if dtype.kind == "O" and len(values) >= FEW_ROWS and pd.api.types.infer_dtype(values) == "string":
            return PandasStrings(name, values)
        return from_array(name, values)
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories
        if categories.dtype.kind == "M" or isinstance(categories, pd.PeriodIndex):
            return from_pandas(name, series.astype(categories.dtype))
        codes, held = series.array.codes.astype(np.int32), categories.array
        # Asking Arrow for its strings takes a fifth of the time that asking pandas does.
        is_arrow = isinstance(held, pd.arrays.ArrowStringArray)
        labels = held.__arrow_array__().to_pylist() if is_arrow else categories.tolist()
        if codes.min(initial=0) < 0:  # A label that no row has would cost a renumbering.
            codes, labels = codes + 1, [None, *labels]
        return CodedColumn(name, codes, labels).as_categorical("unless dates")
    if isinstance(dtype, pd.PeriodDtype):
        return PandasPeriods(name, series.array)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return ArrayColumn(name, series.dt.tz_localize(None).to_numpy()).holding(zone_name(dtype.tz))
    if dtype.kind in "biuf" and not series.hasnans:
        return from_array(name, series.to_numpy())
    if dtype.kind in "bf" or (dtype.kind in "iu" and not (series.abs() > 2**53).any()):
        given_as = {"b": bool, "i": int, "u": int}.get(dtype.kind)
        return ArrayColumn(name, series.to_numpy(np.float64, na_value=np.nan), given_as)
    if dtype.type is str and len(series) >= FEW_ROWS:
        return PandasStrings(name, series.array)
    return ListColumn(name, series.tolist())


def _period_starts(ordinals: Any, months: str, week: str, unit: str, end: str) -> Array:
    """pandas numbers its periods from 1970. `end` is the month or weekday that ends one."""
    numbers = ordinals.fill_null(0).to_numpy()
    if months:
        numbers = numbers * {"M": 1, "Q": 3}.get(months, 12) + MONTHS.index((end or "DEC").title()) - 11
    elif week:
        numbers = 7 * numbers - 10 + (WEEKDAYS.index(end.title()) + 1) % 7
    starts = numbers.astype(f"M8[{'M' if months else 'D' if week else unit.replace('min', 'm')}]")
    return np.where(ordinals.is_null().to_numpy(), np.datetime64("NaT"), starts.astype("M8[us]"))
