"""A search among models: its criterion, and its error on rows that it did not see."""

from itertools import compress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from betahat.errors import BetahatError, check_choice, option
from betahat.plot import figure
from betahat.plot.category_axis import CategoryAxis
from betahat.plot.error_axis import log_if_steep
from betahat.plot.figure import BLUE, GREY, RED, LegendEntries, Target
from betahat.plot.predictors import name_of
from betahat.selection.cv_result import CrossValidation, Curve
from betahat.selection.selection import Selection
from betahat.selection.stepwise import Steps

SHOWS = ("criterion", "error")
_CRITERIA = {
    "aic": "AIC",
    "bic": "BIC",
    "cp": "Cp",
    "adj_r2": "Adjusted R²",
    "r2": "R²",
    "rss": "RSS",
    "p_value": "p-value of the term moved",
}
_MOST_NAMED = 60  # steps


def selection(
    result: Selection | CrossValidation,
    *,
    criterion: str | None = None,
    show: str | None = None,
    ax: Target = None,
) -> Figure:
    """The criterion along a search and, if it was cross-validated, training against cross-validated MSE.

    Parameters
    ----------
    result : Selection or CrossValidation
        What `step` or `subsets` returned, or `cv` of that.
    criterion : {"aic", "bic", "adj_r2", "r2", "rss", "cp"}, optional
        What to draw in place of the search's own. `"cp"` is for subsets.
    show : {"criterion", "error"}, optional
        Only this panel.
    ax : Axes or list of Axes, optional
        One for each panel; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> search = bh.step("body_mass_g ~ .", "example:penguins", direction="forward", criterion="bic")
    >>> bh.plot.selection(search).axes[0].get_xlabel()
    'BIC'
    """
    check_choice("show", show, (None, *SHOWS))
    search, curve = (
        (result.selection, result.by_size) if isinstance(result, CrossValidation) else (result, None)
    )
    if not isinstance(search, Selection):
        raise BetahatError("This needs the result of step() or subsets(), or of cv() on one of those.")
    check_choice("criterion", criterion, (None, *(name for name in _CRITERIA if name in search.columns)))
    if show == "error" and curve is None:
        raise BetahatError("The error on unseen rows comes from cross-validation. Pass cv(selection).")
    if show == "error" and criterion is not None:
        raise BetahatError(f"The panel of errors has no criterion. Leave out {option('criterion')}.")
    shows = (show,) if show else SHOWS[: 1 + (curve is not None)]
    categories, (width, height) = None, figure.WHOLE if len(shows) == 1 else (4.8, 3.8)
    if "criterion" in shows and isinstance(search, Steps) and len(search.models) <= _MOST_NAMED:
        moves = zip(search.columns["action"], search.columns["term"], strict=True)
        categories = CategoryAxis([f"{action} {term}".strip() for action, term in moves], 15)
        width, height = (
            width + categories.width / 72 / 2 * (len(shows) > 1),
            max(categories.inches[1] + 0.3, height - 0.8 * (len(shows) == 1)),
        )

    axes = figure.panels(ax, len(shows), (width, height))
    entries = [
        _draw_errors(panel, search, curve)
        if curve and kind == "error"
        else _draw_criterion(panel, search, criterion or search.criterion, categories)
        for panel, kind in zip(axes, shows, strict=True)
    ]
    figure.legends(axes, entries)
    return figure.figure_of(axes[0])


def _ring(ax: Axes, x: float, y: float) -> tuple[Line2D, str]:
    (ring,) = ax.plot(
        x, y, "o", markersize=12, color=RED, markerfacecolor="none", markeredgewidth=1.8, gid="chosen"
    )
    return ring, "Chosen model"


def _draw_criterion(
    ax: Axes, search: Selection, criterion: str, categories: CategoryAxis | None
) -> LegendEntries:
    if criterion == "p":  # what ended the search: a threshold, or else adjusted R²
        criterion = "p_value" if isinstance(search, Steps) and search.rule.alpha else "adj_r2"
    values, along = np.asarray(search.columns[criterion]), "step" if isinstance(search, Steps) else "size"
    chosen = max(at for at, model in enumerate(search.models) if np.array_equal(model.terms, search.chosen))
    x, y = (values, categories.middles) if categories else (np.asarray(search.columns[along]), values)
    path, others = search.on_path, []
    (line,) = ax.plot(x[path], y[path], "o-", color=BLUE, markersize=5, linewidth=1.5, gid="criterion")
    if not path.all():
        (dots,) = ax.plot(
            x[~path], y[~path], "D", color=BLUE, markerfacecolor="white", markersize=5, gid="narrower"
        )
        others = [(line, "Least RSS of its size"), (dots, "Fewer coefficients")]
    ring = _ring(ax, x[chosen], y[chosen])
    ax.margins(0.07)
    ax.ticklabel_format(useOffset=False)
    if categories:
        categories.mark(ax)
        ax.locator_params("x", nbins=4)
        figure.label(ax, _CRITERIA[criterion], "")
    else:
        ax.locator_params("x", integer=True, min_n_ticks=1)
        figure.label(ax, "Step" if along == "step" else "Number of terms", _CRITERIA[criterion])
    figure.title(ax, search.method[0].upper() + search.method[1:])
    return [ring, *others]


def _draw_errors(ax: Axes, search: Selection, curve: Curve) -> LegendEntries:
    size, error, margin = curve.size, curve.cv_mse, curve.cv_se
    (training,) = ax.plot(
        size, curve.train_mse, "s--", color=GREY, markersize=4, linewidth=1.3, gid="training", zorder=2.1
    )
    (unseen,) = ax.plot(size, error, "o-", color=BLUE, markersize=5, linewidth=1.5, gid="cross-validated")
    ax.vlines(size, error - margin, error + margin, BLUE, linewidth=1, gid="standard errors")
    drawn = any(
        np.array_equal(model.terms, search.chosen) for model in compress(search.models, search.on_path)
    )
    rings = [_ring(ax, size[at], error[at]) for at in np.flatnonzero(size == len(search.terms)) if drawn]
    ax.margins(0.07)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    scale = log_if_steep(ax, np.nanmin([curve.train_mse, error - margin]), np.nanmax(error))
    figure.title(ax, f"Error of prediction{scale}")
    figure.label(ax, "Number of terms", f"MSE of {name_of(search.full._model.design.terms.response)}")
    return [*rings, (training, "Training"), (unseen, "Cross-validated ± 1 SE")]
