"""Rows in groups: a colour and a marker for each, and room for each beside a level on the x axis."""

from typing import Any

from matplotlib.axes import Axes

from betahat.model import Residuals
from betahat.model.predict import Predictor
from betahat.plot import marks
from betahat.plot.figure import COLOURS, MARKERS
from betahat.plot.points import Points, Quantities, row_uniforms
from betahat.plot.predictions import measure
from betahat.plot.predictors import AxisVariable
from betahat.plot.roles import Roles

MOST_NAMED = 2 * len(COLOURS)
"""The groups that colours and dashes can tell apart."""


def are_coloured(roles: Roles) -> bool:
    return 1 < roles.groups <= MOST_NAMED


def colour(group: int) -> str:
    return COLOURS[group % len(COLOURS)]


def marker(group: int) -> str:
    """Where the colours start again, each has another marker."""
    return MARKERS[(group + group // len(COLOURS)) % len(MARKERS)]


def name(by: AxisVariable, group: int) -> str:
    return f"{by.label} = {by.levels[group]}"


def dodge(roles: Roles, group: Any) -> Any:
    return (group - (roles.groups - 1) / 2) * 0.8 / roles.groups


def placed(roles: Roles, adjuster: Predictor | None, rows: Residuals) -> Quantities:
    """As `measure`, with the rows of a level on the x axis spread out."""
    found = measure(roles, adjuster, rows)
    if roles.x.levels:
        jitter = (row_uniforms(rows.chunk.rows) - 0.5) * 0.45 / roles.groups
        found["x"] = found["x"] + dodge(roles, found.get("group", 0)) + jitter
    return found


def draw(ax: Axes, roles: Roles, points: Points) -> None:
    if points.grids or not are_coloured(roles):
        marks.draw_rows(ax, points, "x", "y")
        return
    rows = points.sample
    for group in range(roles.groups):
        own = rows["group"] == group
        marks.dots(ax, rows["x"][own], rows["y"][own], points.n, colour(group), marker(group))
