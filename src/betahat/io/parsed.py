"""A column's distinct cells, parsed in one format."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from betahat.arrays import Array, Mask


@dataclass(frozen=True)
class Parsed:
    values: Array
    """NaN or NaT where the cell cannot be read this way."""
    traits: Mapping[str, Mask]
    """Which cells have a percent sign, a time of day and so on."""
    nanoseconds: Array | None = None
    """What times have beyond their `values`, which are in microseconds so as to hold any year."""

    @classmethod
    def of(cls, values: pl.Series, traits: Mapping[str, pl.Series]) -> "Parsed":
        read = values.is_not_null()
        return cls(
            values.to_numpy(),
            {name: (has & read).fill_null(False).to_numpy() for name, has in traits.items()},
        )
