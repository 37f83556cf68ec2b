"""The profile likelihood of the Box-Cox power."""

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from betahat.diagnostics import boxcox as diagnostics
from betahat.errors import BetahatError
from betahat.model import Fit
from betahat.plot import figure
from betahat.plot.figure import BLUE, RED, Target
from betahat.plot.number_format import alike, figures
from betahat.tables.numbers import percent


def boxcox(result: diagnostics.BoxCox | Fit, *, ax: Target = None) -> Figure:
    """The likelihood of each power of the response, with the best one's interval, as R's `MASS::boxcox`.

    Parameters
    ----------
    result : BoxCox or Fit
        What `boxcox` returned, or a fit to give it.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> bh.plot.boxcox(fit).axes[0].get_xlabel()
    'Power of body_mass_g'
    """
    if isinstance(result, Fit):
        result = diagnostics.boxcox(result)
    if not isinstance(result, diagnostics.BoxCox):
        raise BetahatError(f"This needs a fit, or what boxcox() returns, not {type(result).__name__}.")
    if result.conf_low == result.conf_high:
        raise BetahatError(f"The power {figures(result.power)} fits exactly, so there is no curve to draw.")
    table, cutoff = result.table, special.chdtri(1, 1 - result.level)
    near = np.asarray(table["statistic"]) <= 1.001 * (cutoff + diagnostics.BEYOND)
    powers, heights = np.asarray(table["power"])[near], np.asarray(table["statistic"])[near] / -2
    (ax,) = figure.panels(ax)
    ax.plot(powers, heights, color=BLUE, linewidth=1.8, gid="profile")
    band = ax.axvspan(result.conf_low, result.conf_high, color=BLUE, alpha=0.12, linewidth=0, gid="interval")
    ax.axhline(-cutoff / 2, **figure.GUIDE)
    (best,) = ax.plot(result.power, 0, "o", color=RED, zorder=3, gid="best")
    ax.ticklabel_format(axis="x", useOffset=False)
    power, low, high = alike((result.power, result.conf_low, result.conf_high), np.ptp(powers) / 4, 2)
    entries = [(best, f"Best power, {power}"), (band, f"{percent(result.level)} interval, {low} to {high}")]
    if (usual := powers == result.rounded).any():
        (mark,) = ax.plot(powers[usual], heights[usual], "s", color=figure.INK, markersize=5, gid="rounded")
        entries.append((mark, f"The {diagnostics.TRANSFORMS[float(powers[usual][0])].name}"))
    figure.label(ax, f"Power of {result.response}", "Log likelihood, less its maximum")
    figure.note(ax, "The power 1 leaves the response as it is, 0.5 is its square root, and 0 its log.")
    figure.legend(ax, entries)
    return figure.figure_of(ax)
