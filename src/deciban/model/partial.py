"""From a model's tallies to the part of its scorecard that partial rows need."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ListColumn
from deciban.model.solo import SoloWeights
from deciban.runtime.arrays import Floats
from deciban.scorecard.factor import Computed
from deciban.scorecard.partial import PartialCard
from deciban.scorecard.table import Table
from deciban.scorecard.weights import PartialWeights
from deciban.terms.auto.blanks import Blanks, blank_patterns
from deciban.terms.auto.pairs import Pairs
from deciban.terms.auto.single import Smoothed, Smoothing
from deciban.terms.base import Context, Term


def best_by_column(smoothings: Iterable[Smoothing]) -> dict[str, Smoothing]:
    """Whole numbers may count as codes too. A constant column has no evidence."""
    ranked = sorted((each for each in smoothings if each.axis.size > 1), key=lambda each: max(each.gains))
    return dict(sorted({each.axis.column: each for each in ranked}.items()))


def information_of(gains: Floats) -> Floats:
    """A column that says nothing alone may still say something with others."""
    return np.maximum(gains, 0) + 1e-3 * max(gains.max(), 1e-9)


def partial_card(
    counted: list[tuple[Term, Any, Context]], solo: SoloWeights, required: set[str], context: Context
) -> PartialCard | None:
    """`counted` has each term with its tally and its context alone. The full model reads `required`."""
    n_rows = context.class_counts.sum() / context.unit
    smoothings = [term.smoothing(tally, context) for term, tally, _ in counted if isinstance(term, Smoothed)]
    singles = best_by_column(smoothings)
    numbers = {
        each.axis.column: each for each in smoothings if each.axis.cuts is not None and each.axis.size > 1
    }
    tables = [_alone(numbers.get(name, each), context) for name, each in singles.items()]
    codes = {
        index: _beyond_number(each, table, context)
        for index, (each, table) in enumerate(zip(singles.values(), tables, strict=True))
        if each.axis is not table.axes[0]
    }
    computed: list[tuple[Computed, float]] = [
        (factor, own.weight)
        for term, tally, own in counted
        if own.weight and term.is_solo and not isinstance(term, Smoothed)
        for factor in term.factors(tally, own)
        if isinstance(factor, Computed)
    ]
    columns = [*singles, *(factor.columns[0] for factor, _ in computed)]
    if not columns:
        return None
    gains = [max(each.gains) / n_rows for each in singles.values()]
    gains += [solo.gains.get(name, max(gains, default=1.0)) for name in columns[len(singles) :]]
    index_of = {name: index for index, name in enumerate(singles)}
    pairs: list[Table] = [
        table
        for term, tally, _ in counted
        if isinstance(term, Pairs)
        for table in term.factors(tally, context)
        if index_of.keys() - context.monotone.keys() >= set(table.columns)
    ]
    leaders, overlap = solo.overlap_for(columns)
    weights = PartialWeights(
        np.array([name in required for name in columns]),
        information_of(np.array(gains)),
        np.array(leaders, np.int64),
        overlap,
        np.array([[index_of[table.columns[side]] for table in pairs] for side in (0, 1)], np.int64),
        solo.boost,
        solo.pair_scale,
        power=2 if solo.columns else 1,  # With nothing measured, the full model is trusted sooner.
    )
    ever_blank = np.less(
        [each.n_present for each in singles.values()], context.class_counts.sum() * (1 - 1e-9)
    )
    together = _blank_together(counted, index_of)
    blanks = blank_patterns(ever_blank, together[0], together[1] / context.unit, n_rows)
    measured = solo.gains | dict(zip(singles, gains, strict=False))
    return PartialCard(tables, computed, pairs, codes, weights, blanks, measured)


def _alone(smoothing: Smoothing, context: Context) -> Table:
    return smoothing.table(context._replace(weights=np.eye(len(smoothing.gains))[smoothing.best]))


def _beyond_number(code: Smoothing, number: Table, context: Context) -> Table:
    """What each value's own counts add to the evidence of its neighbours, on which a new value falls back."""
    axis, (feature,) = code.axis, code.features
    expected = np.exp(
        number.nats[number.axes[0].bins(Batch.of([ListColumn(axis.column, list(axis.levels or ()))]))]
    )
    nats = np.zeros((axis.size + 1, len(feature.priors)))
    odds = expected * feature.priors + code.counts.T[: axis.n_filled]
    nats[: axis.n_filled] = np.log(
        odds / odds.sum(axis=1, keepdims=True) / (expected * feature.priors / feature.priors.sum())
    )
    return Table(axis.column, (axis,), nats)


def _blank_together(
    counted: list[tuple[Term, Any, Context]], index_of: Mapping[str, int]
) -> tuple[list[int], Floats]:
    for term, tally, _ in counted:
        if isinstance(term, Blanks):
            kept = [index for index, name in enumerate(term.columns) if name in index_of]
            both = tally.counts.sum(axis=1).reshape(len(term.columns), -1)
            return [index_of[term.columns[index]] for index in kept], both[np.ix_(kept, kept)]
    return [], np.zeros((0, 0))
