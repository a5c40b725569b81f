"""A normal distribution for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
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
        mean, variance = _fitted(tally)
        varies = variance > 0
        variance = np.where(varies, variance, 1.0)
        parameters = (-0.5 * np.log(2 * np.pi * variance), 0.5 / variance, mean)
        return Formula(tally.names, Form.BELL, [parameter * varies for parameter in parameters])

    def profiles(self, tally: Moments, context: Context, words: WordChoice) -> Iterator[Profile]:
        mean, variance = _fitted(tally)
        sd = np.sqrt(variance)
        return self.densities(tally, context, map(_points, mean.T, sd.T), mean=mean, sd=sd)

    def sample(self, tally: Moments, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        mean, variance = _fitted(tally)
        return dict(zip(tally.names, rng.normal(mean[labels], np.sqrt(variance[labels])).T, strict=True))


def _fitted(tally: Moments) -> tuple[Floats, Floats]:
    """A class with no values takes the whole column's distribution. Only a constant column has variance 0."""
    seen = tally.totals()[0] > 0
    mean, variance = tally.mean_and_variance()
    if seen.all() and variance.all():
        return mean, variance
    overall_mean, overall_variance = tally.pooled().mean_and_variance()
    variance = np.where(variance > 0, variance, overall_variance * np.where(seen, FLOOR, 1.0))
    return np.where(seen, mean, overall_mean), variance * (overall_variance > 0)


def _points(mean: Floats, sd: Floats) -> Floats:
    """Around the means of up to eight classes, and evenly over the whole range."""
    some = np.linspace(0, len(mean) - 1, min(len(mean), 8)).astype(int)
    around = (mean + sd * np.linspace(-4, 4, 33)[:, None])[:, np.argsort(mean)[some]]
    return np.unique(np.append(around, np.linspace((mean - 4 * sd).min(), (mean + 4 * sd).max(), 65)))
