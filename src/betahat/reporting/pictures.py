"""Plots as part of a page."""

import base64
from collections.abc import Callable
from typing import NamedTuple

from betahat.plot.figure import PlotFigure, standard_style

_DPI = 200  # of the dots and densities; everything else is drawn as vectors


class Picture(NamedTuple):
    source: str
    width: int
    height: int
    description: str
    caption: str


def picture(
    draw: Callable[[PlotFigure], object], inches: tuple[float, float], description: str, caption: str
) -> Picture:
    """An SVG image whose letters are outlines, so that it needs none of the reader's fonts."""
    with standard_style():
        sheet = PlotFigure()
        sheet.panel = inches
        draw(sheet)
        encoded = base64.b64encode(sheet.picture("svg", _DPI)).decode()
    width, height = (round(96 * side) for side in sheet.get_size_inches())
    return Picture(f"data:image/svg+xml;base64,{encoded}", width, height, description, caption)
