"""The rows under a header, less whatever stands among them and isn't data."""

from collections.abc import Callable, Iterable

import polars as pl

from deciban.columns.values.patterns import looks_typed
from deciban.runtime.errors import DecibanError
from deciban.sources.block import Block
from deciban.sources.formats.layout import SAMPLE_ROWS, Record, TableLayout, filled, find_layout, key
from deciban.sources.options import Context

_MOST_NOTES = 50  # Lines in a row that may prove to be a title or a footer.


class TableBody:
    """Takes a file's records in order, in as many calls as it likes.

    With no `separator`, the records come from a sheet, whose rows are all equally long.
    """

    def __init__(self, layout: TableLayout, name: str, context: Context, separator: str | None) -> None:
        self.layout = layout
        self.width = len(layout.names)
        self.held: list[Record] = []  # What these are depends on what follows them.
        self._where = f"{name}, {'line' if separator else 'row'}"
        self.context = context
        self._spare: list[str] | None = None
        self._separator = separator
        self._label = next((place for place, cell in enumerate(layout.header or ()) if cell), 0)

    def block(self, frame: pl.DataFrame, line_of: Callable[[int], int]) -> Block:
        if self._spare is None:
            self._spare = [
                frame.columns[place] for place in self.layout.spare if not _has_values(frame[:, place])
            ]
        elif used := [name for name in self._spare if _has_values(frame[name])]:
            self.context.warn(
                (self._where, "spare"),
                f"{self._where} {line_of(0)} on: {used[0]} was left out; give it a name",
            )
        return Block(
            frame.drop(self._spare) if self._spare else frame,
            lambda row: f"{self._where} {line_of(row)}",
            parsed=frozenset(name for name, dtype in frame.schema.items() if dtype != pl.String),
            headless=self.layout.header is None,
            separator=self._separator,
        )

    def plain_columns(self, decimal: str) -> dict[str, type[pl.DataType]]:
        """Those that may be parsed as numbers outright, with this decimal mark."""
        if self.layout.header is None and self.context.expected.closed:  # These names will change.
            return {}
        plain = self.context.plain
        names = [name for name in self.layout.names if plain.get(name, "") in (None, decimal)]
        return {name: pl.Float64 if plain[name] else pl.Int64 for name in names if not looks_typed(name)}

    def take(self, records: Iterable[Record], last: bool) -> Block:
        rows: list[Record] = []
        header = self.layout.header
        for record in records:
            cells = record[1]
            if header and self._may_be_header(cells, header) and key(cells) == header:
                self._leave_out_held(rows, "a title")
            elif len(cells) == self.width and cells[0].strip() and cells[-1].strip():
                self._keep_held(rows)
                rows.append(record)
            else:
                self._take_odd(record, rows)
        if last:
            self._leave_out_held(rows, "a note under the table")
        columns = zip(*(cells for _, cells in rows), strict=True) if rows else [()] * self.width
        series = [
            pl.Series(name, [cell or None for cell in cells], pl.String)
            for name, cells in zip(self.layout.names, columns, strict=True)
        ]
        return self.block(pl.DataFrame(series), [line for line, _ in rows].__getitem__)

    def repeats_header(self, frame: pl.DataFrame) -> bool:
        """Whether a row of these may be the header again, as where files were joined end to end."""
        if not self.layout.header or self.width == 1:
            return False
        # By their ends, because a name may have padding or a byte-order mark before it.
        for place, name in enumerate(self.layout.spelled[:3]):
            frame = frame.filter(frame.to_series(place).fill_null("").str.ends_with(name))
            if frame.is_empty():
                return False
        return True

    def _may_be_header(self, cells: list[str], header: list[str]) -> bool:
        return (
            len(cells) > self._label
            and self.width > 1
            and header[self._label] in cells[self._label].casefold()
        )

    def _take_odd(self, record: Record, rows: list[Record]) -> None:
        line, cells = record
        count = filled(cells)
        if not count and self.width > 1 and (len(cells) < self.width or not self._separator):
            return
        if len(cells) != self.width and cells and cells[0].startswith("# " if count > 1 else "#"):
            self.context.warn(
                (self._where, "#"), f"{self._where} {line}: left out, as a comment, with any like it"
            )
        elif not count or (count == 1 and cells[0] and (len(cells) < self.width or self.width > 2)):
            if count and sum(1 for _, held in self.held[-_MOST_NOTES:] if filled(held)) >= _MOST_NOTES:
                self._keep_held(rows)
            self.held.append(record)
        else:
            self._keep_held(rows)
            self._keep(record, rows)

    def _keep_held(self, rows: list[Record]) -> None:
        if self.held:
            for record in self.held:
                self._keep(record, rows)
            self.held = []

    def _leave_out_held(self, rows: list[Record], what: str) -> None:
        """A full row with one value is data, unless a header follows it or an empty row sets it apart."""
        apart = what == "a title"
        # No note is a number or a date in a row of the table's width.
        data = [
            n
            for n, (_, cells) in enumerate(self.held, 1)
            if len(cells) == self.width and looks_typed(cells[0])
        ]
        if data and not apart:
            self.held, rest = self.held[: data[-1]], self.held[data[-1] :]
            self._keep_held(rows)
            self.held = rest
        # One row of bare separators is a row with nothing known; a spreadsheet leaves more of them.
        empty = [record for record in self.held if record[1] and not filled(record[1])]
        if not apart and empty and (self.width == 1 or empty == self.held[-1:]) and self._separator:
            self.held = self.held[: self.held.index(empty[-1]) + 1]
            self._keep_held(rows)
        for record in self.held:
            line, cells = record
            if not filled(cells):
                apart = True
            elif apart or len(cells) < self.width:
                self.context.warn(
                    (self._where, what), f"{self._where} {line}: {cells[0][:40]!r} left out, as {what}"
                )
            else:
                rows.append(record)
        self.held = []

    def _keep(self, record: Record, rows: list[Record]) -> None:
        line, cells = record
        if filled(cells[self.width :]) or 0 < len(cells) < self.width:
            options = self.context.options
            found = f"{self._where} {line} has {len(cells):,} cells, but the table has {self.width:,} columns"
            if options.ragged is None:
                raise DecibanError(
                    f"{found}; mend the line, or give {options.spell('ragged', 'keep', 'skip')}"
                )
            if options.ragged == "skip":
                self.context.warn((self._where, "ragged"), f"{found}; such lines were left out")
                return
            cells = [*cells[: self.width - 1], (self._separator or " ").join(cells[self.width - 1 :])]
        rows.append((line, (cells + [""] * (self.width - len(cells)))[: self.width]))


def _has_values(cells: pl.Series) -> bool:
    return cells.null_count() < len(cells) and bool((cells.cast(pl.String).str.strip_chars() != "").any())


def sheet_block(records: list[Record], name: str, context: Context) -> Block:
    """A grid that is wholly in memory."""
    records = [record for record in records if record[0] > context.options.skip]
    layout = find_layout(records[:SAMPLE_ROWS], name, context)
    rows = (record for record in records if record[0] >= layout.first_line)
    return TableBody(layout, name, context, None).take(rows, last=True)
