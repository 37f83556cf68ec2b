"""Figures and axes, and the labels, notes and legends around them. Nothing here touches `rcParams`."""

import io
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import matplotlib
import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from betahat.errors import BetahatError
from betahat.plot.text import line_height, text_width, wrap_text

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness, without their yellow.
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
GREY, INK = "#777777", "#222222"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, "#444444")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": (0, (4, 3)), "zorder": 1}
"""The style of a line to judge by, such as that at 0."""

WHOLE, PANEL = (6.4, 4.4), (4.4, 3.4)
"""The inches of a plot on its own, and of one among several."""


class PlotFigure(Figure):
    """A figure that a plot may size and lay out. One that is made directly is unknown to pyplot."""

    panel: tuple[float, float] | None = None
    """The inches of each panel, in place of the plot's own choice."""

    def picture(self, format: str, dpi: float = 150) -> bytes:
        """The contents of a PNG, SVG or PDF file. The same figure always gives the same bytes."""
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
        file = io.BytesIO()
        with matplotlib.rc_context({"svg.hashsalt": "betahat"}):
            self.savefig(file, format=format, dpi=dpi, metadata=undated)
        return file.getvalue()

    def _repr_mimebundle_(self, **options: Any) -> None:
        # A notebook shows a cell's value, and then every open figure: the same picture twice.
        if "inline" in matplotlib.get_backend():
            from matplotlib import pyplot

            pyplot.close(self)


class _SpacedLocator(MaxNLocator):
    """Ticks for an x axis, thinned where their labels would touch. Matplotlib counts only their number."""

    def __call__(self) -> Any:
        ticks = np.asarray(super().__call__())
        axis: Any = self.axis
        if len(ticks) < 3:
            return ticks
        step = ticks[1] - ticks[0]
        low, high = sorted(axis.get_view_interval())
        apart = step / (high - low) * room(axis.axes)[0]
        longest = max(map(len, axis.get_major_formatter().format_ticks(ticks)))
        every = math.ceil((longest + 0.6) * 0.5 * line_height("small") / apart)  # a digit is half a line wide
        ticks = ticks[(low - step / 1e6 <= ticks) & (ticks <= high + step / 1e6)]
        roundest = ticks[np.round(ticks / step) % every == 0]
        return roundest if len(roundest) > 1 else ticks[::every]


def standard_style() -> AbstractContextManager[None]:
    """Matplotlib's defaults for the length of a block, whatever style the caller has set."""
    return style.context("default")


LegendEntries: TypeAlias = Sequence[tuple[Artist, str]]
"""What a legend explains, and its words for each."""

Target: TypeAlias = Axes | Sequence[Axes] | np.ndarray[Any, Any] | PlotFigure | None
"""Where to draw: the caller's axes, one for each panel, or a blank figure. None is a new pyplot figure."""


def panels(
    target: Target, count: int = 1, size: tuple[float, float] | None = None, columns: int = 2
) -> list[Axes]:
    """Call it once the numbers are ready, so that a refusal leaves no empty figure behind."""
    if target is not None and not isinstance(target, PlotFigure):
        given = list(np.ravel(np.array(target, object)))
        if len(given) != count or not all(isinstance(ax, Axes) for ax in given):
            wanted = "one matplotlib Axes" if count == 1 else f"{count} matplotlib Axes, one for each panel"
            raise BetahatError(f"ax must be {wanted}. Leave it out to get a new figure.")
        return given
    if target is None:
        from matplotlib import pyplot

        figure: Any = pyplot.figure(FigureClass=PlotFigure)
    else:
        figure = target
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    width, height = figure.panel or size or (WHOLE if count == 1 else PANEL)
    figure.set_size_inches(width * columns, height * rows)
    figure.set_layout_engine("constrained", w_pad=0.08, h_pad=0.08)
    grid = figure.add_gridspec(rows, columns)
    made = [figure.add_subplot(grid[place]) for place in range(count)]
    for ax in made:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GREY)
        ax.tick_params(color=GREY, labelsize="small")
        for axis in (ax.xaxis, ax.yaxis):
            axis.get_offset_text().set_fontsize("small")
        ax.xaxis.set_major_locator(_SpacedLocator())
        ax.locator_params(nbins=7, steps=[1, 2, 5, 10])
    return made


def figure_of(ax: Axes) -> Figure:
    figure: Figure = ax.figure.figure  # the root, even from within a subfigure
    return figure


def room(ax: Axes) -> tuple[float, float]:
    """About how wide and tall the axes will be, in points."""
    scale = 72 / figure_of(ax).dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def label(ax: Axes, x: str, y: str, narrowed: float = 0) -> None:
    """`narrowed` is the points of width that wide tick labels will take."""
    width, height = room(ax)
    lines, properties = wrap_text(x, width - narrowed)
    ax.set_xlabel(lines, **properties)
    lines, properties = wrap_text(y, height * 0.95)
    ax.set_ylabel(lines, **properties)
    if (spec := ax.get_subplotspec()) is not None:
        _lengthen(ax, ax.get_xlabel().count("\n") * line_height() / spec.get_gridspec().ncols)


def title(ax: Axes, text: str) -> None:
    lines, properties = wrap_text(text, room(ax)[0], 11)
    ax.set_title(lines, loc="left", **properties)


def note(ax: Axes, *sentences: str) -> None:
    """Small print under the x label."""
    if text := " ".join(filter(None, sentences)):
        lines, properties = wrap_text(text, room(ax)[0], "small")
        ax.annotate(
            lines,
            (0.5, 0),
            (0, -5),
            ax.xaxis.label,
            "offset points",
            ha="center",
            va="top",
            alpha=0.7,
            **properties,
        )
        _lengthen(ax, (lines.count("\n") + 1) * line_height("small"))


def legend(ax: Axes, entries: LegendEntries) -> None:
    """Above the axes of our own figures, where it can hide nothing; in any other, wherever is emptiest."""
    if not entries:
        return
    outside = isinstance(ax.figure, PlotFigure) and not ax.figure.legends
    width = figure_of(ax).get_figwidth() * 72 - 24 if outside else room(ax)[0]
    handle = 3.3 * line_height("small")
    texts = [wrap_text(text, width - handle, "small") for _, text in entries]
    lengths = [text_width(lines, "small") + handle for lines, _ in texts]

    def fits(columns: int) -> bool:
        return sum(column.max() for column in np.array_split(lengths, columns)) <= width

    options: dict[str, Any] = {
        "fontsize": "small",
        "handlelength": 1.8,
        "columnspacing": 1.5,
        "handletextpad": 0.6,
    }
    # The labels are set afterwards, since matplotlib would skip one that starts with an underscore.
    handles, blanks = [artist for artist, _ in entries], [" "] * len(entries)
    if outside:
        most = max(filter(fits, range(1, len(entries) + 1)), default=1)
        rows = math.ceil(len(entries) / most)
        columns = next(filter(fits, range(math.ceil(len(entries) / rows), most)), most)
        box = ax.figure.legend(
            handles, blanks, loc="outside upper center", ncols=columns, frameon=False, **options
        )
        _lengthen(ax, (rows * 1.2 + sum(lines.count("\n") for lines, _ in texts)) * line_height("small"))
    else:
        box = ax.legend(handles, blanks, edgecolor="none", **options)
    for artist, (lines, properties) in zip(box.get_texts(), texts, strict=True):
        artist.set(text=lines, **properties)


def legends(axes: Sequence[Axes], entries: Sequence[LegendEntries]) -> None:
    """One legend for all the panels of our own figure, or else one in each."""
    if isinstance(axes[0].figure, PlotFigure):
        legend(axes[0], list({text: (artist, text) for own in entries for artist, text in own}.values()))
    else:
        for ax, own in zip(axes, entries, strict=True):
            legend(ax, own)


def name_ticks(ax: Axes, names: Sequence[str]) -> None:
    """Levels along the x axis, at 0, 1, 2, ...: level if they fit, or else upright, and then only some."""
    width = room(ax)[0]
    slot = width / len(names) - 6
    level = len(names) <= 12 and all(
        text_width(name, "small") <= slot * (3 if slot > 50 else 1) for name in names
    )
    places = range(0, len(names), 1 if level else math.ceil(len(names) * line_height("small") / width))
    texts = [wrap_text(names[place], slot if level else 130, "small") for place in places]
    if not level and (tallest := max(lines.count("\n") for lines, _ in texts) + 1) > 1:
        step = math.ceil(len(places) * tallest * line_height("small") / width)
        places, texts = places[::step], texts[::step]
    ax.set_xticks(places, [lines for lines, _ in texts], rotation=0 if level else 90)
    for artist, (_, properties) in zip(ax.get_xticklabels(), texts, strict=True):
        artist.set(**properties)
    ax.set_xlim(-0.6, len(names) - 0.4)
    if not level:
        _lengthen(ax, max(text_width(lines, "small") for lines, _ in texts))


def _lengthen(ax: Axes, points: float) -> None:
    """Makes room on our own figure, so that what surrounds the axes does not squeeze them."""
    if isinstance(ax.figure, PlotFigure):
        ax.figure.set_figheight(ax.figure.get_figheight() + points / 72)
