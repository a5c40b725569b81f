"""The scorecard's look-ups and sums, and then the softmax."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from deciban.columns.phrases import words_name
from deciban.export.portable import Portable, relative
from deciban.export.sql.block import block_addends
from deciban.export.sql.dates import check_zone
from deciban.export.sql.dialects import Dialect
from deciban.export.sql.names import answer_names, check_distinct, none_taken
from deciban.export.sql.nodes import (
    RULED_OUT,
    Node,
    case,
    greatest,
    identifier,
    node,
    table_named,
    times,
    total,
)
from deciban.export.sql.packed import PACKINGS, PackedTables
from deciban.export.sql.reading import ColumnReader
from deciban.export.sql.source import unscorable
from deciban.export.sql.steps import Steps
from deciban.export.sql.weights import blanks_were_asked, is_known, row_weights
from deciban.model.classes import Classes
from deciban.model.model import Model
from deciban.runtime.errors import DecibanError, listed, warn
from deciban.scorecard.formula import Form, Formula
from deciban.scorecard.scorer import Scorecard
from deciban.scorecard.table import Table

MOST_VALUES = 10_000_000

# PostgreSQL raises an error where a result overflows or underflows, so no formula is let near that.
_NEAR, _FAR, _LEAST_EXPONENT = 1e-100, 1e150, -600

Addends = Iterator[tuple[int, Node]]  # Each with its class.


def scoring_query(model: Model, table: str, dialect: Dialect, prefix: str, time_zone: str | None) -> str:
    if time_zone is not None:
        check_zone(time_zone)
    names = answer_names(model, dialect, prefix)
    phrases = {words_name(name): model.levels(name) for name in model.schema.phrases}
    source, parts, steps = table_named(table), Portable.of(model.scorecard, phrases), Steps()
    for columns, reason in parts.refused.items():
        raise unscorable(columns, reason)
    if sum(each.nats.size for each in parts.tables) > MOST_VALUES:
        raise DecibanError(
            f"the model's tables hold over {MOST_VALUES:,} numbers, too many for one query;"
            " train it with no joint groups, or score in Python"
        )
    reader, start = ColumnReader(model.schema, dialect, steps, time_zone), model.scorecard.log_priors.tolist()
    reader.closed = [each.axes[0] for each in parts.tables if each.name in phrases]
    packed = PACKINGS[dialect.name](parts.tables, dialect, steps, len(start))
    scores = _scores(model.scorecard, parts, packed, reader, dialect, steps)
    query, (choice, *shares) = dialect.select(source, steps.last(_softmax(scores, start, dialect, steps)))
    check_distinct(reader.sources, dialect, "rename it, and train again")
    for name, value in zip(
        names, [case(enumerate(_labels(model.classes)), None, choice), *shares], strict=True
    ):
        query.append("expressions", exp.Alias(this=value, alias=identifier(name)))
    if packed.head:
        query.args["with_"].set("expressions", [*packed.head, *query.ctes])
    if tabled := sorted({axis.column for axis in reader.closed}):
        warn(
            f"the query stops at a new value of column {listed(tabled)}, which only Python can score by its"
            ' words; to have such values left out, train with the family "categorical" for it'
        )
    return dialect.written(query.where(none_taken(source, names), copy=False))


def _labels(classes: Classes) -> list[object]:
    return list(classes.values) if classes.array.dtype != object else list(map(str, classes.values))


def _looked_up(table: Table, reader: ColumnReader, dialect: Dialect, steps: Steps) -> Addends:
    for label, values in enumerate(relative(table.nats).T):
        if values.any():
            yield label, dialect.item(values.tolist(), _row_of(table, reader, dialect, steps))


def _row_of(table: Table, reader: ColumnReader, dialect: Dialect, steps: Steps) -> Node:
    if len(table.axes) == 1 and table.cells is None:
        return reader.bin(table.axes[0])
    return steps.value(table, partial(_row_formula, table, reader, dialect, steps))


def _row_formula(table: Table, reader: ColumnReader, dialect: Dialect, steps: Steps) -> Node:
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
    return row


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


def _scores(
    scorecard: Scorecard,
    parts: Portable,
    packed: PackedTables,
    reader: ColumnReader,
    dialect: Dialect,
    steps: Steps,
) -> list[Node]:
    sql, card, classes = dialect.sql, scorecard.partial, range(len(scorecard.priors))
    reader.asked = blanks_were_asked(card, reader, dialect, steps) if card else None
    addends: defaultdict[int | None, list[list[Node]]] = defaultdict(lambda: [[] for _ in classes])
    for table, index in parts.tables.items():
        if packed.takes(table):
            packed.add(table, _row_of(table, reader, dialect, steps), index)
            continue
        for label, addend in _looked_up(table, reader, dialect, steps):
            addends[index][label].append(addend)
    for formula, index in parts.formulas.items():
        for label, addend in _worked(formula, reader, dialect):
            addends[index][label].append(addend)
    for block, index in parts.blocks.items():
        for label, addend in block_addends(block, reader, dialect, steps):
            addends[index][label].append(addend)

    def summed(terms: list[Node]) -> Node:
        return total([sql("CAST(0 AS DOUBLE)"), *terms])

    wholes = (summed(own + more) for own, more in zip(addends[None], packed.whole(), strict=True))
    starts = zip(scorecard.log_priors, scorecard.offsets, wholes, strict=True)
    if card is None:
        return [steps.value(object(), partial(total, [node(prior), x])) for prior, _, x in starts]
    tests = [is_known(table.axes[0], reader, dialect) for table in card.tables]
    for index in range(len(tests), len(card.sources)):  # A formula is known where it gives any evidence.
        addends[index] = [[steps.value(object(), partial(summed, terms))] for terms in addends[index]]
        tests.append(sql("x > 0", x=greatest([sql("ABS(x)", x=x) for (x,) in addends[index]])))
    full, weights = row_weights(card.weights, tests, dialect, steps)
    scores, packed_rest = [], packed.weighed(full, weights)
    for label, (prior, offset, whole) in enumerate(starts):
        rest = [times(weights[i], x) for i in range(len(weights)) for x in addends[i][label]]
        some = case([(sql("w < 1", w=full), summed(rest + packed_rest[label]))], 0)  # A full row skips these.
        score = total([node(prior), times(full, total([node(offset), whole])), some])
        scores.append(steps.value(object(), partial(exp.Paren, this=score)))
    return scores


def _softmax(scores: list[Node], start: list[float], dialect: Dialect, steps: Steps) -> list[Node]:
    """The best class's place, then each probability. A row that every class rules out gets the priors."""
    sql = dialect.sql
    best = steps.value("best", lambda: greatest(scores))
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
