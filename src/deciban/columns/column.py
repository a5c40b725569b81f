"""One column of a user's table, as numbers, levels, dates or text.

The conversions here are Python's own. What a string means is decided beforehand, in `values/`.
"""

import datetime as dt
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import chain, count
from math import isinf, nan
from numbers import Number
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from deciban.columns.factorize import factorize
from deciban.columns.spelling import are_tidy, is_blank, level_name, level_names, loose
from deciban.runtime.arrays import Array, Floats, Ints, offsets
from deciban.runtime.errors import DecibanError, listed, warn
from deciban.runtime.primitives import recoded, scramble

T = TypeVar("T")
# How the values are held. "blank" is a column with no type of its own.
Storage: TypeAlias = Literal["number", "boolean", "date", "string", "tokens", "counts", "vector", "blank"]
Categorical: TypeAlias = bool | Literal["unless dates"]

_FIRST_ROWS = 4096
_STRING_TYPES = {str, np.str_}
_NUMPY_TIMES = {np.timedelta64, np.datetime64}
_TIMED = dt.datetime, dt.time, dt.timedelta, np.timedelta64
TRUTHS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}


class Column(ABC):
    """Its values never change, so each conversion is made once and kept."""

    storage: Storage = "string"
    is_categorical: Categorical = False  # Its strings are words, even if they look like numbers or dates.
    # What its numbers or local times no longer show: "duration", "time" of day, or a time zone's name.
    held_as = ""

    def __init__(self, name: str, values: Any) -> None:
        self.name = name
        self.values = values
        self._memo: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.values)

    @abstractmethod
    def _distinct(self) -> tuple[Ints, list[Any]]: ...

    def take(self, rows: Ints | slice) -> "Column":
        return type(self)(self.name, self.values[rows])

    def to_list(self) -> list[Any]:
        return list(np.asarray(self.values).tolist())

    def picked(self, rows: Ints | slice) -> "Column":
        """As `take`, but keeping the numbering and the hashes of strings, where those have been made."""
        if "distinct" in self._memo and self.storage == "string":
            codes, values = self.distinct()
            picked = CodedColumn(self.name, codes[rows], values).as_categorical(self.is_categorical)
            if "hashes" in self._memo:
                picked._memo["hashes"] = self._memo["hashes"][rows]
            return picked
        return self.take(rows).as_categorical(self.is_categorical)

    def has_strings(self) -> bool:
        return self.storage == "string"

    def as_categorical(self, declared: Categorical = True) -> "Column":
        self.is_categorical = declared
        return self

    def holding(self, held_as: str) -> "Column":
        self.held_as = held_as
        return self

    def memo(self, key: Hashable, make: Callable[[], T]) -> T:
        """Keep a result that another layer derives, such as the column's tokens."""
        if key not in self._memo:
            self._memo[key] = make()
        made: T = self._memo[key]
        return made

    def distinct(self) -> tuple[Ints, list[Any]]:
        """An int32 code for each row, and the value for each code. Blanks have codes too."""
        return self.memo("distinct", self._distinct)

    def levels(self) -> tuple[Ints, list[str | None]]:
        """As `distinct`, with each value spelled as a category. Two codes may share a spelling."""
        codes, values = self.distinct()
        return codes, self.memo("levels", lambda: values if self.is_tidy() else level_names(values))

    def is_tidy(self) -> bool:
        """Whether no value needs respelling. False for a few values, which are as quick to respell."""
        values = self.distinct()[1]
        return len(values) > 8 and self.memo("tidy", lambda: are_tidy(values))

    def encoded(self) -> tuple[Ints, bytes, Ints]:
        """Codes, the UTF-8 of their values end to end, and its offsets. A blank is empty."""
        codes, values = self.distinct()
        texts = [value if type(value) is str else level_name(value) or "" for value in values]
        return codes, *utf8(texts)

    def numbers(self) -> Array:
        """Any numeric dtype, NaN for missing."""
        return self.memo("numbers", lambda: self._read_each(_to_number, "a number"))

    def finite_numbers(self) -> Floats:
        """Contiguous float64, NaN for missing and for infinity."""

        def convert() -> Floats:
            given = self.numbers()
            numbers = given.astype(np.float64, copy=not given.flags.carray)
            if given.dtype.kind == "f" and np.count_nonzero(infinite := np.isinf(numbers)):
                warn_of_infinity([self.name])
                return np.where(infinite, np.nan, numbers)
            return numbers

        return self.memo("finite", convert)

    def only_number(self) -> float:
        """`finite_numbers` of a column of one row."""
        return float(self.finite_numbers()[0])

    def only_level(self) -> str | None:
        """The level of a column of one row."""
        codes, names = self.levels()
        return names[int(codes[0])]

    def seconds(self) -> Floats:
        """Dates as whole seconds since 1970 on the local clock, NaN for missing."""
        return self.memo("seconds", lambda: self._read_each(_to_seconds, "a date such as 2024-01-31"))

    def texts(self) -> Sequence[str | list[str] | None]:
        """A string, or the user's own tokens, for each row."""
        return self.memo("texts", lambda: [v if type(v) is str else _to_text(v) for v in self.to_list()])

    def _read_each(self, read: Callable[[Any], float], expected: str) -> Floats:
        codes, values = self.distinct()
        readings, strays = np.full(len(values), np.nan), []
        for code, value in enumerate(values):
            try:
                readings[code] = np.nan if is_blank(value) else read(value)
            except (ValueError, TypeError, OverflowError):
                strays.append(str(value)[:40])
        warn_of_strays(self.name, strays, expected)
        return readings[codes]


def utf8(strings: Iterable[str]) -> tuple[bytes, Ints]:
    pieces = each_encoded(list(strings))
    return b"".join(pieces), offsets(np.fromiter(map(len, pieces), np.int64, len(pieces)))


def each_encoded(strings: Sequence[str]) -> list[bytes]:
    try:
        return list(map(str.encode, strings))
    except UnicodeEncodeError:  # Naming a handler would slow every call.
        return [str.encode(string, errors="surrogatepass") for string in strings]


def warn_of_strays(name: str, strays: Sequence[str], expected: str) -> None:
    if strays:
        warn(f"column {name!r}: {listed(strays, 3)} counted as missing, not being {expected}")


def warn_of_infinity(names: Sequence[str]) -> None:
    warn(f"infinity counts as missing, in column {listed(names)}")


def _to_number(value: Any) -> float:
    """A duration is its seconds, and a time of day its hours."""
    if isinstance(value, dt.timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    if isinstance(value, dt.time):
        return value.hour + value.minute / 60 + (value.second + value.microsecond / 1e6) / 3600
    if isinstance(value, np.datetime64):
        raise TypeError
    truth = TRUTHS.get(loose(value)) if isinstance(value, str) else None
    return float(value) if truth is None else truth


def _to_seconds(value: Any) -> float:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[s]").item()
    if isinstance(value, str):
        value = dt.datetime.fromisoformat(value.strip())
    value = getattr(value, "start_time", value)  # Of a pandas period.
    if not isinstance(value, dt.date):
        raise TypeError
    days = value.toordinal() - 719163
    clock = value.hour * 3600 + value.minute * 60 + value.second if isinstance(value, dt.datetime) else 0
    return days * 86400.0 + clock


def _to_text(value: Any) -> str | list[str] | None:
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        return [token if type(token) is str else str(token) for token in value if token is not None]
    return level_name(value)


class ArrayColumn(Column):
    """A NumPy array of numbers, booleans or datetime64.

    Booleans and whole numbers with blanks come as floats; `given_as` is then `bool` or `int`.
    """

    def __init__(self, name: str, values: Array, given_as: type | None = None) -> None:
        super().__init__(name, values)
        self._given_as = bool if values.dtype.kind == "b" else given_as
        self.storage = (
            "boolean" if self._given_as is bool else "date" if values.dtype.kind == "M" else "number"
        )

    def _distinct(self) -> tuple[Ints, list[Any]]:
        if self.values.dtype.kind in "iub" and len(self) > 16 * _FIRST_ROWS:
            # Labels and codes are mostly a run of whole numbers, all of which the first rows show.
            first = np.unique(self.values[:_FIRST_ROWS])
            low, high = int(first[0]), int(first[-1])
            if high - low + 1 == len(first) and (self.values.min(), self.values.max()) == (low, high):
                codes = np.subtract(self.values, first[0], dtype=np.int32, casting="unsafe")
                return codes, ArrayColumn(self.name, first, self._given_as).to_list()
        wide = self.values.astype(np.float64 if self.values.dtype.kind == "f" else np.int64, copy=False)
        codes, firsts = factorize(wide.view(np.uint64))
        return codes, self.take(firsts).to_list()

    def take(self, rows: Ints | slice) -> Column:
        return ArrayColumn(self.name, self.values[rows], self._given_as).holding(self.held_as)

    def to_list(self) -> list[Any]:
        if self._given_as:
            return [self._given_as(value) if value == value else None for value in self.values.tolist()]
        if self.values.dtype == np.float32:  # By its shortest spelling, so that it meets float64's 0.1.
            return [float(str(value)) for value in self.values]
        timed = self.storage == "date" and self.values.dtype != "M8[D]"
        return list((self.values.astype("datetime64[us]") if timed else self.values).tolist())

    def numbers(self) -> Array:
        values: Array = self.values
        return super().numbers() if self.storage == "date" else values

    def only_number(self) -> float:
        value = self.values.item()
        return value if type(value) is float and not isinf(value) else super().only_number()

    def only_level(self) -> str | None:
        return level_name(self.to_list()[0])

    def seconds(self) -> Floats:
        if self.storage != "date":
            return super().seconds()
        whole = self.values.astype("datetime64[s]")
        return np.where(np.isnat(whole), np.nan, whole.view(np.int64))


class ListColumn(Column):
    """A list of any Python values."""

    _found_types: set[type] | None = None

    def _types(self) -> set[type]:
        if self._found_types is None:  # `cached_property` would slow the reading of one row.
            self._found_types = set(map(type, self.values))
        return self._found_types

    @cached_property
    def storage(self) -> Storage:  # type: ignore[override]
        by_type = {kind: _storage_of(kind) for kind in self._types()}
        if len(set(by_type.values()) - {"blank"}) > 1:  # NaN, or a stray word, beside the real values.
            held = [by_type[type(value)] for value in self.values if not is_blank(value)]
            most: Storage = Counter(held).most_common(1)[0][0] if held else "blank"
            return most if held.count(most) >= 0.9 * len(held) else "string"
        return next((storage for storage in by_type.values() if storage != "blank"), "blank")

    @cached_property
    def held_as(self) -> str:  # type: ignore[override]
        timed = self.values if self.storage in ("number", "date") else ()
        return _agreed(_held_as(value) for value in timed if isinstance(value, _TIMED) and value == value)

    def has_strings(self) -> bool:
        if self.values and type(self.values[0]) is str:
            return True
        return not _STRING_TYPES.isdisjoint(self._types())

    def _distinct(self) -> tuple[Ints, list[Any]]:
        values, first_row = self.values, dict[Any, int]()
        try:
            firsts = np.fromiter(map(first_row.setdefault, values, count()), np.int32, len(values))
        except TypeError:  # A list or a dict, perhaps inside a tuple.
            values = [v if isinstance(v, Hashable) and not isinstance(v, tuple) else str(v) for v in values]
            return ListColumn(self.name, values).distinct()
        if len(first_row) == len(values):
            return firsts, list(first_row)
        codes = np.empty(len(values), np.int32)
        codes[np.fromiter(first_row.values(), np.intp, len(first_row))] = np.arange(len(first_row))
        return codes.take(firsts), list(first_row)

    def take(self, rows: Ints | slice) -> "ListColumn":
        values = self.values[rows] if isinstance(rows, slice) else [self.values[i] for i in rows.tolist()]
        taken = ListColumn(self.name, values)
        if vars(self).get("storage") == "number":  # However many of its stray words are taken.
            taken.storage = "number"
        return taken

    def to_list(self) -> list[Any]:
        values: list[Any] = self.values
        return values

    def only_number(self) -> float:
        if type(value := self.values[0]) in (float, int) and abs(value) < 1e300:
            return float(value)
        return nan if value is None else super().only_number()

    def only_level(self) -> str | None:
        value = self.values[0]
        return level_name(value) if value is None or type(value) in (str, int) else super().only_level()

    def numbers(self) -> Array:
        # Of its own times, NumPy would give the ticks, and -9e18 for NaT.
        if "numbers" not in self._memo and _NUMPY_TIMES.isdisjoint(self._types()):
            try:
                numbers = self._memo["numbers"] = np.fromiter(self.values, np.float64, len(self.values))
                return numbers
            except (ValueError, TypeError, OverflowError):
                pass
        return super().numbers()


def _storage_of(kind: type) -> Storage:
    if issubclass(kind, bool | np.bool_):
        return "boolean"
    if issubclass(kind, complex | np.complexfloating):
        raise DecibanError("Complex data not supported; give the real and imaginary parts as two columns")
    if issubclass(kind, Number | dt.timedelta | dt.time):
        return "number"
    if kind is type(None) or kind.__name__ in ("NAType", "NaTType"):
        return "blank"
    if issubclass(kind, dt.date | np.datetime64) or kind.__name__ == "Period":
        return "date"
    return "tokens" if issubclass(kind, list | tuple | set | frozenset | np.ndarray) else "string"


def _held_as(value: Any) -> str:
    if isinstance(value, dt.datetime):
        return zone_name(value.tzinfo)
    return "time" if isinstance(value, dt.time) else "duration"


def zone_name(zone: dt.tzinfo | None) -> str:
    """Such as "Asia/Tokyo" or "+05:30", or "" if it has none."""
    named = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return named or dt.time(tzinfo=zone).isoformat().removeprefix("00:00:00")


def _agreed(names: Iterable[str]) -> str:
    return distinct.pop() if len(distinct := set(names)) == 1 else ""


class CodedColumn(Column):
    """Categories that are numbered already. `labels` gives the value of each code."""

    def __init__(self, name: str, codes: Ints, labels: list[Any]) -> None:
        super().__init__(name, codes.astype(np.int32, copy=False))
        self._labels = labels

    @classmethod
    def merging(cls, name: str, codes: Ints, labels: list[Any]) -> "CodedColumn":
        """From labels that may repeat."""
        places, distinct = ListColumn(name, labels).distinct()
        return cls(name, places.take(codes), distinct)

    def has_strings(self) -> bool:
        return not _STRING_TYPES.isdisjoint(map(type, self._labels))

    def _distinct(self) -> tuple[Ints, list[Any]]:
        counts = np.bincount(self.values, minlength=len(self._labels))
        if np.count_nonzero(counts) == len(counts):
            return self.values, self._labels
        used, codes = counts.nonzero()[0], np.empty(len(counts), np.int32)
        codes[used] = np.arange(len(used))
        return recoded(self.values, codes), list(map(self._labels.__getitem__, used.tolist()))

    def take(self, rows: Ints | slice) -> "CodedColumn":
        return CodedColumn(self.name, self.values[rows], self._labels)

    def to_list(self) -> list[Any]:
        return [self._labels[code] for code in self.values.tolist()]


class SparseColumn(Column):
    """A whole SciPy CSR matrix of counts, standing as one column."""

    storage = "counts"

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def _distinct(self) -> tuple[Ints, list[Any]]:
        raise DecibanError("a sparse matrix holds counts; use multinomial, complement or bernoulli for it")

    def to_list(self) -> list[Any]:
        return list(self.values.toarray().tolist())


class VectorColumn(Column):
    """A list of numbers in each row, held as float32 (rows, width). A blank row is all NaN."""

    storage = "vector"

    def __init__(self, name: str, values: Array) -> None:
        with np.errstate(over="ignore"):
            super().__init__(name, np.ascontiguousarray(values, np.float32))

    def _distinct(self) -> tuple[Ints, list[Any]]:
        """A vector is known by its hash."""
        mixers = scramble(np.arange(1, self.values.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
        hashes = np.einsum("rd,d->r", self.values.view(np.uint32), mixers)
        codes, firsts = factorize(hashes)
        whole = np.isfinite(self.values).all(axis=1) & bool(len(mixers))
        return codes, [f"{hashes[row]:x}" if whole[row] else None for row in firsts.tolist()]

    def to_list(self) -> list[Any]:
        return [None if np.isnan(row).all() else row for row in self.values]


def joined(pieces: Sequence[Column]) -> Column:
    """The pieces end to end, sharing no memory with them."""
    name, storages = pieces[0].name, {piece.storage for piece in pieces}
    if storages == {"counts"}:
        from scipy.sparse import vstack

        return SparseColumn(name, vstack([piece.values for piece in pieces], format="csr"))
    if storages == {"vector"} and len({piece.values.shape[1] for piece in pieces}) == 1:
        return VectorColumn(name, np.concatenate([piece.values for piece in pieces]))
    if len(storages) == 1 and all(isinstance(piece, ArrayColumn) for piece in pieces):
        given_as = bool if storages == {"boolean"} else None
        array = ArrayColumn(name, np.concatenate([piece.values for piece in pieces]), given_as)
        return array.holding(_agreed(piece.held_as for piece in pieces))
    if storages == {"string"}:
        codes, values = zip(*(piece.distinct() for piece in pieces), strict=True)
        shifted = np.concatenate(list(map(np.add, codes, offsets(list(map(len, values))))))
        whole = CodedColumn.merging(name, shifted, list(chain.from_iterable(values)))
        return whole.as_categorical(pieces[0].is_categorical)
    return ListColumn(name, [value for piece in pieces for value in piece.to_list()])
