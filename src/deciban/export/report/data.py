"""What the page's scripts are given."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from deciban.columns.dates import MONTHS, PARTS, WEEKDAYS, part_name
from deciban.columns.vectors.cells import meaning_name
from deciban.evaluate.evaluation import Evaluation
from deciban.explain.importance import ColumnImportance, Importance
from deciban.explain.values import is_date
from deciban.export.portable import Portable
from deciban.export.report.blob import Blob
from deciban.export.report.distributions import Distribution, distributions
from deciban.export.report.groups import counted_groups
from deciban.export.report.quality import quality_data
from deciban.export.report.scorecard import columns_that_fit, page_scorecard
from deciban.export.report.texts import page_texts
from deciban.export.report.tokeniser import page_tokeniser
from deciban.model.model import Model
from deciban.model.schema import Schema
from deciban.terms.profile import Profile

_MOST_CHARTED_NUMBERS = 1_000_000
_MOST_PAIRS = 4

Ranked = Sequence[Importance]


def page_data(
    model: Model,
    found: list[Profile],
    scored: Ranked,
    columns: Sequence[ColumnImportance],
    evaluation: Evaluation | None,
) -> dict[str, Any]:
    schema, parts, blob = model.schema, Portable.of(model.scorecard), Blob()
    weight_of = defaultdict(float, {entry.column: np.nan_to_num(entry.decibans) for entry in columns})
    weight_of |= {part: weight_of[date] for part, (date, _) in schema.derived.items()}
    read_as = {
        name: [part_name(name, p) for p in PARTS] if name in schema.dates else [name] for name in schema.used
    }
    order = sorted(read_as, key=lambda name: -weight_of[name])
    settable = [name for name in order if schema.columns[name].kind not in ("text", "counts", "vector")]
    groups = counted_groups(model, parts)
    kept = columns_that_fit(parts, groups, [read_as[name] for name in settable])
    texts = page_texts(model, blob)
    offered = kept | {text["column"] for text in texts}
    spreads = distributions(model, found)
    charted = sorted(spreads.values(), key=lambda spread: -weight_of[spread.column])
    n_charted = int((np.cumsum([spread.counts.size for spread in charted]) <= _MOST_CHARTED_NUMBERS).sum())
    scored_columns = set[str]().union(
        *parts.refused,
        *(part.columns for each in (parts.tables, parts.formulas, parts.blocks) for part in each),
    )
    blanks = {axis.column for table in parts.tables for axis in table.axes if axis.has_blank}
    return {
        "classes": list(map(str, model.classes.values)),
        "counts": model.class_counts.tolist(),
        "byColumn": model.scorecard.groups_overlap or bool(parts.blocks),
        "scorecard": page_scorecard(parts, groups, kept, model.scorecard, blob),
        "texts": texts,
        "tokeniser": page_tokeniser() if texts else None,
        "calendar": {"months": MONTHS, "weekdays": WEEKDAYS},
        "controls": [
            _control(name, read_as[name], schema.columns[name].kind, spreads.get(read_as[name][0]), blanks)
            for name in order
            if read_as[name][0] in offered and not scored_columns.isdisjoint(read_as[name])
        ],
        "unsettable": [
            *(
                name
                for name in order
                if read_as[name][0] not in offered and read_as[name][0] in scored_columns
            ),
            *(name for name in map(meaning_name, schema.embeddings) if name in scored_columns),
        ],
        "columns": [_chart(spread, spread.column in kept, schema, blob) for spread in charted[:n_charted]],
        "uncharted": len(charted) - n_charted,
        "pairs": _pairs(scored, {spread.column for spread in charted[:n_charted]} & kept),
        "quality": evaluation and quality_data(evaluation, model.classes.values),
        "blob": blob.encoded(),
    }


def _control(
    name: str, parts: list[str], kind: str, spread: Distribution | None, blanks: set[str]
) -> dict[str, Any]:
    return {
        "name": name,
        "kind": kind,
        "parts": parts,
        "blankTells": not blanks.isdisjoint(parts),
        "typical": spread and spread.typical,
        "stops": spread.stops if spread and kind == "number" else (),
        "span": spread and spread.span,
    }


def _chart(spread: Distribution, scored: bool, schema: Schema, blob: Blob) -> dict[str, Any]:
    return {
        "name": spread.column,
        "labels": spread.labels,
        "values": spread.values,
        "counts": blob.add(np.vstack((spread.counts, spread.totals))),
        "samples": spread.samples,
        "probes": spread.probes,
        "continuous": spread.continuous,
        "hidden": spread.n_hidden,
        "scored": scored,
        "ordered": spread.ordered,
        "expected": spread.expected,
        "isDate": is_date(schema, spread.column),
        "source": schema.derived.get(spread.column, (spread.column,))[0],
    }


def _pairs(scored: Ranked, drawable: set[str]) -> list[tuple[str, ...]]:
    """Those that matter most in the model's groups. With no groups, there is nothing to see in a pair."""
    weight_of: dict[tuple[str, ...], float] = {}
    for entry in scored:
        if entry.family in ("joint", "group"):
            pairs = list(combinations(sorted(drawable.intersection(entry.columns)), 2))
            for pair in pairs:
                weight_of[pair] = weight_of.get(pair, 0.0) + entry.decibans / len(pairs)
    return sorted(weight_of, key=lambda pair: -weight_of[pair])[:_MOST_PAIRS]
