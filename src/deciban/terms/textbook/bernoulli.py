"""Yes-or-no columns. A number is a yes when it is above 0."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.formula import ClosedForm, ClosedFormCard, Form
from deciban.tallies.moments import Moments
from deciban.terms.base import Profile, Setting
from deciban.terms.textbook.laplace import laplace, log


class Bernoulli(ClosedForm):
    family = "bernoulli"
    as_flags = True

    def card(self, tally: Moments, setting: Setting) -> ClosedFormCard:
        counts = _no_and_yes(tally)
        no, yes = np.where(counts.any(axis=(0, 1)), log(laplace(counts, setting.alpha)), 0.0)
        return ClosedFormCard(tally.names, Form.FLAG, (yes, no, np.zeros_like(no)))

    def profiles(self, tally: Moments, setting: Setting, most: int | None) -> Iterator[Profile]:
        for name, counts in zip(tally.names, np.moveaxis(_no_and_yes(tally), 2, 0), strict=True):
            shares = laplace(counts, setting.alpha)
            yield Profile(name, self.family, (name,), [["false", "true"]], counts, shares, log(shares))

    def sample(
        self, tally: Moments, setting: Setting, labels: Ints, rng: "np.random.Generator"
    ) -> dict[str, Any]:
        yes = laplace(_no_and_yes(tally), setting.alpha)[1, labels]
        return dict(zip(tally.names, (rng.random(yes.shape) < yes).T, strict=True))


def _no_and_yes(tally: Moments) -> Floats:
    """(2, classes, columns)"""
    counts, yes = tally.totals()
    return np.maximum([counts - yes, yes], 0.0)
