"""The closed forms, a row at a time."""

from typing import Any

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Floats
from deciban.runtime.kernels import Policy, expect, helper, kernel
from deciban.runtime.primitives import product_error
from deciban.tallies.moments import Moments, add_pairs, mean_and_variance_of
from deciban.terms.base import Context
from deciban.terms.running.base import RunningTerm
from deciban.terms.textbook.closed_form import ClosedForm
from deciban.terms.textbook.gaussian import bell, filled_in

_mean_and_variance_of = helper(mean_and_variance_of)
_ONE_ROW = slice(0, 1)
_STEPS_IN_NUMPY = 200  # What a formula costs there.


class RunningMoments(RunningTerm):
    """Nothing is taken out, so one band serves. After the classes come the sums of them all."""

    def __init__(self, term: ClosedForm, tally: Moments, context: Context) -> None:
        self._term, self._context = term, context
        parts = [(*each.over_bands(), each.peak.sum(axis=2)) for each in (tally, tally.pooled())]
        self._sums = np.ascontiguousarray(np.concatenate(parts, axis=1))  # High, low and peak.
        self._tally = Moments(tally.names, *self._sums[:, :-1, :, None])
        self._formula, self._is_stale = term.formula(self._tally, context), False
        self._row = np.zeros((1, len(tally.names)))
        self._batch = Batch(tally.names, {}, 1, True, self._row)

    def learn(self, values: Floats, label: int, count: float) -> None:
        if self._term.as_flags:
            values = np.heaviside(values, 0.0)
        _add_row.sized(60 * len(values))(values, label, count, self._sums)
        self._is_stale = True

    def add_evidence(self, values: Floats, scores: Floats) -> None:
        if self._is_stale:
            self._refit()
        self._row[0], self._is_stale = values, False
        self._formula.bind(self._batch)(_ONE_ROW, scores)

    def _refit(self) -> None:
        self._formula = self._term.formula(self._tally, self._context)


class RunningGaussian(RunningMoments):
    """Its formula takes some seventy steps, which in NumPy would cost more than all the rest of a row."""

    def _refit(self) -> None:
        if Policy.mode == "compiled":
            _fit_bells.sized(0)(self._sums, self._formula.parameters)
        else:  # NumPy is quicker than the interpreter.
            expect(_STEPS_IN_NUMPY)
            super()._refit()


@kernel
def _add_row(values: Floats, label: int, count: float, sums: Floats) -> None:
    high, low, peak = sums[0], sums[1], sums[2]
    for column in range(len(values)):
        x = values[column]
        added: Any = count
        error: Any = 0.0
        for power in range(3 if x == x else 0):
            for into in (label, len(high) - 1):
                at = into, column, power
                high[at], low[at] = add_pairs(high[at], low[at], added, error)
                peak[at] = max(peak[at], abs(high[at]))
            added, error = added * x, product_error(added, x) + error * x


@kernel
def _fit_bells(sums: Floats, parameters: Floats) -> None:
    high, low, peak = sums[0], sums[1], sums[2]
    for column in range(len(parameters)):
        overall = _mean_and_variance_of(high[-1, column], low[-1, column], peak[-1, column, 2])
        for label in range(len(high) - 1):
            own = _mean_and_variance_of(high[label, column], low[label, column], peak[label, column, 2])
            mean, variance = filled_in(high[label, column, 0], own[0], own[1], overall[0], overall[1])
            into = parameters[column, label]
            into[0], into[1], into[2] = bell(mean, variance)
