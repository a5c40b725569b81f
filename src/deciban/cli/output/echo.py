"""The input's own columns, as they should stand beside the answers. Nothing in them is lost."""

import polars as pl

from deciban.sources.stream import Rows, TableStream
from deciban.sources.values.cells import Cells
from deciban.sources.values.readings import Date, Number, Reading, Truth


class Echo:
    """Cells stay as they were written; but for a `typed` format, a column with no strays is typed."""

    def __init__(self, stream: TableStream, typed: bool) -> None:
        self._stream = stream
        self._types: dict[str, Reading] = {}
        parts = stream.alignment.parts
        if len(parts) > 1 or parts[0].format == "json_lines":  # Later rows may bring more columns.
            stream.settle()
        if typed:
            survey = stream.surveyed(everything=True)
            roles = stream.alignment.roles
            for name, reading in survey.readings().items():
                census = survey.censuses[name]
                read = max(census.truths, *census.numbers.read, *census.dates.read)
                kind = stream.context.expected.kinds.get(roles.get(name, ""))
                label = name in roles and roles[name] == stream.context.expected.target
                if (
                    isinstance(reading, Number | Date | Truth)
                    and read >= census.present
                    and not label
                    and kind != "text"
                ):
                    self._types[name] = reading

    def of(self, rows: Rows) -> pl.DataFrame:
        if rows.block.caption is not None:
            return rows.block.caption
        given = rows.block.frame.to_dict()
        blank = pl.repeat(None, len(rows.block.frame), dtype=pl.String, eager=True)
        columns = self._stream.alignment.columns
        return pl.DataFrame([self._column(given.get(name, blank).alias(name), rows) for name in columns])

    def _column(self, raw: pl.Series, rows: Rows) -> pl.Series:
        if raw.dtype != pl.String:
            return raw
        if raw.name in self._types and raw.name not in rows.block.declared:
            return self._types[raw.name].read(Cells(raw)).alias(raw.name)
        reading = rows.readings.get(raw.name) if raw.count() else None
        # Alone in a new file, 1,234 and 01/02/2024 could be read another way, so they are spelled out.
        if isinstance(reading, Number) and reading.decimal == ",":
            values = rows.typed[self._stream.alignment.roles[raw.name]]
            return values.cast(pl.String).str.strip_suffix(".0").fill_null(raw).alias(raw.name)
        if isinstance(reading, Date) and reading.month_first is not None:
            values = rows.typed[self._stream.alignment.roles[raw.name]].cast(pl.Datetime)
            spelled = values.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
            return spelled.fill_null(raw).alias(raw.name)
        return raw
