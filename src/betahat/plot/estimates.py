"""Plots of coefficients: with their intervals, and as the slopes of added-variable plots."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from betahat.arrays import Floats
from betahat.errors import BetahatError, LimitError, check_count, check_level, suggest
from betahat.model import Fit, Residuals
from betahat.plot import figure, marks
from betahat.plot.category_axis import CategoryAxis
from betahat.plot.figure import COLOURS, GREY, MARKERS, RED, Target
from betahat.plot.number_format import alike, figures
from betahat.plot.points import Quantities, check_fit, collect
from betahat.plot.predictors import name_of
from betahat.tables.numbers import percent

_MOST_ROWS, _MOST_PANELS = 300, 48
_STRIDE = 9  # points between the fits in one row


def coefficients(
    *fits: Fit,
    terms: str | Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    level: float = 0.95,
    ax: Target = None,
) -> Figure:
    """Each estimate with its confidence interval, for one fit or several.

    Parameters
    ----------
    *fits : Fit
        From one to seven.
    terms : str or list of str, optional
        The terms or coefficients to show; by default all but the intercept.
    names : list of str, optional
        What the legend calls the fits; by default their formulas.
    level : float
        That of the intervals.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> [label.get_text() for label in bh.plot.coefficients(fit).axes[0].get_yticklabels()]
    ['flipper_length_mm', 'sexmale']
    """
    if not 1 <= len(fits) <= len(COLOURS):
        raise BetahatError(
            f"This plot takes from 1 to {len(COLOURS)} fits, as in coefficients(small, large)."
        )
    for fit in fits:
        check_fit(fit)
    check_level(level)
    if names is not None and (isinstance(names, str) or len(names) != len(fits)):
        raise BetahatError(f"names must list one name for each of the {len(fits)} fits.")
    if not any(len(fit.coef) for fit in fits):
        raise BetahatError("The model has no coefficients to draw.")
    shown = _chosen(fits, terms, _MOST_ROWS) or ["(Intercept)"]
    categories = CategoryAxis(shown, _STRIDE * len(fits) + (14 if len(shown) < 12 else 5))

    (ax,) = figure.panels(ax, size=categories.inches)
    ax.axvline(0, color=GREY, linewidth=0.9, linestyle=(0, (4, 3)), zorder=1)
    entries = []
    for place, fit in enumerate(fits):
        at = categories.middles + _STRIDE * (place - (len(fits) - 1) / 2)
        handle = _draw_intervals(ax, fit, shown, at, level, place)
        entries.append((handle, str(names[place]) if names else _described(fit, fits)))
    categories.mark(ax)
    responses = {name_of(fit._model.design.terms.response) for fit in fits}
    subject = f"Coefficient for {responses.pop()}" if len(responses) == 1 else "Coefficient"
    figure.label(ax, f"{subject}, with {percent(level)} interval", "", narrowed=categories.width * 0.6 + 50)
    figure.legend(ax, entries if len(fits) > 1 or names else [])
    return figure.figure_of(ax)


def _draw_intervals(ax: Axes, fit: Fit, shown: list[str], at: Floats, level: float, place: int) -> Line2D:
    table, rows = fit.tidy(level), {name: row for row, name in enumerate(fit.coef)}
    at, picked = at[[name in rows for name in shown]], [rows[name] for name in shown if name in rows]
    estimate, low, high = (np.asarray(table[c])[picked] for c in ("estimate", "conf_low", "conf_high"))
    colour = COLOURS[place]
    ax.hlines(at, low, high, colour, linewidth=1.8, gid="intervals")
    # The numbers too, since a coefficient in small units can look like 0 beside one in large units.
    for height, value, start, end in zip(at, estimate, low, high, strict=True):
        texts = alike((value, start, end), (end - start) / 4, 2)
        text = (
            "aliased" if np.isnan(value) else texts[0] if np.isnan(start) else "{} ({} to {})".format(*texts)
        )
        ax.text(
            1.02, height, text, transform=ax.get_yaxis_transform(), color=colour, va="center", size="x-small"
        )
    return ax.plot(estimate, at, MARKERS[place], color=colour, markersize=5, gid="estimates")[0]


def _described(fit: Fit, fits: Sequence[Fit]) -> str:
    if sum(other.formula == fit.formula for other in fits) == 1:
        return fit.formula
    return (
        f"Fit {fits.index(fit) + 1}: {fit.formula} ({fit._model.covariance.estimator.name}, {fit.n:,} rows)"
    )


def _chosen(fits: Sequence[Fit], terms: str | Sequence[str] | None, most: int) -> list[str]:
    """The coefficients that `terms` names, singly or by their term."""
    known: dict[str, list[str]] = {}
    every: list[str] = []
    for fit in fits:
        layout = fit._model.design.layout
        every += layout.names[fit._model.design.terms.intercept :]
        for term, label, span in zip(
            fit._model.design.terms.terms, fit._model.design.terms.labels, layout.spans, strict=True
        ):
            for name in {label, ":".join(map(name_of, term))}:
                known.setdefault(name, []).extend(layout.names[column] for column in span)
        for name in layout.names:
            known.setdefault(name, [name])
    if terms is not None:
        every = []
        for name in [terms] if isinstance(terms, str) else terms:
            if name not in known:
                raise BetahatError(f"There is no term or coefficient {name!r}. {suggest(str(name), known)}")
            every += known[name]
    if len(chosen := list(dict.fromkeys(every))) > most:
        raise LimitError(
            f"This plot has room for {most} coefficients, not {len(chosen):,}. Choose some terms."
        )
    return chosen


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
    check_fit(fit)
    check_count("labels", labels, 0)
    names = [name for name in _chosen([fit], terms, _MOST_PANELS) if not np.isnan(fit.coef[name])]
    if not names:
        raise BetahatError(
            "There is no estimated slope to draw: the terms are aliased, or the model has none."
        )
    # With C = (X'WX)⁻¹, what the other columns leave of column j is X·Cⱼ / Cⱼⱼ.
    loadings = fit._model.solution.estimates()[1][
        [fit._model.design.layout.names.index(name) for name in names]
    ]
    lengths = np.hypot.reduce(loadings, axis=1, keepdims=True, initial=0.0)
    directions = fit._model.solution.whitener() @ (loadings / lengths / lengths).T
    slopes = np.array([fit.coef[name] for name in names])
    pairs = [(f"x{place}", f"y{place}") for place in range(len(names))]
    points = collect(fit, partial(_remainders, directions, slopes), pairs, labels)

    columns = 2 if len(names) in (2, 4) else 3 if len(names) <= 9 else 4
    axes = figure.panels(ax, len(names), None if len(names) <= 2 else (3.6, 3.0), columns)
    for place, (panel, name, (x, y)) in enumerate(zip(axes, names, pairs, strict=True)):
        marks.draw_rows(panel, points, x, y)
        ends = np.array([points.extremes[x].min(), points.extremes[x].max()])
        panel.plot(ends, slopes[place] * ends, color=RED, linewidth=1.8, gid="fit")
        figure.label(panel, f"{name} | others", f"{name_of(fit._model.design.terms.response)} | others")
        figure.title(panel, f"Slope {figures(slopes[place])}")
        marks.label_extremes(panel, fit, points, x, y, f"pull{place}", labels)
    return figure.figure_of(axes[0])


def _remainders(directions: Floats, slopes: Floats, rows: Residuals) -> Quantities:
    found: Quantities = {}
    weighted = rows.residuals if rows.weights is None else rows.residuals * rows.weights
    for place, (x, slope) in enumerate(zip(rows.projection.block.times(directions), slopes, strict=True)):
        found |= {f"x{place}": x, f"y{place}": rows.residuals + slope * x, f"pull{place}": x * weighted}
    return found
