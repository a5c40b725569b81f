"""What differs from one database to another."""

import json
import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, TypeAlias

import sqlglot
from sqlglot import exp

from deciban.export.sql.nodes import RULED_OUT, Node, case, node, number_text
from deciban.export.sql.steps import PREFIX, Step, Steps, names_in

SOURCE = f"{PREFIX}rows"  # What the user's table is called in the query.

# Gives a name to a value's SQL, by which later values may use it.
Namer: TypeAlias = Callable[[str], str]

_PLAIN_NUMBER = "'^[-+]?([0-9]{{1,99}}[.]?[0-9]{{0,99}}|[.][0-9]{{1,99}})([eE][-+]?[0-9]{{1,2}})?$'"
_OWN = "_deciban_row"
_LONGEST_CASE = 50
_DECIMALS = 8  # Of a table's nats. A few hundred tables are then within 1e-6 together, at the very worst.


@lru_cache(256)
def _pieces(template: str, names: tuple[str, ...], dialect: str) -> tuple[list[str], bool]:
    """The SQL between these columns, with their names at odd places; and whether it is an operation."""
    tree = sqlglot.parse_one(template, dialect)
    for column in tree.find_all(exp.Column):
        if column.name in names:
            column.set("this", exp.Identifier(this=f"{PREFIX}slot_{column.name}"))
    return re.split(rf"{PREFIX}slot_(\w+)", tree.sql(dialect, copy=False)), _is_operation(tree)


def _is_operation(value: Node) -> bool:
    return isinstance(value, exp.Binary | exp.Neg) or bool(value.meta.get("is_operation"))


class Dialect(ABC):
    name: ClassVar[str]
    # The kinds of type that a column may have, and their names in this database. A "moment" is a date or a
    # date and time with no zone, and an "instant" has one.
    types: ClassVar[Mapping[str, Sequence[str]]]
    truths: ClassVar[Mapping[str, str]] = {}  # How else the database may spell true and false.
    ignores_case: ClassVar[bool] = True  # In the names of columns, even between quotes.
    longest_name: ClassVar[int | None] = None  # In bytes.
    double: ClassVar[str] = "DOUBLE"
    character: ClassVar[str] = "CHR"

    # For `str.format`. Each must be valid SQL whatever the type of {x}, though it is run only on its own.
    type_of: ClassVar[str]
    text: ClassVar[str]  # With no collation of the column's or the connection's.
    number: ClassVar[str]  # A number's, as a double.
    number_via_text: ClassVar[str]  # The same, also where `number` wouldn't be valid.
    float_level: ClassVar[str]  # A float by its shortest spelling, as a double.
    is_plain_number: ClassVar[str]  # Whether text is a number as a program would write it.
    duration: ClassVar[str]  # An interval's seconds.
    moment: ClassVar[str]  # A moment's seconds since 1970.
    iso_text: ClassVar[str]  # A moment as Python writes it.
    instant: ClassVar[str]  # An instant's seconds since 1970.
    local: ClassVar[str]  # The same, on the clock of a {zone}.
    month: ClassVar[str]  # From seconds since 1970.
    error: ClassVar[str]  # An integer in form, which stops the query with the message {x}.

    # For `sql`.
    pack: ClassVar[str]  # An aggregate: the numbers p.x as one value, by their places p.i from 0.
    unpack: ClassVar[str]  # The number at place i of such a value.
    known: ClassVar[str] = "known"

    def __init__(self) -> None:
        self._literals: dict[str, str] = {}  # Every column's reading has the same few dozen.

    def literal(self, text: str) -> str:
        if text not in self._literals:
            self._literals[text] = node(text).sql(self.name, copy=False)
        return self._literals[text]

    def literals(self, texts: Iterable[str]) -> str:
        return ", ".join(map(self.literal, texts))

    def written(self, query: Node) -> str:
        return query.sql(self.name, copy=False)

    def has_type(self, x: str, *kinds: str) -> str:
        names = [name for kind in kinds for name in self.types.get(kind, ())]
        return f"({self.type_of.format(x=x)} IN ({self.literals(names)}))" if names else "(0 = 1)"

    def is_moment(self, x: str) -> str:
        return self.has_type(x, "moment")

    def replaced(self, x: str, changes: Mapping[str, str]) -> str:
        """Each in turn. Control characters go by their codes, which no editor changes."""

        def spelled(text: str) -> str:
            codes = " || ".join(f"{self.character}({ord(each)})" for each in text)
            return codes if text and max(text) < " " else self.literal(text)

        for old, new in changes.items():
            x = x if old == new else f"REPLACE({x}, {spelled(old)}, {spelled(new)})"
        return x

    def shape(self, x: str) -> str:
        """With a nine for each digit."""
        return f"TRANSLATE({x}, '012345678', '999999999')"

    def shared(self, x: str, steps: Steps) -> str:
        """A value that is also in a condition of `staged`."""
        return x

    def staged(self, where: str, x: str, work: Callable[[str, Namer], str], steps: Steps) -> str:
        """What `work` makes of `x`, by way of the values that it names. Use it only `where` that is true.

        They go in a subquery, so that other rows pay nothing for them.
        """
        stages: list[str] = []

        def name(value: str) -> str:
            n = len(stages)
            before = ("*, ", f" FROM s{n - 1}") if n else ("", "")
            stages.append(f"s{n} AS (SELECT {before[0]}{value} AS v{n}{before[1]} LIMIT 1 OFFSET 0)")
            return f"v{n}"

        result = work(name(x), name)
        return f"(WITH {', '.join(stages)} SELECT {result} FROM s{len(stages) - 1})"

    def sql(self, template: str, **values: Any) -> Node:
        """A template in this dialect, with trees or literals in place of its columns.

        It is filled in as text, which is several times quicker than copying and writing its tree.
        """
        pieces, is_operation = _pieces(template, tuple(values), self.name)
        texts = {name: self._operand(value) for name, value in values.items()}
        text = "".join(texts[each] if place % 2 else each for place, each in enumerate(pieces))
        filled = exp.Var(this=text)
        filled.meta["is_operation"] = is_operation
        return filled

    def _operand(self, value: Any) -> str:
        if isinstance(value, str):
            return self.literal(value)
        if not isinstance(value, exp.Expr):
            return f"({text})" if (text := number_text(value))[0] == "-" else text
        is_written = isinstance(value, exp.Var) or (
            isinstance(value, exp.Column) and value.name.startswith(PREFIX)
        )
        text = value.name if is_written else self.written(exp.Paren(this=value.copy()))[1:-1]
        return f"({text})" if _is_operation(value) else text

    def item(self, values: Sequence[float], place: Node) -> Node:
        """The value at a place, counted from 0."""
        whole = all(isinstance(value, int) for value in values)
        texts = [repr(value if whole else round(max(value, RULED_OUT), _DECIMALS)) for value in values]
        return self._item([text.removesuffix(".0") for text in texts], "INT" if whole else "DOUBLE", place)

    @abstractmethod
    def _item(self, texts: list[str], kind: str, place: Node) -> Node: ...

    def find(self, key: Node, places: Mapping[Any, int]) -> Node:
        """The place of a key, or NULL."""
        if not places:
            return self.sql("CAST(NULL AS INT)")
        return (
            self._find(key, places) if len(places) > _LONGEST_CASE else case(places.items(), None, key.copy())
        )

    def _find(self, key: Node, places: Mapping[Any, int]) -> Node:
        rows = [exp.Tuple(expressions=[node(known), node(place)]) for known, place in places.items()]
        names = exp.TableAlias(this=exp.to_identifier("known"), columns=[exp.to_identifier(n) for n in "kp"])
        found = exp.Select(expressions=[self.sql("known.p")]).from_(exp.Var(this=self.known), copy=False)
        listing = exp.CTE(this=exp.Values(expressions=rows), alias=names, materialized=True)
        found.set("with_", exp.With(expressions=[listing]))
        return exp.Subquery(this=found.where(self.sql("known.k = x", x=key), copy=False))

    @abstractmethod
    def select(self, table: exp.Table, steps: list[Step]) -> tuple[exp.Select, list[Node]]:
        """A SELECT of the table's own columns, and how to add each value of the last step to it."""


def _named(step: Step) -> list[Node]:
    return [exp.alias_(value, name, copy=False) for name, value in step.items()]


def _source(table: exp.Table) -> Node:
    return exp.alias_(table, SOURCE, table=True)


def _chained(first: exp.Select, steps: list[Step], kept: list[str]) -> exp.Select:
    """A SELECT of nothing yet, from the last of the steps. Each step hands on only what is still needed."""
    last_use = {
        name: number
        for number, step in enumerate(steps)
        for value in step.values()
        for name in names_in(value)
    }
    query, chain, names = first, [], [name for name in kept if name == _OWN]
    for number, step in enumerate(steps):
        query.set("expressions", [*query.expressions, *_named(step)])
        # OFFSET keeps the planner from pasting each value's formula in wherever it is used.
        name = exp.to_identifier(f"_deciban_step_{number}")
        chain.append(exp.CTE(this=query.offset(0, copy=False), alias=exp.TableAlias(this=name)))
        names = [each for each in (*names, *step) if each in kept or last_use.get(each, 0) > number + 1]
        query = exp.Select(expressions=list(map(exp.column, names))).from_(name.name, copy=False)
    return exp.Select(with_=exp.With(expressions=chain)).from_(chain[-1].alias, copy=False)


class DuckDB(Dialect):
    name = "duckdb"
    types: ClassVar[Mapping[str, Sequence[str]]] = {
        "integer": [
            sign + size for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
        ],
        "decimal": ["DECIMAL", "HUGEINT", "UHUGEINT"],
        "float": ["FLOAT", "DOUBLE"],
        "boolean": ["BOOLEAN"],
        "interval": ["INTERVAL"],
        "time": ["TIME", "TIME_NS", "TIME WITH TIME ZONE"],
        "moment": ["DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"],
        "instant": ["TIMESTAMP WITH TIME ZONE"],
    }
    type_of = "SPLIT_PART(TYPEOF({x}), '(', 1)"
    text = '(CAST({x} AS TEXT) COLLATE "binary")'
    number_via_text = "TRY_CAST({x} AS DOUBLE)"
    duration = "EPOCH(TRY_CAST({x} AS INTERVAL))"
    number = f"COALESCE({number_via_text}, {duration}, EPOCH(TRY_CAST({{x}} AS TIME)) / 3600)"
    float_level = "TRY_CAST(CAST({x} AS TEXT) AS DOUBLE)"
    is_plain_number = f"REGEXP_MATCHES({{x}}, {_PLAIN_NUMBER})"
    moment = "EPOCH(TRY_CAST({x} AS TIMESTAMP))"
    iso_text = text
    instant = "EPOCH_US(TRY_CAST({x} AS TIMESTAMPTZ)) / 1e6"
    local = (
        "CASE WHEN CURRENT_SETTING('calendar') = 'gregorian'"
        " THEN EPOCH(TIMEZONE({zone}, TRY_CAST({x} AS TIMESTAMPTZ))) ELSE {failure} END"
    )
    month = "MONTH(MAKE_TIMESTAMP(CAST({x} AS BIGINT) * 1000000))"
    error = "CAST(ERROR({x}) AS INT)"
    pack, unpack = "LIST(p.x ORDER BY p.i ASC)", "LIST_EXTRACT(x, i + 1)"

    def shared(self, x: str, steps: Steps) -> str:
        return steps.named(x)

    def staged(self, where: str, x: str, work: Callable[[str, Namer], str], steps: Steps) -> str:
        """A subquery would be run for every row, whereas steps from a NULL cost next to nothing."""
        return work(steps.named(f"CASE WHEN {where} THEN {x} END"), steps.named)

    def _item(self, texts: list[str], kind: str, place: Node) -> Node:
        return self.sql(f"LIST_EXTRACT(CAST(x AS {kind}[]), i + 1)", x=f"[{','.join(texts)}]", i=place)

    def select(self, table: exp.Table, steps: list[Step]) -> tuple[exp.Select, list[Node]]:
        rows = _source(table)
        for step in steps:
            rows = (
                exp.Select(expressions=[exp.Star(), *_named(step)])
                .from_(rows, copy=False)
                .subquery(SOURCE, copy=False)
            )
        own = exp.Star(except_=[exp.column(name) for step in steps for name in step])
        return exp.Select(expressions=[own]).from_(rows, copy=False), [exp.column(name) for name in steps[-1]]


class Postgres(Dialect):
    name = "postgres"
    types: ClassVar[Mapping[str, Sequence[str]]] = {
        "integer": ["int2", "int4", "int8"],
        "decimal": ["numeric"],
        "float": ["float4", "float8"],
        "interval": ["interval"],
        "moment": ["date", "timestamp"],
        "instant": ["timestamptz"],
    }
    ignores_case, longest_name, double = False, 63, "DOUBLE PRECISION"
    type_of = "PG_TYPEOF(COALESCE({x}, NULL))"  # Which makes a domain its base type.
    text = '(CAST({x} AS TEXT) COLLATE "C")'
    number = "CAST({x} AS DOUBLE PRECISION)"
    number_via_text = "CAST(CAST({x} AS TEXT) AS DOUBLE PRECISION)"
    float_level = (
        f"CASE WHEN CAST(CURRENT_SETTING('extra_float_digits') AS INT) > 0 THEN {number_via_text}"
        " ELSE {failure} END"
    )
    is_plain_number = f"{{x}} ~ {_PLAIN_NUMBER}"
    duration = "DATE_PART('epoch', CAST(CAST({x} AS TEXT) AS INTERVAL))"
    # A cast to text follows DateStyle, but JSON is always in ISO's form.
    iso_text = """REPLACE(TO_JSON({x}) #>> '{{}}', 'T', ' ') COLLATE "C\""""
    moment = f"DATE_PART('epoch', CAST({iso_text} AS TIMESTAMP))"
    instant = f"DATE_PART('epoch', CAST({iso_text} AS TIMESTAMPTZ))"
    local = f"DATE_PART('epoch', CAST({iso_text} AS TIMESTAMPTZ) AT TIME ZONE {{zone}})"
    month = "DATE_PART('month', TO_TIMESTAMP({x}) AT TIME ZONE INTERVAL '0')"
    error = "CAST({x} AS INT)"
    pack, unpack = "ARRAY_AGG(p.x ORDER BY p.i)", "x[i + 1]"

    def literal(self, text: str) -> str:
        """Only in an E string is a backslash the same whatever `standard_conforming_strings` says."""
        quoted = super().literal(text)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in text else quoted

    def written(self, query: Node) -> str:
        for each in list(query.find_all(exp.Literal)):
            if "\\" in each.name:
                each.replace(exp.Var(this=self.literal(each.name)))
        return super().written(query)

    def has_type(self, x: str, *kinds: str) -> str:
        names = ",".join(name for kind in kinds for name in self.types.get(kind, ()))
        return f"({self.type_of.format(x=x)} = ANY(CAST('{{{names}}}' AS REGTYPE[])))"

    def _item(self, texts: list[str], kind: str, place: Node) -> Node:
        return self.sql(f"(CAST(x AS {kind}[]))[i + 1]", x=f"{{{','.join(texts)}}}", i=place)

    def _find(self, key: Node, places: Mapping[Any, int]) -> Node:
        """PostgreSQL would scan a list of values for each row, but it searches an object's keys."""
        if not isinstance(next(iter(places)), str):  # By its bits, since a float's text follows a setting.
            places = {struct.pack(">d", known + 0.0).hex(): place for known, place in places.items()}
            key = self.sql("ENCODE(FLOAT8SEND(x + 0), 'hex')", x=key)
        keys = json.dumps(places, ensure_ascii=False, separators=(",", ":"))
        return self.sql("CAST(CAST(o AS JSONB) ->> CAST(x AS TEXT) AS INT)", o=keys, x=key)

    def select(self, table: exp.Table, steps: list[Step]) -> tuple[exp.Select, list[Node]]:
        """The table's own columns go through the steps as one value, a whole row.

        PostgreSQL compiles a query that it expects to be costly, which for a long one takes far longer than
        scoring thousands of rows. So it is led to expect 1 row in 200, by a test that all pass; and then, for
        the sake of any join, 100 for each of those, by a list that has one item.
        """
        first = exp.Select(expressions=_named({_OWN: exp.column(SOURCE)})).from_(_source(table))
        first = first.where(exp.Var(this=f"NULLIF(PG_TYPEOF({SOURCE}) IS NULL, FALSE) IS NULL"), copy=False)
        once: Step = {f"{PREFIX}once": exp.Var(this="JSON_ARRAY_ELEMENTS('[0]')")}
        query = _chained(first, [*steps, once], [_OWN, *steps[-1]])
        own = exp.Dot(this=exp.Paren(this=exp.column(_OWN)), expression=exp.Star())
        return query.select(own, copy=False), [exp.column(name) for name in steps[-1]]


class SQLite(Dialect):
    name = "sqlite"
    types: ClassVar[Mapping[str, Sequence[str]]] = {"integer": ["integer"], "float": ["real"]}
    truths: ClassVar[Mapping[str, str]] = {"true": "1", "false": "0"}
    character = "CHAR"
    type_of = "TYPEOF({x})"
    text = iso_text = "(CAST({x} AS TEXT) || '')"
    number = number_via_text = float_level = "CAST({x} AS REAL)"
    # A comparison with a cast reads text as a number only if it is wholly one.
    is_plain_number = "CAST({x} AS REAL) = {x}"
    duration, instant, local = "", "NULL", "NULL"
    moment = "CAST(STRFTIME('%s', SUBSTR({x}, 1, 19)) AS REAL)"
    month = "CAST(STRFTIME('%m', {x}, 'unixepoch') AS INT)"
    error = "JSON_EXTRACT('0', {x})"
    pack, unpack = "JSON_GROUP_OBJECT('n' || p.i, p.x)", "JSON_EXTRACT(x, '$.n' || i)"
    known = "json_each('[0]') CROSS JOIN known"  # Only inside a loop does the planner index a list.

    def is_moment(self, x: str) -> str:
        """There is no such type, but text that SQLite would write the same way is quick to read."""
        clock = f"REPLACE(SUBSTR({x}, 1, 19), 'T', ' ')"
        return (
            f"({clock} IN (DATE({clock}, '+0 days'), DATETIME({clock}, '+0 days')) AND {clock} > '0001'"
            f" AND LTRIM(SUBSTR({x}, 20), '.0123456789') = '')"
        )

    def shape(self, x: str) -> str:
        return self.replaced(x, dict.fromkeys("012345678", "9"))

    def _item(self, texts: list[str], kind: str, place: Node) -> Node:
        """SQLite has no arrays, but a blob of equally wide numbers can be read at any place."""
        width = max(map(len, texts))
        blob = "".join(text.rjust(width) for text in texts)
        template = f"CAST(SUBSTRING(CAST(x AS BLOB), i * w + 1, w) AS {kind})"
        return self.sql(template, x=blob, i=place, w=width)

    def select(self, table: exp.Table, steps: list[Step]) -> tuple[exp.Select, list[Node]]:
        """There is no LATERAL, but json_each may refer to the row beside it.

        A database in UTF-16 would misread the blobs, so there the query stops.
        """
        answers = [self.sql("COALESCE(x, 'null')", x=exp.column(name)) for name in steps[-1]]
        parts = [part for answer in answers for part in (node(","), answer)][1:]
        failure = self.error.format(x="'deciban: the database must be in UTF-8'")
        packed = self.sql(
            "'[[' || CASE WHEN LENGTH(CAST('a' AS BLOB)) = 1 THEN x ELSE y END || ']]'",
            x=_joined(parts),
            y=exp.Var(this=failure),
        )
        inner = _chained(exp.Select(), steps, []).select(packed, copy=False)
        each = exp.Table(this=exp.Anonymous(this="JSON_EACH", expressions=[inner.subquery(copy=False)]))
        query = exp.select(exp.Column(this=exp.Star(), table=exp.to_identifier(SOURCE))).from_(_source(table))
        query.append("joins", exp.Join(this=exp.alias_(each, "answer", table=True, copy=False), kind="CROSS"))
        return query, [self.sql(f"JSON_EXTRACT(answer.value, '$[{place}]')") for place in range(len(answers))]


def _joined(parts: list[Node]) -> Node:
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    return exp.Paren(this=exp.DPipe(this=_joined(parts[:half]), expression=_joined(parts[half:])))


BY_NAME: dict[str, type[Dialect]] = {dialect.name: dialect for dialect in (DuckDB, Postgres, SQLite)}
