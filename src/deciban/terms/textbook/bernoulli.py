"""Yes-or-no columns. A number is a yes when it is above 0."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from deciban.runtime.arrays import Floats, Ints, Rng
from deciban.scorecard.axes import Axis
from deciban.scorecard.formula import Form, Formula
from deciban.scorecard.softmax import log
from deciban.scorecard.table import Table
from deciban.tallies.moments import Moments
from deciban.terms.base import Context
from deciban.terms.profile import Profile, WordChoice, nats_at, table_profile
from deciban.terms.textbook.closed_form import ClosedForm
from deciban.terms.textbook.laplace import laplace


class Bernoulli(ClosedForm):
    family = "bernoulli"
    as_flags = True

    def formula(self, tally: Moments, context: Context) -> Formula:
        counts = _no_and_yes(tally)
        no, yes = np.where(counts.any(axis=(0, 1)), log(laplace(counts, context.alpha)), 0.0)
        return Formula(tally.names, Form.FLAG, (yes, no, np.zeros_like(no)))

    def profiles(self, tally: Moments, context: Context, words: WordChoice) -> Iterator[Profile]:
        formulas, cells = self.formula(tally, context).by_column(), np.array([[0, 1]])
        for one, counts in zip(formulas, np.moveaxis(_no_and_yes(tally), 2, 0), strict=True):
            table = Table(
                one.name, (Axis(one.name, ["false", "true"]),), nats_at(one, np.array([0, 1, np.nan]))
            )
            yield table_profile(table, self.family, cells, counts, laplace(counts, context.alpha))

    def sample(self, tally: Moments, context: Context, labels: Ints, rng: Rng) -> dict[str, Any]:
        yes = laplace(_no_and_yes(tally), context.alpha)[1, labels]
        return dict(zip(tally.names, (rng.random(yes.shape) < yes).T, strict=True))


def _no_and_yes(tally: Moments) -> Floats:
    """(2, classes, columns)"""
    counts, yes = tally.totals()
    return np.maximum([counts - yes, yes], 0.0)
