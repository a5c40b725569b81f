"""The input's own columns, as they should stand beside the answers. Nothing in them is lost."""

import polars as pl

from deciban.cli.output.writing import formulas_in
from deciban.columns.values.cells import Cells
from deciban.columns.values.readings import WANTED, Reading
from deciban.sources.block import Lines
from deciban.sources.stream import TableStream, TypedBlock


class Echo:
    """Cells stay as they were written. In a format with no `separator`, a column with no strays is typed."""

    def __init__(self, stream: TableStream, separator: str | None) -> None:
        self._stream, self._separator = stream, separator
        self._types: dict[str, Reading] = {}
        parts = stream.alignment.parts
        if len(parts) > 1 or parts[0].format == "json_lines":  # Later rows may bring more columns.
            stream.settle()
        if separator is None:
            survey = stream.surveyed(everything=True)
            roles, expected = stream.alignment.roles, stream.context.expected
            for name, reading in survey.readings().items():
                census = survey.censuses[name]
                read = max(census.truths, census.numbers.most, census.dates.most)
                role = roles.get(name, "")
                as_words = role == expected.target or expected.kinds.get(role) == "text"
                if reading.kind in WANTED and read >= census.present and not as_words:
                    self._types[name] = reading

    def lines_of(self, rows: TypedBlock) -> Lines | None:
        """The file's own text, where writing the cells would only give that back."""
        block, separator = rows.block, self._separator
        if not (block.lines and separator and block.separator):
            return None
        if block.frame.columns != self._stream.alignment.columns or block.frame.width != block.lines.width:
            return None
        if any(reading.style not in (None, ".") for reading in rows.readings.values()):
            return None
        words = (cells for cells in block.frame if cells.dtype == pl.String)
        if any(
            len(formulas_in(block.repeats[c.name].distinct if c.name in block.repeats else c)) for c in words
        ):
            return None
        if block.separator == separator:
            return block.lines
        if b'"' in (data := block.lines.data) or separator.encode() in data:
            return None
        return block.lines._replace(
            data=data.translate(bytes.maketrans(block.separator.encode(), separator.encode()))
        )

    def of(self, rows: TypedBlock) -> pl.DataFrame:
        if (block := rows.block).caption is not None:
            return block.caption
        parsed = [cells.name for cells in block.frame if block.spell and cells.dtype != pl.String]
        if all(name in self._types and self._types[name].follows(rows.readings[name]) for name in parsed):
            frame = block.frame.cast({name: pl.Float64 for name in parsed if not self._types[name].whole})
        else:
            frame = block.as_written().frame
        given, blank = frame.to_dict(), pl.repeat(None, len(frame), dtype=pl.String, eager=True)
        columns = self._stream.alignment.columns
        return pl.DataFrame([self._column(given.get(name, blank).alias(name), rows) for name in columns])

    def _column(self, raw: pl.Series, rows: TypedBlock) -> pl.Series:
        if raw.dtype != pl.String:
            return raw
        if raw.name in self._types and raw.name not in rows.block.declared:
            return Cells(raw).read(self._types[raw.name]).alias(raw.name)
        reading = rows.readings.get(raw.name, Reading())
        if reading.style in (None, ".") or not raw.count():
            return raw
        # Alone in a new file, 1,234 and 01/02/2024 could be read another way, so they are spelled out.
        values = rows.typed[self._stream.alignment.roles[raw.name]]
        if reading.kind == "date":
            values = (
                values.cast(pl.Datetime).dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
            )
        return values.cast(pl.String).str.strip_suffix(".0").fill_null(raw).alias(raw.name)
