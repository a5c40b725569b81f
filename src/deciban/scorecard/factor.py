"""A factor is one term's evidence, with no weight. Tables are looked up; the other types are computed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.scorecard.axes import Axis

# Adds evidence for a run of rows to `scores`, a contiguous float64 (rows in the run, classes).
Adder: TypeAlias = Callable[[slice, Floats], None]


class Evidence(NamedTuple):
    """One term's part in the scores of some rows. A text's row is repeated for each word in it."""

    term: str
    nats: Floats  # (entries, classes)
    known: Flags  # False where the value was missing or new, and so left out.
    axes: tuple[Axis, ...] = ()  # The columns whose values it is about. A bag has `words` instead.
    rows: Ints | None = None  # In ascending order. None is every row once.
    # Called only for display: a code for each entry, and each code's word, or None for a blank.
    words: Callable[[], tuple[Ints, Sequence[str | None]]] | None = None
    # What it rests on: a value, the words that a text lacks, its length, or only on there being a text.
    basis: Literal["value", "absence", "length", "baseline"] = "value"


class NotPortable(Exception):
    """A factor that only Python can score. The argument says why, as the rest of "the column ..."."""


class Computed(ABC):
    """A factor that is worked out for each row."""

    name: str
    columns: Names
    n_classes: int
    most_rows = 16384  # In one run. Where rows are costly it is fewer, so that threads share them.

    @abstractmethod
    def bind(self, batch: Batch) -> Adder:
        """Read the batch's columns. The adder is then called for each run of rows, from several threads."""

    def nats(self, batch: Batch) -> Floats:
        """(rows, classes)"""
        nats = np.zeros((batch.n_rows, self.n_classes))
        self.bind(batch)(slice(0, batch.n_rows), nats)
        return nats

    @abstractmethod
    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        """`nats`, taken apart."""

    def evidence_by_column(self, batch: Batch) -> Iterator[Evidence]:
        """As `evidence`, with no part that is about several columns."""
        return self.evidence(batch)

    def known(self, batch: Batch) -> Flags:
        """For each row, whether it has a value that this factor knows."""
        found = np.zeros(batch.n_rows, bool)
        for evidence in self.evidence(batch):
            found[evidence.known if evidence.rows is None else evidence.rows[evidence.known]] = True
            if found.all():
                break
        return found

    @abstractmethod
    def portable(self) -> Sequence[Any]:
        """The same evidence as tables and one-column formulas, for SQL and the page; or `NotPortable`."""
