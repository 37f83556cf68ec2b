"""Cells that look like numbers, but would lose something as numbers: 02134, 1.10, 4E12 and 2-."""

from collections.abc import Collection

import numpy as np
import polars as pl

from betahat.arrays import Floats

_CODE = r"^(?:[-+]?0[0-9]+(?:[.,][0-9]+)?|-?[0-9]{16,}|[0-9]+[eE][0-9]+|[0-9]+[-–−]|\([0-9]+\))$"
_DECIMAL = r"^[0-9]+[.,][0-9]{0,3}[1-9]0*$"  # 1.0 is how many programs write 1


def has_leading_zeros(cells: pl.Series, whole: Floats) -> bool:
    """Whether some whole numbers are written with more characters than they need."""
    needed = np.count_nonzero(whole < 0) + len(cells) - cells.null_count()
    size, power = np.abs(whole), 10.0
    while longer := np.count_nonzero(size >= power):
        needed, power = needed + longer, power * 10
    return bool(cells.str.len_bytes().to_numpy()[~np.isnan(whole)].sum() > needed)


def find_codes(cells: pl.Series, missing: Collection[str]) -> tuple[bool, frozenset[str]]:
    """Whether any cell is plainly a code; and the decimals, which can tell only when seen together."""
    cells = cells.str.strip_chars()
    found = cells.filter(cells.str.contains(f"{_CODE}|{_DECIMAL}")).unique()
    found = found.filter(~found.is_in(missing))
    return (True, frozenset()) if found.str.contains(_CODE).any() else (False, frozenset(found))


def significant_zero(decimals: Collection[str]) -> str | None:
    """A cell whose last zero is no mere padding: 1.10 beside 1.1 or 1.9, but not 0.50 beside 0.1."""
    parts = {cell: cell.replace(",", ".").split(".") for cell in sorted(decimals)}
    shortest: dict[str, int] = {}
    for whole, fraction in parts.values():
        family = _family(whole, fraction)
        shortest[family] = min(len(fraction), shortest.get(family, len(fraction)))
    padded = (cell for cell in parts if cell.endswith("0"))
    return next((cell for cell in padded if len(parts[cell][1]) > shortest[_family(*parts[cell])]), None)


def _family(whole: str, fraction: str) -> str:
    """Numbers below 1 are doses and shares far more often than codes, so only equal ones are compared."""
    return f"0.{fraction.rstrip('0')}" if whole == "0" else whole
