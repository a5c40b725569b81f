"""Evidence that is a closed form in a number, with a few parameters a class."""

import math
from collections.abc import Iterator, Sequence
from enum import IntEnum

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.columns.column import warn_of_infinity
from deciban.runtime.arrays import Array, Floats, aligned_zeros
from deciban.runtime.errors import DecibanError
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.lanes import LANES, Lanes, every, higher, load, load_whole, lower, spread, store_whole
from deciban.runtime.primitives import prefetch_column
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Adder, Computed, Evidence

_TILE_ROWS, _TILE_COLUMNS = 64, 32
_TURNS = _TILE_ROWS // (2 * LANES)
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
            shape = 2 * _TILE_COLUMNS + self.n_classes, _TILE_ROWS + LANES
            scratch = aligned_zeros(*shape) if len(values) > _TILE_ROWS else np.empty(shape)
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
) -> bool:
    """Returns whether any value was infinite, or a negative count. Each lane is a row.

    `scratch` has a line for each of a tile's columns, then for their log factorials, then for each class.
    """
    (n_rows, n_classes), invalid, zero = scores.shape, False, spread(0.0)
    tile, totals = scratch[: 2 * _TILE_COLUMNS], scratch[2 * _TILE_COLUMNS :]
    for start in range(0, n_rows, _TILE_ROWS):
        height = min(_TILE_ROWS, n_rows - start)
        for left in range(0, len(parameters), _TILE_COLUMNS):
            own = parameters[left : left + _TILE_COLUMNS]
            has_gaps = _copy_tile(values[start : start + height], left, len(own), form, tile)
            if has_gaps or form == _RATE:
                invalid |= _is_invalid(tile[: len(own)], height, 0.0 if form == _RATE else -np.inf)
            for label in range(n_classes):
                for row in range(0, height, 2 * LANES):
                    # The next tile loads meanwhile, a few columns at each turn.
                    for column in range(label * _TURNS + row // (2 * LANES), len(own), n_classes * _TURNS):
                        prefetch_column(values, start + height, left + column, _TILE_ROWS)
                    into = totals[label, row:]
                    first, second = (load_whole(into, 0), load_whole(into, LANES)) if left else (zero, zero)
                    if form == _BELL and not has_gaps:  # The usual case, with no choices in its loop.
                        for column in range(len(own)):
                            first = first + _bell(own[column, label], load_whole(tile[column], row))
                            second = second + _bell(own[column, label], load_whole(tile[column], row + LANES))
                    else:
                        first = _plus_tile(first, form, own[:, label], tile, row)
                        if row + LANES < height:
                            second = _plus_tile(second, form, own[:, label], tile, row + LANES)
                    store_whole(into, 0, first)
                    store_whole(into, LANES, second)
        for row in range(height):
            for label in range(n_classes):
                scores[start + row, label] += totals[label, row]
    return invalid


@helper
def _copy_tile(values: Array, left: int, width: int, form: int, tile: Floats) -> bool:
    """Returns whether any value is blank or infinite."""
    gaps = spread(0.0)
    for column in range(width):
        for row in range(0, len(values), LANES):
            x = load(values[:, left + column], row)
            store_whole(tile[column], row, x)
            gaps = gaps + x * 0.0
        if form == _RATE:
            _find_log_factorials(tile[column, : len(values)], tile[_TILE_COLUMNS + column])
    return not every(gaps >= 0.0)


@helper
def _is_invalid(tile: Floats, height: int, least: float) -> bool:
    lowest = largest = spread(0.0)
    for column in range(len(tile)):
        for row in range(0, height, LANES):
            x = load_whole(tile[column], row)
            lowest, largest = lower(x, lowest), higher(abs(x), largest)
    return not every((largest < np.inf) & (lowest >= least))


@helper
def _find_log_factorials(xs: Floats, logs: Floats) -> None:
    for row in range(len(xs)):
        x = xs[row]
        if 0 <= x < len(_LOG_FACTORIALS) and int(x) == x:
            logs[row] = _LOG_FACTORIALS[int(x)]
        else:
            logs[row] = math.lgamma(x + 1) if 0 < x < 1e300 else 0.0


@helper
def _plus_tile(total: Lanes, form: int, parameters: Floats, tile: Floats, row: int) -> Lanes:
    for column in range(len(parameters)):
        own, x = parameters[column], load_whole(tile[column], row)
        if form == _BELL:
            nats = _bell(own, x)
        elif form == _FLAG:
            nats = np.where(x > 0.0, own[0], own[1])
        else:
            logs = load_whole(tile[_TILE_COLUMNS + column], row)
            nats = np.where(x > 0.0, own[0] * x, 0.0) - own[1] - own[2] * logs
        total = total + np.where(abs(x) < np.inf, nats, 0.0)
    return total


@helper
def _bell(parameters: Floats, x: Lanes) -> Lanes:
    return parameters[0] - parameters[1] * (x - parameters[2]) * (x - parameters[2])
