"""Seeded data for the workloads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl


def sample(
    rows: int, numbers: int, levels: Sequence[int] = (), correlation: float = 0.3, noise: float = 1.0
) -> pl.DataFrame:
    """A response `y`, correlated and uncentred numbers `x0, x1, ...`, and factors `g0, g1, ...`."""
    random = np.random.default_rng(0)
    common = np.sqrt(correlation) * random.standard_normal(rows)
    y = 1 + noise * random.standard_normal(rows)
    columns = []
    for at in range(numbers):
        x = common + np.sqrt(1 - correlation) * random.standard_normal(rows) + random.uniform(1, 10)
        y += random.uniform(0.5, 2) * x
        columns.append(pl.Series(f"x{at}", x))
    for at, count in enumerate(levels):
        codes = random.integers(count, size=rows)
        y += random.standard_normal(count)[codes]
        labels = [f"level{level:04}" for level in range(count)]
        columns.append(pl.Series(f"g{at}", labels, pl.Enum(labels)).gather(codes))
    return pl.DataFrame([pl.Series("y", y), *columns])


def as_pandas(frame: pl.DataFrame) -> Any:
    """The same table in pandas, its factors as unordered categories."""
    converted = frame.to_pandas()
    for name in frame.select(pl.selectors.enum()).columns:
        converted[name] = converted[name].cat.as_unordered()
    return converted
