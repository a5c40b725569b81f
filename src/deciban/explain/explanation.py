"""Each column's or term's evidence for every row and label, as one long table."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from deciban.columns.batch import Batch
from deciban.explain.evidence import DECIBANS, PRIOR, centred, gathered, is_by_column, term_name
from deciban.explain.frames import label_series, strings
from deciban.explain.values import values_of
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.threads import in_threads, split_by
from deciban.scorecard.factor import Evidence
from deciban.scorecard.softmax import log

# Stands for minus infinity. It is so far behind that 10 ** (decibans / 10) is exactly 0.
RULED_OUT = -9999.0
# A best total beyond this is brought back through the prior, so that the power can't overflow.
_FURTHEST = 1000.0


_RUN_VALUES = 1 << 17


class _Part(NamedTuple):
    term: str
    rows: Ints | None
    decibans: Floats
    codes: Ints
    values: Sequence[str]


def explain(model: Model, batch: Batch, priors: Floats | None, by: str) -> pl.DataFrame:
    """Rows in order, each with its prior first. `batch` comes from `model.prepared`."""
    shares, (added, found) = (
        model.class_counts / model.class_counts.sum(),
        gathered(model, batch, is_by_column(by)),
    )
    start = (log(model.scorecard.priors if priors is None else priors) + added) * DECIBANS

    def part(evidence: Evidence) -> _Part:
        decibans = centred(evidence.nats, shares)
        decibans *= DECIBANS
        return _Part(
            term_name(evidence.term), evidence.rows, decibans, *values_of(evidence, batch, model.schema)[:2]
        )

    prior = _Part(PRIOR, None, start, np.zeros(batch.n_rows, int), [""])
    parts = [prior, *in_threads(part, found, batch.n_rows > 4000)]
    del found
    size = sum(each.decibans.size for each in parts)
    runs = split_by(batch.n_rows, max(_RUN_VALUES * batch.n_rows // max(size, 1), 256)) or [slice(0, 0)]
    return pl.concat(in_threads(_Layout(parts, label_series(model.classes)).frame, runs), rechunk=False)


class _Layout:
    """Turns terms, each over many rows, into runs of rows that each have all of their terms."""

    def __init__(self, parts: list[_Part], labels: pl.Series) -> None:
        self._parts, self._labels = parts, labels
        self._terms = strings([part.term for part in parts])
        self._values = strings([value for part in parts for value in part.values])
        self._firsts = offsets([len(part.values) for part in parts])[:-1].astype(np.uint32)
        self._is_regular = all(part.rows is None for part in parts)
        # Where every row has the same terms, equally long runs share these two columns.
        self._regular_names = cache(lambda n_rows: self._names(np.tile(np.arange(len(parts)), n_rows)))

    def _names(self, terms: Ints) -> tuple[pl.Series, pl.Series]:
        n = len(self._labels)
        return self._terms.gather(np.repeat(terms, n)), self._labels.gather(np.tile(np.arange(n), len(terms)))

    def frame(self, run: slice) -> pl.DataFrame:
        parts, n_rows, n = self._parts, run.stop - run.start, len(self._labels)
        if self._is_regular:
            decibans = np.concatenate([part.decibans[run].T for part in parts]).T.copy().reshape(-1, n)
            codes = (np.array([part.codes[run] for part in parts], np.uint32).T + self._firsts).ravel()
            lengths, (terms, labels) = np.full(n_rows, len(parts)), self._regular_names(n_rows)
        else:
            cuts = [
                run if p.rows is None else slice(*p.rows.searchsorted((run.start, run.stop))) for p in parts
            ]
            pieces = list(zip(parts, cuts, strict=True))
            rows = np.concatenate(
                [np.arange(n_rows) if p.rows is None else p.rows[cut] - run.start for p, cut in pieces]
            )
            order, lengths = np.argsort(rows, kind="stable"), np.bincount(rows)
            places = np.repeat(np.arange(len(parts)), [cut.stop - cut.start for cut in cuts])[order]
            decibans = np.concatenate([part.decibans[cut] for part, cut in pieces])[order]
            codes = np.concatenate([part.codes[cut] for part, cut in pieces])[order] + self._firsts[places]
            terms, labels = self._names(places)
        if n_rows:
            _keep_in_range(decibans, lengths)
        return pl.DataFrame(
            {
                "row": np.repeat(np.arange(run.start, run.stop), n * lengths),
                "term": terms,
                "value": self._values.gather(np.repeat(codes, n)),
                "label": labels,
                "decibans": decibans.ravel(),
            }
        )


def _keep_in_range(decibans: Floats, lengths: Ints) -> None:
    """Make (entries, classes) `decibans` finite, in place. A row has `lengths` entries, its prior first."""
    priors = offsets(lengths)[:-1]
    totals = np.add.reduceat(decibans, priors)
    if (out := totals == -np.inf).any():
        rows = np.repeat(np.arange(len(lengths)), lengths)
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
