"""What a family supplies: a term that counts rows, and turns its tally into evidence."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.caching import Caching
from deciban.runtime.errors import DecibanError, listed
from deciban.runtime.threads import in_threads
from deciban.scorecard.factor_sum import Factor
from deciban.scorecard.scorer import Scorecard
from deciban.tallies.base import State, Tally
from deciban.terms.profile import Profile, WordChoice

LevelSets: TypeAlias = dict[str, set[str]]  # Some categories of each of some columns.


class Rows(NamedTuple):
    """Labelled rows, ready to count."""

    batch: Batch
    labels: Ints  # int32, from 0 to n_classes - 1
    counts: Floats | None  # How many times each row counts, above 0. None is once.
    n_classes: int


class Context(NamedTuple):
    """What the rest of the model tells a term about turning its tally into evidence."""

    class_counts: Floats  # Every class has a count above 0.
    alpha: float = 1.0
    unit: float = 1.0  # The count of one independent row: 5 where each row is there five times.
    weights: Floats = np.ones(1)  # One for each of the term's features.
    monotone: Mapping[str, int] = {}  # 1 for a column with which the second class must gain, -1 if lose.

    @property
    def weight(self) -> float:
        """Of the term as a whole. The scorecard holds it apart from the evidence."""
        return float(self.weights.sum())

    @property
    def mix(self) -> Floats:
        """Each feature's share of the term's evidence."""
        return self.weights / (self.weight or 1.0)


class Term(Caching, ABC):
    """One part of a recipe: a family, its columns and its settings. Terms hold no counts and never change."""

    family: ClassVar[str]  # The name under which it is saved.
    tally_type: ClassVar[type[Tally]]
    # A block is the one term for all of a family's columns; it takes in more of them as they arrive.
    block = False
    n_weights = 1  # Its evidence is a mix of this many features.
    # Whether it is a column's own term, as against one that joins columns which have theirs.
    is_solo: ClassVar[bool] = True
    # Whether its evidence favours no class on the whole, so that offsets fitted beside it are mostly noise.
    is_centred: ClassVar[bool] = False
    # Whether `count` keeps to one thread, so that several such terms are best counted side by side.
    counts_alone: ClassVar[bool] = False

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns: Names = tuple(columns)

    @property
    def key(self) -> Names:
        return (self.family,) if self.block else (self.family, *self.columns)

    def spec(self) -> State:
        """The keyword arguments that make this term again. Two terms merge only if these are equal."""
        return {"columns": list(self.columns)}

    def widened(self, columns: Sequence[str]) -> Self:
        """This block with more columns."""
        return type(self)(**self.spec() | {"columns": list(dict.fromkeys((*self.columns, *columns)))})

    def alone(self) -> Self:
        """The term that these columns have where each is to be given a weight of its own."""
        return self

    def merged(self, other: Self) -> Self:
        """The term for this one's tally and that of `other`, which has the same key."""
        if other.spec() | {"columns": None} != self.spec() | {"columns": None}:
            raise DecibanError(f"the models have different settings for column {listed(self.columns)}")
        return self.widened(other.columns) if self.block and other.columns != self.columns else self

    def check(self, tally: Any) -> None:
        """Raise ValueError if a tally from a file can't be this term's."""

    def levels(self, tally: Any, column: str) -> list[str]:
        """The categories counted for one of this term's columns."""
        return []

    def listed_levels(self) -> LevelSets:
        """The categories that its spec names."""
        return {}

    def without_levels(self, gone: LevelSets, tally: Any) -> tuple[Self, Any]:
        """This term with a spec that doesn't name these, and `tally`, if any, as that term would have it."""
        return self, tally

    @abstractmethod
    def count(self, rows: Rows) -> Tally:
        """The tally of these rows alone."""

    @classmethod
    def count_each(cls, terms: Sequence[Self], rows: Rows) -> Sequence[Tally]:
        """`count` of several terms that each keep to one thread."""
        return in_threads(lambda term: term.count(rows), terms, len(rows.labels) > 20_000)

    @abstractmethod
    def factors(self, tally: Any, context: Context) -> Sequence[Factor]:
        """The term's evidence, before its weight."""

    def evidence_for(self, tally: Any, context: Context, rows: Rows) -> Floats:
        """(rows, classes): the sum of its factors, with nothing held out."""
        factors = [(factor, 1.0) for factor in self.factors(tally, context)]
        return Scorecard(factors, np.ones(rows.n_classes)).scores(rows.batch, "joint")

    def held_out(self, tally: Any, context: Context, rows: Rows, own_counts: Floats) -> Floats:
        """Features for rows that `tally` has counted, as if each row's `own_counts` were not in it.

        Float32 (n_weights, classes, rows), scaled so that a weight near 1 is ordinary. With `own_counts`
        zero, their mix is the evidence, up to a constant for each row. By default nothing is held out,
        which suits a family whose few parameters one row hardly moves.
        """
        nats = self.evidence_for(tally, context, rows)
        return np.asarray(np.maximum(nats - nats.max(axis=1, keepdims=True), -1e3).T[None], np.float32)

    @abstractmethod
    def profiles(self, tally: Any, context: Context, words: WordChoice) -> Iterator[Profile]:
        """What it has learned: one for each column or group."""

    def sample(
        self, tally: Any, context: Context, labels: Ints, rng: "np.random.Generator"
    ) -> dict[str, Any]:
        """For each column, an array or list with one drawn value for each of `labels`."""
        raise DecibanError(f"column {listed(self.columns)} can't be sampled: {self.family} isn't generative")
