"""One column of one block, with each way of reading it worked out at most once."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from deciban.sources.values import dates, numbers
from deciban.sources.values.words import NO_VALUE, TRUTHS, tidy

_PROBES = 48
_LONGEST_VALUE = 80


def looks_typed(cell: str) -> bool:
    """Whether a cell is spelled like a number or a date."""
    return len(cell) < _LONGEST_VALUE and bool(
        numbers.LOOKS_LIKE.fullmatch(cell) or dates.LOOKS_LIKE.match(cell)
    )


class Cells:
    def __init__(self, raw: pl.Series) -> None:
        self.raw = raw
        self._numbers: dict[str, pl.Series] = {}

    @cached_property
    def probes(self) -> list[str]:
        """A few values from all over the column, which save trying readings that can't be right."""
        cells = self.raw.drop_nulls()
        for _ in range(2):
            spread = [cell.strip() for cell in cells.gather_every(len(cells) // _PROBES | 1).to_list()]
            if probes := [cell for cell in spread if cell[:_LONGEST_VALUE].lower() not in NO_VALUE]:
                break
            cells = self.present.drop_nulls()
        return probes

    @cached_property
    def present(self) -> pl.Series:
        """Trimmed, and null for every way of saying that there is no value."""
        trimmed = self.raw.str.strip_chars()
        return trimmed.set(trimmed.str.to_lowercase().is_in(NO_VALUE), None)

    @cached_property
    def plain(self) -> pl.Series | None:
        """Int64 or Float64, if every cell is written as a program would write it."""
        whole = not any("." in cell for cell in self.probes)
        for dtype in (pl.Int64, pl.Float64)[not whole :]:
            values = self.raw.cast(dtype, strict=False)
            if values.null_count() == self.raw.null_count():
                return values if dtype is pl.Int64 or not values.is_nan().any() else values.fill_nan(None)
        return None

    def numbers(self, decimal: str) -> pl.Series:
        """Int64 where that is how all of them are written, else Float64."""
        if self.plain is not None and (decimal == "." or self.plain.dtype == pl.Int64):
            return self.plain
        if decimal not in self._numbers:
            values = numbers.read_numbers(self.present, decimal).fill_nan(None)
            whole = self.present.cast(pl.Int64, strict=False)
            self._numbers[decimal] = whole if whole.null_count() == values.null_count() else values
        return self._numbers[decimal]

    @cached_property
    def iso_dates(self) -> pl.Series | None:
        return dates.read_iso_dates(self.raw)

    @cached_property
    def dates(self) -> tuple[pl.Series, pl.Series]:
        iso = self.iso_dates if self.iso_dates is not None else dates.read_iso_dates(self.present)
        return dates.read_dates(self.present) if iso is None else (iso, iso)

    @cached_property
    def distinct(self) -> tuple[pl.Series, pl.Series]:
        """Each spelling, and the same tidied."""
        spellings = self.raw.unique().drop_nulls()
        return spellings, tidy(spellings)

    def counted(self) -> Iterator[tuple[str, int]]:
        """Each spelling, tidied, and how often it comes."""
        spellings, counts = self.raw.drop_nulls().alias("spelling").value_counts()
        self.distinct = spellings, tidy(spellings)
        return zip(self.distinct[1].to_list(), counts.to_list(), strict=True)

    def respelled(self, words: pl.Series) -> pl.Series:
        """The column, with `words` in place of the distinct spellings."""
        spellings = self.distinct[0]
        if words.dtype != pl.String:
            return self.raw.replace_strict(spellings, words, default=None, return_dtype=words.dtype)
        changed = spellings.ne_missing(words)
        return (
            self.raw.replace(spellings.filter(changed), words.filter(changed)) if changed.any() else self.raw
        )

    @cached_property
    def truths(self) -> pl.Series:
        words = self.distinct[1].str.to_lowercase()
        return self.respelled(words.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean))

    def strays(self, values: pl.Series) -> pl.Series:
        """The rows that hold something, yet have no value in this reading."""
        if values.null_count() == self.raw.null_count():
            return pl.Series(dtype=pl.UInt32)
        return (values.is_null() & self.present.is_not_null()).arg_true()
