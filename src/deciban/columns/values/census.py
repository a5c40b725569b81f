"""Counts of how a column's cells parse. They add up over blocks, so a type rests on the whole column."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

import polars as pl

from deciban.columns.values.cells import Cells
from deciban.columns.values.patterns import DATE, looks_typed
from deciban.columns.values.readings import STYLES
from deciban.columns.values.spellings import Spellings, respelled
from deciban.columns.values.words import NO_VALUE, TRUTHS
from deciban.runtime.errors import DecibanError
from deciban.runtime.limits import MOST_CLASSES

# With more distinct values a column is a measurement; with fewer it may be a scale such as 0, 1, 2, 3+.
_MANY = 20
_FEW_WORDS = 3
_KEPT_WORDS = 300
_CODE_DIGITS = 3  # The postcode 00501 has this many digits once a spreadsheet has dropped its zeros.
_DAY = 86_400_000_000  # In microseconds.


@dataclass
class ParseCounts:
    """How many cells read as one type, in each of its two styles: 1.5 or 1,5; day or month first."""

    styles: tuple[str, str]
    read: list[int] = field(default_factory=lambda: [0, 0])
    values: set[object] = field(default_factory=set)
    strays: set[str] = field(default_factory=set)
    # The first cell that the two styles read differently, and its place.
    ambiguous: tuple[str, str] | None = None

    def add(self, cells: Cells, styles: tuple[pl.Series, pl.Series], place: Callable[[int], str]) -> None:
        first, second = styles
        for style, values in enumerate(styles):
            self.read[style] += values.count()
        best = first if first.count() >= second.count() else second
        for values in (best.head(10 * _MANY), best):
            if len(self.values) <= _MANY:
                self.values.update(values.unique().drop_nulls().head(_MANY + 1).to_physical().to_list())
        if len(self.strays) <= _FEW_WORDS and len(rows := cells.strays(best)):
            self.strays.update(cells.present.gather(rows).unique().head(_FEW_WORDS + 1).to_list())
        both_read = first is not second and first.count() and second.count()
        if both_read and not self.ambiguous and len(rows := (first != second).arg_true()):
            self.ambiguous = cells.raw[rows[0]], place(rows[0])

    def holds(self, present: int) -> bool:
        """Whether the cells that don't fit are typing errors, rather than a sign of another type."""
        read = max(self.read)
        strays = present - read
        if strays <= 0.01 * present or (strays == 1 and read >= 3):
            return read > 0
        few = strays <= 0.1 * present or (len(self.strays) <= _FEW_WORDS and strays < read)
        return few and len(self.values) > _MANY

    @property
    def style(self) -> str | None:
        """The style that reads more cells, if one does."""
        return None if self.read[0] == self.read[1] else self.styles[self.read[1] > self.read[0]]


class Census:
    def __init__(self) -> None:
        self.filled = 0  # Cells that aren't empty.
        self.present = 0  # Filled cells, other than words such as NA.
        self.numbers = ParseCounts(STYLES["number"])
        self.dates = ParseCounts(STYLES["date"])
        self.words: set[str] = set()
        self.spellings = Spellings()
        self._only_words: object = None  # The spellings so far, while all are ordinary words.
        self.fractional = False  # A number isn't written as a whole one.
        self.formatted = False  # A number has padding, a symbol or a separator, or a stray stands among them.
        self.overlong = False  # A whole number has too many digits to be a quantity.
        self._leading_zeros = 0  # Whole numbers with a leading zero.
        self._shortest = math.inf  # Of the whole numbers, in characters.
        self.timed = False  # A date has a time of day.
        self.truths = 0
        self.labels: Counter[str] = Counter()

    def add(self, cells: Cells, place: Callable[[int], str], kind: str | None = None) -> None:
        """A column of a known `kind` is tried as that, whatever it looks like."""
        self.filled += cells.raw.count()
        if self._only_words is not None and cells.distinct is self._only_words:
            self.present += cells.raw.count()
            return
        self._only_words = None
        if not cells.probes:
            return
        likely = cells.probes if kind == "date" else [cell for cell in cells.probes if looks_typed(cell)]
        dated = len(likely) if kind == "date" else sum(bool(DATE.match(cell)) for cell in likely)
        for found, tried in ((self.dates, dated), (self.numbers, len(likely) > dated)):
            if not tried and len(found.strays) <= _FEW_WORDS:
                found.strays.update(cells.probes)
        if not likely:
            self._add_words(cells)
            if kind == "number":
                self._add_numbers(cells, place)
            return
        readings = [self._add_dates(cells, place)] if dated else []
        readings += [self._add_numbers(cells, place)] if len(likely) > dated else []
        self.present += readings[0].count() + len(cells.strays(readings[0]))
        if not (self.numbers.holds(self.present) or self.dates.holds(self.present)):
            self._add_words(cells, counted=True)

    def add_parsed(self, numbers: pl.Series) -> None:
        """Numbers that were read along with the file, once the column had shown itself to be plain."""
        count, style = numbers.count(), self.numbers.style
        self.filled += count
        self.present += count
        for each in (0, 1) if style is None or numbers.dtype == pl.Int64 else (style == ",",):
            self.numbers.read[each] += count
        if count and self.codelike and numbers.dtype == pl.Int64:
            self._shortest = min(self._shortest, len(str(numbers.min())), len(str(numbers.max())))

    @property
    def is_plain(self) -> bool:
        """Whether later blocks may be parsed as numbers at once, with no look at how they are spelled."""
        if self.numbers.style == ",":
            return self.fractional and self.filled == self.numbers.read[1]
        if self.filled != self.numbers.read[0] or not self.filled or self.formatted:
            return False
        return self.fractional or not (self._leading_zeros or self.overlong)

    def add_labels(self, cells: Cells) -> None:
        self.filled += cells.raw.count()
        met = cells.distinct[0]
        if max(len(met), len(self.labels)) > 2 * MOST_CLASSES:  # Even if half of them were to be joined.
            raise DecibanError(
                f"column {cells.raw.name!r} has over {MOST_CLASSES:,} labels, such as {met[0][:40]!r};"
                " it is continuous or an identifier, so name another target"
            )
        self.labels.update(cells.counted(self.labels))
        self.words.update(list(self.labels)[:_KEPT_WORDS])

    def _add_numbers(self, cells: Cells, place: Callable[[int], str]) -> pl.Series:
        """Both decimal marks are tried, unless the probes already show which it is."""
        has_point = _decimal_share(".", cells.probes) > (0.5 if cells.plain is None else 0)
        comma = None if has_point else cells.numbers(",")
        needed = 0 if comma is not None and not len(cells.strays(comma)) else 0.5
        point = None if _decimal_share(",", cells.probes) > needed else cells.numbers(".")
        nothing = pl.Series(dtype=pl.Float64).clear(len(cells.raw))
        styles = nothing if point is None else point, nothing if comma is None else comma
        self.numbers.add(cells, styles, place)
        best = max(styles, key=pl.Series.count)
        self.formatted |= cells.plain is None
        if not self.fractional:
            self._add_shape(cells.present if cells.plain is None else cells.raw, best)
        return best

    def _add_shape(self, written: pl.Series, values: pl.Series) -> None:
        if not values.count():
            return
        if values.null_count() > written.null_count():
            written = written.filter(values.is_not_null())
        if values.dtype != pl.Int64:
            self.overlong = written.str.contains("^[0-9]+$").all() and (values >= 2.0**63).any()
            self.fractional = not self.overlong
        lengths = written.str.len_bytes()
        self._shortest = min(self._shortest, cast(int, lengths.min()))
        if (zeros := written.str.starts_with("0")).any():
            self._leading_zeros += int((zeros & (lengths > 1)).sum())

    @property
    def codelike(self) -> bool:
        return not self.fractional and self._shortest >= _CODE_DIGITS

    @property
    def coded(self) -> bool:
        """Whether the digits are codes, such as postcodes, and not quantities of which a few were padded."""
        zeroed = self._leading_zeros > 0 and (self.codelike or self._leading_zeros >= 0.1 * self.present)
        return not self.fractional and (self.overlong or zeroed)

    @property
    def mixture(self) -> str | None:
        """A warning, if most cells are measurements or dates, yet too few to give the column that type."""
        measured = {"numbers": self.numbers} if self.fractional else {}
        for what, found in (measured | {"dates": self.dates}).items():
            most = 2 * max(found.read) >= self.present and len(found.values) > _MANY
            if most and found.strays and not found.holds(self.present):
                return f"mixes {what} with values such as {min(found.strays)[:40]!r}, so it was read as words"
        return None

    def _add_dates(self, cells: Cells, place: Callable[[int], str]) -> pl.Series:
        self.dates.add(cells, cells.dates, place)
        best = max(cells.dates, key=pl.Series.count)
        self.timed = self.timed or bool((best.to_physical() % _DAY).max())
        return best

    def _add_words(self, cells: Cells, counted: bool = False) -> None:
        some = respelled(cells.raw.drop_nulls().head(_KEPT_WORDS)) if cells.varied else cells.distinct[1]
        words = some.head(_KEPT_WORDS).str.head(40).to_list()
        if len(self.words) < _KEPT_WORDS:
            self.words.update(words)
        blanks = [word for word in words if word.lower() in NO_VALUE] if len(words) < _KEPT_WORDS else []
        if not counted:
            self.present += cells.raw.count()
        if blanks and not counted:
            spellings, tidied = cells.distinct
            self.present -= int(cells.raw.is_in(spellings.filter(tidied.is_in(blanks)).to_list()).sum())
        if any(cell[:40].lower() in TRUTHS for cell in cells.probes):
            self.truths += cells.truths.count()
        elif not counted and not blanks and len(words) < _KEPT_WORDS and not any(map(looks_typed, words)):
            self._only_words = cells.distinct


def _decimal_share(mark: str, cells: list[str]) -> float:
    """The share of cells where `mark` can only be a decimal mark: as in 1.5 or 1.25, but not 1.250."""
    shown = sum(
        mark in cell and cell.rpartition(mark)[2].isdecimal() and cell[-4:-3] != mark for cell in cells
    )
    return shown / len(cells)
