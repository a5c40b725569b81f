"""Choosing how to read each column, from its census and from what is known of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from deciban.columns.values.census import Census, ParseCounts
from deciban.columns.values.readings import STYLES, Conventions, Reading, truths_among
from deciban.columns.values.words import MISSING, not_missing_among, spell_booleans

_AMBIGUITIES = {
    "number": "may have a decimal mark or a thousands separator",
    "date": "may have the day or the month first",
}


class Ambiguity(NamedTuple):
    """A column whose own cells fit two styles."""

    kind: str
    cell: str  # The first that the styles read differently.
    place: str
    style: str | None  # None if nothing settles it.
    basis: str  # "option", "other columns", "training" or "convention".

    def question(self, name: str) -> str:
        return f"{self.cell!r} in column {name!r} {_AMBIGUITIES[self.kind]}"


@dataclass
class Chooser:
    """An ambiguous style is settled by the user's option, else the other columns, else the training data."""

    censuses: Mapping[str, Census]
    trained: Conventions
    separator: str | None
    by_hand: bool  # The cells are strings that the user gave, not numbers that a program wrote out.
    options: Mapping[str, str | None] = field(default_factory=dict)  # The user's style for each kind.
    ambiguities: dict[str, Ambiguity] = field(default_factory=dict)

    def reading(self, name: str, kind: str | None, levels: Sequence[str] = ()) -> Reading:
        """`kind` and `levels` are the column's, where they are known beforehand."""
        census = self.censuses[name]
        match kind or _inferred_kind(census):
            case "number" if census.truths <= max(census.numbers.read):
                whole = not (census.fractional or census.overlong)
                return self._with_style(name, Reading("number", whole=whole), census.numbers)
            case "number":
                return Reading("boolean")
            case "date":
                return self._with_style(name, Reading("date", whole=not (kind or census.timed)), census.dates)
            case "category":
                commas = kind and census.numbers.style == "," and census.numbers.holds(census.present)
                if commas and not any("," in level for level in levels):
                    return Reading("number", ",")
                if not levels:
                    return Reading("category", kept=not_missing_among(census.words))
                kept = {*MISSING.intersection(levels), *self.trained.readings.get(name, Reading()).kept}
                return Reading("category", kept=tuple(sorted(kept)), truths=truths_among(levels))
            case "boolean" | "text" | "empty" | "missing" as other:
                return Reading(other)
        return Reading()

    def _with_style(self, name: str, reading: Reading, counts: ParseCounts) -> Reading:
        if counts.style or not counts.ambiguous:
            return reading._replace(style=counts.style)
        style, basis = self._settled(name, reading.kind, counts.ambiguous[0])
        self.ambiguities[name] = Ambiguity(reading.kind, *counts.ambiguous, style, basis)
        return reading._replace(style=style) if style else Reading("ambiguous")

    def _settled(self, name: str, kind: str, cell: str) -> tuple[str | None, str]:
        if self.options.get(kind):
            return self.options[kind], "option"
        trained = {reading.style for reading in self.trained.readings.values()} & set(STYLES[kind])
        if len(proven := self._proven_styles & set(STYLES[kind])) == 1 and len(trained) < 2:
            return proven.pop(), "other columns"
        own = self.trained.readings.get(name, Reading()).style
        style = own if own in trained else trained.pop() if len(trained) == 1 else None
        # By convention 1.234 has a decimal point, and "1,234" in a comma-separated file is in thousands.
        usual = "." if kind == "number" and ("," not in cell or self.separator == ",") else None
        # Training's style is trusted only with training's separator; for 1.234, only if that is a semicolon.
        trusted = self.trained.separator in ("", self.separator) and ("," in cell or self.separator == ";")
        if style and (trusted or self.by_hand or kind == "date"):
            return style, "convention" if style == usual and not self.by_hand else "training"
        return usual, "convention"

    @cached_property
    def _proven_styles(self) -> set[str | None]:
        """The styles of the columns that can be read in only one."""
        return {m.style for c in self.censuses.values() for m in (c.numbers, c.dates) if m.holds(c.present)}


def _inferred_kind(census: Census) -> str:
    if not census.present:
        return "missing" if census.filled else "empty"
    if census.numbers.holds(census.present) and not census.coded:
        return "number"
    if census.dates.holds(census.present):
        return "date"
    strays = census.present - census.truths
    few_strays = strays <= 0.01 * census.present or (strays == 1 and census.truths >= 10)
    return "boolean" if few_strays and spell_booleans(census.words) else "category"
