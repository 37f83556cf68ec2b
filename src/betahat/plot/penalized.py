"""A penalised fit along its path: the coefficients, and the cross-validated error."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from betahat.arrays import Floats
from betahat.errors import BetahatError, counted, option
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.penalized_model import PenalizedModel
from betahat.plot import figure
from betahat.plot.error_axis import log_if_steep
from betahat.plot.figure import BLUE, COLOURS, GREY, INK, RED, LegendEntries, Target
from betahat.plot.number_format import figures
from betahat.plot.predictors import name_of

_NAMED = 6  # columns, each with its own colour
_MOST_BARS = 30  # standard errors, past which they are a band
_COUNTS = 7  # of the columns kept, along the top


def path(result: PenalizedFit, *, ax: Target = None) -> Figure:
    """Each coefficient as the penalty or the number of components varies, as R's `plot(glmnet)` draws it.

    Coefficients are per standard deviation of their columns, so that they compare. The largest are named.

    Parameters
    ----------
    result : PenalizedFit
        What `lasso`, `ridge`, `pcr` or `pls` returned.
    ax : Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> bh.plot.path(bh.lasso("body_mass_g ~ .", "example:penguins")).axes[0].get_xlabel()
    'Penalty'
    """
    model = _with_path(result)
    x, first = model.path.values, int(model.design.terms.intercept)
    coef = (model.coefficients(model.path) * model.deviations).T[first:]
    chosen = (model.coefficients(model.chosen)[0] * model.deviations)[first:]
    order = np.lexsort((-np.abs(coef).max(axis=1), -np.abs(chosen)))
    order = order[coef[order].any(axis=1)]
    [axes], entries = figure.panels(ax), []
    axes.axhline(0, color=GREY, linewidth=0.8)
    for at, colour in zip(order[:_NAMED], COLOURS, strict=False):
        (line,) = axes.plot(x, coef[at], color=colour, linewidth=1.8, gid="named", zorder=2.2)
        entries.append((line, model.design.layout.names[first + at]))
    more: LegendEntries = []
    if len(rest := order[_NAMED:]):
        lines = [np.column_stack([x, coef[at]]) for at in rest]
        others = LineCollection(lines, colors="#AAAAAA", linewidths=0.8, gid="others")
        axes.add_collection(others)
        more = [(others, counted(len(rest), "other"))]
    marks = _along(axes, model, f"Coefficient × SD, in units of {name_of(model.design.terms.response)}")
    figure.legend(axes, [*entries, *more, *marks])
    return figure.figure_of(axes)


def validation(result: PenalizedFit, *, ax: Target = None) -> Figure:
    """The cross-validated error along the path, as R's `plot(cv.glmnet)` and `validationplot` draw it.

    Parameters
    ----------
    result : PenalizedFit
        What `lasso`, `ridge`, `pcr` or `pls` returned.
    ax : Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> bh.plot.validation(bh.pls("body_mass_g ~ .", "example:penguins")).axes[0].get_xlabel()
    'Number of components'
    """
    model = _with_path(result)
    assert model.validation is not None
    x, (*_, least_squares) = model.path.values, model.validation.mse
    error, margin = model.validation.mse[:-1], model.validation.se[:-1]
    [axes], few = figure.panels(ax), len(x) <= _MOST_BARS
    (line,) = axes.plot(x, error, "o-" if few else "-", color=BLUE, markersize=4, linewidth=1.8, gid="error")
    if few:
        axes.vlines(x, error - margin, error + margin, BLUE, linewidth=1, gid="standard errors")
    else:
        axes.fill_between(
            x, error - margin, error + margin, color=BLUE, alpha=0.15, lw=0, gid="standard errors"
        )
    entries, shown = [(line, "Cross-validated ± 1 SE")], least_squares <= 1.5 * error.max()
    if shown:
        entries.append(
            (axes.axhline(least_squares, color=RED, linewidth=1.2, gid="least squares"), "Least squares")
        )
    scale = log_if_steep(axes, (error - margin).min(), error.max())
    marks = _along(axes, model, f"MSE of {name_of(model.design.terms.response)}{scale}")
    if not shown and np.isfinite(least_squares):
        figure.note(axes, f"Least squares is off the scale, at {figures(least_squares)}.")
    figure.legend(axes, [*entries, *marks])
    return figure.figure_of(axes)


def _with_path(result: PenalizedFit) -> PenalizedModel:
    if not isinstance(result, PenalizedFit):
        raise BetahatError("This needs the result of lasso(), ridge(), pcr() or pls().")
    model = result._model
    if len(model.path.values) < 2:
        raise BetahatError(
            f"One value of {option(model.method.parameter)} makes no path. Give a list, or leave it out."
        )
    return model


def _along(ax: Axes, model: PenalizedModel, quantity: str) -> LegendEntries:
    """Labels the axes, and marks the values that were chosen."""
    values, found, penalty = model.path.values, model.validation, model.method.parameter == "penalty"
    assert found is not None
    marks = [("Least error", values[found.best], "--"), ("One standard error", values[found.within_se], ":")]
    if (own := model.chosen.values.item()) not in (marks[0][1], marks[1][1]):
        marks.append(("As given", own, "-."))
    entries = [
        (ax.axvline(value, color=INK, linestyle=style, linewidth=1, gid=name), f"{name}: {figures(value, 3)}")
        for name, value, style in marks
    ]
    if penalty:
        _log_penalties(ax, values)
    else:
        ax.locator_params("x", integer=True)
    ax.autoscale_view()
    figure.label(ax, "Penalty" if penalty else "Number of components", quantity)
    if model.method.l1_ratio:
        at = np.unique(np.linspace(0, len(values) - 1, _COUNTS).round().astype(np.intp))
        top = ax.secondary_xaxis("top")
        top.set_xticks(values[at], map(str, model.nonzero(model.path)[at]))
        top.xaxis.set_minor_locator(NullLocator())
        top.tick_params(color=GREY, labelsize="small")
        top.spines["top"].set_visible(False)
        top.set_xlabel("Columns kept", fontsize="small")
    figure.title(ax, model.method.title)
    return entries


def _log_penalties(ax: Axes, values: Floats) -> None:
    positive = values[values > 0]
    if len(positive) == len(values):
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if values[0] < 150 * values[-1] else (1,)))
    else:  # with room for 0
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[-1])))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(lambda value, place: figures(value) if value < 1e6 else f"{value:.0e}")
