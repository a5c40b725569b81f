"""The few reasons that speak most for each row's label, for a whole table at once."""

import numpy as np

from deciban.columns.batch import Batch
from deciban.explain.evidence import DECIBANS, gathered
from deciban.explain.values import values_of
from deciban.model.model import Model
from deciban.runtime.arrays import Array, Floats, Ints

_LEAST_DECIBANS = 0.05


def top_reasons(model: Model, batch: Batch, labels: Ints, rivals: Ints, most: int) -> tuple[Array, Floats]:
    """Each (most, rows): a column with its value, or a word, and its decibans for `labels` against `rivals`.

    The strongest come first. Where a row has fewer reasons in its label's favour, the rest are None and NaN.
    """
    texts: list[str | None] = [None]
    found = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for part in gathered(model, batch, by_column=True)[1]:
        rows = np.arange(batch.n_rows) if part.rows is None else part.rows
        with np.errstate(invalid="ignore"):  # Both may be ruled out.
            leads = (_each(part.nats, labels[rows]) - _each(part.nats, rivals[rows])) * DECIBANS
        if part.basis != "baseline" and len(kept := np.flatnonzero(leads >= _LEAST_DECIBANS)):
            codes, values, _ = values_of(part, batch, model.schema)
            found.append((rows[kept], codes[kept] + len(texts), leads[kept]))
            texts += [f"{part.term}: {value}" for value in values]
    rows, codes, leads = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((-leads, rows))
    ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    order, ranks = order[ranks < most], ranks[ranks < most]
    chosen, decibans = np.zeros((most, batch.n_rows), int), np.full((most, batch.n_rows), np.nan)
    chosen[ranks, rows[order]], decibans[ranks, rows[order]] = codes[order], leads[order]
    return np.array(texts, object)[chosen], decibans


def _each(nats: Floats, classes: Ints) -> Floats:
    return nats[np.arange(len(classes)), classes]
