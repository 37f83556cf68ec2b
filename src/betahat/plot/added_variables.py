"""Added-variable plots, in which each coefficient is a slope."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from betahat.arrays import Floats
from betahat.errors import BetahatError, check_count
from betahat.model import Fit, Residuals
from betahat.model.arguments import check_fits
from betahat.plot import figure, marks
from betahat.plot.coefficient_intervals import named_coefficients
from betahat.plot.figure import RED, Target
from betahat.plot.number_format import figures
from betahat.plot.points import Quantities, collect
from betahat.plot.predictors import name_of

_MOST_PANELS = 48


def added_variable(
    fit: Fit, terms: str | Sequence[str] | None = None, *, labels: int = 2, ax: Target = None
) -> Figure:
    """For each coefficient, the response against its column, once the other columns are taken out of both.

    The least-squares slope of each panel is that coefficient. It equals R's `car::avPlots`.

    Parameters
    ----------
    fit : Fit
        What `lm` returned.
    terms : str or list of str, optional
        The terms or coefficients to show; by default all that are estimated, but the intercept.
    labels : int
        How many rows to label: those that pull hardest on the slope.
    ax : Axes or list of Axes, optional
        One for each coefficient; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> bh.plot.added_variable(fit, "sex").axes[0].get_title("left")
    'Slope 347.9'
    """
    check_fits("plot.added_variable", fit)
    check_count("labels", labels, 0)
    names = [name for name in named_coefficients([fit], terms, _MOST_PANELS) if not np.isnan(fit.coef[name])]
    if not names:
        raise BetahatError(
            "There is no estimated slope to draw: the terms are aliased, or the model has none."
        )
    # With C = (X'WX)⁻¹, what the other columns leave of column j is X·Cⱼ / Cⱼⱼ.
    model = fit._model
    loadings = model.solution.estimates()[1][[model.design.layout.names.index(name) for name in names]]
    lengths = np.hypot.reduce(loadings, axis=1, keepdims=True, initial=0.0)
    directions = model.solution.whitener() @ (loadings / lengths / lengths).T
    slopes = np.array([fit.coef[name] for name in names])
    pairs = [(f"x{place}", f"y{place}") for place in range(len(names))]
    points = collect(fit, partial(_remainders, directions, slopes), pairs, labels)

    columns = 2 if len(names) in (2, 4) else 3 if len(names) <= 9 else 4
    axes = figure.panels(ax, len(names), None if len(names) <= 2 else (3.6, 3.0), columns)
    for place, (panel, name, (x, y)) in enumerate(zip(axes, names, pairs, strict=True)):
        marks.draw_rows(panel, points, x, y)
        ends = np.array([points.extremes[x].min(), points.extremes[x].max()])
        panel.plot(ends, slopes[place] * ends, color=RED, linewidth=1.8, gid="fit")
        figure.label(panel, f"{name} | others", f"{name_of(model.design.terms.response)} | others")
        figure.title(panel, f"Slope {figures(slopes[place])}")
        marks.label_extremes(panel, model.output, points, x, y, f"pull{place}", labels)
    return figure.figure_of(axes[0])


def _remainders(directions: Floats, slopes: Floats, rows: Residuals) -> Quantities:
    found: Quantities = {}
    weighted = rows.residuals if rows.weights is None else rows.residuals * rows.weights
    for place, (x, slope) in enumerate(zip(rows.projection.block.times(directions), slopes, strict=True)):
        found |= {f"x{place}": x, f"y{place}": rows.residuals + slope * x, f"pull{place}": x * weighted}
    return found
