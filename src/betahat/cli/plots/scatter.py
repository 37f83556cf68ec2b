"""`betahat plot scatter`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import examples, subset_option
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE, line_option


@click.command(
    "scatter", cls=Command, epilog=examples(f"betahat plot scatter {LINE} --line=-4000,40 -o scatter.png")
)
@click.argument("formula")
@subset_option
@data_argument()
@line_option
@click.option("--residuals", is_flag=True, help="Draw the line's residuals as segments.")
@click.option("--label", metavar="COLUMN", help="Label the points with this column's values.")
@saves_figure
def command(**options: Any) -> None:
    """The points, and a line chosen by hand, with no fit."""
    betahat.plot.scatter(**options)
