"""The few reasons that speak most for each row's label, for a whole table at once."""

from itertools import pairwise

import numpy as np

from deciban.columns.batch import Batch
from deciban.explain.evidence import DECIBANS, gathered, rows_at_once
from deciban.explain.values import values_of
from deciban.model.model import Model
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.threads import split_by
from deciban.scorecard.factor import Evidence

_LEAST_DECIBANS = 0.05


def top_reasons(model: Model, batch: Batch, labels: Ints, rivals: Ints, most: int) -> tuple[Array, Floats]:
    """Each (most, rows): a column with its value, or a word, and its decibans for `labels` against `rivals`.

    The strongest come first. Where a row has fewer reasons in its label's favour, the rest are None and NaN.
    """
    runs = split_by(batch.n_rows, rows_at_once(model, batch))
    if len(runs) < 2:
        return _of_run(model, batch, labels, rivals, most)
    texts, decibans = zip(
        *(_of_run(model, batch.take(run), labels[run], rivals[run], most) for run in runs), strict=True
    )
    return np.hstack(texts), np.hstack(decibans)


def _of_run(model: Model, batch: Batch, labels: Ints, rivals: Ints, most: int) -> tuple[Array, Floats]:
    parts = [part for part in gathered(model, batch, by_column=True)[1] if part.basis != "baseline"]
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for part in parts:
        rows = np.arange(batch.n_rows) if part.rows is None else part.rows
        with np.errstate(invalid="ignore"):  # Both may be ruled out.
            leads = (_each(part.nats, labels[rows]) - _each(part.nats, rivals[rows])) * DECIBANS
        kept = np.flatnonzero(leads >= _LEAST_DECIBANS)
        found.append((kept, rows[kept], leads[kept]))
    entries, rows, leads = map(np.concatenate, zip(*found, strict=True))
    ranks = _ranks(rows, leads, batch.n_rows, most)
    texts, decibans = np.full((most, batch.n_rows), None), np.full((most, batch.n_rows), np.nan)
    ends = np.cumsum([len(kept) for kept, _, _ in found]).tolist()
    for part, (start, end) in zip(parts, pairwise(ends), strict=True):
        if len(chosen := start + np.flatnonzero(ranks[start:end] < most)):
            where = ranks[chosen], rows[chosen]
            texts[where], decibans[where] = _named(part, entries[chosen], batch, model), leads[chosen]
    return texts, decibans


def _ranks(rows: Ints, leads: Floats, n_rows: int, most: int) -> Ints:
    """Each lead's place in its row, from the strongest, up to `most`. Of equals, the earlier comes first."""
    ranks, left = np.full(len(leads), most), leads.copy()
    for rank in range(min(most, np.bincount(rows).max(initial=0))):
        best, first = np.full(n_rows, _LEAST_DECIBANS), np.full(n_rows, len(leads))
        np.maximum.at(best, rows, left)
        equal = np.flatnonzero(left == best[rows])
        np.minimum.at(first, rows[equal], equal)
        first = first[first < len(leads)]
        ranks[first], left[first] = rank, 0.0
    return ranks


def _named(part: Evidence, entries: Ints, batch: Batch, model: Model) -> Array:
    """Writing values out is slow, so only these entries' are."""
    if part.words:
        codes, values, _ = values_of(part, batch, model.schema)
        codes = codes[entries]
    else:
        own = batch.select([axis.column for axis in part.axes])
        codes, values, _ = values_of(
            part, own.take(entries if part.rows is None else part.rows[entries]), model.schema
        )
    return np.array([f"{part.term}: {value}" for value in values], object)[codes]


def _each(nats: Floats, classes: Ints) -> Floats:
    return nats[np.arange(len(classes)), classes]
