"""Dates as people write them: 2025-01-31, 31/01/2025, 1/31/25 2:05 PM, 31 Jan 2025, January 31st, 2025."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from betahat.io.parsed import Parsed

TIME, ZONE, SHORT_YEAR = "time", "zone", "short year"
NANOSECONDS = "nanoseconds"  # with digits finer than a microsecond
NO_NANOSECONDS = "no nanoseconds"  # too early, too late or too fine to be held in them

# This only cuts a cell into its fields. What they mean, and whether they are valid, is left to strptime.
_FIELDS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|\. )"
    r"(?<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(?<third>[0-9]{1,4})"
    r"(?:(?:t|,? +)(?<clock>[0-9]+:[0-9:.]+\s?(?:[ap]m)?) ?(?:z|utc|gmt|(?<offset>[-+][0-9:]+))?)?$"
)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")


def read_dates(labels: pl.Series, asked: str | None) -> dict[str, Parsed]:
    """The cells in each order of year, month and day, unless nothing looks like a date."""
    fields = labels.str.to_lowercase().str.extract_groups(_FIELDS).struct.unnest()
    if fields["first"].null_count() == len(labels):
        return {}
    fields = fields.with_columns(
        pl.col("first", "second").replace("sept", "sep"),
        elapsed=_since_midnight() if fields["clock"].count() else pl.duration(microseconds=0),
        finer=pl.col("clock").str.extract(r"\.[0-9]{6}([0-9]*[1-9])"),
    )
    # A year of four digits in front settles the order, whatever was asked for other columns.
    orders: Iterable[str] = ("ymd", "dmy", "mdy") if asked is None else dict.fromkeys(("ymd", asked))
    return {order: _parse(fields, order, short_year=order != "ymd" or asked == "ymd") for order in orders}


def _since_midnight() -> pl.Expr:
    """In UTC."""
    clock = pl.col("clock").str.replace(r"\s", "").fill_null("0:00")
    text = pl.concat_str(pl.lit("1970-01-01 "), clock, pl.col("offset").fill_null("+00"))
    times = (text.str.to_datetime(f"%F {form}%#z", time_unit="us", strict=False) for form in _CLOCKS)
    return pl.coalesce(times).dt.epoch("us").cast(pl.Duration("us"))


def _parse(fields: pl.DataFrame, order: str, short_year: bool) -> Parsed:
    year, month, day = (pl.col(("first", "second", "third")[order.index(letter)]) for letter in "ymd")
    short = year.str.len_bytes() == 2
    century = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))  # as in R; %y turns at 70
    full_year = pl.when(year.str.len_bytes() == 4).then(year).when(short & short_year).then(century + year)
    text = pl.concat_str(full_year, month, day, separator="-")
    dates = (text.str.to_datetime(form, time_unit="us", strict=False) for form in ("%Y-%m-%d", "%Y-%B-%d"))
    value, finer = pl.col("value"), pl.col("finer")
    distant = ~value.dt.year().is_between(1678, 2261)
    read = fields.with_columns(value=pl.coalesce(dates) + pl.col("elapsed")).select(
        value,
        finer.str.pad_end(3, "0").str.head(3).cast(pl.Int64).fill_null(0),
        pl.col("clock").is_not_null().alias(TIME),
        pl.col("offset").is_not_null().alias(ZONE),
        short.alias(SHORT_YEAR),
        (finer.is_not_null() & ~distant).alias(NANOSECONDS),  # 9999-12-31 23:59:59.9999999 only means never
        (distant | (finer.str.len_bytes() > 3)).alias(NO_NANOSECONDS),
    )
    parsed = Parsed.of(read["value"], {name: read[name] for name in read.columns[2:]})
    return replace(parsed, nanoseconds=read["finer"].to_numpy().astype("m8[ns]"))
