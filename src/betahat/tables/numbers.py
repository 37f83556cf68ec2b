"""Numbers as R prints them.

A `Format` turns a whole column into text at once, because its numbers share one notation and one count of
decimals. The rules were checked against R's output: see `tests/oracle/summary.R`.
Results hold their formats and must pickle, so a format is a `partial` and never a closure.
"""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

Format: TypeAlias = Callable[[Sequence[float]], list[str]]

STARS_LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_WORDS = {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}


def number(value: float, digits: int = 4) -> str:
    """One number, to `digits` significant digits."""
    return _significant([value], digits)[0]


def p_value(value: float, digits: int = 4) -> str:
    """One p-value: `0.0312`, `4.553e-10` or `< 2.2e-16`."""
    return "NA" if math.isnan(value) else p_values(digits)([value])[0]


def percent(level: float) -> str:
    """`95%`, for a level that was given as 0.95."""
    return f"{level * 100:.10g}%"


def stars(p: float | None) -> str:
    for bound, mark in _STARS:
        if p is not None and p <= bound:
            return mark
    return ""


def significant(digits: int = 4) -> Format:
    """R's `format`: the narrowest notation that gives every number `digits` significant digits."""
    return partial(_significant, digits=digits)


def decimals(count: int) -> Format:
    return partial(_written, notation=f".{count}f")


def statistics(digits: int = 4) -> Format:
    """A column of t or F statistics. R's summaries use 4 digits, and its ANOVA tables 5."""
    return partial(_rounded, places=digits - 1, write=significant(digits))


def zapped(digits: int = 5, zap: int = 5) -> Format:
    """Like `significant`, once what lies `zap` digits below the largest number is rounded away.

    The defaults are those of R's sums of squares.
    """
    return partial(_zapped, digits=digits, zap=zap)


def estimates(*columns: Iterable[float], digits: int = 4) -> Format:
    """One format for all of these columns, as estimates and their standard errors share."""
    together = [float(value) for column in columns for value in column]
    smallest = min(_sizes(together), default=1.0)
    places = max(1, digits - 1 - math.floor(math.log10(smallest)))
    notation = _notation([round(value, places) for value in together], digits)
    return partial(_rounded, places=places, write=partial(_written, notation=notation))


def p_values(digits: int = 3) -> Format:
    """R's `format.pval`. Its summaries use 3 digits, and its ANOVA tables 4."""
    return partial(_p_values, digits=digits)


def _significant(values: Sequence[float], digits: int) -> list[str]:
    return _written(values, _notation(values, digits))


def _rounded(values: Sequence[float], places: int, write: Format) -> list[str]:
    return write([round(value, places) for value in values])


def _zapped(values: Sequence[float], digits: int, zap: int) -> list[str]:
    largest = max(_sizes(values), default=1.0)
    return _rounded(values, max(0, math.floor(zap - math.log10(largest) + 0.5)), significant(digits))


def _p_values(values: Sequence[float], digits: int) -> list[str]:
    small = [p for p in values if sys.float_info.epsilon <= p < 1e-4]
    ordinary = [p for p in values if not p < 1e-4]
    cells = dict(zip(small, significant(digits)(small), strict=True))
    cells |= zip(ordinary, significant(digits)(ordinary), strict=True)
    # The bound takes no more room than it must beside the other p-values.
    width = max((len(cell) for p, cell in cells.items() if math.isfinite(p)), default=0)
    short = "< 2e-16" if width > 6 else "<2e-16"
    bound = "< 2.2e-16" if digits > 3 and (width == 0 or width > 7) else short
    return [cells.get(p, bound) if math.isfinite(p) else "NaN" for p in values]


def _sizes(values: Iterable[float]) -> list[float]:
    return [abs(value) for value in values if value and math.isfinite(value)]


def _notation(values: Iterable[float], digits: int) -> str:
    """The format specification that a column shares: fixed, unless scientific is narrower."""
    if not (finite := [*filter(math.isfinite, values)]):
        return ".0f"
    scientific, places, figures, exponent_width = f".{digits - 1}e", 0, 1, 4
    parts = [format(abs(value), scientific).partition("e") for value in finite]
    for length, power in {(len(mantissa.rstrip("0")), power) for mantissa, _, power in parts}:
        needed = length - 1 if length > 1 else 1  # less the point
        places, figures = max(places, needed - int(power) - 1), max(figures, needed)
        exponent_width = max(exponent_width, len(power) + 1)
    whole, signed = 1, min(finite) < 0
    for value in {min(finite), max(finite)}:
        # 99999 is 1e+05 to four digits, but takes five columns when written out.
        exponent = int(parts[finite.index(value)][2])
        whole = max(whole, len(f"{abs(value):.{max(0, digits - exponent)}f}".partition(".")[0]) + (value < 0))
    fixed_width = whole + (places + 1 if places else 0)
    scientific_width = signed + figures + (figures > 1) + exponent_width
    return f".{places}f" if fixed_width <= scientific_width else f".{figures - 1}e"


def _written(values: Iterable[float], notation: str) -> list[str]:
    notation = "z" + notation
    return [format(v, notation) if math.isfinite(v) else _WORDS[str(v)] for v in values]
