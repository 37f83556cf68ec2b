"""Names down the y axis, each in a row as tall as it needs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from betahat.arrays import Floats
from betahat.plot.figure import GREY
from betahat.plot.text import line_height, text_width, wrap_text

_WIDEST = 170  # points
_STRIDE = 9  # points between the intervals in one row


class CategoryAxis:
    """Its y axis runs downward, in points."""

    def __init__(self, names: Sequence[str], least: float) -> None:
        self._texts = [wrap_text(name, _WIDEST, "small") for name in names]
        lines = np.array([text.count("\n") + 1 for text, _ in self._texts])
        heights = np.maximum(lines * line_height("small") + 5, least)
        self._edges = heights.cumsum()
        self.middles = self._edges - heights / 2
        self.width = max(text_width(text, "small") for text, _ in self._texts)

    @staticmethod
    def for_intervals(names: Sequence[str], series: int) -> "tuple[CategoryAxis, Floats]":
        """With room in each row for an interval from each series; and their heights, as series × names."""
        axis = CategoryAxis(names, _STRIDE * series + (14 if len(names) < 12 else 5))
        return axis, axis.middles + _STRIDE * (np.arange(series)[:, None] - (series - 1) / 2)

    @property
    def inches(self) -> tuple[float, float]:
        """A figure's size that leaves it room."""
        return max(6.4, 5.2 + self.width / 72), 0.8 + max(float(self._edges[-1]) / 72, 0.8)

    def mark(self, ax: Axes) -> None:
        ax.set_yticks(self.middles, [text for text, _ in self._texts])
        for artist, (_, properties) in zip(ax.get_yticklabels(), self._texts, strict=True):
            artist.set(**properties)
        ax.set_ylim(self._edges[-1], 0)
        ax.tick_params("y", length=0)
        ax.set_yticks(self._edges[:-1], minor=True)
        ax.tick_params("y", which="minor", length=0)
        ax.grid(True, "minor", "y", color=GREY, linewidth=0.4, alpha=0.3)
