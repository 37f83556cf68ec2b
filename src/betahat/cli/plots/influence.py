"""`betahat plot influence`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE, labels_option


@click.command("influence", cls=Command, epilog=examples(f"betahat plot influence {LINE} -o influence.pdf"))
@fitted_model
@labels_option(3)
@saves_figure
def command(fit: Any, **options: Any) -> None:
    """Each row's residual, leverage and Cook's distance."""
    betahat.plot.influence(fit, **options)
