"""The rows under a header, less whatever stands among them and isn't data."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache, partial

import polars as pl

from deciban.columns.values.cells import Cells
from deciban.columns.values.patterns import looks_like_date, looks_typed
from deciban.columns.values.words import PLAIN_TRUTHS
from deciban.runtime.errors import DecibanError
from deciban.sources.block import Block
from deciban.sources.formats.layout import SAMPLE_ROWS, Record, TableLayout, filled, find_layout, is_word, key
from deciban.sources.options import ReadContext

_MOST_HELD = 1000  # A longer run of doubtful rows is data.
_MOST_NOTES = 20  # More rows than this aren't left out just for standing apart.
_TOTAL = re.compile(
    r"(?i)\b(?:(?:sub|grand )?tota+l[esit]?|sum(?:m[ae])?|suma|gesamt\w*|balance|\w*saldo|solde|kontostand"
    r"|average|mean|razem|celkem|toplam|итого|всего)\b|[合总總小][计計]|합계|^[-*=_]{4,}$"
)


class Doubt(IntEnum):
    """Where a row has to stand, to be left out."""

    NOWHERE = 0
    SET_APART = 1  # Under the table and a blank row.
    AT_THE_END = 2  # Under the table, or over the header when that comes again.
    ANYWHERE = 3


class TableBody:
    """Takes a file's records in order, in as many calls as it likes.

    With no `separator`, the records come from a sheet, whose rows are all equally long.
    """

    def __init__(self, layout: TableLayout, name: str, context: ReadContext, separator: str | None) -> None:
        self.layout, self.context, self._separator = layout, context, separator
        self.width = len(layout.names)
        self.held: list[Record] = []  # Doubtful rows: data if more follows, or else titles, totals or notes.
        self._where = f"{name}, {'line' if separator else 'row'}"
        self._spare: list[str] | None = None
        used = [place for place in range(self.width) if place not in layout.spare] or [0]
        self._first, self._least = used[0], used[-1] + 1
        self._headers = list(map(key, layout.headers)) if self.width > 1 else []
        self._header_starts = {header[self._first] for header in self._headers if header[self._first :]}
        self._column = cache(partial(layout.sample.below, 0))

    def placed(self, rows: Block, line_of: Callable[[int], int]) -> Block:
        """Told where it stands in the file, and without the columns that have neither name nor values."""
        frame, spell = rows.frame, rows.spell
        if self._spare is None:
            unnamed = [frame[:, place] for place in self.layout.spare]
            self._spare = [cells.name for cells in unnamed if not _has_values(cells)]
        elif used := [name for name in self._spare if _has_values(frame[name])]:
            self._warn("spare", f"{line_of(0)} on: {used[0]} was left out; give it a name")
        if spare := self._spare:
            rows = rows._replace(
                frame=frame.drop(spare), lines=None, spell=spell and (lambda: spell().drop(spare))
            )
        rows = rows._replace(place=lambda row: f"{self._where} {line_of(row)}")
        return rows._replace(headerless=not self.layout.headers, separator=self._separator)

    def _warn(self, topic: object, message: str) -> None:
        """`message` starts with the number of a line."""
        self.context.warn((self._where, topic), f"{self._where} {message}")

    def take(self, records: Iterable[Record], last: bool) -> Block:
        rows: list[Record] = []
        for record in records:
            cells = record[1]
            start = cells[self._first].strip('\ufeff" \t').casefold() if len(cells) > self._first else None
            if start in self._header_starts and key(cells) in self._headers:  # As where files were joined.
                self._release(rows, Doubt.AT_THE_END, title=True)
            elif start and len(cells) == self.width and cells[-1] and not (self.held or _is_total(start)):
                rows.append(record)  # As nearly all are.
            elif self.doubt(cells) or (self.held and self._is_another_table(cells)):
                self.held.append(record)
                if len(self.held) % _MOST_HELD == 0 and filled(cells):
                    self._release(rows, Doubt.ANYWHERE)
            else:
                if self.held:
                    self._release(rows, Doubt.ANYWHERE)
                self._keep(record, rows)
        if last:
            self._release(rows, Doubt.AT_THE_END)
        columns = zip(*(cells for _, cells in rows), strict=True) if rows else [()] * self.width
        named = zip(self.layout.names, ([cell or None for cell in cells] for cells in columns), strict=True)
        frame = pl.DataFrame([pl.Series(name, cells, pl.String) for name, cells in named])
        if last and ends_in_sums(frame):
            self._warn("sums", f"{rows[-1][0]}: left out, as the sum of the rows above")
            frame = frame.head(-1)
        return self.placed(Block(frame, str), [line for line, _ in rows].__getitem__)

    def doubt(self, cells: list[str]) -> Doubt:
        whole = len(cells) == self.width and cells[0].strip() and cells[-1].strip()
        if (whole and not _is_total(cells[0])) or self.width == 1 or not (count := filled(cells)):
            return Doubt.NOWHERE if whole else Doubt.SET_APART
        if len(cells) != self.width and cells[0].startswith("# " if count > 1 else ("#", "+--")):
            return Doubt.ANYWHERE
        sample, alone = self.layout.sample, count == 1 and len(cells) < self._least
        place, lead = next((place, cell.strip()) for place, cell in enumerate(cells) if cell.strip())
        total, sparse = _is_total(lead), sample.is_sparse(cells)
        if not ((total or sparse) and is_word(lead)):
            return Doubt.AT_THE_END if alone else Doubt.NOWHERE
        figures, column = not any(map(is_word, cells[place + 1 :])), self._column(place)
        label, full = lead.casefold(), count >= sample.usual
        if figures and (label == "subtotal" or (label.endswith(" total") and label[:-6] in column)):
            return Doubt.ANYWHERE
        # Total Recall is a film, and Total a kind of eclipse, unless their figures prove to be sums.
        if total and place not in sample.typed:
            is_name = re.search(r"[^\W\d]", _TOTAL.sub("", lead)) and not sample.has_few_levels(column)
            if is_name and (full or len(set(filter(_is_total, column))) > 3):
                return Doubt.NOWHERE
            if full and (column.count(label) > 1 or _is_record(cells)):
                return Doubt.NOWHERE
        if (place in sample.typed and (total or figures)) or (figures and label.endswith("total")):
            sure = (total and not full) or (alone and not self.context.options.ragged)
            return Doubt.ANYWHERE if sure else Doubt.AT_THE_END
        if column.count(label) > 1 and not alone:  # It is a category.
            return Doubt.NOWHERE
        stray = count == 1 and place == self._first and sample.has_few_levels(column)
        if alone or stray or (total and figures):
            return Doubt.AT_THE_END
        return Doubt.SET_APART if sparse else Doubt.NOWHERE

    def _is_another_table(self, cells: list[str]) -> bool:
        """Whether this row, or a held one, has words in two or more columns of values, and values in none."""
        overs = map(self.layout.sample.over_values, [cells, *(held for _, held in self.held[:_MOST_NOTES])])
        return any(2 <= sum(map(is_word, over)) == filled(over) for over in overs)

    def _release(self, rows: list[Record], where: Doubt, title: bool = False) -> None:
        """Keep or leave out the held rows, now that it is known `where` they stand."""
        apart, inside = False, where == Doubt.ANYWHERE
        few = sum(filled(cells) > 0 for _, cells in self.held) <= _MOST_NOTES
        # In a sorted file, a class called Average may first be met at the end.
        labels = Counter(cells[0] for _, cells in self.held if filled(cells) >= self.layout.sample.usual)
        for line, cells in self.held:
            if not (count := filled(cells)):
                # One last row of bare separators is data, all blank. Several are a spreadsheet's padding.
                lone = cells and not (apart or title) and line == self.held[-1][0]
                if (inside or lone) and (self.width == 1 or (self._separator and len(cells) >= self.width)):
                    self._keep((line, cells), rows)
                apart = not inside
                continue
            needed = Doubt.ANYWHERE if labels[cells[0]] > 3 else where
            if (apart and few) or (title and count == 1) or self.doubt(cells) >= needed:
                what, text = "a title" if title else "a note or total", " ".join(" ".join(cells).split())
                self._warn(what, f"{line}: {text[:40]!r} left out, as {what}, with any like it")
            else:
                self._keep((line, cells), rows)
        self.held = []

    def _keep(self, record: Record, rows: list[Record]) -> None:
        line, cells = record
        if 0 < len(cells) < self._least or (len(cells) > self.width and filled(cells[self.width :])):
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


def _is_total(cell: str) -> bool:
    return len(cell) < 40 and not cell.lstrip("-")[:1].isdigit() and bool(_TOTAL.search(cell))


def _is_record(cells: list[str]) -> bool:
    """Dates and truths don't add up."""
    return any(looks_like_date(cell) or cell.lower() in PLAIN_TRUTHS for cell in cells)


def _has_values(cells: pl.Series) -> bool:
    return cells.null_count() < len(cells) and bool((cells.cast(pl.String).str.strip_chars() != "").any())


def ends_in_sums(frame: pl.DataFrame) -> bool:
    """Whether the last row adds up a column, and is called a total or lacks a cell that the others have."""
    last = list(map(str, frame.row(-1))) if len(frame) > 4 else []
    called = any(map(_is_total, last))
    lacking = last and any(cells.null_count() == 1 and cells[-1] is None for cells in frame)
    if not (called or lacking) or _is_record(last):
        return False
    figures = [Cells(cells.cast(pl.String)) for cells in frame if looks_typed(str(cells[-1]))]
    columns = (max(map(cells.numbers, ".,"), key=pl.Series.count).drop_nulls() for cells in figures)
    pairs = [(c[-1], c[:-1].to_numpy()) for c in columns if (c != 0).sum() > 3 and c[-1]]
    # A total may be of more rows than these, or of figures that were then rounded.
    dwarfs = 2 * sum(x > 3 * abs(above).max() for x, above in pairs) > len(pairs)
    return (called and dwarfs) or any(math.isclose(x, above.sum()) for x, above in pairs)


def sheet_block(rows: Iterable[list[str]], name: str, context: ReadContext) -> Block:
    """A grid that is wholly in memory."""
    records = list(enumerate(rows, 1))[context.options.skip :]
    layout = find_layout(records[:SAMPLE_ROWS], name, context, "")
    below = (record for record in records if record[0] >= layout.first_line)
    return TableBody(layout, name, context, None).take(below, last=True)
