"""What the page's scripts are given."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from deciban.columns.dates import PARTS, part_name
from deciban.evaluate.evaluation import Evaluation
from deciban.explain.importance import Importance, by_column
from deciban.explain.values import is_date
from deciban.export.portable import Portable
from deciban.export.report.blob import Blob
from deciban.export.report.distributions import Distribution, distributions
from deciban.export.report.scorecard import columns_that_fit, page_scorecard
from deciban.model.model import Model
from deciban.terms.profile import Profile

_MOST_CHARTED_NUMBERS = 1_000_000
_MOST_PAIRS = 4
_COVERAGE_POINTS = np.append(np.linspace(0, 0.98, 50), 1 - np.logspace(-2, -5, 10))

Ranked = Sequence[Importance]


def page_data(
    model: Model, found: list[Profile], scored: Ranked, evaluation: Evaluation | None
) -> dict[str, Any]:
    schema, parts, blob = model.schema, Portable.of(model.scorecard), Blob()
    weight_of = defaultdict(
        float, {entry.column: np.nan_to_num(entry.decibans) for entry in by_column(model, found)}
    )
    weight_of |= {part: weight_of[date] for part, (date, _) in schema.derived.items()}
    read_as = {
        name: [part_name(name, p) for p in PARTS] if name in schema.dates else [name] for name in schema.used
    }
    order = sorted(read_as, key=lambda name: -weight_of[name])
    settable = [name for name in order if schema.columns[name].kind not in ("text", "counts")]
    kept = columns_that_fit(parts, [read_as[name] for name in settable])
    spreads = distributions(model, found)
    charted = sorted(spreads.values(), key=lambda spread: -weight_of[spread.column])
    n_charted = int((np.cumsum([spread.counts.size for spread in charted]) <= _MOST_CHARTED_NUMBERS).sum())
    scored_columns = set[str]().union(
        *parts.refused, *(table.columns for table in parts.tables), *(one.columns for one in parts.formulas)
    )
    blanks = {axis.column for table in parts.tables for axis in table.axes if axis.has_blank}
    return {
        "classes": list(map(str, model.classes.values)),
        "counts": model.class_counts.tolist(),
        "byColumn": model.scorecard.groups_overlap,
        "scorecard": page_scorecard(parts, kept, model.scorecard, blob),
        "controls": [
            _control(name, read_as[name], schema.columns[name].kind, spreads.get(read_as[name][0]), blanks)
            for name in settable
            if read_as[name][0] in kept and not scored_columns.isdisjoint(read_as[name])
        ],
        "unsettable": [
            name for name in order if read_as[name][0] not in kept and read_as[name][0] in scored_columns
        ],
        "columns": [
            _chart(spread, spread.column in kept, is_date(schema, spread.column), blob)
            for spread in charted[:n_charted]
        ],
        "uncharted": len(charted) - n_charted,
        "pairs": _pairs(scored, {spread.column for spread in charted[:n_charted]} & kept),
        "quality": evaluation and _quality(evaluation),
        "blob": blob.encoded(),
    }


def _control(
    name: str, parts: list[str], kind: str, spread: Distribution | None, blanks: set[str]
) -> dict[str, Any]:
    numbers = [value for value in (spread.values if spread else ()) if isinstance(value, float)]
    return {
        "name": name,
        "kind": kind,
        "parts": parts,
        "blankTells": not blanks.isdisjoint(parts),
        "typical": spread and spread.typical,
        "numbers": numbers,
        "continuous": bool(spread and spread.continuous),
    }


def _chart(spread: Distribution, scored: bool, of_dates: bool, blob: Blob) -> dict[str, Any]:
    return {
        "name": spread.column,
        "labels": spread.labels,
        "values": spread.values,
        "counts": blob.add(np.vstack((spread.counts, spread.totals))),
        "probes": spread.probes,
        "continuous": spread.continuous,
        "hidden": spread.n_hidden,
        "scored": scored,
        "isDate": of_dates,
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


def _quality(evaluation: Evaluation) -> dict[str, Any]:
    cutoffs = filter(None, map(evaluation.cutoff, _COVERAGE_POINTS.tolist()))
    return {
        "calibration": [entry._asdict() for entry in evaluation.calibration],
        "coverage": [cutoff._asdict() for cutoff in cutoffs if cutoff.coverage * evaluation.rows >= 5],
        "baseline": evaluation.baseline.accuracy,
    }
