"""AutoBayes' Gaussian block: correlated numbers, modelled together after a fixed transform of each."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.runtime.threads import split_by
from deciban.scorecard.gaussian_block import GaussianBlock, View, log_densities, transformed
from deciban.scorecard.mahalanobis import distances
from deciban.tallies.base import State, expect
from deciban.tallies.cross_products import CrossProducts, count_cross_products
from deciban.terms.base import Context, Rows, Term
from deciban.terms.binning import group_name
from deciban.terms.multivariate import block_profiles
from deciban.terms.profile import Profile, WordChoice

_LIMIT = 12.0  # In nats. Normal tails are too thin to be believed further.
_SOLVED_ROWS = 2048  # At a time, to bound the memory.


class ScatterMix(NamedTuple):
    """A view's scatter for a class: `own` times its scatter, `pooled` times every class's, and a ridge."""

    own: float  # 1, or 0 where the classes share a covariance.
    pooled: float
    ridge: float  # In rows, of independent columns with a variance of 1.
    tail: float  # 1 over the degrees of freedom of Student's t; 0 for the normal distribution.

    @property
    def degrees(self) -> float:
        return 1 / self.tail if self.tail else np.inf

    def scatter(self, by_class: Floats, unit: float) -> Floats:
        shared = self.pooled * by_class.sum(axis=0) + self.ridge * unit * np.eye(by_class.shape[1])
        return np.asarray(shared + self.own * by_class if self.own else shared[None])

    def divisor(self, counts: Floats, all_free: Floats | float, unit: float) -> Floats:
        """What turns scatter into the covariance of a new row about the class's estimated mean.

        A class's `counts`, less the one row that its mean uses up, are free; `all_free` is their total.
        """
        rows = self.own * np.maximum(counts - unit, 0) + self.pooled * all_free + self.ridge * unit
        return np.asarray(rows / (1 + self.own * unit / np.maximum(counts, unit)))


class MeasurementBlock(Term):
    """Each of `views` is a feature.

    A row with blanks is counted with their expected values, given the row's other values. `fit` fixed the
    `correlations` that this uses, so a row adds the same whenever it comes, and can be taken out again.
    """

    family = "block"
    tally_type = CrossProducts
    is_solo = False
    counts_alone = True

    def __init__(
        self,
        columns: Sequence[str],
        transforms: Sequence[Sequence[Sequence[float]]],
        correlations: Sequence[float],
        views: Sequence[Sequence[float]],
    ) -> None:
        """`correlations` are the products of the transformed values, on and below the diagonal."""
        super().__init__(columns)
        self.transforms = [np.array(transform, np.float64) for transform in transforms]
        self.correlations, self.views = list(correlations), [ScatterMix(*view) for view in views]
        self.n_weights, self.name = len(views), group_name(columns) + " (block)"
        expect(len(transforms) == len(columns) and 2 * len(correlations) == len(columns) * (len(columns) + 1))
        expect(
            all(t.ndim == 2 and len(t) == 2 <= t.shape[1] and np.isfinite(t).all() for t in self.transforms)
        )
        expect(
            all(
                view.own in (0, 1) and min(view[1:3]) > 0 <= view.tail and np.isfinite(view).all()
                for view in self.views
            )
        )

    def spec(self) -> State:
        return {
            "columns": list(self.columns),
            "transforms": [transform.tolist() for transform in self.transforms],
            "correlations": self.correlations,
            "views": list(map(list, self.views)),
        }

    def check(self, tally: CrossProducts) -> None:
        expect(tally.names == self.columns and self._precision.size)

    @cached_property
    def _precision(self) -> Floats:
        lower = np.zeros((len(self.columns), len(self.columns)))
        lower[np.tril_indices(len(lower))] = self.correlations
        inverse = np.linalg.inv(np.linalg.cholesky(lower))
        return np.asarray(inverse.T @ inverse)

    def _completed(self, values: Floats) -> Floats:
        """(rows, columns), from (columns, rows) with blanks."""
        if not (blank := np.isnan(values.T)).any():
            return values.T
        rows, n_blank = np.where(blank, 0.0, values.T), blank.sum(axis=1)
        for size in np.unique(n_blank[(n_blank > 0) & (n_blank < len(values))]).tolist():
            alike = np.flatnonzero(n_blank == size)
            for some in (alike[run] for run in split_by(len(alike), _SOLVED_ROWS)):
                gaps = np.nonzero(blank[some])[1].reshape(-1, size)
                pulls = self._precision[gaps] @ rows[some, :, None]
                among = self._precision[gaps[:, :, None], gaps[:, None]]
                rows[some[:, None], gaps] = -np.linalg.solve(among, pulls)[..., 0]
        return rows

    def count(self, rows: Rows) -> CrossProducts:
        """A row that has none of the columns isn't counted."""
        values = transformed(rows.batch, self.columns, self.transforms)
        counts = np.where(np.isfinite(values).any(axis=0), 1.0 if rows.counts is None else rows.counts, 0.0)
        return count_cross_products(
            self.columns, self._completed(values), rows.labels, counts, rows.n_classes
        )

    def factors(self, tally: CrossProducts, context: Context) -> list[GaussianBlock]:
        (counts, means, scatter), unit = _moments(tally), context.unit
        views = []
        for share, view in zip(context.mix.tolist(), self.views, strict=True):
            if share:
                own = view.scatter(scatter, unit)
                divisor = view.divisor(counts, np.maximum(counts - unit, 0).sum(), unit)[: len(own)]
                views.append(View(share, own / divisor[:, None, None], view.degrees))
        return [GaussianBlock(self.name, self.columns, means, views, self.transforms, _LIMIT)]

    def held_out(self, tally: CrossProducts, context: Context, rows: Rows, own_counts: Floats) -> Floats:
        """Taking a row out changes each scatter by a multiple of one outer product (Sherman and Morrison)."""
        (counts, means, scatter), unit, labels = _moments(tally), context.unit, rows.labels
        values = transformed(rows.batch, self.columns, self.transforms)
        residuals, n_known = (
            np.ascontiguousarray(values - means.T[:, labels]),
            np.isfinite(values).sum(axis=0),
        )
        own = (labels, np.arange(len(labels)))
        # The class's mean moves away from the row, which stretches its residual. A class's only row stays in.
        taken = np.where(counts[labels] > own_counts * (1 + 1e-9), own_counts, 0.0)
        left = counts[labels] - taken
        stretch = 1 + taken / np.maximum(left, 1e-300)
        free = np.maximum(counts - unit, 0)
        all_free = free.sum() - free[labels] + np.maximum(left - unit, 0)
        nats = np.empty((len(self.views), len(counts), len(labels)), np.float32)
        for view, into in zip(self.views, nats, strict=True):
            squared, log_determinants, across, leverages = distances(
                values, means, view.scatter(scatter, unit), residuals
            )
            removed = np.tile(view.pooled * taken * stretch, (len(leverages), 1))
            divisor = view.divisor(counts[: len(leverages), None], all_free, unit)
            if view.own:
                removed[own] += taken * stretch
                divisor[own] = view.divisor(left, all_free, unit)
            remaining = np.maximum(1 - removed * leverages, 1e-12)  # The share of the determinant.
            squared += across * across * (removed / remaining)
            squared[own] *= stretch * stretch
            log_determinants += np.log(remaining) - n_known * np.log(divisor)
            into[:] = log_densities(squared * divisor, log_determinants, n_known, view.degrees, _LIMIT)
        return nats

    def profiles(self, tally: CrossProducts, context: Context, words: WordChoice) -> Iterator[Profile]:
        for block in self.factors(tally, context):
            most = max(block.views, key=lambda view: view.share)
            yield from block_profiles(block, most.covariances, self.family, " (block)", context)


def _moments(tally: CrossProducts) -> tuple[Floats, Floats, Floats]:
    counts, means, scatter = tally.centred()
    return counts[:, 0, 0], means, scatter
