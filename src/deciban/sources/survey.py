"""Which columns need reading, and how, going by all the blocks so far."""

from collections import defaultdict

import polars as pl

from deciban.columns.kinds import Kind
from deciban.sources.alignment import Alignment
from deciban.sources.block import Block
from deciban.sources.options import Context
from deciban.sources.values.cells import Cells
from deciban.sources.values.census import Census
from deciban.sources.values.choice import Chooser
from deciban.sources.values.readings import Number, Reading


class Survey:
    """The census of every column that needs one. With `everything`, expectations are set aside."""

    def __init__(self, alignment: Alignment, context: Context, everything: bool = False) -> None:
        self.censuses: dict[str, Census] = defaultdict(Census)
        self._alignment = alignment
        self._context = context
        self._everything = everything
        self.separator: str | None = None
        self.guessed = False  # As of the latest `readings`.
        self._notes: list[str] = []

    def kind(self, column: str) -> Kind | None:
        role, expected = self._alignment.roles.get(column), self._context.expected
        if self._everything or role is None:
            return None
        return "number" if role == expected.weight else expected.kinds.get(role)

    @property
    def _label(self) -> str | None:
        return None if self._everything else self._alignment.column_for(self._context.expected.target)

    def cells(self, block: Block) -> dict[str, Cells]:
        """Those of a block's columns that are to be read, not passed on as they are."""
        expected, label, found = self._context.expected, self._label, {}
        for series in block.frame:
            name = series.name
            if name == label:
                if expected.wants_labels and not series.dtype.is_nested():
                    found[name] = Cells(_as_strings(series), self.censuses[name].spellings)
            elif series.dtype == pl.String and (
                self._everything or not expected.closed or name in self._alignment.roles
            ):
                kind = self.kind(name)
                if kind in ("number", "date", "boolean") or (
                    kind != "identifier" and name not in block.declared
                ):
                    found[name] = Cells(series, self.censuses[name].spellings)
        return found

    def add(self, block: Block) -> dict[str, Cells]:
        self.separator = block.separator
        found = self.cells(block)
        label = self._label
        for name, cells in found.items():
            census, kind = self.censuses[name], self.kind(name)
            if name == label:
                census.add_labels(cells)
            elif kind not in ("text", "boolean"):
                census.add(cells, block.place, kind)
        for name in block.parsed:
            self.censuses[name].add_parsed(block.frame[name])
        return found

    def readings(self) -> dict[str, Reading]:
        chooser = Chooser(self.censuses, self._context, self.separator, self._alignment.roles)
        label = self._label
        readings = {
            name: chooser.labels(name) if name == label else chooser.reading(name, self.kind(name))
            for name in self.censuses
        }
        self.guessed, self._notes = chooser.guessed, chooser.notes
        return readings

    def hint(self, readings: dict[str, Reading]) -> None:
        """Tell the readers which columns they may parse as they go."""
        plain = {
            name: None if reading.whole else reading.decimal or "."
            for name, reading in readings.items()
            if isinstance(reading, Number) and self.censuses[name].is_plain
        }
        self._context.codelike = any(self.censuses[name].codelike for name in plain)
        self._context.plain = plain

    def report(self) -> None:
        """Say what the latest readings leave in doubt, now that they rest on all of the rows."""
        for note in self._notes:
            self._context.note(note)
        for name, census in self.censuses.items():
            if self.kind(name) is None and (mixture := census.mixture):
                self._context.warn(("mixture", name), f"column {name!r} {mixture}, so it was read as words")


def _as_strings(labels: pl.Series) -> pl.Series:
    return (labels.fill_nan(None) if labels.dtype.is_float() else labels).cast(pl.String)
