"""Full Bayes for numbers: a multivariate normal for each class, which is discriminant analysis."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.gaussian_block import GaussianBlock, View, transformed
from deciban.tallies.base import State, expect
from deciban.tallies.cross_products import CrossProducts, count_cross_products
from deciban.terms.base import Context, Rows, Term
from deciban.terms.binning import group_name
from deciban.terms.multivariate import block_profiles, draw_values
from deciban.terms.profile import Profile, WordChoice
from deciban.terms.textbook.gaussian import FLOOR

_SINGULAR = 1e-12  # An eigenvalue of a correlation matrix that only rounding keeps from 0.


class Quadratic(Term):
    """Each class has a covariance of its own."""

    family = "qda"
    tally_type = CrossProducts
    block = True
    counts_alone = True
    is_pooled: ClassVar[bool] = False

    def __init__(self, columns: Sequence[str], group: Sequence[str] = ()) -> None:
        """`group` is the user's joint group. The family's columns that are in none make one more."""
        super().__init__(columns)
        self.group = list(group)

    @property
    def key(self) -> Names:
        return (self.family, *self.group)

    def spec(self) -> State:
        return {"columns": list(self.columns), "group": self.group}

    def check(self, tally: CrossProducts) -> None:
        expect(set(tally.names) <= set(self.columns))

    def count(self, rows: Rows) -> CrossProducts:
        return count_cross_products(self.columns, transformed(rows.batch, self.columns, ()).T, *rows[1:])

    def factors(self, tally: CrossProducts, context: Context) -> list[GaussianBlock]:
        """A class with no values of a column takes the whole column's. A constant column has no effect."""
        counts, means, scatter = tally.centred()
        n_all, overall_means, overall = tally.regrouped(np.zeros(len(means), int), 1).centred()
        if not len(kept := np.flatnonzero(np.diagonal(overall[0]))):
            return []
        seen = np.diagonal(counts, axis1=1, axis2=2) > 0
        means, variances = np.where(seen, means, overall_means), np.diagonal(_ratio(overall, n_all)[0])
        if self.is_pooled:
            counts, scatter = counts.sum(axis=0)[None], scatter.sum(axis=0)[None]
        covariances, diagonal = _ratio(scatter, counts), np.arange(len(variances))
        covariances[:, diagonal, diagonal] += variances * (counts[:, diagonal, diagonal] == 0)
        covariances = _made_definite(covariances[:, kept[:, None], kept], variances[kept])
        names = tuple(tally.names[place] for place in kept)
        return [GaussianBlock(group_name(names), names, means.take(kept, axis=1), [View(1.0, covariances)])]

    def profiles(self, tally: CrossProducts, context: Context, words: WordChoice) -> Iterator[Profile]:
        for block in self.factors(tally, context):
            yield from block_profiles(block, block.views[0].covariances, self.family, "", context)

    def sample(
        self, tally: CrossProducts, context: Context, labels: Ints, rng: "np.random.Generator"
    ) -> dict[str, Any]:
        counts, means, _ = tally.regrouped(np.zeros(len(context.class_counts), int), 1).centred()
        constants = np.where(np.diagonal(counts[0]) > 0, means[0], np.nan)
        drawn = {
            name: np.full(len(labels), value) for name, value in zip(tally.names, constants, strict=True)
        }
        for block in self.factors(tally, context):
            values = draw_values(block.means, block.views[0].covariances, labels, rng)
            drawn |= dict(zip(block.columns, values, strict=True))
        return drawn


class Linear(Quadratic):
    """The classes share one covariance."""

    family = "lda"
    is_pooled = True


def _ratio(scatter: Floats, counts: Floats) -> Floats:
    return np.asarray(scatter / np.where(counts > 0, counts, np.inf))


def _made_definite(covariances: Floats, overall: Floats) -> Floats:
    """A direction with no spread (too few rows, or columns that add up) gets a share of `overall`.

    Blanks can also give entries, each from its own rows, that no covariance has together. The most negative
    eigenvalue then shows how far they are out, and no eigenvalue is left smaller than that.
    """
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    deviations, scale = (
        np.sqrt(np.where(variances > 0, variances, overall))[..., None],
        np.sqrt(overall)[:, None],
    )
    values, vectors = np.linalg.eigh(covariances / (deviations * deviations.swapaxes(1, 2)))
    raised = np.maximum(values, np.maximum(-values[:, :1], _SINGULAR)) - values
    added = deviations * vectors * np.sqrt(raised)[:, None]
    flat = vectors * (np.abs(values) < _SINGULAR)[:, None] * (scale / deviations)
    floor = FLOOR * (flat @ np.linalg.pinv(flat)) * (scale * scale.T)
    return np.ascontiguousarray(covariances + added @ added.swapaxes(1, 2) + floor)
