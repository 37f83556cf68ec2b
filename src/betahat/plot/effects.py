"""Plots of adjusted means, of their pairwise differences, and of a slope along another predictor."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from betahat.arrays import Array, Floats, Indices
from betahat.design.values import floats
from betahat.errors import BetahatError, LimitError, counted, listing, option
from betahat.inference import slopes as inference
from betahat.inference.estimates import Estimates
from betahat.inference.mean_rows import parts_of
from betahat.inference.means import Means
from betahat.inference.pairs import Pairs
from betahat.inference.reference_grid import ReferenceGrid, like
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.plot import figure
from betahat.plot.category_axis import CategoryAxis
from betahat.plot.figure import COLOURS, MARKERS, Target
from betahat.plot.marks import zero_line
from betahat.plot.number_format import figures
from betahat.plot.predictors import AxisVariable
from betahat.tables.numbers import percent

_MOST_ROWS = 300
_STEPS = 81


def means(means: Means, *, ax: Target = None) -> Figure:
    """Adjusted means with their confidence intervals, in a colour for each level of `by`.

    Whether two intervals overlap is no test of a difference: `plot.pairs` shows those. It is like R's
    `emmeans::emmip` with `CIs = TRUE`.

    Parameters
    ----------
    means : Means
        From `betahat.means`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ species * sex", "example:penguins")
    >>> bh.plot.means(bh.means(fit, "species", by="sex")).axes[0].get_xlabel()
    'species'
    """
    if not isinstance(means, Means):
        raise BetahatError('This plot takes adjusted means, as in plot.means(means(fit, "group")).')
    series = _series(means, means.by)
    (ax,) = figure.panels(ax)
    entries = _draw_levels(ax, means, series, means.factors)
    figure.label(
        ax, " and ".join(means.factors), f"Mean of {means.response}, with {percent(means.level)} interval"
    )
    figure.note(ax, means.description, _on_missing(means))
    figure.legend(ax, entries)
    return figure.figure_of(ax)


def pairs(pairs: Pairs, *, ax: Target = None) -> Figure:
    """Pairwise differences with their intervals, as R draws those of `TukeyHSD`.

    A point is hollow if its interval includes 0.

    Parameters
    ----------
    pairs : Pairs
        From the `pairs` method of `betahat.means`.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> pairs = bh.means(bh.lm("body_mass_g ~ species", "example:penguins"), "species").pairs()
    >>> bh.plot.pairs(pairs).axes[0].get_yticklabels()[0].get_text()
    'Chinstrap - Adelie'
    """
    if not isinstance(pairs, Pairs):
        raise BetahatError('This plot takes differences, as in plot.pairs(means(fit, "group").pairs()).')
    series = _series(pairs, [name for name in pairs._keys if name != "contrast"])
    names = pairs._keys["contrast"][next(iter(series.values()))].tolist()
    if len(names) > _MOST_ROWS:
        raise LimitError(
            f"This plot has room for {_MOST_ROWS} pairs, not {len(names):,}. Choose some levels with "
            f"{option('at')}, or plot the means."
        )
    categories, heights = CategoryAxis.for_intervals(names, len(series))
    (ax,) = figure.panels(ax, size=categories.inches)
    ax.axvline(0, **figure.GUIDE)
    entries = []
    for place, (name, rows) in enumerate(series.items()):
        at, (estimate, low, high) = heights[place], _limits(pairs, rows)
        style: dict[str, Any] = {"color": COLOURS[place], "marker": MARKERS[place], "linestyle": ""}
        ax.hlines(at, low, high, COLOURS[place], linewidth=1.8, gid="intervals")
        clear = (low > 0) | (high < 0)
        (handle,) = ax.plot(estimate[clear], at[clear], markersize=5, gid="apart", **style)
        ax.plot(estimate[~clear], at[~clear], markersize=5, markerfacecolor="white", gid="alike", **style)
        entries.append((handle, name))
    categories.mark(ax)
    method = {"tukey": "Tukey ", "none": "unadjusted "}.get(pairs.adjust, "Bonferroni ")
    subject = f"Difference in {pairs.response}, with {percent(pairs.level)} {method}interval"
    figure.label(ax, subject, "", narrowed=categories.width * 0.6)
    figure.note(ax, "A point is hollow if its interval includes 0.", pairs.description, _on_missing(pairs))
    figure.legend(ax, entries if pairs.by else [])
    return figure.figure_of(ax)


def slopes(
    fit: Fit,
    predictor: str,
    along: str | None = None,
    *,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    ax: Target = None,
) -> Figure:
    """How a predictor's slope changes along another, or along itself, with its confidence band.

    It equals R's `marginaleffects::plot_slopes`, but averages over the rows as `betahat.slopes` does.

    Parameters
    ----------
    fit : Fit
        The model.
    predictor : str
        Whose slope to draw. For a factor, it is each level's difference from the baseline.
    along : str, optional
        The predictor on the x axis. By default it is the first with which the slope changes, numbers before
        factors.
    by : str, optional
        A factor, for a line at each of its levels.
    at : mapping, optional
        Values at which to hold other predictors. A list gives a line at each.
    level : float
        That of the band, at each place on its own.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm * bill_depth_mm", "example:penguins")
    >>> bh.plot.slopes(fit, "flipper_length_mm").axes[0].get_xlabel()
    'bill_depth_mm'
    """
    check_fits("plot.slopes", fit)
    grid = ReferenceGrid(fit._model)
    name, chosen = grid.find(None, predictor), grid.chosen(at)
    split = [] if by is None else [grid.lookup(by) or by]
    x = _natural_axis(grid, name, {*chosen, *split}) if along is None else grid.find("along", along)
    if x in split:
        raise BetahatError(f"Column {x!r} can be only one of {option('along')} and {option('by')}.")
    values, ends = dict(at or {}), fit._model.observed.ranges.get(x)
    swept = x not in chosen and ends is not None and grid.levels(x) is None
    if swept and ends:
        values[x] = np.unique(like(grid.design.times.get(x), np.linspace(*ends, _STEPS)))
    found = inference.slopes(fit, name, [x, *split], values, level)
    contrasts = list(dict.fromkeys(found._keys["contrast"].tolist()))
    key = x if x in found.by else f"{x}.1"
    series = _series(found, ["contrast"] * (len(contrasts) > 1) + [n for n in found.by if n != key])

    (ax,) = figure.panels(ax)
    zero_line(ax)
    entries = (
        _draw_bands(ax, found, series, x, values[x]) if swept else _draw_levels(ax, found, series, [key])
    )
    subject = f"Slope of {found.response} in {name}"
    if contrasts != ["slope"]:
        subject = f"Difference in {found.response} by {name}" + f" ({contrasts[0]})" * (len(contrasts) == 1)
    figure.label(ax, x, f"{subject}, with {percent(level)} interval")
    figure.note(ax, found.description, _on_missing(found))
    figure.legend(ax, entries)
    return figure.figure_of(ax)


def _natural_axis(grid: ReferenceGrid, name: str, taken: set[str]) -> str:
    target = inference.target_of(grid, parts_of(grid.design), name, None)
    linked = {column for part in target.parts for column in target.depends_on(part, grid.design)}
    if not (free := [column for column in grid.names if column in linked - taken]):
        raise BetahatError(
            f"The slope of {name} changes with no {'other ' * bool(linked)}predictor, so there is nothing to "
            f"draw it along. Get its value from slopes, or choose {option('along')}."
        )
    return min(free, key=lambda column: (grid.levels(column) is not None, column == name))


def _texts(values: Array) -> list[str]:
    return [value if isinstance(value, str) else figures(value, 6) for value in values.tolist()]


def _series(found: Estimates, names: Sequence[str]) -> dict[str, Indices]:
    """The rows of each colour, by what the legend calls it."""
    parts = [[text if n == "contrast" else f"{n} = {text}" for text in _texts(found._keys[n])] for n in names]
    rows: dict[str, list[int]] = {}
    for row in range(len(found._numbers["estimate"])):
        rows.setdefault(", ".join(part[row] for part in parts), []).append(row)
    if len(rows) > len(COLOURS):
        raise LimitError(
            f"This plot has {len(COLOURS)} colours, and would need {len(rows):,} for {listing(names)}. "
            f"Choose some levels with {option('at')}."
        )
    return {name: np.array(own) for name, own in rows.items()}


def _limits(found: Estimates, rows: Indices) -> list[Floats]:
    return [found._numbers[name][rows] for name in ("estimate", "conf_low", "conf_high")]


def _draw_levels(
    ax: Axes, found: Estimates, series: Mapping[str, Indices], columns: Sequence[str]
) -> list[tuple[Line2D, str]]:
    names = list(map(", ".join, zip(*(_texts(found._keys[column]) for column in columns), strict=True)))
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    entries, size = [], 1.0 if len(places) <= 30 else 0.5
    for place, (name, rows) in enumerate(series.items()):
        x = np.array([places[names[row]] for row in rows]) + 0.11 * (place - (len(series) - 1) / 2)
        estimate, low, high = _limits(found, rows)
        ax.vlines(x, low, high, COLOURS[place], linewidth=1.8 * size, gid="intervals")
        if len(series) > 1:  # lines that are not parallel show an interaction
            ax.plot(x, estimate, color=COLOURS[place], linewidth=0.8, alpha=0.5)
        marks = ax.plot(
            x, estimate, MARKERS[place], color=COLOURS[place], markersize=6 * size, gid="estimates"
        )
        entries += [(marks[0], name)] * bool(name)
    figure.name_ticks(ax, list(places))
    return entries


def _draw_bands(
    ax: Axes, found: Estimates, series: Mapping[str, Indices], name: str, x: Array
) -> list[tuple[Line2D, str]]:
    entries = []
    along = x / np.timedelta64(1, "s") if x.dtype.kind == "m" else x
    for place, (text, rows) in enumerate(series.items()):
        estimate, low, high = _limits(found, rows)
        ax.fill_between(along, low, high, color=COLOURS[place], alpha=0.15, linewidth=0, gid="band")
        (line,) = ax.plot(along, estimate, color=COLOURS[place], linewidth=1.8, gid="slope")
        entries += [(line, text)] * bool(text)
    AxisVariable(name, (name,), time="date" if x.dtype.kind == "M" else None).mark(ax, floats(x))
    return entries


def _on_missing(found: Estimates) -> str:
    count = int(np.isnan(found._numbers["estimate"]).sum())
    return f"The fit gives no estimate for {counted(count, 'point')}." if count else ""
