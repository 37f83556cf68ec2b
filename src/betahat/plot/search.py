"""A search among models: its criterion, and its error on rows that it did not see."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from betahat.errors import BetahatError, check_choice
from betahat.plot import canvas
from betahat.plot.canvas import BLUE, GREY, RED, Entries, Target
from betahat.plot.category_axis import CategoryAxis
from betahat.plot.predictors import name_of
from betahat.plot.wording import figures
from betahat.selection.selection import Selection
from betahat.selection.steps import Steps
from betahat.selection.validated import CrossValidation, Curve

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

    Args:
        result: What `step` or `subsets` returned, or `cv` of that.
        criterion: Draw `"aic"`, `"bic"`, `"adj_r2"`, `"r2"`, `"rss"` or, for subsets, `"cp"`, in place of the
            search's own.
        show: Only the `"criterion"` or the `"error"`.
        ax: One set of axes for each of those shown.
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
    shows = (show,) if show else SHOWS[: 1 + (curve is not None)]
    ladder, (width, height) = None, canvas.WHOLE if len(shows) == 1 else (4.8, 3.8)
    if "criterion" in shows and isinstance(search, Steps) and len(search.models) <= _MOST_NAMED:
        moves = zip(search.columns["action"], search.columns["term"], strict=True)
        ladder = CategoryAxis([f"{action} {term}".strip() for action, term in moves], 15)
        width, height = (
            width + ladder.width / 72 / 2 * (len(shows) > 1),
            max(ladder.inches[1] + 0.3, height - 0.8 * (len(shows) == 1)),
        )

    axes = canvas.panels(ax, len(shows), (width, height))
    entries = [
        _draw_errors(panel, search, curve)
        if curve and kind == "error"
        else _draw_criterion(panel, search, criterion or search.criterion, ladder)
        for panel, kind in zip(axes, shows, strict=True)
    ]
    canvas.legends(axes, entries)
    return canvas.figure_of(axes[0])


def _ring(ax: Axes, x: float, y: float) -> tuple[Line2D, str]:
    (ring,) = ax.plot(
        x, y, "o", markersize=12, color=RED, markerfacecolor="none", markeredgewidth=1.8, gid="chosen"
    )
    return ring, "Chosen model"


def _draw_criterion(ax: Axes, search: Selection, criterion: str, ladder: CategoryAxis | None) -> Entries:
    if criterion == "p":  # what ended the search: a threshold, or else adjusted R²
        criterion = "p_value" if isinstance(search, Steps) and search.rule.alpha else "adj_r2"
    values, along = np.asarray(search.columns[criterion]), "step" if isinstance(search, Steps) else "size"
    chosen = max(at for at, model in enumerate(search.models) if np.array_equal(model.terms, search.chosen))
    x, y = (values, ladder.middles) if ladder else (np.asarray(search.columns[along]), values)
    ax.plot(x, y, "o-", color=BLUE, markersize=5, linewidth=1.5, gid="criterion")
    ring = _ring(ax, x[chosen], y[chosen])
    ax.margins(0.07)
    ax.ticklabel_format(useOffset=False)
    if ladder:
        ladder.mark(ax)
        ax.locator_params("x", nbins=4)
        canvas.label(ax, _CRITERIA[criterion], "")
    else:
        ax.locator_params("x", integer=True, min_n_ticks=1)
        canvas.label(ax, "Step" if along == "step" else "Number of terms", _CRITERIA[criterion])
    canvas.title(ax, search.method[0].upper() + search.method[1:])
    return [ring]


def _draw_errors(ax: Axes, search: Selection, curve: Curve) -> Entries:
    size, error, margin = curve.size, curve.cv_mse, curve.cv_se
    (training,) = ax.plot(
        size, curve.train_mse, "s--", color=GREY, markersize=4, linewidth=1.3, gid="training", zorder=2.1
    )
    (unseen,) = ax.plot(size, error, "o-", color=BLUE, markersize=5, linewidth=1.5, gid="cross-validated")
    ax.vlines(size, error - margin, error + margin, BLUE, linewidth=1, gid="standard errors")
    rings = [_ring(ax, size[at], error[at]) for at in np.flatnonzero(size == len(search.terms))]
    ax.margins(0.07)
    ax.locator_params("x", integer=True, min_n_ticks=1)
    # The first few terms often remove most of the error, which would flatten the part that decides the size.
    least, most = np.nanmin([curve.train_mse, error - margin]), np.nanmax(error)
    if steep := 0 < 4 * least < most:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < 300 * least else (1,)))
        ax.yaxis.set_minor_formatter(NullFormatter())
        ax.yaxis.set_major_formatter(lambda value, place: figures(value))
    canvas.title(ax, f"Error of prediction{', on a log scale' if steep else ''}")
    canvas.label(ax, "Number of terms", f"MSE of {name_of(search.full._model.design.terms.response)}")
    return [*rings, (training, "Training"), (unseen, "Cross-validated ± 1 SE")]
