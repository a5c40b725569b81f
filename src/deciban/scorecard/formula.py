"""Evidence that is a closed form in a number, with a few parameters a class."""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.columns.column import warn_of_infinity
from deciban.runtime.arrays import Array, Floats
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import copy_tile
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Adder, Computed, Evidence

_TILE_ROWS, _TILE_COLUMNS = 64, 64
_LOG_FACTORIALS = np.array([math.lgamma(n + 1) for n in range(512)])


class Form(IntEnum):
    """The log likelihood of x, given parameters a, b and c."""

    BELL = 0  # a - b (x - c)²
    FLAG = 1  # a if x > 0, else b
    RATE = 2  # a x - b - c log(x!), with no first term where x is 0


_BELL, _FLAG, _RATE = map(int, Form)


class Formula(Computed):
    def __init__(self, columns: Names, form: Form, parameters: Sequence[Floats] | Floats) -> None:
        """`parameters` are a, b and c, each (classes, columns). A column with no effect has zeros."""
        self.name, self.columns, self.form = columns[0], columns, form
        self.parameters = np.ascontiguousarray(np.transpose(parameters, (2, 1, 0)))  # (columns, classes, 3)
        self.n_classes, self._form = self.parameters.shape[1], int(form)

    def bind(self, batch: Batch) -> Adder:
        numbers = batch.numbers(self.columns)
        add = _add_log_likelihoods.sized(batch.n_rows * self.parameters.size)

        def adder(rows: slice, scores: Floats) -> None:
            values = numbers(rows)
            scratch = np.empty((self.n_classes + 1 + _TILE_COLUMNS, _TILE_ROWS + 8))
            if add(values, self._form, self.parameters, scratch, scores):
                self._refuse_or_warn(values, rows.start)

        return adder

    def _refuse_or_warn(self, values: Array, first_row: int) -> None:
        if self.form == Form.RATE and (negative := np.argwhere(np.isfinite(values) & (values < 0))).size:
            row, column = negative[0]
            raise DecibanError(
                f"column {self.columns[column]!r} is negative in row {first_row + row}; it holds counts"
            )
        warn_of_infinity([self.columns[column] for column in np.flatnonzero(np.isinf(values).any(axis=0))])

    def by_column(self) -> Iterator["Formula"]:
        for name, parameters in zip(self.columns, self.parameters, strict=True):
            yield Formula((name,), self.form, parameters[None].T)

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        for one in self.by_column():
            known = ~np.isnan(batch.column(one.name).finite_numbers()) & one.parameters.any()
            yield Evidence(one.name, one.nats(batch), known, (Axis.of_number(one.name),))

    def portable(self) -> list["Formula"]:
        return [one for one in self.by_column() if one.parameters.any()]


@kernel
def _add_log_likelihoods(
    values: Array, form: int, parameters: Floats, scratch: Floats, scores: Floats
) -> int:
    """Returns how many values were infinite, or negative counts. Works down columns, to vectorise."""
    n_rows, n_classes = scores.shape
    log_factorials, tile = scratch[n_classes], scratch[n_classes + 1 :]
    invalid = 0
    for start in range(0, n_rows, _TILE_ROWS):
        height = min(_TILE_ROWS, n_rows - start)
        for label in range(n_classes):
            for row in range(height):
                scratch[label, row] = 0.0
        for column in range(len(parameters)):
            if not column % len(tile):
                copy_tile(values, start, column, height, min(len(tile), len(parameters) - column), tile.T)
            xs = tile[column % len(tile)]
            for row in range(height):
                invalid += abs(xs[row]) == np.inf
            if form == _RATE:
                invalid += _find_log_factorials(xs, height, log_factorials)
            for label in range(n_classes):
                _add_column(form, parameters[column, label], xs, log_factorials, height, scratch[label])
        for row in range(height):
            for label in range(n_classes):
                scores[start + row, label] += scratch[label, row]
    return invalid


@helper
def _find_log_factorials(xs: Floats, height: int, logs: Floats) -> int:
    """Returns how many values were negative."""
    negative = 0
    for row in range(height):
        x = xs[row]
        negative += x < 0
        if 0 <= x < len(_LOG_FACTORIALS) and int(x) == x:
            logs[row] = _LOG_FACTORIALS[int(x)]
        else:
            logs[row] = math.lgamma(x + 1) if 0 < x < 1e300 else 0.0
    return negative


@helper
def _add_column(
    form: int, parameters: Floats, xs: Floats, log_factorials: Floats, height: int, totals: Floats
) -> None:
    a, b, c = parameters[0], parameters[1], parameters[2]
    if form == _BELL:
        for row in range(height):
            x = xs[row]
            totals[row] += a - b * (x - c) * (x - c) if abs(x) < np.inf else 0.0
    elif form == _FLAG:
        for row in range(height):
            x = xs[row]
            totals[row] += (a if x > 0 else b) if abs(x) < np.inf else 0.0
    else:
        for row in range(height):
            x = xs[row]
            totals[row] += (a * x if x > 0 else 0.0) - b - c * log_factorials[row] if abs(x) < np.inf else 0.0
