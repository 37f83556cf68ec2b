"""Plots of the residuals: against anything, and R's four diagnostic panels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from betahat.errors import BetahatError, check_count
from betahat.model import Fit, Residuals
from betahat.model.influence import influence
from betahat.plot import canvas, marks
from betahat.plot.canvas import GREY, RED, Target
from betahat.plot.points import Points, Quantities, check_fit, collect, scattered
from betahat.plot.predictors import ORDER, Axis, Predictors, name_of

_TAIL = 400  # rows at each end of a large Q-Q plot that are drawn one by one
_COOKS = (0.5, 1.0)


def residuals(fit: Fit, x: str = "fitted", *, labels: int = 3, ax: Target = None) -> Figure:
    """The residuals, times the root of any weights, with a smoother.

    Args:
        x: `"fitted"`, `"order"` for the order of the rows, or a predictor.
        labels: How many of the largest residuals to label with their rows.
    """
    check_fit(fit)
    check_count("labels", labels, 0)
    axis = None if x == "fitted" else ORDER if x == "order" else Predictors(fit).find("x", x)
    points = collect(fit, partial(_against, axis), [("x", "residual")], labels)
    (ax,) = canvas.panels(ax)
    _draw_residuals(ax, fit, points, labels, "x", axis)
    canvas.note(ax, marks.density_note(points))
    return canvas.figure_of(ax)


def diagnostics(fit: Fit, *, labels: int = 3, ax: Target = None) -> Figure:
    """R's four panels: residuals against fitted values, Q-Q, scale-location, and residuals against leverage.

    Args:
        labels: How many extreme rows to label in each panel.
        ax: Four axes.
    """
    check_count("labels", labels, 0)
    points = diagnostic_points(fit, labels)
    axes = canvas.panels(ax, 4)
    for panel, (title, draw) in zip(axes, PANELS.items(), strict=True):
        draw(panel, fit, points, labels)
        canvas.title(panel, title)
    return canvas.figure_of(axes[0])


def diagnostic_points(fit: Fit, labels: int) -> Points:
    """What any of the panels, or `draw_order`, needs."""
    check_fit(fit)
    if not fit.df_resid or fit._model.solution.perfect:
        raise BetahatError("The fit passes through every row, so it has no residuals to diagnose.")
    pairs = [
        ("fitted", "residual"),
        ("fitted", "spread"),
        ("leverage", "standardised"),
        ("order", "residual"),
    ]
    return collect(fit, _influence, pairs, labels, {"standardised": _TAIL})


def _against(axis: Axis | None, rows: Residuals) -> Quantities:
    x = rows.fitted() if axis is None else axis.values(rows.chunk)
    if axis and axis.levels:
        x = x + (scattered(rows.chunk.rows) - 0.5) * 0.45
    return {"x": x, "residual": rows.weighted_residuals()}


def _influence(rows: Residuals) -> Quantities:
    found = influence(rows)
    return {
        "order": ORDER.values(rows.chunk),
        "fitted": found.fitted,
        "residual": rows.weighted_residuals(),
        "standardised": found.std_residual,
        "spread": np.sqrt(np.abs(found.std_residual)),
        "leverage": np.where(found.leverage < 1, found.leverage, np.nan),
        "cooks_d": found.cooks_d,
    }


def _fitted_label(fit: Fit) -> str:
    return f"Fitted {name_of(fit._model.design.terms.response)}"


def _draw_residuals(ax: Axes, fit: Fit, points: Points, labels: int, x: str, axis: Axis | None) -> None:
    marks.cloud(ax, points, x, "residual")
    marks.zero_line(ax)
    if not (axis and axis.levels):
        marks.smoother(ax, points, x, "residual")
    y = "Weighted residual" if fit._model.design.model_terms.weights else "Residual"
    canvas.label(ax, axis.label if axis else _fitted_label(fit), y)
    if axis:
        axis.mark(ax, points.sample[x])
    marks.name_extremes(ax, fit, points, x, "residual", "residual", labels)


def draw_fitted(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    _draw_residuals(ax, fit, points, labels, "fitted", None)


def draw_order(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    _draw_residuals(ax, fit, points, labels, "order", ORDER)


def draw_quantiles(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    rows = points.extremes
    order = np.argsort(rows["standardised"])[: np.isfinite(rows["standardised"]).sum()]
    ranks, n = np.arange(1.0, len(order) + 1), len(order)
    if points.grids:
        # The tails have their exact ranks, and so has each edge of the grid between them.
        grid, tail = points.grids["leverage", "standardised"], min(_TAIL, len(order) // 2)
        n, below = int(grid.counts.sum()), grid.counts.sum(axis=1).cumsum()
        order = np.append(order[:tail], order[-tail:])
        ranks = np.append(ranks[:tail], n - ranks[:tail][::-1] + 1)
        edges = np.linspace(*grid.extent[2:], len(below) + 1)[1:]
        inner = (below > tail) & (below < n - tail)
        shares = np.concatenate([[tail - 0.5], below[inner], [n - tail + 0.5]]) / n
        first, last = rows["standardised"][order[tail - 1 : tail + 1]]
        heights = np.concatenate([[first], edges[inner], [last]])
        ax.plot(special.ndtri(shares), heights, color=marks.SLATE, linewidth=3, gid="quantiles")
    shift = 3 / 8 if n <= 10 else 1 / 2  # R's ppoints
    placed = {name: rows[name][order] for name in ("row", "standardised")}
    placed["normal"] = special.ndtri((ranks - shift) / (n + 1 - 2 * shift))
    marks.dots(ax, placed["normal"], placed["standardised"], min(n, 1501))
    lower, upper = np.nanquantile(points.sample["standardised"], [0.25, 0.75])
    ends = placed["normal"][[0, -1]]
    through_quartiles = (lower + upper) / 2 + ends * (upper - lower) / (2 * special.ndtri(0.75))
    ax.plot(ends, through_quartiles, color=RED, linewidth=1.2, gid="normal")
    canvas.label(ax, "Normal quantile", "Standardised residual")
    marks.name_extremes(ax, fit, Points(n, placed, placed), "normal", "standardised", "standardised", labels)


def draw_spread(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    marks.cloud(ax, points, "fitted", "spread")
    marks.smoother(ax, points, "fitted", "spread")
    ax.set_ylim(bottom=0)
    canvas.label(ax, _fitted_label(fit), "√|standardised residual|")
    marks.name_extremes(ax, fit, points, "fitted", "spread", "spread", labels)


def draw_leverage(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    marks.cloud(ax, points, "leverage", "standardised")
    marks.zero_line(ax)
    marks.smoother(ax, points, "leverage", "standardised")
    right = np.nanmax(points.extremes["leverage"]) * 1.1 or 1.0
    bottom, top = ax.get_ylim()
    ax.set(xlim=(0, right), ylim=(bottom, top))
    # Cook's distance is r²h / (p(1 - h)), so it is D along r = ±√(Dp(1 - h)/h).
    leverage, shown = np.linspace(0, min(right, 1), 201)[1:], False
    for distance in _COOKS if fit._model.solution.rank else ():
        for sign in (1, -1):
            heights = sign * np.sqrt(distance * fit._model.solution.rank * (1 - leverage) / leverage)
            if bottom < heights[-1] < top:
                style = ":" if distance < 1 else "--"
                ax.plot(
                    leverage, heights, color=GREY, linewidth=1.1, linestyle=style, gid=f"cook {distance:g}"
                )
                shown = True
    canvas.label(ax, "Leverage", "Standardised residual")
    ax.locator_params("x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-4, 4))
    alone = np.isnan(points.sample["leverage"]).any()
    canvas.note(
        ax,
        "Cook's distance: 0.5 is dotted, 1 dashed." if shown else "Every Cook's distance is below 0.5.",
        "Rows of leverage 1 are left out." if alone else "",
    )
    marks.name_extremes(ax, fit, points, "leverage", "standardised", "cooks_d", labels)


PANELS: dict[str, Callable[[Axes, Fit, Points, int], None]] = {
    "Residuals against fitted": draw_fitted,
    "Normal Q-Q": draw_quantiles,
    "Scale-location": draw_spread,
    "Residuals against leverage": draw_leverage,
}
