"""The rows under a header, less whatever stands among them and isn't data."""

from collections.abc import Callable, Iterable

import polars as pl

from deciban.columns.values.patterns import looks_typed
from deciban.runtime.errors import DecibanError
from deciban.sources.block import Block
from deciban.sources.formats.layout import SAMPLE_ROWS, Record, TableLayout, filled, find_layout, key
from deciban.sources.options import ReadContext

_MOST_NOTES = 50  # Lines in a row that may prove to be a title or a footer.


class TableBody:
    """Takes a file's records in order, in as many calls as it likes.

    With no `separator`, the records come from a sheet, whose rows are all equally long.
    """

    def __init__(self, layout: TableLayout, name: str, context: ReadContext, separator: str | None) -> None:
        self.layout = layout
        self.width = len(layout.names)
        self.held: list[Record] = []  # Nearly empty lines: rows if data follows, or else titles or notes.
        self._where = f"{name}, {'line' if separator else 'row'}"
        self.context = context
        self._spare: list[str] | None = None
        self._separator = separator
        self._first_named = next((place for place, cell in enumerate(layout.header or ()) if cell), 0)

    def block(self, frame: pl.DataFrame, line_of: Callable[[int], int]) -> Block:
        if self._spare is None:
            unnamed = [frame[:, place] for place in self.layout.spare]
            self._spare = [cells.name for cells in unnamed if not _has_values(cells)]
        elif used := [name for name in self._spare if _has_values(frame[name])]:
            self._warn("spare", f"{line_of(0)} on: {used[0]} was left out; give it a name")
        return Block(
            frame.drop(self._spare) if self._spare else frame,
            lambda row: f"{self._where} {line_of(row)}",
            parsed=frozenset(name for name, dtype in frame.schema.items() if dtype != pl.String),
            headerless=self.layout.header is None,
            separator=self._separator,
        )

    def _warn(self, topic: str, message: str) -> None:
        """`message` starts with the number of a line."""
        self.context.warn((self._where, topic), f"{self._where} {message}")

    def plain_columns(self, decimal: str) -> dict[str, type[pl.DataType]]:
        """Those that may be parsed as numbers outright, with this decimal mark."""
        if self.layout.header is None and self.context.expected.from_model:  # These names will change.
            return {}
        plain = self.context.plain
        names = [name for name in self.layout.names if plain.get(name, "") in (None, decimal)]
        return {name: pl.Float64 if plain[name] else pl.Int64 for name in names if not looks_typed(name)}

    def take(self, records: Iterable[Record], last: bool) -> Block:
        rows: list[Record] = []
        for record in records:
            cells = record[1]
            if self._is_header(cells):
                self._leave_out_held(rows, "a title")
            elif len(cells) == self.width and cells[0].strip() and cells[-1].strip():
                self._keep_held(rows)
                rows.append(record)
            else:
                self._take_irregular(record, rows)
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

    def _is_header(self, cells: list[str]) -> bool:
        """One cell is tested first, for speed."""
        header, place = self.layout.header, self._first_named
        if not header or self.width == 1 or len(cells) <= place:
            return False
        return header[place] in cells[place].casefold() and key(cells) == header

    def _take_irregular(self, record: Record, rows: list[Record]) -> None:
        line, cells = record
        count = filled(cells)
        if not count and self.width > 1 and (len(cells) < self.width or not self._separator):
            return
        if len(cells) != self.width and cells and cells[0].startswith("# " if count > 1 else "#"):
            self._warn("#", f"{line}: left out, as a comment, with any like it")
        elif not count or (count == 1 and cells[0] and (len(cells) < self.width or self.width > 2)):
            if count and sum(1 for _, held in self.held[-_MOST_NOTES:] if filled(held)) >= _MOST_NOTES:
                self._keep_held(rows)
            self.held.append(record)
        else:
            self._keep_held(rows)
            self._keep(record, rows)

    def _keep_held(self, rows: list[Record]) -> None:
        for record in self.held:
            self._keep(record, rows)
        self.held.clear()

    def _leave_out_held(self, rows: list[Record], what: str) -> None:
        """A full row with one value is data, unless a header follows it or an empty row sets it apart."""
        set_apart = what == "a title"
        # A row of the table's width that starts with a number or a date is data, as are those above it.
        full_width = ((n, cells) for n, (_, cells) in enumerate(self.held, 1) if len(cells) == self.width)
        data = [n for n, cells in full_width if looks_typed(cells[0])]
        if data and not set_apart:
            self.held, rest = self.held[: data[-1]], self.held[data[-1] :]
            self._keep_held(rows)
            self.held = rest
        # One last row of bare separators is data, all blank. Several are a spreadsheet's padding.
        empty = [record for record in self.held if record[1] and not filled(record[1])]
        if not set_apart and empty and (self.width == 1 or empty == self.held[-1:]) and self._separator:
            self.held = self.held[: self.held.index(empty[-1]) + 1]
            self._keep_held(rows)
        for record in self.held:
            line, cells = record
            if not filled(cells):
                set_apart = True
            elif set_apart or len(cells) < self.width:
                self._warn(what, f"{line}: {cells[0][:40]!r} left out, as {what}")
            else:
                rows.append(record)
        self.held = []

    def _keep(self, record: Record, rows: list[Record]) -> None:
        line, cells = record
        if filled(cells[self.width :]) or 0 < len(cells) < self.width:
            options = self.context.options
            found = f"{line} has {len(cells):,} cells, but the table has {self.width:,} columns"
            if options.ragged is None:
                remedy = options.spell("ragged", "keep", "skip")
                raise DecibanError(f"{self._where} {found}; mend the line, or give {remedy}")
            if options.ragged == "skip":
                self._warn("ragged", f"{found}; such lines were left out")
                return
            cells = [*cells[: self.width - 1], (self._separator or " ").join(cells[self.width - 1 :])]
        rows.append((line, (cells + [""] * (self.width - len(cells)))[: self.width]))


def _has_values(cells: pl.Series) -> bool:
    return cells.null_count() < len(cells) and bool((cells.cast(pl.String).str.strip_chars() != "").any())


def sheet_block(records: list[Record], name: str, context: ReadContext) -> Block:
    """A grid that is wholly in memory."""
    records = [record for record in records if record[0] > context.options.skip]
    layout = find_layout(records[:SAMPLE_ROWS], name, context)
    rows = (record for record in records if record[0] >= layout.first_line)
    return TableBody(layout, name, context, None).take(rows, last=True)
