"""`betahat plot slopes`."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.grid_options import at_option, listed
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINES

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command("slopes", cls=Command, epilog=examples(f"betahat plot slopes {LINES} species -o slopes.png"))
@fitted_model
@click.argument("predictor", metavar="COLUMN")
@click.option("--along", metavar="COLUMN", help="The x axis. By default, the first that changes the slope.")
@click.option("--by", "within", metavar="COLUMN", help="Draw a line for each level of this factor.")
@at_option
@level_option()
@saves_figure
def command(fit: "Fit", within: str | None, at: dict[str, str] | None, **options: Any) -> None:
    """A predictor's slope along another, with its confidence band."""
    betahat.plot.slopes(fit, by=within, at=listed(fit, at), **options)
