"""A run of one column's cells, with each way of reading it worked out at most once."""

from collections import Counter, defaultdict
from collections.abc import Container
from functools import cached_property

import polars as pl

from deciban.columns.values import dates, numbers
from deciban.columns.values.amount_forms import AmountForm
from deciban.columns.values.locales import contested
from deciban.columns.values.patterns import LONGEST_VALUE, looks_typed
from deciban.columns.values.readings import STYLES, Reading
from deciban.columns.values.spellings import Repeats, Spellings, respelled
from deciban.columns.values.words import MISSING, NO_VALUE, TRUTHS

_PROBES = 48
_ROWS_EXAMINED = 2000


class Cells:
    def __init__(
        self, raw: pl.Series, spellings: Spellings | None = None, repeats: Repeats | None = None
    ) -> None:
        self.raw, self.repeats = raw, repeats
        self._spellings = spellings or Spellings()
        self._numbers: dict[str, pl.Series] = {}
        self.forms: dict[str, Counter[AmountForm]] = defaultdict(Counter)  # Of `numbers`, by decimal mark.
        self.levels: Repeats | None = None  # The `repeats`, once they have been read as categories.

    def read(self, reading: Reading) -> pl.Series:
        match reading.kind:
            case "number":
                decimal = reading.style or "."
                values, forms = self.numbers(decimal), self.forms[decimal]
                if any(numbers.sign_of(form, reading) != numbers.sign_of(form, Reading()) for form in forms):
                    values = numbers.read_numbers(self.present, reading)[0].fill_nan(None)
                return values.cast(pl.Int64 if reading.whole else pl.Float64, strict=False)
            case "date":
                styles, words = self.dates
                if contested(words):
                    styles = dates.read_dates(self.present, reading.words)[0]
                moments = styles[STYLES["date"].index(reading.style or "day-first")]
                if len(self.strays(moments)):
                    numbered = self.numbers(".").fill_null(self.numbers(","))
                    moments = moments.fill_null(dates.read_numbered_dates(numbered))
                return moments.dt.date() if reading.whole else moments
            case "boolean":
                return self.truths
            case "category":
                special = None if reading.truths else [*MISSING, *dict(reading.renames)]
                if self.repeats:
                    return self._respelled(
                        self.repeats, respelled(self.repeats.distinct, reading.level, special)
                    )
                levels = respelled(self.raw if self.varied else self.distinct[0], reading.level, special)
                return levels if self.varied else self._with_spellings(levels)
            case "text":  # The tokeniser sees to padding and accents.
                return self.raw.set(self.raw.is_in(list(MISSING)), None)
            case "empty" | "missing":
                return pl.repeat(None, len(self.raw), eager=True)
        return self.raw

    @cached_property
    def probes(self) -> list[str]:
        """A few values from all over the column, which save trying readings that can't be right."""
        cells = self.raw.drop_nulls() if self.raw.null_count() else self.raw
        for _ in range(2):
            spread = cells.gather_every(len(cells) // _PROBES | 1).to_list()
            starts = [cell[: 2 * LONGEST_VALUE].strip() for cell in spread]
            if probes := [cell for cell in starts if cell.lower() not in NO_VALUE]:
                break
            cells = self.present.drop_nulls()
        return probes

    @cached_property
    def present(self) -> pl.Series:
        """Trimmed, and null for every way of saying that there is no value."""
        if self.repeats:
            return self.repeats.spread(Cells(self.repeats.distinct).present)
        trimmed = self.raw.str.strip_chars()
        return trimmed.set(trimmed.str.to_lowercase().is_in(list(NO_VALUE)), None)

    @cached_property
    def plain(self) -> pl.Series | None:
        """Int64 or Float64, if every number is written as a program would write it."""
        try:
            list(map(float, self.probes))
        except ValueError:
            return None
        whole = not any("." in cell for cell in self.probes)
        for dtype in (pl.Int64, pl.Float64)[not whole :]:
            values = self.raw.cast(dtype, strict=False)
            if not len(self.strays(values)):
                return values if dtype is pl.Int64 or not values.is_nan().any() else values.fill_nan(None)
        return None

    def numbers(self, decimal: str) -> pl.Series:
        """Int64 where that is how all of them are written, else Float64."""
        if self.plain is not None and (decimal == "." or self.plain.dtype == pl.Int64):
            return self.plain
        if decimal not in self._numbers:
            padded = any(cell[:1].isspace() or cell[-1:].isspace() for cell in self.raw.drop_nulls().head(3))
            cells = self.present if padded else self.raw
            values, self.forms[decimal] = numbers.read_numbers(cells, Reading("number", decimal))
            values = pl.Series(cells.name, values.to_numpy(), nan_to_null=True)
            if all(cell.lstrip("+-").isdecimal() for cell in self.probes if looks_typed(cell)):
                whole = self.present.cast(pl.Int64, strict=False)
                values = whole if whole.null_count() == values.null_count() else values
            self._numbers[decimal] = values
        return self._numbers[decimal]

    @cached_property
    def dates(self) -> tuple[list[pl.Series], set[str]]:
        """The column in each style, and its words that aren't English."""
        if self.repeats:
            styles, words = Cells(self.repeats.distinct).dates
            spread = {
                id(each): self.repeats.spread(each) for each in {id(each): each for each in styles}.values()
            }
            return [spread[id(each)] for each in styles], words  # Styles that agree stay one object.
        iso = dates.read_iso_dates(self.raw, self.varied)
        iso = dates.read_iso_dates(self.present, self.varied) if iso is None else iso
        return dates.read_dates(self.present, ()) if iso is None else ([iso] * 3, set())

    @cached_property
    def distinct(self) -> tuple[pl.Series, pl.Series]:
        """Each spelling, with perhaps some of earlier blocks, and the same tidied."""
        return self._spellings.covering(
            self.repeats.distinct if self.repeats else self.raw, bool(self.repeats)
        )

    @cached_property
    def varied(self) -> bool:
        """Whether the cells seldom repeat, so that finding the distinct ones would save no work."""
        if self.repeats:
            return False
        some = self.raw.head(_ROWS_EXAMINED).drop_nulls()
        return len(self.raw) > _ROWS_EXAMINED and some.n_unique() > 0.99 * len(some) > _ROWS_EXAMINED / 2

    def counted(self, known: Container[str]) -> Counter[str]:
        """How often each tidied spelling comes; from a sample, if all are `known` already."""
        spellings, words = (column.to_list() for column in self.distinct)
        step = 16 if len(self.raw) > 10_000 and all(word in known for word in words) else 1
        word_of, counts = dict(zip(spellings, words, strict=True)), Counter[str]()
        some = self.raw.head(len(self.raw) // step).drop_nulls()
        for spelling, times in some.alias("").value_counts().iter_rows():
            counts[word_of[spelling]] += step * times
        return counts

    def _respelled(self, repeats: Repeats, levels: pl.Series) -> pl.Series:
        self.levels = repeats._replace(distinct=levels)
        return self.raw if levels.equals(repeats.distinct) else repeats.spread(levels)

    def _with_spellings(self, words: pl.Series) -> pl.Series:
        """The column, with `words` in place of the distinct spellings."""
        spellings = self.distinct[0]
        if words.dtype != pl.String:
            return self.raw.replace_strict(spellings, words, default=None).cast(words.dtype)
        if spellings.equals(words):
            return self.raw
        changed = spellings.ne_missing(words)
        return self.raw.replace(spellings.filter(changed), words.filter(changed))

    @cached_property
    def truths(self) -> pl.Series:
        if self.repeats:
            return self.repeats.spread(Cells(self.repeats.distinct).truths)
        words = self.distinct[1].str.to_lowercase()
        return self._with_spellings(words.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean))

    def strays(self, values: pl.Series) -> pl.Series:
        """The rows that hold something, yet have no value in this reading."""
        if values.null_count() == self.raw.null_count():
            return pl.Series(dtype=pl.UInt32)
        unread = (values.is_null() & self.raw.is_not_null()).arg_true()
        return unread.filter(Cells(self.raw.gather(unread)).present.is_not_null())
