"""`betahat plot boxcox`."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command("boxcox", cls=Command, epilog=examples(f"betahat plot boxcox {LINE} -o boxcox.png"))
@fitted_model
@level_option()
@saves_figure
def command(fit: "Fit", level: float, ax: Any) -> None:
    """The likelihood of each power of the response."""
    betahat.plot.boxcox(betahat.boxcox(fit, level), ax=ax)
