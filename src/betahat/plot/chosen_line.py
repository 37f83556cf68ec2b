"""A line chosen by hand, and the residuals that it leaves."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from betahat.errors import BetahatError, option
from betahat.plot import marks
from betahat.plot.figure import INK, RED
from betahat.plot.number_format import figures
from betahat.plot.points import MOST_POINTS, Points
from betahat.plot.roles import Roles


def check_line(roles: Roles, line: Any) -> None:
    pair = np.asarray(line, object)
    if pair.shape != (2,) or not all(isinstance(b, Real) and math.isfinite(b) for b in pair):
        raise BetahatError(
            f"{option('line')} must be an intercept and a slope, as in {option('line', (2, 0.5))}, "
            f"not {line!r}."
        )
    if roles.x.levels:
        raise BetahatError(f"A line needs numbers along the x axis, and {roles.x.label} is a factor.")


def check_segments(n: int) -> None:
    if n > MOST_POINTS:
        raise BetahatError(
            f"Residuals are drawn as segments for up to {MOST_POINTS:,} rows, and there are {n:,}. "
            "Plot them with plot.residuals."
        )


def draw_line(
    ax: Axes, roles: Roles, points: Points, line: Sequence[float], segments: bool
) -> tuple[Line2D, str]:
    """Returns the line, and words for its RSS if every row is at hand."""
    intercept, slope = np.asarray(line, np.float64)
    # The axis counts date-times in days, but the model, and so the line, counts them in seconds.
    along, ends, rows = "column" if roles.x.time else "x", points.extremes, points.sample
    places = [np.nanargmin(ends["x"]), np.nanargmax(ends["x"])]
    colour = INK if roles.by or points.grids else RED
    heights = intercept + slope * ends[along][places]
    (handle,) = ax.plot(ends["x"][places], heights, color=colour, linewidth=1.8, linestyle="--", gid="line")
    misses = rows["y"] - intercept - slope * rows[along]
    if segments:
        marks.segments(ax, rows["x"], rows["y"], misses, colour)
    rss = np.sum(rows.get("weight", 1.0) * misses * misses)
    partial_sum = points.grids or np.isnan(misses).any()
    return handle, "" if partial_sum else f", RSS {figures(float(rss))}"
