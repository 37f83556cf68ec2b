"""Which rows move a fit, and why: a large residual, a high leverage, or both."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from betahat.diagnostics.influence import OUTLYING, RowInfluence, check_errors, outlier_limit
from betahat.diagnostics.influential_rows import LARGE_COOKS_D
from betahat.errors import check_count
from betahat.model import Fit, Residuals
from betahat.model.arguments import check_fits
from betahat.model.influence import influence as measured
from betahat.plot import figure, marks
from betahat.plot.figure import GREY, RED, Target
from betahat.plot.points import Points, Quantities, collect
from betahat.plot.predictors import ORDER


def influence(result: RowInfluence | Fit, *, labels: int = 3, ax: Target = None) -> Figure:
    """Studentised residuals against leverage, and Cook's distances, as R's `car::influencePlot` shows them.

    Parameters
    ----------
    result : RowInfluence or Fit
        What `influence` returned, or the fit itself.
    labels : int
        How many of the largest Cook's distances to label with their rows.
    ax : two Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> [ax.get_ylabel() for ax in bh.plot.influence(fit).axes]
    ['Studentised residual', "Cook's distance"]
    """
    fit = result._fit if isinstance(result, RowInfluence) else result
    check_fits("plot.influence", fit)
    check_count("labels", labels, 0)
    check_errors(fit._model)
    points = collect(fit, _measures, [("leverage", "student"), ("order", "cooks_d")], labels)
    left, right = figure.panels(ax, 2)
    _draw_residuals(left, fit, points, labels)
    _draw_distances(right, fit, points, labels)
    return figure.figure_of(left)


def _measures(rows: Residuals) -> Quantities:
    found = measured(rows)
    return {
        "order": ORDER.values(rows.chunk),
        "leverage": found.leverage,
        "student": np.where(found.leverage < 1, found.student_residual, 0.0),
        "cooks_d": found.cooks_d,
        "pull": np.where(found.leverage < 1, found.cooks_d, np.finfo(float).max),
    }


def _draw_residuals(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    marks.draw_rows(ax, points, "leverage", "student")
    marks.zero_line(ax)
    notes = [marks.density_note(points)]
    if fit.df_resid > 1:
        limit = outlier_limit(fit.n, fit.df_resid - 1)
        for height in (-limit, limit):
            ax.axhline(height, color=RED, linewidth=1, linestyle=":", gid="outlier limit")
        notes.append(f"A row beyond the dotted lines is an outlier (Bonferroni p < {OUTLYING}).")
    if (points.extremes["leverage"] == 1).any():
        notes.append("Rows of leverage 1 have no studentised residual or distance, and are drawn at 0 here.")
    ax.set_xlim(left=0)
    ax.locator_params("x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-4, 4))
    figure.label(ax, "Leverage", "Studentised residual")
    figure.note(ax, *notes)
    marks.label_extremes(ax, fit._model.output, points, "leverage", "student", "pull", labels)


def _draw_distances(ax: Axes, fit: Fit, points: Points, labels: int) -> None:
    marks.draw_rows(ax, points, "order", "cooks_d")
    if large := (points.extremes["cooks_d"] > LARGE_COOKS_D).any():
        ax.axhline(LARGE_COOKS_D, color=GREY, linewidth=1, linestyle=":", gid="large")
    figure.label(ax, ORDER.label, "Cook's distance")
    ORDER.mark(ax, points.sample["order"])
    moves = "A row above the dotted line moves the fit a good deal."
    figure.note(ax, moves if large else f"Every distance is below {LARGE_COOKS_D}.")
    marks.label_extremes(ax, fit._model.output, points, "order", "cooks_d", "cooks_d", labels)
