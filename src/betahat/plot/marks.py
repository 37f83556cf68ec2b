"""Rows on a pair of axes: as dots or as density, with a smoother, and with the extreme ones named."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.patches import Patch
from matplotlib.patheffects import AbstractPathEffect, withStroke
from numpy.lib.stride_tricks import sliding_window_view

from betahat.arrays import Floats
from betahat.data import Output
from betahat.diagnostics.row_labels import row_label
from betahat.plot.figure import GREY, GUIDE, RED, SKY, room
from betahat.plot.lowess import lowess
from betahat.plot.points import DensityGrid, Points
from betahat.plot.text import line_height, text_width, wrap_text

SLATE = "#46617a"
HALO: list[AbstractPathEffect] = [withStroke(linewidth=3.6, foreground="white", alpha=0.8)]
"""Sets a line off from the density under it."""
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.75, "pad": 0.6}
_SHADES = LinearSegmentedColormap.from_list("density", ["#b4c3d1", "#7f97ad", "#3d566e"])
_MOST_VECTORS = 1500  # more dots than this make an SVG or PDF file slow to open


def draw_rows(ax: Axes, points: Points, x: str, y: str) -> None:
    if points.grids:
        _density(ax, points.grids[x, y])
    else:
        dots(ax, points.sample[x], points.sample[y], points.n)


def dots(ax: Axes, x: Floats, y: Floats, crowd: int, colour: str = SLATE, marker: str = "o") -> None:
    """The more rows there are in the `crowd`, the smaller and fainter each is."""
    size = float(np.interp(np.log10(max(crowd, 1)), [1.3, 2.5, 4.3], [30, 15, 6]))
    alpha = float(np.interp(np.log10(max(crowd, 1)), [1.3, 2.5, 4.3], [0.9, 0.6, 0.4]))
    rasterized = crowd > _MOST_VECTORS
    ax.scatter(
        x, y, size, colour, marker=marker, alpha=alpha, linewidths=0, rasterized=rasterized, gid="rows"
    )


def _density(ax: Axes, grid: DensityGrid) -> None:
    # A thinly filled or isolated cell would be lost as a pixel, so it is drawn as the row that lies there.
    filled = grid.counts > 0
    neighbours = sliding_window_view(np.pad(filled, 1), (3, 3)).sum(axis=(2, 3)) - 1
    apart = filled & ((grid.counts == 1) | (neighbours < 2))
    norm = LogNorm(1, max(grid.counts.max(), 2))
    shades = np.ma.masked_equal(grid.counts, 0)
    left, right, bottom, top = grid.extent
    edges = np.linspace(left, right, shades.shape[1] + 1), np.linspace(bottom, top, shades.shape[0] + 1)
    ax.pcolormesh(*edges, shades, cmap=_SHADES, norm=norm, rasterized=True, gid="density", zorder=0.8)
    ax.use_sticky_edges = False
    # The lonelier a row, the darker and larger it is.
    loneliness = 1 - neighbours[apart].clip(0, 5) / 5
    sizes, colours = 5 + 5 * loneliness, _SHADES(0.8 * loneliness)
    ax.scatter(
        grid.x[apart], grid.y[apart], sizes, colours, linewidths=0, rasterized=True, gid="rows", zorder=0.9
    )


def density_note(points: Points) -> str:
    return f"Darker shades hold more of the {points.n:,} rows." if points.grids else ""


def smoother(ax: Axes, points: Points, x: str, y: str) -> None:
    curve = lowess(points.sample[x], points.sample[y])
    ax.plot(*curve, color=RED, linewidth=1.6, gid="smoother", path_effects=HALO if points.grids else None)


def segments(ax: Axes, x: Floats, y: Floats, residuals: Floats, colour: str) -> None:
    width = 1.0 if len(x) <= 100 else 0.5
    ax.vlines(x, y - residuals, y, colors=colour, linewidth=width, alpha=0.7, zorder=0.9, gid="residuals")


def histogram(ax: Axes, values: Floats, left: float, right: float) -> tuple[Patch, str]:
    """On the scale of a density. Returns a patch for the legend, and a sentence on any values left out."""
    counts, edges = np.histogram(values, int(np.clip(np.sqrt(len(values)), 5, 45)), (left, right))
    ax.stairs(counts / np.diff(edges) / len(values), edges, fill=True, color=SKY, alpha=0.7, gid="histogram")
    beyond = len(values) - int(counts.sum())
    remark = f"{beyond:,} {'lies' if beyond == 1 else 'lie'} beyond the axis." * bool(beyond)
    return Patch(color=SKY, alpha=0.7, linewidth=0), remark


def zero_line(ax: Axes) -> None:
    ax.axhline(0, **GUIDE)


def label_extremes(ax: Axes, table: Output, points: Points, x: str, y: str, by: str, count: int) -> None:
    """Labels the rows whose `by` is largest in size. Call it last, since it needs the axes' limits."""
    rows = points.extremes
    sizes = np.where(np.isfinite(rows[x]) & np.isfinite(rows[y]), np.nan_to_num(np.abs(rows[by])), 0)
    chosen = [place for place in np.argsort(-sizes, kind="stable")[:count] if sizes[place] > 0]
    names = [row_label(table, int(row)) for row in rows["row"][chosen]]
    label_rows(ax, points, x, y, zip(names, np.column_stack([rows[x], rows[y]])[chosen], strict=True))


def label_rows(ax: Axes, points: Points, x: str, y: str, labels: Iterable[tuple[str, Floats]]) -> None:
    """Each label is a text and its point. The first get the clearest places."""
    rows = points.extremes
    limits, space = np.array([ax.get_xlim(), ax.get_ylim()]), np.array(room(ax))
    corner, scale = limits[:, 0], space / np.diff(limits)[:, 0]
    obstacles = (np.concatenate([np.column_stack([rows[x], rows[y]]), _along_lines(ax)]) - corner) * scale
    taken: list[tuple[Floats, Floats]] = []
    for name, point in labels:
        spot = (point - corner) * scale
        text, properties = wrap_text(name, 110, "x-small")
        half = np.array([text_width(text, "x-small"), line_height("x-small") * (text.count("\n") + 1)]) / 2
        offset = _clearest(spot, half, obstacles, taken, space)
        taken.append((spot + offset, half))
        far = (np.abs(offset) - half).max() > 8
        leader = (
            {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2} if far else None
        )
        ax.annotate(
            text,
            tuple(point),
            tuple(offset),
            textcoords="offset points",
            arrowprops=leader,
            ha="center",
            va="center",
            gid="row name",
            in_layout=False,
            bbox=_BACKING if points.grids else None,
            **properties,
        )


def _along_lines(ax: Axes) -> Floats:
    """Points strung closely along the lines drawn so far."""
    strung = [np.empty((0, 2))]
    for line in ax.lines:
        corners = np.asarray(line.get_xydata())
        if len(corners) > 1 and line.get_transform() == ax.transData:
            steps, places = np.linspace(0, len(corners) - 1, 300), np.arange(len(corners))
            strung.append(np.column_stack([np.interp(steps, places, side) for side in corners.T]))
    return np.concatenate(strung)


def _clearest(
    spot: Floats, half: Floats, spots: Floats, taken: list[tuple[Floats, Floats]], space: Floats
) -> Floats:
    """The offset, in points, that keeps a label inside the axes and off other labels, and covers least."""
    directions = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
    offsets = np.concatenate([directions * (half + gap) for gap in (3.5, 13, 24, 36)])
    centres = spot + offsets
    cost = np.repeat([0.0, 2.5, 5.0, 7.5], len(directions))
    cost += 1e4 * ((centres < half) | (centres > space - half)).any(axis=1)
    cost += (np.abs(centres[:, None] - spots) < half + 2).all(axis=2).sum(axis=1).clip(0, 10)
    for centre, other in taken:
        cost += 1e3 * (np.abs(centres - centre) < half + other + (3, 1)).all(axis=1)
    best: Floats = offsets[cost.argmin()]
    return best
