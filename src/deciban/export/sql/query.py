"""The scorecard's look-ups and sums, and then the softmax."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain

from sqlglot import exp

from deciban.export.portable import Portable, relative
from deciban.export.sql.dialects import Dialect
from deciban.export.sql.nodes import RULED_OUT, Node, case, identifier, node, table_named, total
from deciban.export.sql.reading import ColumnReader, Steps
from deciban.model.classes import Classes
from deciban.model.model import Model
from deciban.runtime.errors import DecibanError, listed
from deciban.scorecard.formula import Form, Formula
from deciban.scorecard.scorer import Scorecard
from deciban.scorecard.table import Table

MOST_VALUES = 10_000_000

# PostgreSQL raises an error where a result overflows or underflows, so no formula is let near that.
_NEAR, _FAR, _LEAST_EXPONENT = 1e-100, 1e150, -600
_WIDEST_CALL = 100  # Arguments of one function.

Addends = Iterator[tuple[int, Node]]  # Each with its class.


def scoring_query(model: Model, table: str, dialect: Dialect) -> str:
    source, (tables, formulas, refused), steps = table_named(table), Portable.of(model.scorecard), Steps()
    for columns, reason in refused.items():
        raise DecibanError(
            f"SQL can't score column {listed(columns)}, which {reason};"
            " train a model that ignores it, or score in Python"
        )
    if sum(each.nats.size for each in tables) > MOST_VALUES:
        raise DecibanError(
            f"the model's tables hold over {MOST_VALUES:,} numbers, too many for one query;"
            " train it with no joint groups, or score in Python"
        )
    reader, start = ColumnReader(model.schema, dialect, steps), model.scorecard.log_priors.tolist()
    sums = [[dialect.sql("CAST(0 AS DOUBLE)")] for _ in start]
    looked_up = (_looked_up(each, reader, dialect, steps) for each in tables)
    for place, addend in chain(*looked_up, *(_worked(each, reader, dialect) for each in formulas)):
        sums[place].append(addend)
    evidence = [steps.value(("evidence", place), partial(total, terms)) for place, terms in enumerate(sums)]
    scores = _scores(evidence, model.scorecard, dialect, steps)
    query, (choice, *shares) = dialect.select(source, steps.last(_softmax(scores, start, dialect, steps)))
    names = ["prediction", *(f"p_{label}" for label in model.classes.values)]
    for name, value in zip(
        names, [case(enumerate(_labels(model.classes)), None, choice), *shares], strict=True
    ):
        query.append("expressions", exp.Alias(this=value, alias=identifier(name)))
    return query.sql(dialect.name, copy=False)


def _labels(classes: Classes) -> list[object]:
    return list(classes.values) if classes.array.dtype != object else list(map(str, classes.values))


def _looked_up(table: Table, reader: ColumnReader, dialect: Dialect, steps: Steps) -> Addends:
    nats = relative(table.nats)
    if not nats.any():
        return
    bins, sizes, sql = list(map(reader.bin, table.axes)), [axis.size + 1 for axis in table.axes], dialect.sql
    if table.cells is None:
        strides = [math.prod(sizes[place + 1 :]) for place in range(len(sizes))]
        row = total([b if n == 1 else sql("b * n", b=b, n=n) for b, n in zip(bins, strides, strict=True)])
    else:
        text = sql("CAST(b AS TEXT)", b=bins[0])
        for other in bins[1:]:
            text = sql("a || ',' || CAST(b AS TEXT)", a=text, b=other)
        key = steps.value(object(), lambda: text)
        places = {",".join(map(str, cell)): place for place, cell in enumerate(table.cells.T.tolist())}
        bits = [
            sql("CASE WHEN b = n THEN bit ELSE 0 END", b=b, n=size - 1, bit=2 ** (len(sizes) - 1 - place))
            for place, (b, size) in enumerate(zip(bins, sizes, strict=True))
            if table.by_pattern
        ]
        row = exp.Coalesce(this=dialect.find(key, places), expressions=[total([node(len(places)), *bits])])
    place = row if isinstance(row, exp.Column) else steps.value(object(), lambda: row)
    for label, values in enumerate(nats.T):
        if values.any():
            yield label, dialect.item(values.tolist(), place)


def _worked(formula: Formula, reader: ColumnReader, dialect: Dialect) -> Addends:
    """Poisson's log(x!) is the same for every class, and is left out."""
    x, sql = reader.number(formula.name), dialect.sql
    for label, (a, b, c) in enumerate(formula.parameters[0].tolist()):
        if formula.form == Form.BELL:
            scale = math.sqrt(b) or 1e-300
            yield label, sql(
                "CASE WHEN x IS NULL THEN 0 WHEN ABS(x - c) < near THEN a WHEN ABS(x - c) > far THEN never"
                " ELSE a - POWER((x - c) * scale, 2) END",
                x=x, a=a, c=c, scale=scale, near=_NEAR / scale, far=min(_FAR / scale, 1e308), never=RULED_OUT,
            )  # fmt: skip
        elif formula.form == Form.FLAG:
            yield label, sql("CASE WHEN x IS NULL THEN 0 WHEN x > 0 THEN a ELSE b END", x=x, a=a, b=b)
        else:  # A negative count, which Python refuses, gives NULL.
            some = RULED_OUT if a == -math.inf else sql("a * x - b", a=a, x=x, b=b)
            template = "CASE WHEN x IS NULL THEN 0 WHEN x = 0 THEN at_zero WHEN x > 0 THEN above END"
            yield label, sql(template, x=x, at_zero=-b, above=some)


def _scores(evidence: list[Node], scorecard: Scorecard, dialect: Dialect, steps: Steps) -> list[Node]:
    """The offsets count only where there is some evidence."""
    sql, score = dialect.sql, "x + corrected"
    moved = node(1)
    if scorecard.offsets.any():
        moved = steps.value("moved", lambda: _greatest([sql("ABS(x)", x=each) for each in evidence]))
        score = "x + CASE WHEN moved > 0 THEN corrected ELSE bare END"
    return [
        steps.value(object(), partial(sql, score, x=each, moved=moved, corrected=bare + offset, bare=bare))
        for each, offset, bare in zip(evidence, scorecard.offsets, scorecard.log_priors, strict=True)
    ]


def _softmax(scores: list[Node], start: list[float], dialect: Dialect, steps: Steps) -> list[Node]:
    """The best class's place, then each probability. A row that every class rules out gets the priors."""
    sql = dialect.sql
    best = steps.value("best", lambda: _greatest(scores))
    behind = "CASE WHEN best < never THEN first_gap ELSE score - best END"
    gaps = [
        steps.value(
            ("gap", place),
            partial(sql, behind, best=best, never=RULED_OUT / 2, first_gap=first - max(start), score=score),
        )
        for place, (score, first) in enumerate(zip(scores, start, strict=True))
    ]
    power = "CASE WHEN x < lowest THEN 0 ELSE EXP(x) END"
    odds = [
        steps.value(("odds", p), partial(sql, power, x=gap, lowest=_LEAST_EXPONENT))
        for p, gap in enumerate(gaps)
    ]
    whole = steps.value("total", lambda: total([each.copy() for each in odds]))
    choice = case((sql("x = 0", x=gap), place) for place, gap in enumerate(gaps))
    return [choice, *(sql("x / whole", x=each, whole=whole) for each in odds)]


def _greatest(values: list[Node]) -> Node:
    if len(values) > _WIDEST_CALL:
        return _greatest(
            [_greatest(values[i : i + _WIDEST_CALL]) for i in range(0, len(values), _WIDEST_CALL)]
        )
    first, *rest = (value.copy() for value in values)
    return exp.Greatest(this=first, expressions=rest, ignore_nulls=True) if rest else first
