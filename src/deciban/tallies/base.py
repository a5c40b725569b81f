"""What every tally can do."""

from abc import ABC, abstractmethod
from typing import Any, Self, TypeAlias

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.caching import Caching
from deciban.runtime.errors import DecibanError

# Nested dicts and lists of JSON values and NumPy arrays: what a model file holds.
State: TypeAlias = dict[str, Any]

_ROUNDING = 1e-12


class Overdrawn(DecibanError):
    """More was taken out of a count than it held. The model adds the column and the label."""

    def __init__(self, what: str = "", label: int | None = None) -> None:
        super().__init__(what, label)
        self.what = what
        self.label = label


class Tally(Caching, ABC):
    """Statistics for one term and every class. Never changed in place, so a failed call spoils nothing."""

    @abstractmethod
    def plus(self, other: Self, sign: int = 1) -> Self:
        """Both tallies together, or with `sign=-1` the difference. Raises `Overdrawn` below zero."""

    @abstractmethod
    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        """With class `i` added into class `new_class[i]`, or dropped where that is -1."""

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, n_classes: int) -> Self:
        """Raises ValueError for anything that `state` can't have written: kernels don't check bounds."""


def settle(totals: Floats, turnover: Floats) -> Floats:
    """Zero those differences of counts that are only rounding. `turnover` is the size of what was summed."""
    return np.where(np.abs(totals) <= _ROUNDING * turnover, 0.0, totals)


def expect(condition: object) -> None:
    if not condition:
        raise ValueError("inconsistent arrays")


def stored(state: State, name: str, dtype: type, *shape: int | None) -> Array:
    """An array of a saved state, of this dtype and shape. None stands for any length."""
    array: Array = state[name]
    expect(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape))
    expect(all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)))
    return array
