"""Counts of how a column's cells parse. They add up over blocks, so a type rests on the whole column."""

import math
import re
from collections import Counter
from collections.abc import Callable
from typing import cast

import polars as pl

from deciban.columns.values.cells import Cells
from deciban.columns.values.counts import FEW_WORDS, DateCounts, NumberCounts
from deciban.columns.values.patterns import likely_kind, looks_typed
from deciban.columns.values.spellings import Spellings, respelled
from deciban.columns.values.words import NO_VALUE, TRUTHS
from deciban.runtime.errors import DecibanError
from deciban.runtime.limits import MOST_CLASSES

_KEPT_WORDS = 300
_CODE_DIGITS = 3  # The postcode 00501 has this many digits once a spreadsheet has dropped its zeros.


class Census:
    def __init__(self) -> None:
        self.filled = 0  # Cells that aren't empty.
        self.present = 0  # Filled cells, other than words such as NA.
        self.numbers = NumberCounts()
        self.dates = DateCounts()
        self.words: set[str] = set()
        self.spellings = Spellings()
        self._only_words: object = None  # The spellings so far, while all are ordinary words.
        self.fractional = False  # A number isn't written as a whole one.
        self.formatted = False  # A number has padding, a symbol or a separator, or a stray stands among them.
        self.overlong = False  # A whole number has too many digits to be a quantity.
        self._leading_zeros = 0  # Whole numbers with a leading zero.
        self._shortest = math.inf  # Of the whole numbers, in characters.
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
        likely = {"date"} if kind == "date" else set(map(likely_kind, set(cells.probes))) - {None}
        for found in (self.dates, self.numbers):
            if found.kind not in likely and len(found.strays) <= FEW_WORDS:
                found.strays.update(cells.probes)
        if not likely:
            self._add_words(cells)
            if kind == "number":
                self._add_numbers(cells, place)
            return
        readings = [self.dates.add(cells, cells.dates[0], place)] if "date" in likely else []
        readings += [self._add_numbers(cells, place)] if "number" in likely else []
        self.present += readings[0].count() + len(cells.strays(readings[0]))
        if not (self.numbers.holds(self.present) or self.dates.holds(self.present)):
            self._add_words(cells, counted=True)

    def add_parsed(self, numbers: pl.Series) -> None:
        """Numbers that were read along with the file, once the column had shown itself to be plain."""
        count, style = numbers.count(), self.numbers.style
        self.filled += count
        self.present += count
        for each in ".," if style is None or numbers.dtype == pl.Int64 else style:
            self.numbers.read[each] += count
        if count and self.codelike and numbers.dtype == pl.Int64:
            self._shortest = min(self._shortest, len(str(numbers.min())), len(str(numbers.max())))

    @property
    def is_plain(self) -> bool:
        """Whether later blocks may be parsed as numbers at once, with no look at how they are spelled."""
        if self.numbers.style == ",":
            return self.fractional and self.present == self.numbers.read[","]
        if self.present != self.numbers.read["."] or not self.present or self.formatted:
            return False
        return self.fractional or not (self._leading_zeros or self.overlong)

    @property
    def is_marked(self) -> bool:
        """Whether words such as NA have stood for blanks."""
        return self.filled > self.present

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
        if not has_point and cells.plain is not None and cells.plain.dtype == pl.Float64:
            sizes = abs(cells.plain.to_numpy())
            has_point = bool(((sizes > 0) & (sizes < 1)).any())
        comma = None if has_point else cells.numbers(",")
        needed = 0 if comma is not None and not len(cells.strays(comma)) else 0.5
        point = None if _decimal_share(",", cells.probes) > needed else cells.numbers(".")
        nothing = pl.Series(dtype=pl.Float64).clear(len(cells.raw))
        best = self.numbers.add(cells, [nothing if v is None else v for v in (point, comma)], place)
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
            return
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
    def doubt(self) -> str | None:
        """Why the column is words, though most of its cells read as measurements or dates."""
        return (self.fractional and self.numbers.doubt(self.present)) or self.dates.doubt(self.present)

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
    """The share of cells where `mark` can only be a decimal mark: as in 1.25 or 0.250, but not 1.250."""
    shown = re.compile(rf"[{mark}](?:\d\d?|\d{{4,}})$|(?:^-?0|\d{{4}})[{mark}]\d+$").search
    return sum(map(bool, map(shown, cells))) / len(cells)
