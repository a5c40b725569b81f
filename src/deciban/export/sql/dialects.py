"""What differs from one database to another."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp

from deciban.columns.spelling import level_name
from deciban.export.sql.nodes import RULED_OUT, Node, case, node

SOURCE = "_deciban_rows"  # What the user's table is called in the query.

# A query is worked in steps. Each names some values, which later steps may use.
Step = dict[str, Node]

_OWN = "_deciban_row"
_LONGEST_CASE = 50
_DECIMALS = 8  # Of a table's nats. A few hundred tables are then within 1e-6 together, at the very worst.


@lru_cache(256)
def _parsed(template: str, dialect: str) -> Node:
    return sqlglot.parse_one(template, dialect)


class Dialect(ABC):
    name: ClassVar[str]
    # Templates, in which x is the argument.
    number: ClassVar[str]  # A double, or else NULL.
    seconds: ClassVar[str]  # Since 1970, from a date and time as ISO writes them.
    squeezed: ClassVar[str] = r"TRIM(REGEXP_REPLACE(x, '\s+', ' ', 'g'))"
    number_in_text: ClassVar[str]
    pack: ClassVar[str]  # An aggregate: the numbers p.x as one value, by their places p.i from 0.
    unpack: ClassVar[str]  # The number at place i of such a value.
    text: ClassVar[str] = "CAST(x AS TEXT)"
    known: ClassVar[str] = "known"
    truths: ClassVar[Mapping[str, str]] = {}  # How else the database may spell true and false.

    def sql(self, template: str, **values: Any) -> Node:
        """A template in this dialect, with trees or literals in place of its columns."""

        def fill(part: Node) -> Node:
            if not isinstance(part, exp.Column) or part.name not in values:
                return part
            value = node(values[part.name])
            return exp.Paren(this=value) if isinstance(value, exp.Binary | exp.Neg) else value

        return _parsed(template, self.name).transform(fill)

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
        found = self.sql(f"(SELECT known.p FROM {self.known} WHERE known.k = x)", x=key)
        listing = exp.CTE(this=exp.Values(expressions=rows), alias=names, materialized=True)
        found.this.set("with_", exp.With(expressions=[listing]))
        return found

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
        column.name: number
        for number, step in enumerate(steps)
        for value in step.values()
        for column in value.find_all(exp.Column)
    }
    query, chain, names = first, [], list(kept)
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
    pack, unpack = "LIST(p.x ORDER BY p.i)", "LIST_EXTRACT(x, i + 1)"
    number = number_in_text = "TRY_CAST(x AS DOUBLE)"
    seconds = "EPOCH(TRY_CAST(x AS TIMESTAMP))"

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
    pack, unpack = "ARRAY_AGG(p.x ORDER BY p.i)", "x[i + 1]"
    number_in_text = (
        r"CASE WHEN x ~ '^\s*[-+]?([0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99})([eE][-+]?[0-9]{1,2})?\s*$'"
        " THEN CAST(x AS DOUBLE PRECISION) END"
    )
    number = "CAST(x AS DOUBLE PRECISION)"
    seconds = (
        r"CASE WHEN x ~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}'"
        " THEN CAST(EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP)) AS DOUBLE PRECISION) END"
    )

    def _item(self, texts: list[str], kind: str, place: Node) -> Node:
        return self.sql(f"(CAST(x AS {kind}[]))[i + 1]", x=f"{{{','.join(texts)}}}", i=place)

    def _find(self, key: Node, places: Mapping[Any, int]) -> Node:
        """PostgreSQL would scan a list of values for each row, but it searches an object's keys."""
        keys = {known if isinstance(known, str) else level_name(known): p for known, p in places.items()}
        return self.sql("CAST(CAST(o AS JSONB) ->> CAST(x AS TEXT) AS INT)", o=json.dumps(keys), x=key)

    def select(self, table: exp.Table, steps: list[Step]) -> tuple[exp.Select, list[Node]]:
        """The table's own columns go through the steps as one value, a whole row."""
        first = exp.Select(expressions=_named({_OWN: exp.column(SOURCE)})).from_(_source(table))
        query = _chained(first, steps, [_OWN])
        own = exp.Dot(this=exp.Paren(this=exp.column(_OWN)), expression=exp.Star())
        return query.select(own, copy=False), [exp.column(name) for name in steps[-1]]


class SQLite(Dialect):
    name = "sqlite"
    pack, unpack = "JSON_GROUP_OBJECT('n' || p.i, p.x)", "JSON_EXTRACT(x, '$.n' || i)"
    # A comparison with a cast reads text as a number only if it is wholly one. A cast alone would give 0.
    number = number_in_text = "CASE WHEN CAST(x AS REAL) = x THEN CAST(x AS REAL) END"
    seconds = "CASE WHEN x GLOB '[0-9][0-9][0-9][0-9]-*' THEN CAST(STRFTIME('%s', x) AS REAL) END"
    squeezed = (
        "TRIM(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE("
        "x, CHAR(9), ' '), CHAR(10), ' '), CHAR(13), ' '), '    ', ' '), '  ', ' '), '  ', ' '))"
    )
    text = "CAST(x AS TEXT) || ''"  # Which sheds the column's own collation.
    known = "json_each('[0]') CROSS JOIN known"  # Only inside a loop does the planner index a list.
    truths: ClassVar[Mapping[str, str]] = {"true": "1", "false": "0"}

    def _item(self, texts: list[str], kind: str, place: Node) -> Node:
        """SQLite has no arrays, but a blob of equally wide numbers can be read at any place."""
        width = max(map(len, texts))
        blob = "".join(text.rjust(width) for text in texts)
        template = f"CAST(SUBSTRING(CAST(x AS BLOB), i * w + 1, w) AS {kind})"
        return self.sql(template, x=blob, i=place, w=width)

    def select(self, table: exp.Table, steps: list[Step]) -> tuple[exp.Select, list[Node]]:
        """There is no LATERAL, but json_each may refer to the row beside it.

        A database in UTF-16 would misread the blobs, so there the answers are NULL.
        """
        answers = [self.sql("COALESCE(x, 'null')", x=exp.column(name)) for name in steps[-1]]
        parts = [part for answer in answers for part in (node(","), answer)][1:]
        packed = self.sql(
            "'[[' || CASE WHEN LENGTH(CAST('a' AS BLOB)) = 1 THEN x ELSE '' END || ']]'", x=_joined(parts)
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
