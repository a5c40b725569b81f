"""The parts of a date that count as evidence. Each stands as a column of its own."""

from typing import Literal, TypeAlias

import numpy as np

from deciban.columns.column import ArrayColumn, CodedColumn, Column

Part: TypeAlias = Literal["trend", "month", "weekday", "hour"]
PARTS: tuple[Part, ...] = ("trend", "month", "weekday", "hour")

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
DAY = 86400


def part_name(column: str, part: Part) -> str:
    return f"{column} ({part})"


def date_parts(name: str, column: Column) -> dict[str, Column]:
    """Trend is seconds since 1970 and hour is 0 to 23; month and weekday are categories."""
    seconds = column.seconds()
    known = ~np.isnan(seconds)
    whole = np.where(known, seconds, 0).astype(np.int64)
    days = whole // DAY
    months = days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64) % 12
    parts = [
        ArrayColumn(part_name(name, "trend"), seconds),
        CodedColumn(part_name(name, "month"), np.where(known, months, 12), [*MONTHS, None]),
        CodedColumn(part_name(name, "weekday"), np.where(known, (days + 3) % 7, 7), [*WEEKDAYS, None]),
        ArrayColumn(part_name(name, "hour"), np.where(known, whole % DAY // 3600, np.nan)),
    ]
    return {part.name: part for part in parts}
