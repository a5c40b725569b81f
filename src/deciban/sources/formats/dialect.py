"""How a text file separates its cells, and splitting its lines where Polars won't."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

from deciban.columns.spelling import loose
from deciban.columns.values.patterns import looks_typed
from deciban.sources import limits
from deciban.sources.formats.layout import SAMPLE_ROWS, Record, filled
from deciban.sources.options import ReadContext

_SEPARATORS = "\t;|,"  # Ties go to the first, which is the rarest in ordinary text.
_QUOTED_NAMES = re.compile(r'(?:"[^"]+" )+"[^"]+"\s*')  # As R's write.table has them.
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 2**18


class OpenQuote(Exception):
    """The lines end inside a quoted cell, which starts at index `line`."""

    def __init__(self, line: int) -> None:
        self.line = line


@dataclass(frozen=True)
class CsvDialect:
    separator: str
    wrapped: bool = False  # Each whole line is in quotes, as a spreadsheet saves what it failed to split.

    def records(
        self, lines: Sequence[str], first: int, width: int | None = None, last: bool = True
    ) -> Iterator[Record]:
        """A quote spans lines only where that gives a well-formed row, so a stray one swallows nothing."""
        csv.field_size_limit(max(csv.field_size_limit(), 4 * limits.MOST_ROW_BYTES))
        start = 0
        while start < len(lines):
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=True, strict=True)
            base = start
            try:
                for cells in reader:
                    end = base + reader.line_num
                    spans_wrongly = width and len(cells) != width and end > start + 1
                    if spans_wrongly and len(self.split(lines[start])) == width:
                        break
                    yield first + start, self._finish(cells, lines[start])
                    start = end
                else:
                    return
            except csv.Error as error:
                if not last and "end of data" in str(error):
                    raise OpenQuote(start) from None
            yield first + start, self.split(lines[start])
            start += 1

    def sample(self, lines: Sequence[str], first: int = 1) -> list[Record]:
        """The records that a file's first lines hold whole."""
        records: list[Record] = []
        with suppress(OpenQuote):
            every = self.records(lines, first, last=sum(map(len, lines)) < SAMPLE_BYTES // 4)
            records.extend(islice(every, SAMPLE_ROWS))
        return records or list(self.records(lines[:SAMPLE_ROWS], first))

    def _finish(self, cells: list[str], line: str) -> list[str]:
        if self.wrapped and len(cells) == 1:
            return self.split(cells[0])
        return cells[:-1] if self.separator == " " and line.rstrip("\r\n").endswith(" ") else cells

    def split(self, line: str) -> list[str]:
        """One line, where a quote counts only if it encloses a whole cell."""
        found = _cell_pattern(self.separator).findall(line.rstrip("\r\n") + self.separator)
        return [bare or quoted.replace('""', '"').replace('\\"', '"') for quoted, bare in found]


@cache
def _cell_pattern(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    return re.compile(rf' *+(?:"((?:[^"\\]++|""|\\"(?! *{mark})|\\)*+)" *|([^{mark}]*+)){mark}')


def find_dialect(lines: list[str], context: ReadContext) -> CsvDialect:
    if context.options.separator:
        return CsvDialect(context.options.separator)
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines[:SAMPLE_ROWS])]
    scores = {mark: _score(CsvDialect(mark), lines) for mark in present}
    best = max(scores, key=scores.__getitem__, default=NO_SEPARATOR)
    whole = [cells[0] for _, cells in CsvDialect(NO_SEPARATOR).sample(lines) if filled(cells)]
    named = bool(whole) and loose(whole[0][:500]) in map(loose, context.expected.names)
    if scores and scores[best][0] and not named:
        return CsvDialect(best)
    if not named and len(whole) > 1:
        for mark in scores:
            widths = {len(CsvDialect(mark).split(line)) for line in whole}
            if len(widths) == 1 and widths != {1}:
                return CsvDialect(mark, wrapped=True)
        agreeing, typed = _score(CsvDialect(" "), lines)
        if agreeing >= 0.7 and (typed >= 0.3 or _QUOTED_NAMES.fullmatch(lines[0])):
            return CsvDialect(" ")
    return CsvDialect(NO_SEPARATOR)


def _score(dialect: CsvDialect, lines: list[str]) -> tuple[float, float]:
    """The share of rows that this splits equally, and of their cells that come out as numbers or dates."""
    rows = [cells for _, cells in dialect.sample(lines) if len(cells) > 1 or filled(cells)]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0.0, 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    body = rows[next(place for place, cells in enumerate(rows) if len(cells) == width) :]
    if widths[width] < 0.6 * len(body) or len(body) * 4 < len(rows):
        # Ragged, but a table all the same if the first line and nearly all the others have the separator.
        return 0.01 * (len(rows[0]) > 1 and widths.total() >= 0.8 * len(rows)), 0.0
    cells = [cell.strip() for row in body[:10] for cell in row[:50]]
    # A header that this doesn't split, over rows such as 1,5: that is one column with a decimal comma.
    if width == 2 and len(rows[0]) == 1 and all(cell.lstrip("-").isdecimal() for cell in cells):
        return 0.0, 0.0
    return widths[width] / len(rows), sum(map(looks_typed, cells)) / len(cells)
