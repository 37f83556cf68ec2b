"""The least and greatest values among some rows."""

from typing import NamedTuple, TypeAlias

import numpy as np

from betahat.arrays import Floats
from betahat.design.layout import Layout

Ranges: TypeAlias = dict[str, tuple[float, float]]


class Extent(NamedTuple):
    low: Floats
    top: Floats
    """Of each dense column of a block. The last is the response, less any offset."""
    transformed: Ranges
    """Of the data's columns that reach a block only through arithmetic."""

    def merge(self, other: "Extent") -> "Extent":
        ranges = dict(self.transformed)
        for name, (low, top) in other.transformed.items():
            least, most = ranges.get(name, (low, top))
            ranges[name] = min(low, least), max(top, most)
        return Extent(np.minimum(self.low, other.low), np.maximum(self.top, other.top), ranges)

    def ranges(self, layout: Layout) -> Ranges:
        """Of each of the data's columns that enters the model as numbers."""
        ends = zip(self.low[layout.plain_rows].tolist(), self.top[layout.plain_rows].tolist(), strict=True)
        return dict(zip(layout.plain, ends, strict=True)) | self.transformed
