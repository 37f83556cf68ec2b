"""Dates as people write them: 2025-01-31, 31/01/2025, 1/31/25 2:05 PM, 31 Jan 2025, January 31st, 2025."""

from collections.abc import Iterable

import polars as pl

from betahat.io.attempt import Attempt

TIME, ZONE, SHORT_YEAR = "time", "zone", "short year"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_NAMES.split(), 1) for size in (3, 4, 9)}
_SHAPE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<first>[0-9]{4}|[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|\. )"
    r"(?<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(?<third>[0-9]{4}|[0-9]{1,2})"
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?"
    r"\s?(?<half>am|pm)? ?(?:z|utc|gmt|(?<east>[-+][0-9]{2}):?(?<east_minutes>[0-9]{2})?)?)?$"
)
_PIVOT = 69  # as in R and POSIX, 68 is 2068 and 69 is 1969


def read_dates(labels: pl.Series, asked: str | None) -> dict[str, Attempt]:
    """An attempt with each order of year, month and day, unless nothing looks like a date."""
    parts = labels.str.to_lowercase().str.extract_groups(_SHAPE).struct.unnest()
    if parts["first"].null_count() == len(labels):
        return {}
    # A year of four digits in front settles the order, whatever was asked for other columns.
    orders: Iterable[str] = ("ymd", "dmy", "mdy") if asked is None else dict.fromkeys(("ymd", asked))
    return {order: _attempt(parts, order, short_year=order != "ymd" or asked == "ymd") for order in orders}


def _attempt(parts: pl.DataFrame, order: str, short_year: bool) -> Attempt:
    year, month, day = (pl.col(("first", "second", "third")[order.index(letter)]) for letter in "ymd")
    short = year.str.len_bytes() == 2
    century = pl.when(_whole(year) < _PIVOT).then(2000).otherwise(1900)
    full_year = (
        pl.when(year.str.len_bytes() == 4)
        .then(_whole(year))
        .when(short & short_year)
        .then(_whole(year) + century)
    )
    month_number = pl.coalesce(_whole(month), month.replace_strict(_MONTHS, default=None))
    date = pl.concat_str(full_year, month_number, day, separator="-").str.to_date("%Y-%m-%d", strict=False)

    hour, half, east = _whole(pl.col("hour")).fill_null(0), pl.col("half"), pl.col("east")
    hours = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + 12 * (half == "pm"))
    )
    east_minutes = _whole(east.str.slice(0, 1) + pl.col("east_minutes")).fill_null(0)
    minutes = (hours - _whole(east).fill_null(0)) * 60 + _whole(pl.col("minute")).fill_null(0) - east_minutes
    seconds = minutes * 60 + pl.col("seconds").cast(pl.Float64).fill_null(0)
    read = parts.select(
        (date.cast(pl.Datetime("us")) + (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).alias(
            "value"
        ),
        pl.col("hour").is_not_null().alias(TIME),
        east.is_not_null().alias(ZONE),
        short.alias(SHORT_YEAR),
    )
    return Attempt.of(read["value"], {name: read[name] for name in (TIME, ZONE, SHORT_YEAR)})


def _whole(text: pl.Expr) -> pl.Expr:
    return text.cast(pl.Int64, strict=False)
