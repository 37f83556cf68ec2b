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
from betahat.plot import canvas
from betahat.plot.canvas import BLUE, INK, RED, SKY, Entries, Target
from betahat.plot.curves import View, choose_view, coder, sweep
from betahat.plot.predictors import Predictors, name_of
from betahat.plot.wording import figures, percent
from betahat.resampling.bootstrap import Bootstrap
from betahat.resampling.simulation import Simulation

SHOWS = ("lines", "histogram", "intervals")


def sampling(
    result: Simulation | Bootstrap,
    term: str | None = None,
    *,
    show: str | None = None,
    samples: int = 100,
    ax: Target = None,
) -> Figure:
    """The cloud of refitted lines, one coefficient's histogram against theory, and its intervals.

    Args:
        result: What `simulate` or `bootstrap` returned.
        term: The coefficient; by default the first after the intercept.
        show: Only the `"lines"`, the `"histogram"` or the `"intervals"`.
        samples: How many of the first samples get a line and an interval. The histogram has them all.
        ax: Three axes, or one with `show`.
    """
    if not isinstance(result, Simulation | Bootstrap):
        raise BetahatError(
            f"This needs the result of simulate() or bootstrap(), not {type(result).__name__}."
        )
    check_choice("show", show, (None, *SHOWS))
    check_count("samples", samples, 1)
    column, shows = _column(result, term), SHOWS if show is None else (show,)
    lines = _lines(result, column, samples) if "lines" in shows else None

    axes = canvas.panels(ax, len(shows), None if show else (3.9, 3.7), columns=3)
    entries = []
    for panel, kind in zip(axes, shows, strict=True):
        if lines and kind == "lines":
            entries.append(_draw_lines(panel, result, *lines))
        elif kind == "histogram":
            entries.append(_draw_histogram(panel, result, column))
        elif isinstance(result, Simulation):
            entries.append(_draw_ladder(panel, result, column, samples))
        else:
            entries.append(_draw_rivals(panel, result, column))
    canvas.legends(axes, entries)
    return canvas.figure_of(axes[0])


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


def _lines(result: Simulation | Bootstrap, column: int, samples: int) -> tuple[View, Floats, Floats]:
    """The heights, along the coefficient's own predictor, of the central line and then of each refit's."""
    fit, predictors = result.fit, Predictors(result.fit)
    own = {name for node, _ in fit._model.design.layout.parts[column] for name in node.columns()}
    usable = (a for a in predictors.axes() if own.intersection(a.columns) and predictors.can_sweep(a))
    view = choose_view(predictors, next((axis.label for axis in usable), None), False, {})
    numeric = view.x.columns and not view.x.levels
    x, batch = sweep(
        predictors, view, floats(predictors.sample[view.x.columns[0]]) if numeric else np.array([1.0, fit.n])
    )
    centre = _centre(result)[0]
    complete = np.flatnonzero(np.isfinite(result.estimates[:, np.isfinite(centre)]).all(axis=1))
    coef = np.nan_to_num(np.vstack([centre, result.estimates[complete[:samples]]]))
    heights = np.full((len(coef), len(x)), np.nan)
    with np.errstate(all="ignore"):
        for chunk in coder(fit).frame(batch).chunks():
            padded = np.pad(coef.T, ((0, chunk.block.size - coef.shape[1]), (0, 0)))
            heights[:, chunk.within] = chunk.block.times(padded) + chunk.offset
            heights[
                :, np.arange(len(x))[chunk.within][fit._model.solution.project(chunk.block).inestimable()]
            ] = np.nan
    return view, x, heights


def _draw_lines(ax: Axes, result: Simulation | Bootstrap, view: View, x: Floats, heights: Floats) -> Entries:
    lines = [np.column_stack([x, y]) for y in heights[1:]]
    alpha = float(np.clip(15 / max(len(lines), 1), 0.03, 0.6))
    ax.add_collection(LineCollection(lines, colors=BLUE, linewidths=0.8, alpha=alpha, gid="refits"))
    (centre,) = ax.plot(x, heights[0], color=INK, linewidth=1.4, linestyle="--", gid="centre")
    canvas.title(ax, f"Fits to {len(lines):,} {_noun(result)}")
    canvas.label(ax, view.x.label, name_of(result.fit._model.design.terms.response))
    view.x.mark(ax, x)
    canvas.note(ax, view.holding())
    return [(centre, _centre(result)[1]), (Line2D([], [], color=BLUE, alpha=0.6), "Refits")]


def _draw_histogram(ax: Axes, result: Simulation | Bootstrap, column: int) -> Entries:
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
    canvas.title(ax, f"Estimates from {len(draws):,} {_noun(result)}")
    canvas.label(ax, f"Coefficient of {name}", "Density")
    ax.locator_params("x", nbins=6)
    sd = figures(
        math.hypot(*(draws - draws.mean())) / math.sqrt(len(draws) - 1) if len(draws) > 1 else np.nan, 3
    )
    beyond = f"{len(draws) - len(near):,} lie beyond the axis." * (len(near) < len(draws))
    canvas.note(ax, f"Their SD is {sd}; theory says {figures(spread, 3)}.", beyond)
    return entries


def _draw_ladder(ax: Axes, result: Simulation, column: int, samples: int) -> Entries:
    low, high = result.conf_low[:samples, column], result.conf_high[:samples, column]
    covered = result.covered[:samples, column]
    rungs, width = np.arange(1, len(low) + 1), float(np.clip(100 / len(low), 0.3, 2))
    line = ax.axvline(
        result.truth[result.terms[column]], color=INK, linewidth=1.4, linestyle="--", gid="centre"
    )
    ax.hlines(
        rungs[covered], low[covered], high[covered], BLUE, linewidth=width, alpha=0.6, gid="cover", zorder=1
    )
    ax.hlines(rungs[~covered], low[~covered], high[~covered], RED, linewidth=width * 1.7, gid="miss")
    ax.set_ylim(len(rungs) * 1.02 + 0.5, 0.5 - len(rungs) * 0.02)
    ax.locator_params("y", integer=True)
    ax.locator_params("x", nbins=6)
    canvas.title(ax, f"{covered.sum():,} of {len(rungs):,} intervals cover")
    canvas.label(ax, f"{percent(result.level)} interval for {result.terms[column]}", "Sample")
    canvas.note(ax, f"Of all {result.reps:,}, {result.covered[:, column].mean():.1%} do.")
    return [(line, "Truth"), (Line2D([], [], color=RED, linewidth=2), "Interval that misses")]


def _draw_rivals(ax: Axes, result: Bootstrap, column: int) -> Entries:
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
    canvas.title(ax, f"{percent(result.level)} intervals")
    canvas.label(ax, f"Coefficient of {result.terms[column]}", "")
    return [(line, "Fit")]
