"""The parts of a date that count as evidence. Each stands as a column of its own."""

from typing import Literal, TypeAlias

import numpy as np

from deciban.columns.column import ArrayColumn, CodedColumn, Column
from deciban.runtime.arrays import Ints

Part: TypeAlias = Literal["trend", "month", "weekday", "hour"]
PARTS: tuple[Part, ...] = ("trend", "month", "weekday", "hour")

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
DAY = 86400


def part_name(column: str, part: Part) -> str:
    return f"{column} ({part})"


def _months(days: Ints) -> Ints:
    """From 0 to 11. The calendar is slow, so where days repeat it is asked once for each."""
    if len(days) > 1000 and (last := days.max()) - (first := days.min()) < len(days) // 2:
        return np.asarray(_months(np.arange(first, last + 1)).take(days - first))
    return np.asarray(days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64) % 12)


def date_parts(name: str, column: Column) -> dict[str, Column]:
    """Trend is seconds since 1970 and hour is 0 to 23; month and weekday are categories."""
    seconds = column.seconds()
    known = ~np.isnan(seconds)
    whole = np.where(known, seconds, 0).astype(np.int64)
    days = whole // DAY
    parts = [
        ArrayColumn(part_name(name, "trend"), seconds),
        CodedColumn(part_name(name, "month"), np.where(known, _months(days), 12), [*MONTHS, None]),
        CodedColumn(part_name(name, "weekday"), np.where(known, (days + 3) % 7, 7), [*WEEKDAYS, None]),
        ArrayColumn(part_name(name, "hour"), np.where(known, whole % DAY // 3600, np.nan)),
    ]
    return {part.name: part for part in parts}
