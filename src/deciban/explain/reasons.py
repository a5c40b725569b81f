"""The case for a row's likeliest class against the runner-up."""

from typing import Any, NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.explain.evidence import DECIBANS, gathered, term_name
from deciban.explain.values import values_of
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.scorecard.softmax import log

CORRECTION = "fixed correction"  # AutoBayes' offsets, and the like part of a text's evidence.


class Reason(NamedTuple):
    term: str
    value: str
    decibans: float  # Infinite where it rules the runner-up out.
    known: bool
    plain: str | None = ""  # The value with no mark, or None for a blank.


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
    start, (offsets, parts) = (
        log(scorecard.priors if priors is None else priors),
        gathered(model, batch, by_column),
    )
    scores, probabilities = (scorecard.scores(batch, scale, priors) for scale in ("joint", "probability"))
    hopeless = (scores == -np.inf).all(axis=1)
    scores[hopeless] = start
    order = np.lexsort((np.broadcast_to(-start, scores.shape), -scores))
    first, second = order[:, 0], order[:, min(1, len(labels) - 1)]

    def lead(row: Any, nats: Floats) -> float:
        return float(nats[first[row]] - nats[second[row]]) * DECIBANS

    reasons: list[list[Reason]] = [[] for _ in rows]
    for part in parts:
        owners, (codes, texts, plain) = (
            rows if part.rows is None else part.rows,
            values_of(part, batch, model.schema),
        )
        for row, nats, code, known in zip(owners, part.nats, codes, part.known.tolist(), strict=True):
            if part.basis == "baseline":
                offsets[row] += nats
            elif not hopeless[row]:
                reasons[row].append(
                    Reason(term_name(part.term), texts[code], lead(row, nats), known, plain[code])
                )
    for row in np.flatnonzero(offsets.any(axis=1) & ~hopeless).tolist():
        reasons[row].append(Reason(CORRECTION, "", lead(row, offsets[row]), True))
    return [
        Case(
            labels[a],
            labels[b],
            (float(probabilities[row, a]), float(probabilities[row, b])),
            float(start[a] - start[b]) * DECIBANS,
            sorted(reasons[row], key=lambda reason: -abs(reason.decibans)),
            float(scores[row, a] - scores[row, b]) * DECIBANS,
            bool(hopeless[row]),
        )
        for row, a, b in zip(rows, first, second, strict=True)
    ]
