"""Terms that count on fixed bins, and so name categories in their specs."""

from abc import abstractmethod
from typing import Any, Self

from deciban.tallies.base import State
from deciban.terms.base import LevelSets, Term

_LISTS = ("apart", "levels")  # The keys under which an axis lists categories.


class Gridded(Term):
    """Its spec has `axes`, one for each column."""

    def listed_levels(self) -> LevelSets:
        return {
            column: {level for key in _LISTS for level in axis.get(key, ())}
            for column, axis in zip(self.columns, self.spec()["axes"], strict=True)
        }

    def without_levels(self, gone: LevelSets, tally: Any) -> tuple[Self, Any]:
        spec = self.spec()
        axes = [
            _without(axis, gone.get(column, set()))
            for column, axis in zip(self.columns, spec["axes"], strict=True)
        ]
        if axes == spec["axes"]:
            return self, tally
        spec["axes"] = axes
        term = type(self)(**spec)
        return term, tally and term.rebinned(tally, self)

    @abstractmethod
    def rebinned(self, tally: Any, finer: Self) -> Any:
        """The tally of a term that lists more categories, on this one's bins."""


def _without(axis: State, gone: set[str]) -> State:
    return axis | {key: [level for level in axis[key] if level not in gone] for key in _LISTS if key in axis}
