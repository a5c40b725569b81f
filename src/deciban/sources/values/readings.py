"""The ways to read a column of cells. Each is a plain value, so two decisions can be compared."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from deciban.sources.values.cells import Cells
from deciban.sources.values.dates import read_numbered_dates
from deciban.sources.values.words import MISSING, TRUTHS, tidy


@dataclass(frozen=True)
class Reading:
    """The cells as they stand."""

    # What a cell must be, where one can fail to be it.
    wants: ClassVar[str | None] = None

    def read(self, cells: Cells) -> pl.Series:
        return cells.raw

    def follows(self, earlier: "Reading") -> bool:
        """Whether the rows that `earlier` was chosen for have the same values in this reading."""
        return earlier in (self, Blank())


@dataclass(frozen=True)
class Blank(Reading):
    """No values so far. `marked` if some cells say so in words, which words yet to come could make levels."""

    marked: bool = False

    def read(self, cells: Cells) -> pl.Series:
        return pl.repeat(None, len(cells.raw), eager=True)


@dataclass(frozen=True)
class Unsettled(Reading):
    """The cells can be read in two ways, and nothing says which."""

    question: str


@dataclass(frozen=True)
class Number(Reading):
    wants = "a number"
    decimal: str | None = None  # None while every number reads the same with either mark.
    whole: bool = False

    def read(self, cells: Cells) -> pl.Series:
        return cells.numbers(self.decimal or ".").cast(pl.Int64 if self.whole else pl.Float64, strict=False)

    def follows(self, earlier: Reading) -> bool:
        same_mark = isinstance(earlier, Number) and earlier.decimal in (None, self.decimal)
        return same_mark or isinstance(earlier, Blank)


@dataclass(frozen=True)
class Date(Reading):
    wants = "a date"
    month_first: bool | None = None  # None while every date reads the same either way.
    timed: bool = False
    numbered: bool = False

    @property
    def order(self) -> str | None:
        return None if self.month_first is None else "month-first" if self.month_first else "day-first"

    def read(self, cells: Cells) -> pl.Series:
        moments = cells.dates[bool(self.month_first)]
        if self.numbered and len(cells.strays(moments)):
            numbers = cells.numbers(".").fill_null(cells.numbers(","))
            moments = moments.fill_null(read_numbered_dates(numbers))
        return moments if self.timed else moments.dt.date()

    def follows(self, earlier: Reading) -> bool:
        return (isinstance(earlier, Date) and earlier.month_first in (None, self.month_first)) or isinstance(
            earlier, Blank
        )


@dataclass(frozen=True)
class Truth(Reading):
    wants = "true or false"

    def read(self, cells: Cells) -> pl.Series:
        return cells.truths


@dataclass(frozen=True)
class Prose(Reading):
    """Known to be text: the tokeniser sees to padding and accents, and nearly every cell is distinct."""

    def read(self, cells: Cells) -> pl.Series:
        return cells.raw.set(cells.raw.is_in([*MISSING, "NA"]), None)


@dataclass(frozen=True)
class Words(Reading):
    """Tidied strings. `real` lists those that are levels here, though they usually mean missing."""

    real: frozenset[str] = frozenset()
    renames: tuple[tuple[str, str], ...] = ()
    # A model's own spellings of false and true, where those are its two levels.
    truths: tuple[str, str] | None = None

    def read(self, cells: Cells) -> pl.Series:
        words = tidy(cells.raw) if cells.varied else cells.distinct[1]
        if self.truths:
            spellings = {word: self.truths[truth] for word, truth in TRUTHS.items()}
            words = words.str.to_lowercase().replace_strict(spellings, default=words)
        if self.renames:
            words = words.replace(dict(self.renames))
        missing = {*MISSING, "NA"} - self.real
        if len(words) > 1000 or not missing.isdisjoint(words.to_list()):
            blank = words.is_in(list(missing))
            words = words.set(blank, None) if blank.any() else words
        return words if cells.varied else cells.respelled(words)


def tidy_names(names: list[str]) -> list[str]:
    return [" ".join(name.split()) for name in tidy(pl.Series(names, dtype=pl.String)).to_list()]
