"""A Poisson distribution for each class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.formula import ClosedForm, ClosedFormCard, Form
from deciban.tallies.moments import Moments
from deciban.terms.base import Profile, Setting
from deciban.terms.textbook.densities import density_profile


class Poisson(ClosedForm):
    family = "poisson"
    least = 0.0

    def card(self, tally: Moments, setting: Setting) -> ClosedFormCard:
        rates = _rates(tally, setting.alpha)
        used = np.broadcast_to(rates.any(axis=0), rates.shape)
        with np.errstate(divide="ignore"):
            return ClosedFormCard(
                tally.names, Form.RATE, (np.where(used, np.log(rates), 0.0), rates, used * 1.0)
            )

    def profiles(self, tally: Moments, setting: Setting, most: int | None) -> Iterator[Profile]:
        card, (counts, _), rates = self.card(tally, setting), tally.totals(), _rates(tally, setting.alpha)
        for place, name in enumerate(tally.names):
            rate = rates[:, place]
            reach = 5 * np.sqrt(rate) + 2
            xs = np.unique(np.linspace(max(0, (rate - reach).min()), (rate + reach).max(), 200).round())
            shown, nats = [f"{x:.0f}" for x in xs], card.log_likelihoods(place, xs)
            yield density_profile(name, self.family, shown, xs, nats, counts[:, place], {"rate": rate})

    def sample(
        self, tally: Moments, setting: Setting, labels: Ints, rng: "np.random.Generator"
    ) -> dict[str, Any]:
        return dict(zip(tally.names, rng.poisson(_rates(tally, setting.alpha)[labels]).T, strict=True))


def _rates(tally: Moments, alpha: float) -> Floats:
    """The class's mean. One that saw only zeros gets `alpha` more rows at the column's mean."""
    counts, sums = tally.totals()
    overall = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
    smoothed = overall * np.where(counts > 0, alpha / np.maximum(counts + alpha, 1e-300), 1.0)
    return np.where(sums > 0, sums / np.maximum(counts, 1e-300), smoothed)
