"""`betahat plot added-variable`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINES, labels_option, terms_option


@click.command(
    "added-variable", cls=Command, epilog=examples(f"betahat plot added-variable {LINES} -o added.png")
)
@fitted_model
@terms_option
@labels_option(2)
@saves_figure
def command(terms: tuple[str, ...], **options: Any) -> None:
    """Each coefficient as the slope of its own scatter."""
    betahat.plot.added_variable(terms=terms or None, **options)
