"""Sampling variation: the refits of a simulation or a bootstrap."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from betahat.arrays import Floats
from betahat.errors import BetahatError, check_choice, check_count, option, suggest
from betahat.model.notes import on_few_clusters
from betahat.plot import figure, marks
from betahat.plot.figure import BLUE, INK, RED, LegendEntries, Target
from betahat.plot.number_format import figures
from betahat.plot.predictors import name_of
from betahat.plot.refitted_lines import lines_along, sample_points
from betahat.plot.roles import Roles
from betahat.plot.simulated_statistics import draw_f, draw_t, statistics
from betahat.resampling.bootstrap import Bootstrap
from betahat.resampling.simulation import Simulation
from betahat.tables.numbers import percent

_TOGETHER = ("lines", "histogram", "intervals")
_SIMULATED = ("sample", "t", "f")
_SAMPLES = 100
_NO_ERROR = "The data cannot give this coefficient a standard error."


def sampling(
    result: Simulation | Bootstrap,
    term: str | None = None,
    *,
    show: str | None = None,
    samples: int = _SAMPLES,
    index: int | None = None,
    ax: Target = None,
) -> Figure:
    """The refitted lines, one coefficient's histogram against theory, and its intervals.

    Parameters
    ----------
    result : Simulation or Bootstrap
        What `simulate` or `bootstrap` returned.
    term : str, optional
        The coefficient; by default the first after the intercept. The lines run along its predictor, with
        the others held at typical values.
    show : {"lines", "histogram", "intervals", "sample", "t", "f"}, optional
        Only one of the three panels or, for a simulation, another picture: one sample with the true and
        fitted lines, or the samples' t or overall F statistics over their density.
    samples : int
        How many of the first samples get a line and an interval. The histogram has them all.
    index : int, optional
        With `show="sample"`, which one, from 0, as in `result.sample(index)`; by default the first.
    ax : Axes or list of Axes, optional
        Three, or one with `show`; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + sex", "example:penguins")
    >>> run = bh.simulate(fit, reps=500, seed=1)
    >>> bh.plot.sampling(run, show="histogram").axes[0].get_title("left")
    'Estimates from 500 samples'
    >>> bh.plot.sampling(run, show="t").axes[0].get_title("left")
    't from 500 samples'
    """
    if not isinstance(result, Simulation | Bootstrap):
        raise BetahatError(
            f"This needs the result of simulate() or bootstrap(), not {type(result).__name__}."
        )
    check_choice("show", show, (None, *_TOGETHER, *_SIMULATED))
    check_count("samples", samples, 1)
    if index is not None and show != "sample":
        raise BetahatError(f"{option('index')} picks the sample for {option('show', 'sample')}. Add that.")
    if samples != _SAMPLES and show in _SIMULATED:
        raise BetahatError(
            f"{option('show', show)} has no lines or intervals. Leave out {option('samples')}."
        )
    if term is not None and show == "f":
        raise BetahatError(f"F is a test of all the slopes. Leave out {option('term')}.")
    column, shows = _column(result, term), _TOGETHER if show is None else (show,)
    if show in _SIMULATED:
        if not isinstance(result, Simulation):
            raise BetahatError(
                f"{option('show', show)} needs a true model, and so a simulation, not a bootstrap."
            )
        return (
            _one_sample(result, column, 0 if index is None else index, ax)
            if show == "sample"
            else _statistic(result, show, column, ax)
        )
    lines = _lines(result, column, samples) if "lines" in shows else None

    axes = figure.panels(ax, len(shows), None if show else (3.9, 3.7), columns=3)
    entries = []
    for panel, kind in zip(axes, shows, strict=True):
        if lines and kind == "lines":
            entries.append(_draw_lines(panel, result, *lines))
        elif kind == "histogram":
            entries.append(_draw_histogram(panel, result, column))
        elif isinstance(result, Simulation):
            entries.append(_draw_coverage(panel, result, column, samples))
        else:
            entries.append(_draw_bootstrap_intervals(panel, result, column))
    figure.legends(axes, entries)
    return figure.figure_of(axes[0])


def _column(result: Simulation | Bootstrap, term: str | None) -> int:
    drawn = [
        name for name, draws in zip(result.terms, result.estimates.T, strict=True) if np.isfinite(draws).any()
    ]
    if term is None and drawn:
        term = next((name for name in drawn if name != "(Intercept)"), drawn[0])
    if term not in drawn:
        raise BetahatError(
            f"There are no draws of a coefficient {term!r}. {suggest(str(term), drawn)}".strip()
        )
    return result.terms.index(term)


def _centre(result: Simulation | Bootstrap) -> tuple[Floats, str]:
    """The coefficients that the refits scatter around, and their name."""
    return (
        (np.array(result.truth), "Truth")
        if isinstance(result, Simulation)
        else (np.array(result.fit.coef), "Fit")
    )


def _noun(result: Simulation | Bootstrap) -> str:
    return "samples" if isinstance(result, Simulation) else "resamples"


def _lines(result: Simulation | Bootstrap, column: int, samples: int) -> tuple[Roles, Floats, Floats]:
    """The heights, along the coefficient's own predictor, of the central line and then of each refit's."""
    centre = _centre(result)[0]
    complete = np.flatnonzero(np.isfinite(result.estimates[:, np.isfinite(centre)]).all(axis=1))
    return lines_along(result.fit, column, np.vstack([centre, result.estimates[complete[:samples]]]))


def _one_sample(run: Simulation, column: int, index: int, target: Target) -> Figure:
    response = run._response(index)
    roles, x, (true, fitted) = lines_along(run.fit, column, np.vstack([run.truth, run.estimates[index]]))
    points = sample_points(run.fit, roles, response, run.estimates[index])
    (ax,) = figure.panels(target)
    marks.draw_rows(ax, points, "x", "y")
    style: dict[str, Any] = (
        {"marker": "_", "markersize": 40, "linestyle": "", "markeredgewidth": 2} if roles.x.levels else {}
    )
    (own,) = ax.plot(x, fitted, color=RED, linewidth=2, gid="fit", **style)
    (truth,) = ax.plot(x, true, color=INK, linewidth=1.4, gid="centre", **{"linestyle": "--", **style})
    figure.title(
        ax, f"Sample {index % run.reps:,}: R² = {run.r2[index]:z.3f}, RSE = {figures(run.rse[index], 3)}"
    )
    figure.label(
        ax, roles.x.label, name_of(run.fit._model.design.terms.response) + ", adjusted" * bool(roles.held)
    )
    roles.x.mark(ax, points.sample["x"])
    keys = [
        Line2D([], [], color=line.get_color(), linestyle="-" if style else line.get_linestyle())
        for line in (truth, own)
    ]
    figure.legend(ax, list(zip(keys, ("Truth", "Least squares"), strict=True)))
    figure.note(ax, roles.holding(), roles.moving(), marks.density_note(points))
    return figure.figure_of(ax)


def _statistic(run: Simulation, kind: str, column: int, target: Target) -> Figure:
    values = statistics(run, kind, column)
    (ax,) = figure.panels(target, size=(6.4, 3.8))
    figure.legend(ax, draw_t(ax, run, column, values) if kind == "t" else draw_f(ax, run, values))
    return figure.figure_of(ax)


def _draw_lines(
    ax: Axes, result: Simulation | Bootstrap, roles: Roles, x: Floats, heights: Floats
) -> LegendEntries:
    lines = [np.column_stack([x, y]) for y in heights[1:]]
    alpha = float(np.clip(15 / max(len(lines), 1), 0.03, 0.6))
    ax.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.8, alpha=alpha, gid="refits"))
    (centre,) = ax.plot(x, heights[0], color=INK, linewidth=1.4, linestyle="--", gid="centre")
    figure.title(ax, f"Fits to {len(lines):,} {_noun(result)}")
    figure.label(ax, roles.x.label, name_of(result.fit._model.design.terms.response))
    roles.x.mark(ax, x)
    figure.note(ax, roles.holding())
    return [(centre, _centre(result)[1]), (Line2D([], [], color=BLUE, alpha=0.6), "Refits")]


def _draw_histogram(ax: Axes, result: Simulation | Bootstrap, column: int) -> LegendEntries:
    draws = result.estimates[:, column][np.isfinite(result.estimates[:, column])]
    name, (centres, centre_name) = result.terms[column], _centre(result)
    centre, spread = (
        centres[column],
        (result.theory_se if isinstance(result, Simulation) else result.fit.se)[name],
    )
    # A few wild draws would otherwise squeeze the rest into one bar.
    lower, upper = np.quantile(draws, [0.25, 0.75])
    near = draws[np.abs(draws - (lower + upper) / 2) <= 8 * (upper - lower)] if upper > lower else draws
    margin = 0.0 if np.ptp(near) > 1e-12 * np.abs(near).max() else 0.01 * abs(near[0]) or 0.5
    left, right = near.min() - margin, near.max() + margin
    bars, beyond = marks.histogram(ax, draws, left, right)
    line = ax.axvline(centre, color=INK, linewidth=1.4, linestyle="--", gid="centre")
    entries = [(line, centre_name), (bars, "Estimates")]
    if spread > 0:
        x = np.linspace(min(left, centre - 4 * spread), max(right, centre + 4 * spread), 301)
        normal = np.exp(-np.square((x - centre) / spread) / 2) / (spread * np.sqrt(2 * np.pi))
        entries.append((ax.plot(x, normal, color=INK, linewidth=1.4, gid="theory")[0], "Normal theory"))
    figure.title(ax, f"Estimates from {len(draws):,} {_noun(result)}")
    figure.label(ax, f"Coefficient of {name}", "Density")
    ax.locator_params("x", nbins=6)
    rounding = margin > 0 and len(near) == len(draws)
    sd = figures(0.0 if rounding else math.hypot(*(draws - draws.mean())) / math.sqrt(len(draws) - 1), 3)
    expected = "the fit has no standard error" if np.isnan(spread) else f"theory says {figures(spread, 3)}"
    figure.note(ax, f"Their SD is {sd}; {expected}.", beyond)
    return entries


def _draw_coverage(ax: Axes, result: Simulation, column: int, samples: int) -> LegendEntries:
    low, high = result.conf_low[:samples, column], result.conf_high[:samples, column]
    covered = result.covered[:samples, column]
    places, width = np.arange(1, len(low) + 1), float(np.clip(100 / len(low), 0.3, 2))
    line = ax.axvline(
        result.truth[result.terms[column]], color=INK, linewidth=1.4, linestyle="--", gid="centre"
    )
    ax.hlines(
        places[covered], low[covered], high[covered], BLUE, linewidth=width, alpha=0.6, gid="cover", zorder=1
    )
    ax.hlines(places[~covered], low[~covered], high[~covered], RED, linewidth=width * 1.7, gid="miss")
    ax.set_ylim(len(places) * 1.02 + 0.5, 0.5 - len(places) * 0.02)
    ax.locator_params("y", integer=True)
    ax.locator_params("x", nbins=6)
    defined = np.isfinite(result.std_errors[:, column])
    figure.title(
        ax,
        f"{covered.sum():,} of {defined[:samples].sum():,} intervals cover"
        if defined.any()
        else "No intervals",
    )
    figure.label(ax, f"{percent(result.level)} interval for {result.terms[column]}", "Sample")
    if not defined.any():
        figure.note(ax, _NO_ERROR)
        return [(line, "Truth")]
    figure.note(ax, f"Of all {defined.sum():,}, {result.covered[defined, column].mean():.1%} do.")
    return [(line, "Truth"), (Line2D([], [], color=RED, linewidth=2), "Interval that misses")]


def _draw_bootstrap_intervals(ax: Axes, result: Bootstrap, column: int) -> LegendEntries:
    """A bootstrap has no truth to cover, so its intervals are set beside the model's."""
    own, model = result.table, result.fit.tidy(result.level)
    kinds = {"Model": (model, "conf"), "Percentile": (own, "percentile"), "BCa": (own, "bca")}
    low, high = (
        [np.asarray(t[f"{stem}_{end}"])[column] for t, stem in kinds.values()] for end in ("low", "high")
    )
    ax.hlines(range(len(kinds)), low, high, [INK, BLUE, BLUE], linewidth=3, gid="intervals")
    line = ax.axvline(_centre(result)[0][column], color=INK, linewidth=1.4, linestyle="--", gid="centre")
    ax.set_yticks(range(len(kinds)), list(kinds))
    ax.set_ylim(len(kinds) - 0.4, -0.6)
    ax.locator_params("x", nbins=6)
    figure.title(ax, f"{percent(result.level)} intervals")
    figure.label(ax, f"Coefficient of {result.terms[column]}", "")
    figure.note(
        ax, _NO_ERROR if np.isnan(low[1]) else "", *on_few_clusters(result.units) if result.cluster else ()
    )
    return [(line, "Fit")]
