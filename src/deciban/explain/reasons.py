"""The case for a row's likeliest class against the runner-up."""

from collections.abc import Iterator
from math import factorial
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.explain.evidence import DECIBANS, log_priors, offsets_by_row, term_name
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.scorecard.axes import Axis
from deciban.scorecard.table import LookupCard, Table, look_up
from deciban.terms.base import Card, Evidence

CORRECTION = "fixed correction"  # AutoBayes' offsets, and the like part of a text's evidence.


class Reason(NamedTuple):
    term: str
    value: str
    decibans: float  # Infinite where it rules the runner-up out.
    known: bool


class Case(NamedTuple):
    """The prior and the reasons add up to the verdict."""

    winner: Any
    runner_up: Any
    probabilities: tuple[float, float]
    prior: float
    reasons: list[Reason]  # The strongest first.
    verdict: float
    hopeless: bool  # Every class is ruled out, so the priors stand and there are no reasons.


def cases(model: Model, batch: Batch, priors: Floats | None = None, by_column: bool = False) -> list[Case]:
    """With `by_column`, each group's evidence is shared among its columns."""
    scorecard, labels, rows = model.scorecard, model.classes.values, np.arange(batch.n_rows)
    start, offsets = (
        log_priors(scorecard, priors),
        offsets_by_row(scorecard, scorecard.evidence(batch), len(rows)),
    )
    scores, probabilities = (scorecard.scores(batch, scale, priors) for scale in ("joint", "probability"))
    hopeless = (scores == -np.inf).all(axis=1)
    scores[hopeless] = start + scorecard.offsets
    order = np.lexsort((np.broadcast_to(-start, scores.shape), -scores))
    first, second = order[:, 0], order[:, min(1, len(labels) - 1)]
    corrections = (offsets[rows, first] - offsets[rows, second]) * DECIBANS
    reasons = [[Reason(CORRECTION, "", gap, True)] if gap else [] for gap in corrections.tolist()]
    for card in scorecard.cards:
        for evidence in _by_column(card, batch) if by_column else card.evidence(batch):
            owners, (codes, values) = rows if evidence.rows is None else evidence.rows, evidence.values()
            for row, nats, code, known in zip(owners, evidence.nats, codes, evidence.known, strict=True):
                if not hopeless[row]:
                    gap = float(nats[first[row]] - nats[second[row]]) * DECIBANS
                    reasons[row].append(Reason(term_name(evidence.term), values[code], gap, bool(known)))
    return [
        Case(
            labels[a],
            labels[b],
            (float(probabilities[row, a]), float(probabilities[row, b])),
            float(start[a] - start[b]) * DECIBANS,
            sorted(_gathered(reasons[row]), key=lambda reason: -abs(reason.decibans)),
            float(scores[row, a] - scores[row, b]) * DECIBANS,
            bool(hopeless[row]),
        )
        for row, a, b in zip(rows, first, second, strict=True)
    ]


def _gathered(reasons: list[Reason]) -> Iterator[Reason]:
    """One reason for each value. A value is new only if no term knows it."""
    alike: dict[tuple[str, str], list[Reason]] = {}
    for reason in reasons:
        if reason.term.endswith(" (baseline)") and reason.value == "any text":
            reason = reason._replace(term=CORRECTION, value="")
        alike.setdefault((reason.term, reason.value.removesuffix(" (new)")), []).append(reason)
    for same in alike.values():
        known = [reason for reason in same if reason.known]
        yield (known or same)[0]._replace(decibans=sum(reason.decibans for reason in same))


def _by_column(card: Card, batch: Batch) -> Iterator[Evidence]:
    if not isinstance(card, LookupCard):
        yield from card.evidence(batch)
        return
    for table in card.tables:
        bins = np.array([axis.bins(batch) for axis in table.axes])
        for axis, own, nats in zip(table.axes, bins, shapley_values(table, bins), strict=True):
            yield _of_axis(axis, batch, nats, own < axis.size)


def _of_axis(axis: Axis, batch: Batch, nats: Floats, known: Any) -> Evidence:
    return Evidence(axis.column, None, nats, known, lambda: axis.shown(batch))


def shapley_values(table: Table, bins: Any) -> Floats:
    """(axes, rows, classes): what each axis adds, on average over all orders of learning them.

    A finite table already holds the evidence for every subset of its axes, with the others summed out.
    """
    n = len(table.axes)
    subsets = (np.arange(2**n) >> np.arange(n)[:, None] & 1).astype(bool)
    left_out = np.array(table.shape)[:, None, None] - 1
    cells = np.where(subsets[:, :, None], bins[:, None, :], left_out).reshape(n, -1)
    nats = look_up(table, cells).reshape(2**n, bins.shape[1], table.nats.shape[1])
    orders = np.array([factorial(size) * factorial(n - 1 - size) / factorial(n) for size in range(n)] + [0])
    sizes = subsets.sum(axis=0)
    return np.asarray(
        np.tensordot(np.where(subsets, orders[sizes - 1], -orders[sizes]), nats, 1) + nats[0] / n
    )
