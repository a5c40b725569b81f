"""A normal distribution for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.runtime.kernels import helper
from deciban.scorecard.formula import Form, Formula
from deciban.tallies.moments import Moments
from deciban.terms.base import Context
from deciban.terms.profile import Profile, WordChoice
from deciban.terms.textbook.closed_form import ClosedForm

# A class with no spread is given a tenth of the column's standard deviation.
FLOOR = 0.01


class Gaussian(ClosedForm):
    family = "gaussian"

    def formula(self, tally: Moments, context: Context) -> Formula:
        return Formula(tally.names, Form.BELL, bell(*_fitted(tally)))

    def profiles(self, tally: Moments, context: Context, words: WordChoice) -> Iterator[Profile]:
        mean, variance = _fitted(tally)
        sd = np.sqrt(variance)
        return self.densities(tally, context, map(_points, mean.T, sd.T), mean=mean, sd=sd)

    def sample(self, tally: Moments, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        mean, variance = _fitted(tally)
        return dict(zip(tally.names, rng.normal(mean[labels], np.sqrt(variance[labels])).T, strict=True))


def _fitted(tally: Moments) -> tuple[Floats, Floats]:
    counts, mean, variance = tally.by_class()
    if counts.all() and variance.all():
        return mean, variance
    return filled_in(counts, mean, variance, *tally.pooled().mean_and_variance())


# These two have no branches, so that they take whole arrays or, in a kernel, single numbers.
@helper
def filled_in(
    count: Floats, mean: Floats, variance: Floats, overall_mean: Floats, overall_variance: Floats
) -> tuple[Floats, Floats]:
    """A class with no values takes the whole column's distribution. Only a constant column has variance 0."""
    seen, unseen = count > 0, count <= 0
    variance = variance + (variance <= 0) * overall_variance * (FLOOR * seen + unseen)
    return mean * seen + overall_mean * unseen, variance * (overall_variance > 0)


@helper
def bell(mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """The parameters of `Form.BELL`. They are 0 for a constant column."""
    varies, variance = variance > 0, variance + (variance <= 0)
    return -0.5 * np.log(2 * np.pi * variance) * varies, 0.5 / variance * varies, mean * varies


def _points(mean: Floats, sd: Floats) -> Floats:
    """Around the means of up to eight classes, and evenly over the whole range."""
    some = np.linspace(0, len(mean) - 1, min(len(mean), 8)).astype(int)
    around = (mean + sd * np.linspace(-4, 4, 33)[:, None])[:, np.argsort(mean)[some]]
    return np.unique(np.append(around, np.linspace((mean - 4 * sd).min(), (mean + 4 * sd).max(), 65)))
