"""`betahat plot path`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.options import examples
from betahat.cli.penalties import any_method, fitted
from betahat.cli.pictures import saves_figure


@click.command(
    "path",
    cls=Command,
    epilog=examples('betahat plot path "body_mass_g ~ ." example:penguins --method ridge -o path.png'),
)
@any_method
@saves_figure
def command(ax: Any, **options: Any) -> None:
    """A penalised fit's coefficients, as the penalty or the components vary."""
    betahat.plot.path(fitted(**options), ax=ax)
