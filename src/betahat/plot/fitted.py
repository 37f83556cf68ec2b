"""The data, with the fitted line and its bands."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from betahat.errors import BetahatError, check_choice, check_level, option
from betahat.model import Fit, Residuals
from betahat.model.predict import Predictor
from betahat.model.prediction_weights import NewWeights
from betahat.plot import figure, marks
from betahat.plot.figure import COLOURS, GREY, INK, MARKERS, RED, Target
from betahat.plot.number_format import figures, percent
from betahat.plot.points import MOST_POINTS, Points, Quantities, check_fit, collect, row_uniforms
from betahat.plot.predictions import (
    FittedLine,
    Roles,
    band_weights,
    choose_roles,
    fitted_lines,
    measure,
    predictor,
    weights_follow,
)
from betahat.plot.predictors import PredictorSample, name_of

BANDS = {
    "both": ("confidence", "prediction"),
    "confidence": ("confidence",),
    "prediction": ("prediction",),
    "none": (),
}
_MOST_NAMED = 2 * len(COLOURS)  # lines that colours and dashes can tell apart
_MOST_LINES = 500
_MOST_BANDED = 60  # levels along the x axis, beyond which their intervals would merge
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

    With other predictors held, this is a partial residual plot, like that of R's `visreg`.

    Parameters
    ----------
    fit : Fit
        What `lm` returned.
    x : str, optional
        The predictor along the x axis; by default the first numeric one. A factor gets its fitted means.
    by : str or False, optional
        The factor that gets a line for each level; by default one is chosen. `False` draws one line.
    at : mapping, optional
        Where to hold other predictors, in place of their medians and commonest levels.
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
    check_fit(fit)
    check_level(level)
    check_choice("bands", bands, (None, *BANDS))
    check_choice("residuals", residuals, (False, True, "line"))
    check_choice("adjust", adjust, (False, True))
    if not isinstance(at, Mapping | None):
        raise BetahatError(
            f'{option("at")} must map predictors to values, as in {{"sex": "male"}}, not be {at!r}.'
        )
    predictors = PredictorSample(fit)
    roles = choose_roles(predictors, x, by, at or {})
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
    adjust = adjust and bool(roles.held)
    points = _points(fit, roles, adjust)
    drawn = fitted_lines(predictors, roles, points, limits)
    if adjust and not _any_line(roles, drawn):  # as when a held column is a multiple of x
        adjust, points = False, _points(fit, roles, False)

    (ax,) = figure.panels(ax)
    _draw_rows(ax, roles, points)
    entries: list[tuple[Any, str]] = []
    for curve in drawn:
        handle = (_draw_means if roles.x.levels else _draw_curve)(ax, roles, curve, bool(points.grids))
        if roles.by and _count(roles) <= _MOST_NAMED:
            entries.append((handle, f"{roles.by.label} = {roles.by.levels[curve.group]}"))
        elif not roles.by:
            name = "Fitted mean" if roles.x.levels else "Least squares"
            entries.append((handle, name + (f", RSS {figures(fit.rss)}" if line is not None else "")))
    if line is not None:
        entries.append(_draw_by_hand(ax, roles, points, line, residuals == "line"))
    if residuals is True:
        rows = points.sample
        _draw_segments(ax, rows["x"], rows["y"], rows["residual"], GREY)
    figure.label(ax, roles.x.label, name_of(fit._model.design.terms.response) + ", adjusted" * adjust)
    roles.x.mark(ax, points.sample["x"])
    figure.legend(ax, entries + [_band_entry(roles, kind, level, bool(points.grids)) for kind in kinds])
    remarks = [*_on_rows(roles, points, adjust), *_on_lines(fit, roles, drawn, kinds, new_weights)]
    figure.note(ax, *remarks, marks.density_note(points))
    return figure.figure_of(ax)


def _check_extras(fit: Fit, roles: Roles, residuals: bool | str, line: Any) -> None:
    if residuals and fit.n > MOST_POINTS:
        raise BetahatError(
            f"Residuals are drawn as segments for up to {MOST_POINTS:,} rows, and this fit has {fit.n:,}. "
            "Plot them with plot.residuals."
        )
    if roles.by and _count(roles) > _MOST_LINES:
        raise BetahatError(
            f"{roles.by.label} has {_count(roles):,} levels, past the limit of {_MOST_LINES} lines. "
            "Hold it at one level instead."
        )
    if line is None:
        if residuals == "line":
            raise BetahatError(
                f"{option('residuals', 'line')} needs a line, as in {option('line', (2, 0.5))}."
            )
    elif np.shape(line) != (2,) or not all(
        isinstance(b, Real) and math.isfinite(b) for b in np.asarray(line)
    ):
        raise BetahatError(
            f"{option('line')} must be an intercept and a slope, as in (2, 0.5), not {line!r}."
        )
    elif roles.x.levels:
        raise BetahatError(f"A line needs numbers along the x axis, and {roles.x.label} is a factor.")


def _count(roles: Roles) -> int:
    return len(roles.by.levels) if roles.by else 1


def _usual_bands(fit: Fit, roles: Roles) -> str:
    if _count(roles) > len(COLOURS) or len(roles.x.levels) > _MOST_BANDED:
        return "none"
    # Rows whose weights depend on more than the picture shows would not scatter as any one band says.
    return "both" if _count(roles) <= 3 and weights_follow(fit, roles) else "confidence"


def _points(fit: Fit, roles: Roles, adjust: bool) -> Points:
    return collect(fit, partial(_measure, roles, predictor(fit) if adjust else None), [("x", "y")])


def _any_line(roles: Roles, drawn: list[FittedLine]) -> bool:
    least = 1 if roles.x.levels else 2
    return any(len(np.unique(curve.x[np.isfinite(curve.y)])) >= least for curve in drawn)


def _measure(roles: Roles, adjuster: Predictor | None, rows: Residuals) -> Quantities:
    found = measure(roles, adjuster, rows)
    if roles.x.levels:
        jitter = (row_uniforms(rows.chunk.rows) - 0.5) * 0.45 / _count(roles)
        found["x"] = found["x"] + _dodge(roles, found.get("group", 0)) + jitter
    return found


def _dodge(roles: Roles, group: Any) -> Any:
    return (group - (_count(roles) - 1) / 2) * 0.8 / _count(roles)


def _colour(roles: Roles, group: int, dense: bool) -> str:
    if 1 < _count(roles) <= _MOST_NAMED:
        return COLOURS[group % len(COLOURS)]
    return RED if dense or roles.x.levels or roles.by else figure.BLUE


def _draw_rows(ax: Axes, roles: Roles, points: Points) -> None:
    if points.grids or not 1 < _count(roles) <= _MOST_NAMED:
        marks.draw_rows(ax, points, "x", "y")
        return
    rows = points.sample
    for group in range(_count(roles)):
        own, marker = rows["group"] == group, MARKERS[group % len(MARKERS)]
        marks.dots(ax, rows["x"][own], rows["y"][own], points.n, _colour(roles, group, False), marker)


def _draw_curve(ax: Axes, roles: Roles, curve: FittedLine, dense: bool) -> Line2D:
    colour, named = _colour(roles, curve.group, dense), _count(roles) <= _MOST_NAMED
    halo = marks.HALO if dense and named else None
    for kind, (lower, upper) in curve.bands.items():
        if kind == "confidence":
            ax.fill_between(curve.x, lower, upper, color=colour, alpha=0.22, linewidth=0, gid=kind)
        else:
            dotted: dict[str, Any] = {"linewidth": 1.1, "linestyle": _DOTTED, "path_effects": halo}
            ax.plot(curve.x, lower, curve.x, upper, color=colour, gid=kind, **dotted)
    style: dict[str, Any] = {"color": colour, "linewidth": 2 if named else 0.7, "alpha": 1 if named else 0.6}
    style["linestyle"] = "--" if named and curve.group >= len(COLOURS) else "-"
    ax.plot(curve.x, curve.y, gid="fit", path_effects=halo, **style)
    marker = MARKERS[curve.group % len(MARKERS)] if roles.by and not dense else ""
    return Line2D([], [], marker=marker, markersize=5, **style)


def _draw_means(ax: Axes, roles: Roles, curve: FittedLine, dense: bool) -> Line2D:
    colour, x = _colour(roles, curve.group, dense), curve.x + _dodge(roles, curve.group)
    size = 7 if len(x) * _count(roles) <= 30 else 3.5
    for kind, (lower, upper) in curve.bands.items():
        width = size / (2.5 if kind == "confidence" else 8)
        ax.vlines(x, lower, upper, colors=INK, linewidth=width, gid=kind, zorder=2)
    style: dict[str, Any] = {"color": colour, "marker": MARKERS[curve.group % len(MARKERS)], "linestyle": ""}
    return ax.plot(x, curve.y, markersize=size, markeredgecolor=INK, gid="fit", zorder=3, **style)[0]


def _band_entry(roles: Roles, kind: str, level: float, dense: bool) -> tuple[Any, str]:
    name, colour = f"{percent(level)} {kind}", GREY if roles.by else _colour(roles, 0, dense)
    if roles.x.levels:
        return Line2D([], [], color=INK, linewidth=2.8 if kind == "confidence" else 0.9), name
    if kind == "confidence":
        return Patch(color=colour, alpha=0.22, linewidth=0), name
    return Line2D([], [], color=colour, linewidth=1.1, linestyle=_DOTTED), name


def _draw_by_hand(
    ax: Axes, roles: Roles, points: Points, line: Sequence[float], segments: bool
) -> tuple[Any, str]:
    intercept, slope = np.asarray(line, np.float64)
    # The axis counts date-times in days, but the model, and so the line, counts them in seconds.
    along, ends, rows = "column" if roles.x.time else "x", points.extremes, points.sample
    places = [np.nanargmin(ends["x"]), np.nanargmax(ends["x"])]
    colour = INK if roles.by or points.grids else RED
    heights = intercept + slope * ends[along][places]
    (handle,) = ax.plot(ends["x"][places], heights, color=colour, linewidth=1.8, linestyle="--", gid="line")
    misses = rows["y"] - intercept - slope * rows[along]
    if segments:
        _draw_segments(ax, rows["x"], rows["y"], misses, colour)
    rss = np.sum(rows.get("weight", 1.0) * misses * misses)
    partial_sum = points.grids or np.isnan(misses).any()
    return handle, "By hand" + ("" if partial_sum else f", RSS {figures(float(rss))}")


def _draw_segments(ax: Axes, x: Any, y: Any, residuals: Any, colour: str) -> None:
    width = 1.0 if len(x) <= 100 else 0.5
    ax.vlines(x, y - residuals, y, colors=colour, linewidth=width, alpha=0.7, zorder=0.9, gid="residuals")


def _on_rows(roles: Roles, points: Points, adjust: bool) -> list[str]:
    if not adjust:
        return [roles.holding(), "The rows are as observed, so they need not follow the fit."] * bool(
            roles.held
        )
    remarks = [roles.holding(), "Each row is moved there, and keeps its residual."]
    if np.isnan(points.sample["y"]).any():
        remarks.append("Rows at which the fit then has no value are left out.")
    return remarks


def _on_lines(
    fit: Fit, roles: Roles, drawn: list[FittedLine], kinds: tuple[str, ...], weights: NewWeights
) -> list[str]:
    remarks, weighted = [], fit._model.design.model_terms.weights is not None or weights != 1.0
    if roles.by and _count(roles) > _MOST_NAMED:
        remarks.append(f"One line for each of the {_count(roles)} levels of {roles.by.label}.")
    if "prediction" in kinds and weighted:
        weight = figures(weights) if isinstance(weights, float) else weights.text
        remarks.append(f"Prediction limits are for a row of weight {weight}.")
    if "prediction" in kinds and fit._model.covariance.robust:
        remarks.append(
            f"Prediction limits assume {'that the weights are right' if weighted else 'a constant variance'}."
        )
    if any(np.isnan(curve.y).any() for curve in drawn):
        remarks.append("What the fit cannot estimate is left out.")
    return remarks
