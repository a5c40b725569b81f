"""Every term's evidence for every row and label, as one long table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from deciban.columns.batch import Batch
from deciban.families.base import Evidence
from deciban.insight.evidence import DECIBANS, PRIOR, centred, term_name
from deciban.insight.frames import label_series, strings
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints

# Stands for minus infinity. It is so far behind that 10 ** (decibans / 10) is exactly 0.
RULED_OUT = -9999.0
# A best total beyond this is brought back through the prior, so that the power can't overflow.
_FURTHEST = 1000.0


class _Part(NamedTuple):
    term: str
    rows: Ints
    decibans: Floats
    codes: Ints
    values: Sequence[str]


def explain(model: Model, batch: Batch, priors: Floats | None = None) -> pl.DataFrame:
    """Rows in order, each with its prior first. `batch` comes from `model.prepared`."""
    scorecard, every_row = model.scorecard, np.arange(batch.n_rows)
    start = scorecard.start if priors is None else scorecard.starting_scores(priors)
    shares = model.class_counts / model.class_counts.sum()

    def part(evidence: Evidence) -> _Part:
        rows = every_row if evidence.rows is None else evidence.rows
        decibans = centred(evidence.nats, shares) * DECIBANS
        return _Part(term_name(evidence.term), rows, decibans, *evidence.values())

    prior = np.tile(start * DECIBANS, (batch.n_rows, 1))
    parts = [_Part(PRIOR, every_row, prior, np.zeros(batch.n_rows, int), [""])]
    parts += map(part, scorecard.evidence(batch) if batch.n_rows else ())
    rows = np.concatenate([part.rows for part in parts])
    order = np.argsort(rows, kind="stable")
    firsts = np.cumsum([0, *(len(part.values) for part in parts)])
    codes = np.concatenate([part.codes + first for part, first in zip(parts, firsts, strict=False)])[order]
    terms = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])[order]
    rows, decibans = rows[order], np.concatenate([part.decibans for part in parts])[order]
    if batch.n_rows:
        _keep_in_range(decibans, rows, np.flatnonzero(terms == 0))
    n = len(start)
    return pl.DataFrame(
        {
            "row": np.repeat(rows, n),
            "term": strings([part.term for part in parts]).gather(np.repeat(terms, n)),
            "value": strings([value for part in parts for value in part.values]).gather(np.repeat(codes, n)),
            "label": label_series(model.classes).gather(np.tile(np.arange(n), len(rows))),
            "decibans": decibans.ravel(),
        }
    )


def _keep_in_range(decibans: Floats, rows: Ints, priors: Ints) -> None:
    """Make (entries, classes) `decibans` finite, in place. `priors` are the first entries of the rows."""
    totals = np.add.reduceat(decibans, priors)
    if (out := totals == -np.inf).any():
        hopeless = out.all(axis=1)  # Such a row is given the priors, so nothing else in it counts.
        kept = decibans[priors[hopeless]]
        decibans[hopeless[rows]] = 0.0
        decibans[priors[hopeless]] = kept
        vetoes = decibans == -np.inf
        decibans[vetoes] = 0.0
        finite, out = np.add.reduceat(decibans, priors), np.logical_or.reduceat(vetoes, priors)
        totals = np.where(out, -np.inf, finite)
        lead = finite.max(axis=1) - totals.max(axis=1)
        np.copyto(decibans, (RULED_OUT - np.where(lead > _FURTHEST, lead, 0.0))[rows, None], where=vetoes)
    best = totals.max(axis=1)
    far = np.abs(best) > _FURTHEST
    decibans[priors[far]] -= best[far, None]
