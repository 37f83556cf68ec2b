"""Numbers that probably stand for something else: codes for a missing value, and a spreadsheet's dates.

The ranges that the fit kept say which columns to look at, and a sample that it holds says the rest.
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np

from betahat.arrays import Floats
from betahat.design.learn import sample_rows
from betahat.errors import listing, option
from betahat.formula import quote
from betahat.io import FileSource
from betahat.model.fitted_model import FittedModel

_CODE = re.compile(r"-[789]|-?(?:9+\.?9*[789]|7{2,}|8{2,})")
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|datum|fecha|timestamp)(?![a-z]))|(?<=[a-z])Date(?![a-z])")
_SERIALS = 25_569, 54_789  # 1970 and 2050, in days since `_DAY_ZERO`
_DAY_ZERO = date(1899, 12, 30)


def on_odd_values(model: FittedModel) -> Iterator[str]:
    ranges = {name: ends for name, ends in model.observed.ranges.items() if name not in model.design.times}
    for name, (low, top) in ranges.items():
        if _SERIALS[0] <= low < top <= _SERIALS[1] and _DATE_NAME.search(name):
            yield (
                f"{quote(name)} holds numbers from {low:.0f}, which is how a spreadsheet stores "
                f"{_DAY_ZERO + timedelta(int(low))}. If they are dates, the slope is per day, but the "
                f"intercept is at {_DAY_ZERO}, and new data must hold such numbers too."
            )
    if model.has_rows:
        yield from _on_codes(model, ranges)


def _on_codes(model: FittedModel, ranges: dict[str, tuple[float, float]]) -> Iterator[str]:
    rows, columns = model.scan.rows, model.scan.coder.column_map
    suspects = {name: ends for name, ends in ranges.items() if any(map(_could_be_code, ends))}
    sample = rows.whole or rows.sample(sample_rows(model.design.model_terms, rows))
    response = model.design.terms.response
    plain = response.kind == "name" and not model.specification.subset  # which the sample knows nothing of
    found: dict[float, list[str]] = {}
    for name in [*([response.value] if plain else []), *suspects]:
        values = sample.columns.get(columns.get(name, name))
        if isinstance(values, np.ndarray) and values.dtype.kind in "fi" and len(values):
            ends = suspects.get(name) or (float(np.fmin.reduce(values)), float(np.fmax.reduce(values)))
            for end in ends:
                if _could_be_code(end) and _is_far_heap(end, values):
                    found.setdefault(end, []).append(quote(name))
    for code, names in found.items():
        advice = "make those cells missing"
        if isinstance(model.source, FileSource):
            given, mark = model.source.reading.get("missing"), int(code) if code.is_integer() else code
            marks = [*given, mark] if isinstance(given, list) else mark
            advice = f"read the file with {option('missing', marks)}"
        yield (
            f"{listing(names)} {'has' if len(names) == 1 else 'have'} the value {code:.12g}, far from the "
            f"others, and it was fitted as a number. If it marks a missing value, {advice} instead."
        )


def _could_be_code(value: float) -> bool:
    return (value < 0 and value.is_integer()) or bool(abs(value) >= 7 and _CODE.fullmatch(f"{value:.12g}"))


def _is_far_heap(end: float, values: Floats) -> bool:
    """Whether a column's least or greatest value lies far from the rest, often enough to be no outlier."""
    count, code = np.count_nonzero(values == end), bool(_CODE.fullmatch(f"{end:.12g}"))
    if count < 3 and not code:
        return False
    # Surveys have several codes side by side, such as 97, 98 and 99.
    rest = values[np.abs(values - end) > (2 if code else 0)]
    if len(rest) < 5 or (spread := float(rest.max()) - float(rest.min())) == 0:
        return False
    gap = max(float(rest.min()) - end, end - float(rest.max()))
    if end <= -99 and rest.min() >= 0 and (code or count >= 3):  # amounts, which are never negative
        return True
    return gap > (1 if code and count > 1 else 3) * spread
