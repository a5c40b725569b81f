"""What a column's cells look like. It adds up over blocks, so a type rests on the whole column."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from deciban.columns.kinds import Kind
from deciban.runtime.limits import MOST_CLASSES
from deciban.sources.values import dates
from deciban.sources.values.cells import Cells, looks_typed
from deciban.sources.values.words import NO_VALUE, TRUTHS

# More distinct values than this make a measurement; fewer may be a scale with a word in it, as 0, 1, 2, 3+.
_MANY = 20
_FEW_WORDS = 3
_KEPT_WORDS = 300


@dataclass
class Fit:
    """How well a column reads as one type, which has two styles: 1.5 or 1,5; day or month first."""

    read: list[int] = field(default_factory=lambda: [0, 0])
    values: set[object] = field(default_factory=set)
    strays: set[str] = field(default_factory=set)
    # The first cell that the two styles read differently, and its place.
    two_faced: tuple[str, str] | None = None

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
        if first is not second and not self.two_faced and len(rows := (first != second).arg_true()):
            self.two_faced = cells.raw[rows[0]], place(rows[0])

    def holds(self, present: int) -> bool:
        """Whether the cells that don't fit are slips, rather than a sign of another type."""
        read = max(self.read)
        strays = present - read
        if strays <= 0.01 * present or (strays == 1 and read >= 3):
            return read > 0
        few = strays <= 0.1 * present or (len(self.strays) <= _FEW_WORDS and strays < read)
        return few and len(self.values) > _MANY

    @property
    def style(self) -> int | None:
        """The style that reads more cells, if one does."""
        return None if self.read[0] == self.read[1] else int(self.read[1] > self.read[0])


class Census:
    def __init__(self) -> None:
        self.filled = 0
        self.present = 0  # Less those that say "no value".
        self.numbers = Fit()
        self.dates = Fit()
        self.words: set[str] = set()
        self.fractional = False  # A number isn't written as a whole one.
        self.coded = False  # A number starts with a zero, or has too many digits to be a quantity.
        self.timed = False
        self.truths = 0
        self.labels: Counter[str] = Counter()

    def add(self, cells: Cells, place: Callable[[int], str], kind: Kind | None = None) -> None:
        """A column of a known `kind` is tried as that, whatever it looks like."""
        self.filled += cells.raw.count()
        if not cells.probes:
            return
        likely = [cell for cell in cells.probes if looks_typed(cell)]
        dated = sum(bool(dates.LOOKS_LIKE.match(cell)) for cell in likely)
        if kind == "date":
            likely, dated = cells.probes, len(cells.probes)
        if not likely:
            self._add_words(cells)
            if kind == "number":
                self.numbers.add(cells, (cells.numbers("."), cells.numbers(",")), place)
        elif not dated and cells.plain is not None:
            self.present += cells.plain.count()
            self._add_plain_numbers(cells, cells.plain, place)
        elif dated and cells.iso_dates is not None:
            self.present += cells.iso_dates.count()
            self._add_dates(cells, place)
        else:
            self.present += cells.present.count()
            if dated:
                self._add_dates(cells, place)
            if len(likely) > dated:
                self.numbers.add(cells, (cells.numbers("."), cells.numbers(",")), place)
                self._add_shape(cells.present, cells.numbers(".,"[self.numbers.style or 0]))
            if not (self.numbers.holds(self.present) or self.dates.holds(self.present)):
                self._add_words(cells, counted=True)

    def add_labels(self, cells: Cells) -> None:
        self.filled += cells.raw.count()
        if len(self.labels) <= MOST_CLASSES:  # Past that, the model refuses them.
            for label, times in cells.counted():
                self.labels[label] += times
            self.words.update(list(self.labels)[:_KEPT_WORDS])

    def _add_plain_numbers(self, cells: Cells, values: pl.Series, place: Callable[[int], str]) -> None:
        # With a decimal comma, only thousands such as 1.234 would be numbers too.
        settled = self.numbers.style == 0 or any(len(c) - c.find(".") != 4 for c in cells.probes if "." in c)
        other = values.clear(len(values)) if settled else cells.numbers(",")
        self.numbers.add(cells, (values, other), place)
        self._add_shape(cells.raw, values)

    def _add_shape(self, written: pl.Series, values: pl.Series) -> None:
        if self.fractional or self.coded:
            self.fractional |= values.dtype != pl.Int64 and bool((values != values.floor()).any())
            return
        if values.dtype != pl.Int64:
            self.fractional = not written.filter(values.is_not_null()).str.contains("^[0-9]+$").all()
            self.coded = not self.fractional
        elif values.count():
            zeroed = written.str.starts_with("0") & (written.str.len_bytes() > 1) & values.is_not_null()
            self.coded = bool(zeroed.any())

    def _add_dates(self, cells: Cells, place: Callable[[int], str]) -> None:
        self.dates.add(cells, cells.dates, place)
        self.timed = self.timed or any(
            (moments.to_physical() % 86_400_000_000).max() for moments in cells.dates
        )

    def _add_words(self, cells: Cells, counted: bool = False) -> None:
        words = cells.distinct[1].head(_KEPT_WORDS)
        if len(self.words) < _KEPT_WORDS:
            self.words.update(words.str.head(40).to_list())
        if not counted:
            blanks = len(words) < _KEPT_WORDS and words.str.to_lowercase().is_in(NO_VALUE).any()
            self.present += (cells.present if blanks else cells.raw).count()
        if any(cell[:40].lower() in TRUTHS for cell in cells.probes):
            self.truths += cells.truths.count()
