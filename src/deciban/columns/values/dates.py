"""Dates as people write them. A time zone is dropped, which leaves the local time."""

import polars as pl

from deciban.columns.values.patterns import DATE, ISO_DATE, MONTHS

# Keyed by the length of a date in that layout.
_ISO_LAYOUTS = {10: "%Y-%m-%d", 16: "%Y-%m-%d{}%H:%M", 19: "%Y-%m-%d{}%H:%M:%S"}
_ISO_LAYOUTS |= {20 + digits: f"{_ISO_LAYOUTS[19]}.%{digits}f" for digits in (3, 6, 9)}
_SPREADSHEET_EPOCH = 25569  # 1970-01-01, in days as spreadsheets count them.


def read_iso_dates(cells: pl.Series, varied: bool) -> pl.Series | None:
    """The quick way, if every cell is in one ISO layout."""
    lengths = cells.str.len_bytes()
    found = ISO_DATE.fullmatch(str(cells.drop_nulls().first()))
    if not found or lengths.min() != lengths.max() or (found[2] and len(found[1]) == 10):
        return None
    clocks = cells.str.head(len(found[1])) if found[2] else cells
    layout = _ISO_LAYOUTS[len(found[1])].format(found[1][10:11])
    dates = clocks.str.to_datetime(layout, time_unit="us", strict=False, cache=not varied)
    return dates if dates.null_count() == cells.null_count() else None


def read_dates(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The cells read day first, and month first: the same, unless they are like 01/02/2024."""
    distinct = cells.unique()
    parts = distinct.str.extract_groups(DATE.pattern).struct.unnest()
    both = parts.lazy().select(day=_moment(day_first=True), month=_moment(day_first=False)).collect()
    day, month = (cells.replace_strict(distinct, moments).cast(moments.dtype) for moments in both)
    return day, month


def _moment(day_first: bool) -> pl.Expr:
    a, b, c, mark = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("mark")
    named_first, named_second = ~a.str.contains("^[0-9]"), ~b.str.contains("^[0-9]")
    year_first = (a.str.len_bytes() == 4) & ~named_first
    # Nobody writes the month first with dots.
    month_first = named_first | (~named_second & ~mark.str.starts_with(".") & (not day_first))
    year = pl.when(year_first).then(a).otherwise(c)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    month = pl.when(month_first & ~year_first).then(a).otherwise(b).str.to_lowercase().str.head(3)
    month = month.replace({name: str(number) for number, name in enumerate(MONTHS.split(), 1)})
    century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year < "69").then(20).otherwise(19)
    # 1.2.10 is a version, and 10 11 12 a list.
    short = (year.str.len_bytes() == 2) & ((mark == "/") | (a.str.len_bytes() + b.str.len_bytes() >= 4))
    plausible = ((year.str.len_bytes() == 4) | short) & ((mark != " ") | named_first | named_second)
    hour, half = pl.col("hour").cast(pl.Int32).fill_null(0), pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    minute, second = pl.col("minute").fill_null("0"), pl.col("second").fill_null("0")
    part = pl.col("part").fill_null(".0").str.head(7)
    spelled = pl.format("{}{}-{}-{} {}:{}:{}{}", century, year, month, day, hour, minute, second, part)
    return pl.when(plausible).then(
        spelled.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    )


def read_numbered_dates(numbers: pl.Series) -> pl.Series:
    """Numbers that stand among dates: 20240131, spreadsheets' day numbers, and Unix time.

    >>> read_numbered_dates(pl.Series([20240131, 45322, 1706659200, 1706659200000])).unique().to_list()
    [datetime.datetime(2024, 1, 31, 0, 0)]
    """
    number = pl.first().cast(pl.Float64)
    seconds = ((number - _SPREADSHEET_EPOCH) * 86400).round().cast(pl.Int64, strict=False)
    compact = number.cast(pl.Int64, strict=False).cast(pl.String).str.to_datetime("%Y%m%d", strict=False)
    serial = pl.when(number.is_between(10_000, 80_000)).then(pl.from_epoch(seconds))
    moment = serial.when(number.is_between(1e7, 3e7)).then(compact)
    # Seconds from 1973 on, or the milliseconds that pandas writes in JSON.
    unix = (pl.when(number.abs() < 1e10).then(number * 1000).otherwise(number)).cast(pl.Int64, strict=False)
    moment = moment.when(number.abs().is_between(1e8, 1e13)).then(
        pl.from_epoch(unix, "ms").cast(pl.Datetime("us"))
    )
    return numbers.to_frame().select(moment.cast(pl.Datetime("us"))).to_series()
