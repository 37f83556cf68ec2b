"""Where a picture or a page goes. Unlike a table, it is sent to standard output only on request."""

import functools
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import click

from betahat.cli.options import Decorator, Run
from betahat.cli.output import opened
from betahat.errors import BetahatError

_FORMATS = ("png", "svg", "pdf")


def required_file(help: str) -> Decorator:
    file = click.Path(dir_okay=False, readable=False, allow_dash=True)
    return click.option(
        "-o", "--output", type=file, required=True, help=f"{help} For standard output, give -."
    )


def saves_figure(draw: Callable[..., Any]) -> Run:
    """Adds `-o`, `--format` and `--dpi` to a command that draws on its `ax`."""

    @required_file("The PNG, SVG or PDF file to write, whole or not at all.")
    @click.option(
        "--format",
        type=click.Choice(_FORMATS, case_sensitive=False),
        help="By default as the output file's suffix says.",
    )
    @click.option(
        "--dpi", type=click.IntRange(30, 600), default=150, show_default=True, help="Pixels to the inch."
    )
    @functools.wraps(draw)
    def command(output: str, format: str | None, dpi: int, **options: Any) -> None:
        from betahat.plot.figure import PlotFigure

        format = format or PurePath(output).suffix.lower().removeprefix(".")
        if format not in _FORMATS:
            raise BetahatError(
                f"Cannot tell a format from {output!r}. End it in .png, .svg or .pdf, or give --format."
            )
        with opened(output) as file:
            figure = PlotFigure()
            draw(ax=figure, **options)
            file.write(figure.picture(format, dpi))

    return command
