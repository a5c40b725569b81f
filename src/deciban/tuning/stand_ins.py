"""Made-up rows of the other classes, to set against a batch that is all of one class.

Weights can't be fitted to one class. But the tallies give every class's distribution in each column, and the
rows at hand show how the columns go together. So a stand-in takes a real row's quantile in each column, and
reads it off in another class's distribution.
"""

from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import ndtr, ndtri

from deciban.model.history import Correlation
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints
from deciban.tallies.tokens import TokenTally
from deciban.terms.auto.single import Smoothed, SmoothedNumber, Smoothing
from deciban.terms.base import Rows, Term
from deciban.terms.text.featured import FeaturedText
from deciban.tuning.stand_in_texts import stand_in_bags
from deciban.tuning.trial import Scored

_LEAST, _MOST = 64, 1000  # Stand-ins for one batch.
_MOST_CORRELATED = 200
# A few rows understate how far tied values go together, so this share of the variance within ties is common
# to all columns, or as much as makes up this many columns.
_COMMON_SHARE, _COMMON_COLUMNS = 0.25, 4


class StandIns:
    def __init__(self, model: Model, scored: Scored, n_terms: int, seed: int) -> None:
        """Their draws follow from `seed`, so that `forget` can make them again."""
        self._model, self._scored, self._rng = model, scored, np.random.default_rng(seed)
        counts = scored.labels.counts
        self._label = int(scored.labels.classes[counts.argmax()])
        self._real = np.flatnonzero(counts)[:_MOST]
        n = max(len(self._real), _LEAST)
        self.sources = self._real[np.arange(n) % len(self._real)]
        self.shares = model.class_counts * (np.arange(len(model.classes)) != self._label)
        self.shares /= self.shares.sum()
        evenly = (self._rng.permutation(n) + self._rng.random()) / n
        self.labels = np.searchsorted(np.cumsum(self.shares)[:-1], evenly, side="right").astype(np.int32)
        self._common, self._blend = self._rng.normal(size=n), self._rng.normal(size=(n, len(self._real)))
        self._common_share = min(_COMMON_SHARE, _COMMON_COLUMNS / n_terms)
        self._correlated = _correlated_quantiles(model.history.correlation, n, self._rng)

    def held_out(self, term: Term) -> Floats:
        """The features of the real rows, and then of their stand-ins."""
        model, scored = self._model, self._scored
        if not isinstance(term, Smoothed):
            real = scored.held_out(model, term)
            made = self._of_texts(term) if isinstance(term, FeaturedText) else self._mirrored(real)
            return np.concatenate((real, made), axis=2)
        context = model.context(term)
        smoothing = term.smoothing(model.tallies[term.key], context)  # type: ignore[arg-type]
        bins = smoothing.axis.bins(scored.rows.batch)
        return smoothing.held_out(
            np.concatenate((bins, self._bins(smoothing, bins)), dtype=bins.dtype),
            np.concatenate((scored.labels.classes, self.labels)),
            np.concatenate((scored.own_counts, np.full(len(self.labels), context.unit))),
            context,
        )

    def _bins(self, smoothing: Smoothing, real_bins: Ints) -> Ints:
        shares, is_number = _shares(smoothing, self._model), smoothing.axis.cuts is not None
        own, correlation = shares[self._label], self._model.history.correlation
        bins = np.empty(len(self.labels), np.int64)
        for label in np.unique(self.labels):
            rows = np.flatnonzero(self.labels == label)
            # Categories are put in the order of their evidence.
            order = np.arange(len(own)) if is_number else np.argsort((shares[label] + 1e-3) / (own + 1e-3))
            if is_number and correlation and correlation.label == label:
                quantiles = self._correlated.get(smoothing.axis.column, self._rng.random(len(bins)))[rows]
            else:
                starts = np.empty(len(own))
                starts[order] = np.cumsum(own[order]) - own[order]
                within = self._within_ties((starts + own / 2)[real_bins[self._real]], rows)
                sources = real_bins[self.sources[rows]]
                quantiles = starts[sources] + own[sources] * within
            bins[rows] = order[np.searchsorted(np.cumsum(shares[label, order])[:-1], quantiles)]
        return bins

    def _within_ties(self, ranks: Floats, rows: Ints) -> Floats:
        """Uniform numbers that are correlated across columns as the real rows' `ranks` are."""
        spread, common = ranks - ranks.mean(), self._common[rows]
        if (size := np.linalg.norm(spread)) < 1e-6:
            return np.asarray(ndtr(common))
        own = self._blend[rows] @ spread / size
        return np.asarray(ndtr(np.sqrt(self._common_share) * common + np.sqrt(1 - self._common_share) * own))

    def _of_texts(self, term: FeaturedText) -> Floats:
        tally, context = cast("TokenTally", self._model.tallies[term.key]).capped(), self._model.context(term)
        ((_, real),) = term.to_count(self._scored.rows.batch)
        if not (tally.whole.classes == self._label).any():
            return np.zeros((term.n_weights, tally.n_classes, len(self.labels)), np.float32)
        bags = stand_in_bags(tally, context.unit, real, self.sources, self._label, self.labels, self._rng)
        return term.bag(tally, context).held_out(bags, self.labels, np.ones(len(self.labels)))

    def _mirrored(self, real: Floats) -> Floats:
        """In a family of the user's choice, a stand-in speaks for its class as its row does for its own."""
        features, rows = real[:, :, self.sources], np.arange(len(self.labels))
        features[:, self._label] = real[:, self.labels, self.sources]
        features[:, self.labels, rows] = real[:, self._label, self.sources]
        return features


def with_correlation(model: Model, rows: Rows, kept_share: float) -> Model:
    """For a model of one class: its rows will be gone when a second comes, but this will say how their
    numbers go together. Later rows count for more, since their ranks are surer."""
    numbers = [term for term in model.terms.values() if isinstance(term, SmoothedNumber)][:_MOST_CORRELATED]
    scores = np.empty((len(numbers), len(rows.labels)))
    for term, into in zip(numbers, scores, strict=True):
        smoothing = term.smoothing(model.tallies[term.key], model.context(term))  # type: ignore[arg-type]
        (shares,) = _shares(smoothing, model)
        densities = np.exp(-(ndtri(np.append(0, np.cumsum(shares)).clip(0, 1)) ** 2) / 2) / np.sqrt(2 * np.pi)
        into[:] = (-np.diff(densities) / np.maximum(shares, 1e-9))[smoothing.axis.bins(rows.batch)]
    columns, old = [term.columns[0] for term in numbers], model.history.correlation
    products = scores @ scores.T / len(rows.labels)
    if old and old.columns == columns:
        products += kept_share**2 * (old.products - products)
    correlation = Correlation(0, columns, products) if numbers else None
    return replace(model, history=replace(model.history, correlation=correlation))


def _shares(smoothing: Smoothing, model: Model) -> Floats:
    """(classes, bins): P(bin | class), with the rows that are left out in the last bin."""
    shares = smoothing.counts / model.class_counts[:, None]
    shares[:, -1] = np.maximum(1 - shares.sum(axis=1), 0)
    return shares


def _correlated_quantiles(
    correlation: Correlation | None, n: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """Draws from a Gaussian copula, by column."""
    if correlation is None:
        return {}
    # Ties shrink a product by the variance that each of its two scores keeps.
    kept = np.maximum(np.diag(correlation.products), 1e-3)
    matrix = np.clip(correlation.products / np.outer(kept, kept), -1, 1)
    np.fill_diagonal(matrix, 1)
    variances, axes = np.linalg.eigh(matrix)
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return dict(zip(correlation.columns, ndtr(root @ rng.normal(size=(len(root), n))), strict=True))
