"""Numbers as a reader of a picture or a page wants them."""

import math
from collections.abc import Iterable


def figures(value: float, digits: int = 4) -> str:
    """A number for a reader: to `digits` digits or all its whole ones, with commas from 10,000 up."""
    if 1e4 <= abs(value) < 1e15:
        text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    else:
        text = f"{value:z.{4 if abs(value) >= 999.5 and digits < 4 else digits}g}"
    return text.replace("-", "−").replace("inf", "∞")


def p_text(p: float, name: str = "p") -> str:
    """`p = 0.031` or `p < 0.0001`; with no name, `0.031` or `below 0.0001`."""
    if p < 1e-4:
        return f"{name} < 0.0001" if name else "below 0.0001"
    return f"{name} = " * bool(name) + f"{p:#.{2 if p < 0.01 else 3}g}"


def alike(values: Iterable[float], error: float, digits: int = 3) -> list[str]:
    """An estimate and its limits, all to the place of the standard error's last digit."""
    values = list(values)
    if not 0 < error < math.inf:
        return [figures(value) for value in values]
    last = math.floor(math.log10(error)) - digits + 1
    if -8 <= last < 9 and max(map(abs, values)) < 1e12:
        comma = "," * bool(max(map(abs, values)) >= 1e4)
        return [f"{value:z{comma}.{max(0, -last)}f}".replace("-", "−") for value in values]
    return [
        figures(value, min(max(math.floor(math.log10(abs(value) or error)) - last + 1, 1), 15))
        for value in values
    ]
