"""The axis of a prediction error."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from betahat.plot.number_format import figures


def log_if_steep(ax: Axes, least: float, most: float) -> str:
    """The first few terms often remove most of the error, which would flatten the part that decides the
    choice. Returns the words that then say so."""
    if not 0 < 4 * least < most:
        return ""
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < 300 * least else (1,)))
    ax.yaxis.set_minor_formatter(NullFormatter())
    ax.yaxis.set_major_formatter(lambda value, place: figures(value))
    return ", on a log scale"
