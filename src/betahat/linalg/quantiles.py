"""Exact quantiles of values that arrive in batches, in two passes and little memory."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats

Pass: TypeAlias = Callable[[Callable[[Floats], Any]], Iterable[Any]]
"""Calls a function on each batch of some values, and yields the results."""

_STRIDE = 256


def quantiles(over: Pass, probabilities: Sequence[float] | Floats) -> Floats:
    """R's default quantiles (type 7), or NaN if there are no values.

    The first pass keeps every 256th value of each sorted batch, which brackets any rank. The second
    collects the values within the brackets.
    """
    sketches = list(over(_sketch))
    count = sum(size for size, _ in sketches)
    if not count:
        return np.full(len(probabilities), np.nan)
    position = (count - 1) * np.asarray(probabilities, np.float64)
    ranks = np.floor(position + 1e-9).astype(np.intp)
    marks = np.concatenate([[-np.inf], np.sort(np.concatenate([marks for _, marks in sketches])), [np.inf]])
    # Mark k (from 1) has at least 256k values at or below it, and under 256 more per batch below it.
    lower = marks[np.maximum(ranks // _STRIDE - len(sketches), 0)]
    upper = marks[np.minimum((ranks + 1) // _STRIDE + 1, len(marks) - 1)]
    gathered = list(over(partial(_between, lower, upper)))
    found = np.empty(len(ranks))
    for index, rank in enumerate(ranks):
        below, values, repeats = zip(*(batch[index] for batch in gathered), strict=True)
        inside = np.concatenate(values)
        order = inside.argsort()
        ends = sum(below) + np.concatenate(repeats)[order].cumsum()
        one, other = inside[order[ends.searchsorted([rank, min(rank + 1, count - 1)], "right")]]
        share = max(position[index] - rank, 0.0)
        found[index] = one if one == other or not share else (1 - share) * one + share * other
    return found


def _sketch(values: Floats) -> tuple[int, Floats]:
    return len(values), np.sort(values)[_STRIDE - 1 :: _STRIDE].copy()


def _between(lower: Floats, upper: Floats, values: Floats) -> list[tuple[int, Floats, Any]]:
    values = np.sort(values)
    spans = zip(values.searchsorted(lower), values.searchsorted(upper, "right"), strict=True)
    return [(int(start), *np.unique(values[start:stop], return_counts=True)) for start, stop in spans]
