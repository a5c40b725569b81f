"""What a family supplies: a term that counts rows, and a card that scores them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.errors import DecibanError, listed
from deciban.tallies.base import State, Tally


class Rows(NamedTuple):
    """Labelled rows, ready to count."""

    batch: Batch
    labels: Ints  # int32, from 0 to n_classes - 1
    counts: Floats | None  # How many times each row counts, above 0. None is once.
    n_classes: int


class Setting(NamedTuple):
    """What the rest of the model tells a term that is being scored."""

    class_counts: Floats  # Every class has a count above 0.
    alpha: float = 1.0
    weights: Floats | None = None  # A weighed term's own weights.
    unit: float = 1.0  # The count that one independent row has on average: 5 where each is there five times.


class Evidence(NamedTuple):
    """One term's part in the scores of some rows. A word's row is repeated for each word in it."""

    term: str
    rows: Ints | None  # In ascending order. None is every row once.
    nats: Floats  # (len(rows), classes): exactly what the card adds to the scores.
    known: Flags  # False where the value was missing or new, and so left out.
    # Called only for display: a code for each entry and the text of each code, with "missing" for a blank
    # and "green (new)" for a value never seen.
    values: Callable[[], tuple[Ints, Sequence[str]]]


@dataclass(frozen=True)
class Profile:
    """What a term has learned, value by value: the source of tables, importances and charts."""

    term: str
    family: str
    columns: Names
    values: list[list[str]]  # For each of `columns` (one for a bag), the level, range or word of each entry.
    counts: Floats  # (entries, classes); for a fitted density, the counts that it expects.
    likelihoods: Floats  # (entries, classes): P(value | class), smoothed.
    nats: Floats  # (entries, classes): the evidence that the value gives, with any weight.
    positions: Floats | None = None  # Where each entry lies on a number line; NaN for a blank.
    parameters: dict[str, Floats] = field(default_factory=dict)  # Of a fitted density: one value a class.
    importance: float | None = None  # In nats a row, where the entries aren't a row's only outcomes.


# Adds log likelihoods for a run of rows to `scores`, a contiguous float64 (rows in the run, classes).
Adder: TypeAlias = Callable[[slice, Floats], None]


class Card(ABC):
    """One term, compiled to look-up tables or a closed form."""

    columns: Names
    most_rows = 16384  # In one run. A card whose rows are costly asks for fewer, so that threads share them.

    @classmethod
    def fused(cls, cards: Sequence[Self]) -> Sequence["Card"]:
        """Cards of this type as fewer cards, where that is quicker."""
        return cards

    @abstractmethod
    def bind(self, batch: Batch) -> Adder:
        """Read the batch's columns. The adder is then called for each run of rows, from several threads."""

    @abstractmethod
    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        """The same numbers that the adder adds, taken apart."""


class Term(ABC):
    """One part of a recipe: a family, its columns and its settings. Terms hold no counts and never change."""

    family: ClassVar[str]  # The name under which it is saved.
    tally_type: ClassVar[type[Tally]]
    # A block is the one term for all of a family's columns; it takes in more of them as they arrive.
    block: ClassVar[bool] = False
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

    def merged(self, other: Self) -> Self:
        """The term for this one's tally and that of `other`, which has the same key."""
        if other.spec() | {"columns": None} != self.spec() | {"columns": None}:
            raise DecibanError(f"the models have different settings for column {listed(self.columns)}")
        return self.widened(other.columns) if self.block and other.columns != self.columns else self

    def check(self, tally: Any) -> None:  # noqa: B027
        """Raise ValueError if a tally from a file can't be this term's."""

    def levels(self, tally: Any, column: str) -> list[str]:
        """The categories counted for one of this term's columns."""
        return []

    @abstractmethod
    def count(self, rows: Rows) -> Tally:
        """The tally of these rows alone."""

    @abstractmethod
    def card(self, tally: Any, setting: Setting) -> Card: ...

    @abstractmethod
    def profiles(self, tally: Any, setting: Setting, most: int | None) -> Iterator[Profile]:
        """One for each column or group. A bag keeps its `most` telling tokens; None is all."""

    def sample(
        self, tally: Any, setting: Setting, labels: Ints, rng: "np.random.Generator"
    ) -> dict[str, Any]:
        """For each column, an array or list with one drawn value for each of `labels`."""
        raise DecibanError(f"column {listed(self.columns)} can't be sampled: {self.family} isn't generative")


class WeighedTerm(Term):
    """A term of AutoBayes: its evidence is a weighted sum of `n_weights` features."""

    n_weights: int

    @abstractmethod
    def held_out(self, tally: Any, setting: Setting, rows: Rows, leave: Floats) -> Floats:
        """Features for rows that `tally` has counted, as if `leave` of each row's count were not in it.

        Float32 (n_weights, classes, rows). With `leave` zero, the weighted sum is what the card gives,
        up to a constant for each row. Features come scaled so that a weight near 1 is ordinary: weights
        are fitted at or above 0, under one penalty on their squares.
        """
