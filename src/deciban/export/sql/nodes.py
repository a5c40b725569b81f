"""Building sqlglot's trees. Users' names and values enter only as identifiers and literals."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from sqlglot import exp

from deciban.runtime.errors import DecibanError

Node: TypeAlias = exp.Expr

# Stands for minus infinity, which not every database has. A million of them still add up to a number.
RULED_OUT = -1e300

_WIDEST_CALL = 100  # Arguments of one function.
_NAME = r'[^."]+|"(?:[^"]|"")+"'


def node(value: Any) -> Node:
    """A copy of a tree, or a literal."""
    if isinstance(value, exp.Expr):
        return value.copy()
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return exp.Literal.string(_writable(value))
    digits = number_text(value)
    literal = exp.Literal(this=digits.lstrip("-"), is_string=False)
    return exp.Neg(this=literal) if digits[0] == "-" else literal


def number_text(value: float) -> str:
    """With an exponent, DuckDB reads a double, and not a decimal that it would round differently."""
    digits = repr(value if isinstance(value, int) else max(float(value), RULED_OUT))
    return digits + "e0" * ("." in digits and "e" not in digits)


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=_writable(name), quoted=True)


def _writable(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise DecibanError(
            f"{text[:40]!r} has a character that SQL can't hold; clean it out, and train again"
        )
    return text


def table_named(name: str) -> exp.Table:
    """Dots part a schema from a table, except between double quotes."""
    if not isinstance(name, str) or not name.strip():
        raise DecibanError(f"table must be the name of the table to score, not {name!r}")
    parts = [name]
    if re.fullmatch(rf"(?:{_NAME})(?:\.(?:{_NAME})){{0,2}}", name):
        parts = [p[1:-1].replace('""', '"') if p[0] == '"' else p for p in re.findall(_NAME, name)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), map(identifier, reversed(parts)), strict=False)))


def case(branches: Iterable[tuple[Any, Any]], default: Any = None, subject: Node | None = None) -> Node:
    """Takes its trees over, and doesn't copy them."""

    def own(value: Any) -> Node:
        return value if isinstance(value, exp.Expr) else node(value)

    ifs = [exp.If(this=own(test), true=own(result)) for test, result in branches]
    return exp.Case(this=subject, ifs=ifs, default=None if default is None else own(default))


def total(terms: Sequence[Node]) -> Node:
    """In brackets of a few terms, since parsers limit how deep an expression is."""
    if len(terms) > 32:
        terms = [exp.Paren(this=total(terms[start : start + 32])) for start in range(0, len(terms), 32)]
        return total(terms)
    result = terms[0]
    for term in terms[1:]:
        result = exp.Add(this=result, expression=term)
    return result


def times(weight: Node, value: Node) -> Node:
    """Takes `value` over, and doesn't copy it."""
    return exp.Mul(this=weight.copy(), expression=exp.Paren(this=value))


def by_range(value: Node, cuts: Sequence[Any], results: Sequence[Any]) -> Any:
    """The result for the range that a value is in, by a search that goes eight ways at a step.

    There is one more result than there are sorted cuts. A value that equals a cut lies above it.
    """
    if not cuts:
        return results[0]
    step = -(-len(results) // 8)
    *lower, top = (
        by_range(value, cuts[start : start + step - 1], results[start : start + step])
        for start in range(0, len(results), step)
    )
    tests = (exp.LT(this=value.copy(), expression=node(cut)) for cut in cuts[step - 1 :: step])
    return case(zip(tests, lower, strict=True), top)


def greatest(values: list[Node]) -> Node:
    if len(values) > _WIDEST_CALL:
        return greatest([greatest(values[i : i + _WIDEST_CALL]) for i in range(0, len(values), _WIDEST_CALL)])
    first, *rest = (value.copy() for value in values)
    return exp.Greatest(this=first, expressions=rest, ignore_nulls=True) if rest else first
