"""`betahat plot validation`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.options import examples
from betahat.cli.penalties import any_method, fitted
from betahat.cli.pictures import saves_figure


@click.command(
    "validation",
    cls=Command,
    epilog=examples(
        'betahat plot validation "body_mass_g ~ ." example:penguins --method ridge -o validation.png'
    ),
)
@any_method
@saves_figure
def command(ax: Any, **options: Any) -> None:
    """A penalised fit's cross-validated error along its path."""
    betahat.plot.validation(fitted(**options), ax=ax)
