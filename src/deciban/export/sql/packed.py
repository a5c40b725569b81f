"""Large tables. A database's time to plan follows the numbers and the look-ups that it must parse.

So each number is three to five bytes of a blob, and one look-up for each table serves all the classes.
"""

import math
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Collection, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from sqlglot import exp

from deciban.export.sql.dialects import Dialect
from deciban.export.sql.nodes import Node
from deciban.export.sql.steps import PREFIX, Steps
from deciban.runtime.arrays import Array
from deciban.scorecard.table import Table

# The sum of n tables is rounded to steps of this over the root of n, in nats. The standard error of a
# probability is then at most a tenth of this.
_ROUNDING = 1e-6
_LEAST_VALUES = 500_000
_WIDEST_RANGE = 1e4
_LONGEST_SUM = 32  # Parsers limit how deep an expression is.
_CLASS = f"{PREFIX}class"


class _Line(NamedTuple):
    """What a row looks up in one table."""

    name: str
    width: int  # Digits to a number.
    weight: int | None  # The table's index among the row weights.


class PackedTables(ABC):
    """The tables that it has taken. A subclass says how its database holds and reads their digits."""

    bits: ClassVar[int] = 8  # Of a digit.

    def __init__(self, tables: Collection[Table], dialect: Dialect, steps: Steps, n_classes: int) -> None:
        # With two classes, a table needs only one look-up as it is.
        self._is_used = n_classes > 2 and sum(table.nats.size for table in tables) >= _LEAST_VALUES
        self._dialect, self._steps, self._classes = dialect, steps, range(n_classes)
        self._unit = _ROUNDING / math.sqrt(len(tables) or 1)
        self._lines: list[_Line] = []
        self.head: list[exp.CTE] = []  # What must come first in the query's WITH clause.

    def takes(self, table: Table) -> bool:
        return self._is_used and bool(
            (np.abs(table.nats) < _WIDEST_RANGE).all() and np.ptp(table.nats, 1).any()
        )

    def add(self, table: Table, row: Node, index: int | None) -> None:
        above = table.nats - table.nats.min(axis=1, keepdims=True)  # Which moves every class alike.
        units = np.rint(above / self._unit).astype(np.int64)
        width = max(-(-int(units.max()).bit_length() // self.bits), 1)
        digits = [(units >> self.bits * place).astype(np.uint8) & 2**self.bits - 1 for place in range(width)]
        self._lines.append(_Line(self._steps.named(self._line(digits, row.name)), width, index))

    def whole(self) -> list[list[Node]]:
        """For each class, what the full model's tables add."""
        lines = [line for line in self._lines if line.weight is None]
        return self._by_class([self._units(lines)] if lines else [], "TRUE")

    def weighed(self, full: Node, weights: Sequence[Node]) -> list[list[Node]]:
        """The same for the tables of partial rows."""
        lines = (
            (weights[line.weight].name, self._units([line]))
            for line in self._lines
            if line.weight is not None
        )
        items = [f"CASE WHEN {weight} = 0 THEN 0 ELSE {weight} * {units} END" for weight, units in lines]
        return self._by_class(items, f"{full.name} < 1")

    def _by_class(self, items: list[str], where: str) -> list[list[Node]]:
        if not items:
            return [[] for _ in self._classes]
        sums = self._each_class(f"{_sum(items)} * {self._double(self._unit)}")
        array = exp.column(self._steps.named(f"CASE WHEN {where} THEN {sums} END"))
        return [[self._dialect.sql(self._dialect.unpack, x=array, i=label)] for label in self._classes]

    def _double(self, value: float) -> str:
        return f"CAST({value!r} AS {self._dialect.double})"

    @abstractmethod
    def _line(self, digits: list[Array], row: str) -> str:
        """Line `row` of a table. Its digits are each (lines, classes), the lowest first."""

    @abstractmethod
    def _units(self, lines: list[_Line]) -> str:
        """The sum of one class's numbers in these lines. It may be off by as much for every class."""

    @abstractmethod
    def _each_class(self, value: str) -> str:
        """A value that is made of `_units`, for all the classes, as the dialect's `unpack` reads it."""


class _DuckDBTables(PackedTables):
    """A line holds each class's number in turn, highest byte first, as a string of bits is cast."""

    def _line(self, digits: list[Array], row: str) -> str:
        """It is cut from text and then decoded, since slicing a blob copies all of it for each row."""
        lines = list(map(b64encode, np.stack(digits[::-1], axis=2)))
        size = len(lines[0])
        return f"FROM_BASE64(SUBSTR('{b''.join(lines).decode()}', {row} * {size} + 1, {size}))"

    def _units(self, lines: list[_Line]) -> str:
        pieces = (f"{name}[{_CLASS} * {width} + 1 : ({_CLASS} + 1) * {width}]" for name, width, _ in lines)
        return _sum([f"CAST(CAST({piece} AS BIT) AS BIGINT)" for piece in pieces])

    def _each_class(self, value: str) -> str:
        return f"LIST_TRANSFORM(RANGE({len(self._classes)}), LAMBDA {_CLASS}: {value})"


class _DigitByDigit(PackedTables):
    """A line holds each class's lowest digit, then each one's next, and so on."""

    # For `str.format`.
    digit: ClassVar[str]  # Of a {line}, at a {place}.
    first_place: ClassVar[int]
    gathered: ClassVar[str]  # A {value} for each row of the table that {classes} defines.

    @abstractmethod
    def _blob(self, content: Array) -> str: ...

    def _line(self, digits: list[Array], row: str) -> str:
        size = len(digits) * len(self._classes)
        return f"SUBSTR({self._blob(np.hstack(digits))}, {row} * {size} + 1, {size})"

    def _units(self, lines: list[_Line]) -> str:
        """The class's digits are at c0, c1 and so on."""
        sums = (
            _sum(
                [self.digit.format(line=name, place=f"c{place}") for name, width, _ in lines if place < width]
            )
            for place in range(max(line.width for line in lines))
        )
        return _sum([f"{each} * {self._double(2 ** (self.bits * place))}" for place, each in enumerate(sums)])

    def _each_class(self, value: str) -> str:
        width = max(line.width for line in self._lines)
        places = np.arange(width * len(self._classes)).reshape(width, -1).T + self.first_place
        rows = ", ".join(f"({', '.join(map(str, own))})" for own in places.tolist())
        classes = f"WITH classes ({', '.join(f'c{place}' for place in range(width))}) AS (VALUES {rows})"
        return self.gathered.format(classes=classes, value=value)


class _PostgresTables(_DigitByDigit):
    digit, first_place = "GET_BYTE({line}, {place})", 0
    gathered = "ARRAY({classes} SELECT {value} FROM classes)"

    def _blob(self, content: Array) -> str:
        """It stands apart, since the planner copies a step once for each step after it."""
        name = exp.to_identifier(f"{PREFIX}blob_{len(self.head)}")
        blob = exp.Var(this=f"DECODE('{b64encode(content.tobytes()).decode()}', 'base64') AS b")
        self.head.append(
            exp.CTE(this=exp.Select(expressions=[blob]), alias=exp.TableAlias(this=name), materialized=True)
        )
        return f"(SELECT b FROM {name.name})"


class _SQLiteTables(_DigitByDigit):
    """SQLite has no base64, so a digit is one of the 64 characters from ? to ~."""

    bits, digit, first_place = 6, "UNICODE(SUBSTR({line}, {place}, 1))", 1
    gathered = "({classes} SELECT JSON_GROUP_OBJECT('n' || (c0 - 1), {value}) FROM classes)"

    def _blob(self, content: Array) -> str:
        return f"CAST('{(content + ord('?')).tobytes().decode()}' AS BLOB)"


def _sum(terms: list[str]) -> str:
    if len(terms) > _LONGEST_SUM:
        return _sum(
            [_sum(terms[start : start + _LONGEST_SUM]) for start in range(0, len(terms), _LONGEST_SUM)]
        )
    return f"({' + '.join(terms)})"


PACKINGS: dict[str, type[PackedTables]] = {
    "duckdb": _DuckDBTables,
    "postgres": _PostgresTables,
    "sqlite": _SQLiteTables,
}
