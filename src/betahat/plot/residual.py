"""Plots of the residuals: against anything, and R's four diagnostic panels."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import special

from betahat.arrays import Floats
from betahat.design import Chunk, Design
from betahat.errors import BetahatError, check_count
from betahat.inference.evaluate import Evaluation
from betahat.model import Fit, Residuals
from betahat.model.arguments import check_fits
from betahat.model.influence import influence
from betahat.plot import figure, marks
from betahat.plot.figure import GREY, RED, Target
from betahat.plot.points import Points, Quantities, collect, collect_from, row_uniforms
from betahat.plot.predictors import ORDER, AxisVariable, PredictorAxes, name_of

_TAIL = 400  # rows at each end of a large Q-Q plot that are drawn one by one
_COOKS = (0.5, 1.0)


def residuals(fit: Fit | Evaluation, x: str = "fitted", *, labels: int = 3, ax: Target = None) -> Figure:
    """The residuals, times the root of any weights, with a smoother, as in R's `car::residualPlot`.

    Parameters
    ----------
    fit : Fit or Evaluation
        What `lm` returned, or what `evaluate` did: a line chosen by hand, or a fit on test data.
    x : str
        `"fitted"`, `"order"` for the order of the rows, or a predictor.
    labels : int
        How many of the largest residuals to label with their rows.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> bh.plot.residuals(fit).axes[0].get_xlabel()
    'Fitted body_mass_g'
    >>> guess = bh.evaluate("body_mass_g ~ flipper_length_mm", "example:penguins", coef=[-4000, 40])
    >>> bh.plot.residuals(guess, "flipper_length_mm").axes[0].get_ylabel()
    'Residual'
    """
    check_count("labels", labels, 0)
    if isinstance(fit, Evaluation):
        if fit._scorer.predicting:
            raise BetahatError("The data has no response, so there are no residuals to draw.")
        scan, output = fit._scorer.scan, fit._output
    else:
        check_fits("plot.residuals", fit)
        scan, output = fit._model.scan, fit._model.output
    axis = None if x == "fitted" else ORDER if x == "order" else PredictorAxes(scan).find("x", x)
    pairs, equation = [("x", "residual")], ""
    if isinstance(fit, Evaluation):
        points = collect_from(fit.n, fit._scorer.each, partial(_against, axis), pairs, labels)
        equation = f"From the line chosen by hand: {fit.equation}." if fit.equation else ""
    else:
        points = collect(fit, partial(_of_fit, axis), pairs, labels)
    (ax,) = figure.panels(ax)
    _draw_against(ax, scan.design, points, "x", axis)
    figure.note(ax, equation, marks.density_note(points))
    marks.label_extremes(ax, output, points, "x", "residual", "residual", labels)
    return figure.figure_of(ax)


def diagnostics(fit: Fit, *, labels: int = 3, ax: Target = None) -> Figure:
    """The four panels of R's `plot(lm())`: residuals against fitted values, Q-Q, scale-location, leverage.

    Parameters
    ----------
    fit : Fit
        What `lm` returned.
    labels : int
        How many extreme rows to label in each panel.
    ax : four Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> [ax.get_title("left") for ax in bh.plot.diagnostics(fit).axes][1:3]
    ['Normal Q-Q', 'Scale-location']
    """
    check_count("labels", labels, 0)
    points = diagnostic_points(fit, labels)
    axes = figure.panels(ax, 4)
    for panel, (title, draw) in zip(axes, PANELS.items(), strict=True):
        draw(panel, fit, points, labels)
        figure.title(panel, title)
    return figure.figure_of(axes[0])


def diagnostic_points(fit: Fit, labels: int) -> Points:
    """What any of the panels, or `draw_order`, needs."""
    check_fits("plot.diagnostics", fit)
    if not fit.df_resid or fit._model.solution.perfect:
        raise BetahatError("The fit passes through every row, so it has no residuals to diagnose.")
    pairs = [
        ("fitted", "residual"),
        ("fitted", "spread"),
        ("leverage", "standardised"),
        ("order", "residual"),
    ]
    return collect(fit, _influence, pairs, labels, {"standardised": _TAIL})


def _of_fit(axis: AxisVariable | None, rows: Residuals) -> Quantities:
    return _against(axis, rows.chunk, rows.residuals)


def _against(axis: AxisVariable | None, chunk: Chunk, residuals: Floats) -> Quantities:
    x = chunk.response - residuals if axis is None else axis.values(chunk)
    if axis and axis.levels:
        x = x + (row_uniforms(chunk.rows) - 0.5) * 0.45
    weighted = residuals if chunk.block.weights is None else residuals * np.sqrt(chunk.block.weights)
    known = ~np.isnan(residuals)
    return {"row": chunk.rows[known].astype(np.float64), "x": x[known], "residual": weighted[known]}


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
        "alone": np.where(found.leverage < 1, np.nan, 1.0),  # so that some are among the extremes
    }


def _fitted_label(design: Design) -> str:
    return f"Fitted {name_of(design.terms.response)}"


def draw_residuals(
    ax: Axes, fit: Fit, points: Points, labels: int, x: str, axis: AxisVariable | None
) -> None:
    _draw_against(ax, fit._model.design, points, x, axis)
    marks.label_extremes(ax, fit._model.output, points, x, "residual", "residual", labels)


def _draw_against(ax: Axes, design: Design, points: Points, x: str, axis: AxisVariable | None) -> None:
    marks.draw_rows(ax, points, x, "residual")
    marks.zero_line(ax)
    if not (axis and axis.levels):
        marks.smoother(ax, points, x, "residual")
    y = "Weighted residual" if design.model_terms.weights else "Residual"
    figure.label(ax, axis.label if axis else _fitted_label(design), y)
    if axis:
        axis.mark(ax, points.sample[x])


def draw_fitted(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    draw_residuals(ax, fit, points, labels, "fitted", None)


def draw_order(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    draw_residuals(ax, fit, points, labels, "order", ORDER)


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
    figure.label(ax, "Normal quantile", "Standardised residual")
    marks.label_extremes(
        ax, fit._model.output, Points(n, placed, placed), "normal", "standardised", "standardised", labels
    )


def draw_spread(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    marks.draw_rows(ax, points, "fitted", "spread")
    marks.smoother(ax, points, "fitted", "spread")
    ax.set_ylim(bottom=0)
    figure.label(ax, _fitted_label(fit._model.design), "√|standardised residual|")
    marks.label_extremes(ax, fit._model.output, points, "fitted", "spread", "spread", labels)


def draw_leverage(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    marks.draw_rows(ax, points, "leverage", "standardised")
    marks.zero_line(ax)
    marks.smoother(ax, points, "leverage", "standardised")
    rows = points.extremes
    alone = np.isnan(rows["leverage"])
    right = 1.05 if alone.any() else np.nanmax(rows["leverage"]) * 1.1 or 1.0
    bottom, top = ax.get_ylim()
    ax.set(xlim=(0, right), ylim=(bottom, top))
    # Cook's distance is r²h / (p(1 - h)), so it is D along r = ±√(Dp(1 - h)/h).
    leverage, shown = np.linspace(0, min(right, 1), 201)[1:], False
    rank = fit._model.solution.rank + fit._model.solution.absorbed_rank
    for distance in _COOKS if rank else ():
        for sign in (1, -1):
            heights = sign * np.sqrt(distance * rank * (1 - leverage) / leverage)
            if bottom < heights[-1] < top:
                style = ":" if distance < 1 else "--"
                ax.plot(
                    leverage, heights, color=GREY, linewidth=1.1, linestyle=style, gid=f"cook {distance:g}"
                )
                shown = True
    figure.label(ax, "Leverage", "Standardised residual")
    ax.locator_params("x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-4, 4))
    every = "Every other" if alone.any() else "Every"
    figure.note(
        ax,
        "Cook's distance: 0.5 is dotted, 1 dashed." if shown else f"{every} Cook's distance is below 0.5.",
        "Rows of leverage 1 have no standardised residual, and are drawn at 0." if alone.any() else "",
    )
    if alone.any():  # such a row alone decides a coefficient, so none has more influence
        ax.plot(1, 0, "D", color=RED, markersize=6, gid="leverage 1")
        places = {"leverage": 1.0, "standardised": 0.0, "cooks_d": np.inf}
        rows = rows | {name: np.where(alone, value, rows[name]) for name, value in places.items()}
    marks.label_extremes(
        ax,
        fit._model.output,
        Points(points.n, rows, rows, points.grids),
        "leverage",
        "standardised",
        "cooks_d",
        labels,
    )


PANELS: dict[str, Callable[[Axes, Fit, Points, int], None]] = {
    "Residuals against fitted": draw_fitted,
    "Normal Q-Q": draw_quantiles,
    "Scale-location": draw_spread,
    "Residuals against leverage": draw_leverage,
}
