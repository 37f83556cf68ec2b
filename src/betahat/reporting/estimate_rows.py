"""An estimate with its error, interval and p-value, as a row of a page's table."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from betahat.data import Frame
from betahat.plot.number_format import alike, p_text


class EstimateRow(NamedTuple):
    label: str
    estimate: str
    error: str
    interval: str
    p_value: str | None
    """None for a mean, which is not tested."""
    reading: str


def estimate_rows(table: Frame, labels: Sequence[str], readings: Sequence[str]) -> Iterator[EstimateRow]:
    columns = [np.asarray(table[name]) for name in ("estimate", "std_error", "conf_low", "conf_high")]
    p_values = np.asarray(table["p_value"]) if "p_value" in table.columns else [None] * len(labels)
    for label, reading, p, *numbers in zip(labels, readings, p_values, *columns, strict=True):
        estimate, error, low, high = alike(numbers, numbers[1])
        tested = not math.isnan(numbers[1])
        yield EstimateRow(
            label,
            "–" if math.isnan(numbers[0]) else estimate,
            error if tested else "–",
            f"{low} to {high}" if tested else "–",
            None if p is None else "–" if math.isnan(p) else p_text(p, "").replace("below", "<"),
            reading,
        )
