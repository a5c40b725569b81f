"""Which columns need reading, and how, going by all the blocks so far."""

from collections import defaultdict

import polars as pl

from deciban.columns.kinds import Kind
from deciban.columns.spelling import level_name
from deciban.columns.values.cells import Cells
from deciban.columns.values.census import Census
from deciban.columns.values.choice import Ambiguity, Chooser
from deciban.columns.values.labels import fraction_among, label_reading
from deciban.columns.values.readings import WANTED, Reading
from deciban.runtime.errors import DecibanError, listed
from deciban.sources.alignment import Alignment
from deciban.sources.block import Block
from deciban.sources.options import STYLE_OPTIONS, ReadContext


class Survey:
    """The census of every column that needs one. With `everything`, the expected kinds are ignored."""

    def __init__(self, alignment: Alignment, context: ReadContext, everything: bool = False) -> None:
        self.censuses: dict[str, Census] = defaultdict(Census)
        self._alignment, self._context, self._everything = alignment, context, everything
        self.separator: str | None = None
        self.ambiguities: dict[str, Ambiguity] = {}  # As of the latest `readings`.
        self._warnings: dict[str, str] = {}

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
        all_wanted = self._everything or not expected.from_model
        for series in block.frame:
            name = series.name
            if name == label:
                if expected.wants_labels and not series.dtype.is_nested():
                    found[name] = self._cells_of(as_strings(series), block)
            elif series.dtype == pl.String and (all_wanted or name in self._alignment.roles):
                kind = self.kind(name)
                if kind in WANTED or (kind != "identifier" and name not in block.declared):
                    found[name] = self._cells_of(series, block)
        return found

    def _cells_of(self, strings: pl.Series, block: Block) -> Cells:
        return Cells(strings, self.censuses[strings.name].spellings, block.repeats.get(strings.name))

    def add(self, block: Block) -> dict[str, Cells]:
        self.separator = block.separator
        found, label = self.cells(block), self._label
        for name, cells in found.items():
            census, kind = self.censuses[name], self.kind(name)
            if name == label:
                census.add_labels(cells)
            elif kind not in ("text", "boolean"):
                census.add(cells, block.place, kind)
        for numbers in block.frame:
            if block.spell and numbers.dtype != pl.String:  # They were parsed along with the file.
                self.censuses[numbers.name].add_parsed(numbers)
        return found

    def readings(self) -> dict[str, Reading]:
        options, expected, roles = self._context.options, self._context.expected, self._alignment.roles
        known = expected.trained.readings
        renamed = {name: known[role] for name, role in roles.items() if role in known}
        trained = expected.trained._replace(readings={**known, **renamed})
        styles = {kind: getattr(options, option) for kind, option in STYLE_OPTIONS.items()}
        by_hand = self._alignment.parts[0].format == "pairs"
        chooser = Chooser(self.censuses, trained, self.separator, by_hand, styles)
        self.ambiguities, self._warnings = chooser.ambiguities, chooser.warnings
        readings, label = {}, self._label
        for name, census in self.censuses.items():
            if name == label:
                classes = [str(level_name(value)) for value in expected.classes]
                readings[name] = label_reading(census, classes, options.exact_labels)
                if not classes and fraction_among(census.labels):
                    readings[name] = Reading("ambiguous")
            else:
                kind = self.kind(name)
                levels = expected.levels(roles[name]) if expected.levels and kind == "category" else ()
                readings[name] = chooser.reading(name, kind, levels)
        return readings

    def mark_plain_columns(self, readings: dict[str, Reading], even_ambiguous: bool) -> None:
        """Tell the readers which columns they may parse as they go. Those cells then settle no ambiguity."""
        plain = {
            name: None if reading.whole else reading.style or "."
            for name, reading in readings.items()
            if reading.kind == "number"
            and self.censuses[name].is_plain
            and (even_ambiguous or name not in self.ambiguities)
        }
        self._context.codelike = any(self.censuses[name].codelike for name in plain)
        self._context.marked = frozenset(name for name in plain if self.censuses[name].is_marked)
        self._context.plain = plain

    def report(self, readings: dict[str, Reading]) -> None:
        """Say what the latest readings leave ambiguous, now that they rest on all of the rows."""
        spell = self._context.options.spell
        for name, ambiguity in self.ambiguities.items():
            option = STYLE_OPTIONS[ambiguity.kind]
            if ambiguity.style is None:
                remedy = spell(option, *ambiguity.fitting)
                raise DecibanError(f"{ambiguity.place}: {ambiguity.question(name)}; give {remedy}")
            if how := {"training": "as in training", "thousands": "as thousands"}.get(ambiguity.basis):
                setting = spell(option, ambiguity.style)
                self._context.note(f"{ambiguity.cell!r} in column {name!r} was read {how}, with {setting}")
        for name, census in self.censuses.items():
            if not self._context.expected.classes and (fraction := fraction_among(census.labels)):
                remedy = "put its values in bins, to make classes"
                raise DecibanError(f"column {name!r} is continuous ({fraction}); {remedy}")
            if name == self._label and readings[name].renames:
                joins = listed([f"{old} → {new}" for old, new in readings[name].renames], 4)
                message = f"labels that differ only in spelling were joined: {joins}"
                self._context.warn("labels", f"{message}; {spell('exact_labels', True)} keeps them apart")
            if name in self._warnings:
                self._context.warn(("reading", name), self._warnings[name])


def as_strings(labels: pl.Series) -> pl.Series:
    return (labels.fill_nan(None) if labels.dtype.is_float() else labels).cast(pl.String)
