"""Coefficients with their intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from betahat.arrays import Floats
from betahat.errors import BetahatError, LimitError, check_level, suggest
from betahat.inference.compare_rows import coefficients_by_name
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.plot import figure
from betahat.plot.category_axis import CategoryAxis
from betahat.plot.figure import COLOURS, MARKERS, Target
from betahat.plot.number_format import alike
from betahat.plot.predictors import name_of
from betahat.tables.numbers import percent

_MOST_ROWS = 300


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
    check_fits("plot.coefficients", *fits)
    check_level(level)
    if names is not None and (isinstance(names, str) or len(names) != len(fits)):
        raise BetahatError(f"names must list one name for each of the {len(fits)} fits.")
    if not any(len(fit.coef) for fit in fits):
        raise BetahatError("The model has no coefficients to draw.")
    shown = named_coefficients(fits, terms, _MOST_ROWS) or ["(Intercept)"]
    categories, heights = CategoryAxis.for_intervals(shown, len(fits))

    (ax,) = figure.panels(ax, size=categories.inches)
    ax.axvline(0, **figure.GUIDE)
    entries = []
    for place, fit in enumerate(fits):
        handle = _draw_intervals(ax, fit, shown, heights[place], level, place)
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


def named_coefficients(fits: Sequence[Fit], terms: str | Sequence[str] | None, most: int) -> list[str]:
    """The coefficients that `terms` names, singly or by their term."""
    designs = [fit._model.design for fit in fits]
    known = coefficients_by_name(designs)
    for design in designs:  # a column may be named without its backticks
        for term, label in zip(design.terms.terms, design.terms.labels, strict=True):
            known.setdefault(":".join(map(name_of, term)), known[label])
    every = [name for design in designs for name in design.layout.names[design.terms.intercept :]]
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
