"""The data, with the fitted line and its bands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from betahat.errors import BetahatError, check_choice, check_level, listing, option
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.prediction_weights import NewWeights
from betahat.plot import figure, grouped_rows, marks
from betahat.plot.chosen_line import check_line, check_segments, draw_line
from betahat.plot.figure import COLOURS, GREY, INK, RED, Target
from betahat.plot.grouped_rows import MOST_NAMED
from betahat.plot.number_format import figures
from betahat.plot.points import Points, collect
from betahat.plot.predictions import FittedLine, band_weights, fitted_lines, predictor, weights_follow
from betahat.plot.predictors import PredictorSample, name_of
from betahat.plot.roles import Roles, choose_roles, without_explained
from betahat.tables.numbers import percent

BANDS = {
    "both": ("confidence", "prediction"),
    "confidence": ("confidence",),
    "prediction": ("prediction",),
    "none": (),
}
_MOST_LINES = 500
_MOST_BANDED = 60  # levels along the x axis, beyond which their intervals would merge
_TOUCHING = 0.012  # about a line's width, as a share of the y axis
_DOTTED = (0, (1.2, 1.8))


def fit(
    fit: Fit,
    x: str | None = None,
    *,
    by: str | Literal[False] | None = None,
    at: Mapping[str, Any] | None = None,
    bands: str | None = None,
    level: float = 0.95,
    weights: str | float | None = None,
    residuals: bool | Literal["line"] = False,
    line: Sequence[float] | None = None,
    adjust: bool = True,
    ax: Target = None,
) -> Figure:
    """The data against one predictor, with the fitted line or curve and its bands.

    With other predictors held, this is a partial residual plot, like that of R's `visreg`. Absorbed
    effects are held at their mean over the rows.

    Parameters
    ----------
    fit : Fit
        What `lm` returned.
    x : str, optional
        The predictor along the x axis; by default the first numeric one. A factor or a 0/1 column gets
        its fitted means.
    by : str or False, optional
        The factor, or 0/1 column, that gets a line for each level; by default one is chosen. `False`
        draws one line.
    at : mapping, optional
        Where to hold other predictors, in place of their medians and commonest levels. One column of
        numbers may have a list, as in `{"hp": [100, 200]}`, and then gets a line for each value.
    bands : {"both", "confidence", "prediction", "none"}, optional
        By default both. Confidence bands are drawn alone for more than three lines, or if the fit's
        weights do not follow from `x` and `by`, and none for more than seven lines.
    level : float
        That of the bands.
    weights : float or str, optional
        The precision weight of a new row, for the prediction band: a number, or an expression in the
        predictors. By default the fit's own weights are evaluated along the line.
    residuals : bool or "line"
        Draw each residual as a vertical segment; with `"line"`, those of the line chosen by hand.
    line : (float, float), optional
        The intercept and slope of a line chosen by hand.
    adjust : bool
        Move each row to where it would lie at the held values, keeping its residual. `False` draws the
        rows as observed.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    DataError
        If a prediction band is asked for, and its weights need a column that is not a predictor.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + bill_depth_mm", "example:penguins")
    >>> bh.plot.fit(fit, "bill_depth_mm").axes[0].get_ylabel()
    'body_mass_g, adjusted'
    >>> bh.plot.fit(fit, "bill_depth_mm", adjust=False).axes[0].get_ylabel()
    'body_mass_g'
    """
    check_fits("plot.fit", fit)
    check_level(level)
    check_choice("bands", bands, (None, *BANDS))
    check_choice("residuals", residuals, (False, True, "line"))
    check_choice("adjust", adjust, (False, True))
    fit, explained = without_explained(fit, [x, by, *(at if isinstance(at, Mapping) else ())])
    predictors = PredictorSample(fit)
    roles = choose_roles(predictors, x, by, at)
    if line is None:  # a line needs numbers, but otherwise a 0/1 column is two groups
        groups = (g for g in predictors.groupings() if g.numbers and g.label == roles.x.label)
        roles = replace(roles, x=next(groups, roles.x))
    _check_extras(fit, roles, residuals, line)
    kinds = BANDS[bands or (_usual_bands(fit, roles) if weights is None else "both")]
    if weights is not None and "prediction" not in kinds:
        raise BetahatError(
            f"{option('weights')} affect only a prediction band. Leave out either them or {option('bands')}."
        )
    kinds = kinds if fit.df_resid else ()
    new_weights = band_weights(fit, weights) if "prediction" in kinds else 1.0
    limits = {
        kind: predictor(fit, kind, level, new_weights if kind == "prediction" else 1.0) for kind in kinds
    }
    adjust = adjust and roles.moves_rows
    points = _points(fit, roles, adjust)
    drawn = fitted_lines(predictors, roles, points, limits)
    if adjust and not _any_line(roles, drawn):  # as when a held column is a multiple of x
        adjust, points = False, _points(fit, roles, False)

    (ax,) = figure.panels(ax)
    grouped_rows.draw(ax, roles, points)
    beneath = _lines_beneath(roles, drawn, points)
    entries: list[tuple[Any, str]] = []
    for curve, hidden in zip(drawn, beneath, strict=True):
        dense = bool(points.grids)
        handle = (
            _draw_means(ax, roles, curve, dense)
            if roles.x.levels
            else _draw_curve(ax, roles, curve, dense, hidden)
        )
        if roles.by and roles.groups <= MOST_NAMED:
            entries.append((handle, grouped_rows.name(roles.by, curve.group)))
        elif not roles.by:
            name = "Fitted mean" if roles.x.levels else "Least squares"
            entries.append((handle, name + (f", RSS {figures(fit.rss)}" if line is not None else "")))
    if line is not None:
        handle, score = draw_line(ax, roles, points, line, residuals == "line")
        entries.append((handle, "By hand" + score))
    if residuals is True:
        rows = points.sample
        marks.segments(ax, rows["x"], rows["y"], rows["residual"], GREY)
    figure.label(ax, roles.x.label, name_of(fit._model.design.terms.response) + ", adjusted" * adjust)
    roles.x.mark(ax, points.sample["x"])
    figure.legend(ax, entries + [_band_entry(roles, kind, level, bool(points.grids)) for kind in kinds])
    remarks = [*_on_rows(roles, points, adjust), *_on_lines(fit, roles, drawn, kinds, new_weights)]
    remarks.append(f"Aliased, and so left out: {listing(explained)}." * bool(explained))
    remarks.append("A line that nearly coincides with another is broken, to show both." * any(beneath))
    figure.note(ax, *remarks, marks.density_note(points))
    return figure.figure_of(ax)


def _check_extras(fit: Fit, roles: Roles, residuals: bool | str, line: Any) -> None:
    if residuals:
        check_segments(fit.n)
    if roles.by and roles.groups > _MOST_LINES:
        raise BetahatError(
            f"{roles.by.label} has {roles.groups:,} levels, past the limit of {_MOST_LINES} lines. "
            "Hold it at one instead."
        )
    if line is not None:
        check_line(roles, line)
    elif residuals == "line":
        raise BetahatError(f"{option('residuals', 'line')} needs a line, as in {option('line', (2, 0.5))}.")


def _lacks_confidence(fit: Fit, roles: Roles) -> bool:
    return bool(roles.absorbed) and fit._model.covariance.robust


def _usual_bands(fit: Fit, roles: Roles) -> str:
    if roles.groups > len(COLOURS) or len(roles.x.levels) > _MOST_BANDED or _lacks_confidence(fit, roles):
        return "none"
    # Rows whose weights depend on more than the picture shows would not scatter as any one band says.
    return "both" if roles.groups <= 3 and weights_follow(fit, roles) else "confidence"


def _points(fit: Fit, roles: Roles, adjust: bool) -> Points:
    return collect(fit, partial(grouped_rows.placed, roles, predictor(fit) if adjust else None), [("x", "y")])


def _any_line(roles: Roles, drawn: list[FittedLine]) -> bool:
    least = 1 if roles.x.levels else 2
    return any(len(np.unique(curve.x[np.isfinite(curve.y)])) >= least for curve in drawn)


def _colour(roles: Roles, group: int, dense: bool) -> str:
    if grouped_rows.are_coloured(roles):
        return grouped_rows.colour(group)
    return RED if dense or roles.x.levels or roles.by else figure.BLUE


def _lines_beneath(roles: Roles, drawn: list[FittedLine], points: Points) -> list[int]:
    """For each line, how many earlier ones it would hide for much of their length."""
    if roles.x.levels or not grouped_rows.are_coloured(roles):
        return [0] * len(drawn)
    heights = np.concatenate([points.extremes["y"], *(curve.y for curve in drawn)])
    near = _TOUCHING * (np.fmax.reduce(heights) - np.fmin.reduce(heights))

    def hides(upper: FittedLine, lower: FittedLine) -> bool:
        order = np.argsort(upper.x)
        over = np.interp(lower.x, upper.x[order], upper.y[order], np.nan, np.nan)
        return bool(np.mean(np.abs(over - lower.y) <= near) > 1 / 3)

    return [sum(hides(curve, other) for other in drawn[:place]) for place, curve in enumerate(drawn)]


def _draw_curve(ax: Axes, roles: Roles, curve: FittedLine, dense: bool, beneath: int) -> Line2D:
    colour, named = _colour(roles, curve.group, dense), roles.groups <= MOST_NAMED
    halo = marks.HALO if dense and named else None
    for kind, (lower, upper) in curve.bands.items():
        if kind == "confidence":
            ax.fill_between(curve.x, lower, upper, color=colour, alpha=0.22, linewidth=0, gid=kind)
        else:
            dotted: dict[str, Any] = {"linewidth": 1.1, "linestyle": _DOTTED, "path_effects": halo}
            ax.plot(curve.x, lower, curve.x, upper, color=colour, gid=kind, **dotted)
    style: dict[str, Any] = {"color": colour, "linewidth": 2 if named else 0.7, "alpha": 1 if named else 0.6}
    style["linestyle"] = "--" if named and curve.group >= len(COLOURS) else "-"
    if beneath:  # the dashes shorten, and differ in period, so that they cannot fill one another's gaps
        style["linestyle"] = (0, (3 / beneath, 2.5 + 0.3 * beneath))
    ax.plot(curve.x, curve.y, gid="fit", path_effects=halo, **style)
    marker = grouped_rows.marker(curve.group) if roles.by and not dense else ""
    return Line2D([], [], marker=marker, markersize=5, **style)


def _draw_means(ax: Axes, roles: Roles, curve: FittedLine, dense: bool) -> Line2D:
    colour, x = _colour(roles, curve.group, dense), curve.x + grouped_rows.dodge(roles, curve.group)
    size = 7 if len(x) * roles.groups <= 30 else 3.5
    for kind, (lower, upper) in curve.bands.items():
        width = size / (2.5 if kind == "confidence" else 8)
        ax.vlines(x, lower, upper, colors=INK, linewidth=width, gid=kind, zorder=2)
    style: dict[str, Any] = {"color": colour, "marker": grouped_rows.marker(curve.group), "linestyle": ""}
    return ax.plot(x, curve.y, markersize=size, markeredgecolor=INK, gid="fit", zorder=3, **style)[0]


def _band_entry(roles: Roles, kind: str, level: float, dense: bool) -> tuple[Any, str]:
    name, colour = f"{percent(level)} {kind}", GREY if roles.by else _colour(roles, 0, dense)
    if roles.x.levels:
        return Line2D([], [], color=INK, linewidth=2.8 if kind == "confidence" else 0.9), name
    if kind == "confidence":
        return Patch(color=colour, alpha=0.22, linewidth=0), name
    return Line2D([], [], color=colour, linewidth=1.1, linestyle=_DOTTED), name


def _on_rows(roles: Roles, points: Points, adjust: bool) -> list[str]:
    if not adjust:
        remarks = [
            roles.holding(),
            "The rows are as observed, so they need not follow the fit." * roles.moves_rows,
        ]
        if roles.by and roles.nearest and grouped_rows.are_coloured(roles) and not points.grids:
            remarks.append(f"Each has the colour of the nearest of these values of {roles.by.label}.")
        return remarks
    remarks = [roles.holding(), roles.moving()]
    if np.isnan(points.sample["y"]).any():
        remarks.append("Rows at which the fit then has no value are left out.")
    return remarks


def _on_lines(
    fit: Fit, roles: Roles, drawn: list[FittedLine], kinds: tuple[str, ...], weights: NewWeights
) -> list[str]:
    remarks, weighted = [], fit._model.design.model_terms.weights is not None or weights != 1.0
    if roles.by and roles.groups > MOST_NAMED:
        remarks.append(f"One line for each of the {roles.groups} levels of {roles.by.label}.")
    if "prediction" in kinds and weighted:
        weight = figures(weights) if isinstance(weights, float) else weights.text
        remarks.append(f"Prediction limits are for a row of weight {weight}.")
    if "prediction" in kinds and fit._model.covariance.robust:
        remarks.append(
            f"Prediction limits assume {'that the weights are right' if weighted else 'a constant variance'}."
        )
    if not kinds and _lacks_confidence(fit, roles):
        remarks.append("These standard errors give none for absorbed effects, and so no confidence band.")
    if any(np.isnan(curve.y).any() for curve in drawn):
        remarks.append("What the fit cannot estimate is left out.")
    return remarks
