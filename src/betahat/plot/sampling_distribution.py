"""Sampling variation: the refits of a simulation or a bootstrap."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from betahat.arrays import Floats
from betahat.design.values import floats
from betahat.errors import BetahatError, check_choice, check_count, suggest
from betahat.model.notes import on_few_clusters
from betahat.parallel import numerics
from betahat.plot import figure
from betahat.plot.figure import BLUE, INK, RED, SKY, LegendEntries, Target
from betahat.plot.number_format import figures, percent
from betahat.plot.predictions import Roles, choose_roles, coder, defined_rows, sweep, take_rows
from betahat.plot.predictors import PredictorSample, name_of
from betahat.resampling.bootstrap import Bootstrap
from betahat.resampling.simulate import Simulation

SHOWS = ("lines", "histogram", "intervals")
_NO_ERROR = "The data cannot give this coefficient a standard error."


def sampling(
    result: Simulation | Bootstrap,
    term: str | None = None,
    *,
    show: str | None = None,
    samples: int = 100,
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
    show : {"lines", "histogram", "intervals"}, optional
        Only this panel.
    samples : int
        How many of the first samples get a line and an interval. The histogram has them all.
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
    """
    if not isinstance(result, Simulation | Bootstrap):
        raise BetahatError(
            f"This needs the result of simulate() or bootstrap(), not {type(result).__name__}."
        )
    check_choice("show", show, (None, *SHOWS))
    check_count("samples", samples, 1)
    column, shows = _column(result, term), SHOWS if show is None else (show,)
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
    fit, predictors = result.fit, PredictorSample(result.fit)
    own = {name for node, _ in fit._model.design.layout.parts[column] for name in node.columns()}
    usable = (a for a in predictors.axes() if own.intersection(a.columns) and predictors.can_sweep(a))
    roles = choose_roles(predictors, next((axis.label for axis in usable), None), False, {})
    numeric = roles.x.columns and not roles.x.levels
    x, batch = sweep(
        predictors,
        roles,
        floats(predictors.sample[roles.x.columns[0]]) if numeric else np.array([1.0, fit.n]),
    )
    centre = _centre(result)[0]
    complete = np.flatnonzero(np.isfinite(result.estimates[:, np.isfinite(centre)]).all(axis=1))
    coef = np.nan_to_num(np.vstack([centre, result.estimates[complete[:samples]]]))
    heights = np.full((len(coef), len(x)), np.nan)
    with numerics():
        rows = defined_rows(coder(fit), batch)
        for chunk in coder(fit).frame(take_rows(batch, rows)).chunks():
            padded = np.pad(coef.T, ((0, chunk.block.size - coef.shape[1]), (0, 0)))
            heights[:, rows[chunk.within]] = chunk.block.times(padded) + chunk.offset
            heights[:, rows[chunk.within][fit._model.solution.project(chunk.block).inestimable()]] = np.nan
    return roles, x, heights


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
    bins = int(np.clip(np.sqrt(len(near)), 5, 45))
    counts, edges = np.histogram(near, bins, (near.min() - margin, near.max() + margin))
    ax.stairs(counts / np.diff(edges) / len(draws), edges, fill=True, color=SKY, alpha=0.7, gid="histogram")
    line = ax.axvline(centre, color=INK, linewidth=1.4, linestyle="--", gid="centre")
    entries = [(line, centre_name), (Patch(color=SKY, alpha=0.7, linewidth=0), "Estimates")]
    if spread > 0:
        x = np.linspace(min(edges[0], centre - 4 * spread), max(edges[-1], centre + 4 * spread), 301)
        normal = np.exp(-np.square((x - centre) / spread) / 2) / (spread * np.sqrt(2 * np.pi))
        entries.append((ax.plot(x, normal, color=INK, linewidth=1.4, gid="theory")[0], "Normal theory"))
    figure.title(ax, f"Estimates from {len(draws):,} {_noun(result)}")
    figure.label(ax, f"Coefficient of {name}", "Density")
    ax.locator_params("x", nbins=6)
    rounding = margin > 0 and len(near) == len(draws)
    sd = figures(0.0 if rounding else math.hypot(*(draws - draws.mean())) / math.sqrt(len(draws) - 1), 3)
    beyond = f"{len(draws) - len(near):,} lie beyond the axis." * (len(near) < len(draws))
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
