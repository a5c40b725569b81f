"""A Poisson distribution for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.scorecard.formula import Form, Formula
from deciban.tallies.moments import Moments
from deciban.terms.base import Context
from deciban.terms.profile import Profile, WordChoice
from deciban.terms.textbook.closed_form import ClosedForm


class Poisson(ClosedForm):
    family = "poisson"
    least = 0.0

    def formula(self, tally: Moments, context: Context) -> Formula:
        rates = _rates(tally, context.alpha)
        used = np.broadcast_to(rates.any(axis=0), rates.shape)
        with np.errstate(divide="ignore"):
            return Formula(tally.names, Form.RATE, (np.where(used, np.log(rates), 0.0), rates, used * 1.0))

    def profiles(self, tally: Moments, context: Context, words: WordChoice) -> Iterator[Profile]:
        rates = _rates(tally, context.alpha)
        reach = 5 * np.sqrt(rates) + 2
        ends = zip(np.maximum(rates - reach, 0).min(axis=0), (rates + reach).max(axis=0), strict=True)
        points = (np.unique(np.linspace(low, high, 200).round()) for low, high in ends)
        return self.densities(tally, context, points, rate=rates)

    def sample(self, tally: Moments, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        return dict(zip(tally.names, rng.poisson(_rates(tally, context.alpha)[labels]).T, strict=True))


def _rates(tally: Moments, alpha: float) -> Floats:
    """The class's mean. One that saw only zeros gets `alpha` more rows at the column's mean."""
    counts, sums = tally.totals()
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
    smoothed = overall * np.where(counts > 0, alpha / np.maximum(counts + alpha, 1e-300), 1.0)
    return np.where(sums > 0, sums / np.maximum(counts, 1e-300), smoothed)
