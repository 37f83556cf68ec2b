"""A simulation's t and F statistics, as histograms over the densities that theory gives them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy import special

from betahat.arrays import Floats
from betahat.errors import BetahatError
from betahat.plot import figure, marks
from betahat.plot.figure import GREY, INK, RED, LegendEntries
from betahat.plot.null_distribution import NullDistribution
from betahat.plot.number_format import figures
from betahat.resampling.simulation import Simulation
from betahat.tables.numbers import percent

_NEGLIGIBLE = 1e-6  # a noncentrality that is only rounding


def statistics(run: Simulation, kind: str, column: int) -> Floats:
    """Those that are defined."""
    values = run.t[:, column] if kind == "t" else run.f
    if not np.isfinite(values).any():
        subject = (
            f"{run.terms[column]} has no standard error" if kind == "t" else "The model has no overall F"
        )
        raise BetahatError(f"{subject} in any sample, so there is nothing to draw.")
    return values[np.isfinite(values)]


def draw_t(ax: Axes, run: Simulation, column: int, values: Floats) -> LegendEntries:
    null = NullDistribution((run.df,), None, "two-sided")
    critical, alpha = null.critical(1 - run.level), percent(round(1 - run.level, 12))
    end = min(max(float(np.quantile(np.abs(values), 0.998)), null.quantile(0.999)), 4 * null.quantile(0.975))
    end = max(end, 1.2 * critical, float(np.quantile(np.abs(values), 0.9)))
    entries, beyond = _histogram(ax, "t", values, -end, end)
    x = np.linspace(-end, end, 401)
    entries.append((ax.plot(x, null.density(x), color=INK, linewidth=1.4, gid="theory")[0], null.title))
    _mark(ax, -critical)
    entries.append((_mark(ax, critical), f"±t* = ±{figures(critical, 3)}"))
    figure.label(ax, f"t = (estimate − truth) / SE, for {run.terms[column]}", "Density")
    figure.note(ax, f"{np.mean(np.abs(values) > critical):.1%} lie beyond ±t*; theory says {alpha}.", beyond)
    return entries


def draw_f(ax: Axes, run: Simulation, values: Floats) -> LegendEntries:
    null = NullDistribution((run.fit.df_model, run.df), None, "greater")
    critical, central = null.critical(1 - run.level), run.noncentrality < _NEGLIGIBLE
    least, upper, most = np.quantile(values, [0.001, 0.9, 0.998]).tolist()
    # Far from 0, the central density would only squeeze the histogram.
    near = central or least < 3 * critical
    left, right = 0.0 if near else least, max(min(most, 3 * upper), 1.2 * critical)
    entries, beyond = _histogram(ax, "F", values, left, right)
    edges = np.linspace(left, right, 402)
    x, top = (edges[1:] + edges[:-1]) / 2, ax.get_ylim()[1]
    heights = null.density(x)
    if near:
        style: dict[str, Any] = {"color": INK} if central else {"color": GREY, "linestyle": "--"}
        (curve,) = ax.plot(x, heights, linewidth=1.4, gid="theory" if central else "null", **style)
        entries.append((curve, "Theory" if central else "F, if every slope were 0"))
        entries.append((_mark(ax, critical), f"F* = {figures(critical, 3)}"))
    if not central:
        heights = np.diff(special.ncfdtr(*null.df, run.noncentrality, edges)) / np.diff(edges)
        if np.isfinite(heights).any():
            (curve,) = ax.plot(x, heights, color=INK, linewidth=1.4, gid="theory")
            entries.append((curve, "F, for the true slopes"))
    ax.set_ylim(0, np.fmax(top, 1.05 * np.fmax.reduce(heights[10:])))  # the density may have a pole at 0
    figure.label(ax, f"Overall {null.title}", "Density")
    expected = f"theory says {percent(round(1 - run.level, 12))}" if central else "that is the test's power"
    figure.note(
        ax, f"{np.mean(values > critical):.1%} exceed F* = {figures(critical, 3)}; {expected}.", beyond
    )
    return entries


def _histogram(ax: Axes, name: str, values: Floats, left: float, right: float) -> tuple[list[Any], str]:
    """Returns its entry for the legend, and a sentence on any values that it leaves out."""
    entry, beyond = marks.histogram(ax, values, left, right)
    ax.set_xlim(left, right)
    figure.title(ax, f"{name} from {len(values):,} samples")
    return [(entry, f"Simulated {name}")], beyond


def _mark(ax: Axes, critical: float) -> Line2D:
    return ax.axvline(critical, color=RED, linewidth=1.2, linestyle=":", gid="critical")
