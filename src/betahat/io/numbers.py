"""Numbers as people write them: 1,234.5 and 1.234,5, $12, 12%, (12) and 12-."""

import polars as pl

from betahat.io.parsed import Parsed

PERCENT, BARE, GROUPED, COMMA, BRACKETS = "percent", "bare", "grouped", "comma", "brackets"
MINUS_BEFORE, MINUS_AFTER = "minus before", "minus after"
FLAGGED = "flagged"  # with a footnote's mark after it
NO_GRADE = "no grade"  # anything but a whole number up to TOP_GRADE
TOP_GRADE = 10
CURRENCY = "currency "  # and then its sign

_SIGN = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|zł|Kč)"
_SHAPE = (
    rf"^(?<open>\()?(?<sign>[-+])? ?(?<before>{_SIGN})? ?(?<inner>[-(])?"
    r"(?<digits>[0-9.,](?:[0-9.,' ]*[0-9.])?)(?<exponent>[eE][-+]?[0-9]{1,4})?"
    rf" ?(?<after>%|{_SIGN})?(?<close>[-)])?(?<flag>[*#†‡]{{1,3}})?$"
)


def read_numbers(labels: pl.Series, marks: str) -> dict[str, Parsed]:
    """The cells with each of these decimal marks, unless nothing looks like a number."""
    # NFKC turns no-break spaces into spaces, and full-width digits into digits. It would make 10² into 102.
    text = (
        labels.str.replace(r"\p{No}", "?")
        .str.normalize("NFKC")
        .str.replace_many(["−", "–", "’"], ["-", "-", "'"])
        .str.replace(r"([0-9][.,])--?( |$)", "${1}00${2}")  # the price 12.- has no cents, and is not negative
    )
    parts = text.str.extract_groups(_SHAPE).struct.unnest()
    if parts["digits"].null_count() == len(labels):
        return {}
    parts = parts.with_columns(text=text)
    return {mark: _parse(parts, mark) for mark in marks}


def _parse(parts: pl.DataFrame, mark: str) -> Parsed:
    digits, after = pl.col("digits"), pl.col("after")
    groups = "[,' ]" if mark == "." else "[.' ]"
    # Groups of three, or India's groups of two before the last.
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{groups}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    opened, closed = (
        pl.col("open").is_not_null() | pl.col("inner").eq_missing("("),
        pl.col("close").eq_missing(")"),
    )
    minuses = pl.sum_horizontal(
        closed, *(pl.col(name).eq_missing("-") for name in ("sign", "inner", "close"))
    )
    percent = after.eq_missing("%")
    valid = digits.str.contains(rf"^(?:{whole})(?:[{mark}][0-9]*)?$") & (opened == closed) & (minuses <= 1)
    # Moving the exponent rounds once, where dividing by 100 would round twice.
    exponent = pl.col("exponent").str.slice(1).cast(pl.Int32).fill_null(0) - 2 * percent.cast(pl.Int32)
    plain = digits.str.replace_all(groups, "").str.replace(",", ".", literal=True)
    size = pl.concat_str(plain, pl.lit("e"), exponent).cast(pl.Float64, strict=False)
    minus_after = pl.col("close").eq_missing("-")
    infinite = pl.when(pl.col("text").str.contains("(?i)^[-+]?inf(inity)?$")).then(pl.col("text"))
    read = parts.select(
        pl.when(valid)
        .then(size * (1 - 2 * minuses.cast(pl.Int32)))
        .otherwise(infinite.cast(pl.Float64))
        .alias("value"),
        pl.coalesce("before", pl.when(~percent).then(after)).alias(CURRENCY),
        percent.alias(PERCENT),
        (~percent & digits.str.contains("[1-9]")).alias(BARE),
        digits.str.contains(groups).alias(GROUPED),
        (digits.str.contains(",", literal=True) & (mark == ",")).alias(COMMA),
        closed.alias(BRACKETS),
        pl.col("flag").is_not_null().alias(FLAGGED),
        minus_after.alias(MINUS_AFTER),
        ((minuses > 0) & ~closed & ~minus_after).alias(MINUS_BEFORE),
        ((size > TOP_GRADE) | (size % 1 > 0)).alias(NO_GRADE),
    )
    traits = {name: read[name] for name in read.columns if name not in ("value", CURRENCY)}
    traits |= {
        CURRENCY + sign: read[CURRENCY] == sign for sign in sorted(read[CURRENCY].drop_nulls().unique())
    }
    return Parsed.of(read["value"], traits)
