"""What a term does that keeps up with single rows."""

from abc import ABC, abstractmethod
from typing import Any

from deciban.runtime.arrays import Floats


class Outgrown(Exception):
    """The term can't follow its tally any further. The rows must be counted in the usual way."""


class RunningTerm(ABC):
    """A private copy of a term's tally, which gives what the term's factors would after each row.

    `values` are a row's for the term's columns: an array of numbers, or a tuple of other cells.
    """

    @abstractmethod
    def learn(self, values: Any, label: int, count: float) -> None: ...

    @abstractmethod
    def add_evidence(self, values: Any, scores: Floats) -> None:
        """`scores` is (1, classes)."""
