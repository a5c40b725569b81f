"""Bringing several files' columns under one set of names, and matching those to what is expected."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from deciban.columns.batch import positional_names
from deciban.columns.intake import check_width
from deciban.columns.spelling import level_name, loose, match_names
from deciban.runtime.errors import DecibanError, listed, unknown
from deciban.sources.block import Block
from deciban.sources.formats.documents import LABEL
from deciban.sources.options import ReadContext
from deciban.sources.parts import Part

PREDICTION = "prediction"
_NULL = "__HIVE_DEFAULT_PARTITION__"
_admitting = threading.Lock()  # A survey and the read-ahead thread may both be adding columns.


class Alignment:
    """Iterates the parts' blocks. `columns` grows as they are met; `roles` gives each its expected name."""

    def __init__(self, parts: Sequence[Part], context: ReadContext) -> None:
        self.parts = parts
        self.columns: list[str] = []
        self.roles: dict[str, str] = {}
        self._context = context
        self._expected = context.expected

    def __iter__(self) -> Iterator[Block]:
        for part in self.parts:
            name = part.inputs[0].name if len(part.inputs) == 1 else "the data"
            partition = {} if part.format.startswith("document") else _partition(name)
            given: list[str] | None = None
            names: dict[str, str] = {}
            for block in part.read():
                if absent := [column for key, column in partition.items() if key not in block.frame]:
                    block = block._replace(frame=block.frame.with_columns(absent))
                if block.frame.columns != given:
                    with _admitting:
                        names = self._admit(block, name, first=given is None, ragged="json" in part.format)
                        given = block.frame.columns
                declared = frozenset(names.get(column, column) for column in block.declared)
                frame = block.frame.rename(names) if names else block.frame
                repeats = {names.get(column, column): found for column, found in block.repeats.items()}
                if label := self._context.options.label:
                    frame = frame.with_columns(pl.lit(label).alias(self._label_column()))
                    repeats.pop(self._label_column(), None)
                yield block._replace(frame=frame, declared=declared, repeats=repeats)

    def _label_column(self) -> str:
        target = self._expected.target or LABEL
        if self.column_for(target) is None:
            self.columns, self.roles = [*self.columns, target], self.roles | {target: target}
        return self.column_for(target) or target

    def _admit(self, block: Block, name: str, first: bool, ragged: bool) -> dict[str, str]:
        """Adds a block's columns to those known, and returns the renames that it needs."""
        given = block.frame.columns
        if not given:
            raise DecibanError(f"{name} is empty; a table needs rows")
        names = self._headerless_names(block, name) if block.headerless else given
        matches = match_names(names, self.columns)
        if first and self.columns and not matches:
            raise _unrelated(name, given, "the files before it, which have", self.columns)
        new = [column for column in names if column not in matches]
        differing = new + sorted(set(self.columns) - set(matches.values()))
        if first and self.columns and differing and not ragged and block.caption is None:
            message = f"{name} and the files before it don't all have column {listed(differing)}"
            self._context.warn("columns", f"{message}; it counts as missing where it is absent")
        if new:
            self.columns = self.columns + new
            check_width(name, len(self.columns))
            self.roles = self._roles(name)
        final = [matches.get(named, named) for named in names]
        return {column: named for column, named in zip(given, final, strict=True) if column != named}

    def _headerless_names(self, block: Block, name: str) -> Sequence[str]:
        """By position: as an earlier file has them, or as the model does, with or without the label."""
        expected, width = self._expected, block.frame.width
        if len(self.columns) == width:
            names = self.columns
        elif not expected.from_model:
            return block.frame.columns
        elif width == len(expected.kinds):
            names = list(expected.kinds)
        elif set(expected.names) == set(positional_names(width)):
            names = block.frame.columns
        elif width - 1 == len(expected.kinds) and expected.target and (at := self._label_place(block)) >= 0:
            names = [*list(expected.kinds)[:at], expected.target, *list(expected.kinds)[at:]]
        else:
            raise DecibanError(
                f"{name} has no header, and its {width:,} columns can't be matched to the model's"
                f" {len(expected.kinds):,}; add a header that names them"
            )
        if not set(names) <= set(positional_names(width + 2)):
            self._context.warn(name, f"{name} has no header; its columns were taken as {listed(names)}")
        return names

    def _label_place(self, block: Block) -> int:
        """The one column that holds only labels; or else, where the training file had them."""
        classes = {loose(str(level_name(label))) for label in self._expected.classes}
        columns = [set(map(loose, c.head(1000).drop_nulls().unique().cast(pl.String))) for c in block.frame]
        places = [place for place, values in enumerate(columns) if values and values <= classes]
        trained = self._expected.trained.label_place
        return places[0] if len(places) == 1 else trained if 0 <= trained < len(columns) else -1

    def _roles(self, name: str) -> dict[str, str]:
        expected = self._expected
        roles = match_names(self.columns, expected.names)
        if not expected.from_model:
            return roles
        if not set(roles.values()) & set(expected.kinds):
            others = [column for column in self.columns if column not in roles]
            nameless = expected.text_column or tuple(expected.kinds) == positional_names(len(others))
            wanted = [expected.text_column] if expected.text_column else list(expected.kinds)
            if not (nameless and len(others) == len(wanted)):
                raise _unrelated(name, self.columns, "the model, which has", expected.kinds)
            roles |= dict(zip(others, wanted, strict=True))
            if others != list(positional_names(len(others))):
                remedy = self._context.options.spell("header", False)
                taken = f"{listed(others)} was taken to name {listed(wanted)}"
                self._context.note(f"{name}: {taken}; if it is data, give {remedy}")
        lacks_label = expected.target not in roles.values()
        if expected.target and lacks_label and PREDICTION in set(self.columns) - set(roles):
            roles[PREDICTION] = expected.target  # Earlier output, as the user has corrected it.
        return roles

    def column_for(self, role: str | None) -> str | None:
        if not (self._expected.target or role) and self.parts[0].format in ("documents", "fasttext"):
            return LABEL if LABEL in self.columns else None
        return next((column for column, given in self.roles.items() if given == role), None)

    def missing(self, role: str | None, option: str) -> DecibanError:
        options, first = self._context.options, self.columns[0]
        if role is None:
            message = f"give {options.spell(option)} to name the label's column: {listed(self.columns, 12)}"
        elif len(self.columns) == 1 and self.parts[0].format == "delimited" and not self.roles:
            remedy = f"if there are more, give {options.spell('separator')}"
            message = f"only one column was found, {first[:60]!r}, and no {role!r}; {remedy}"
        elif role.startswith("column_") and options.header is None and first != "column_1":
            remedy = options.spell("header", False)
            message = f"there is no column {role!r}; if the first row is data, not names, give {remedy}"
        else:
            return unknown("column", role, self.columns)
        return DecibanError(message)


def _unrelated(name: str, columns: Iterable[str], other: str, theirs: Iterable[str]) -> DecibanError:
    return DecibanError(f"{name} shares no column with {other} {listed(theirs)}; it has {listed(columns)}")


def _partition(path: str) -> dict[str, pl.Expr]:
    """Spark and Hive keep some columns in the names of a file's folders, as in year=2024/region=north/."""
    folders = takewhile(lambda folder: "=" in folder[1:], reversed(Path(path).parts[:-1]))
    pairs = [map(unquote, folder.split("=", 1)) for folder in folders][::-1]
    return {key: pl.lit(None if value == _NULL else value, pl.String).alias(key) for key, value in pairs}
