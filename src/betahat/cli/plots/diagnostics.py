"""`betahat plot diagnostics`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE, labels_option


@click.command(
    "diagnostics", cls=Command, epilog=examples(f"betahat plot diagnostics {LINE} -o diagnostics.pdf")
)
@fitted_model
@labels_option(3)
@saves_figure
def command(**options: Any) -> None:
    """R's four diagnostic panels."""
    betahat.plot.diagnostics(**options)
