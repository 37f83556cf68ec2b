"""`betahat compare`."""

from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_models
from betahat.cli.options import examples, level_option
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "compare",
    cls=Command,
    epilog=examples(
        'betahat compare "body_mass_g ~ species" "body_mass_g ~ species + sex" example:penguins',
        'betahat compare "y ~ x" "y ~ x + z" data.csv --name Simple --name Adjusted -o table.tex',
    ),
)
@fitted_models
@click.option("--name", "names", multiple=True, metavar="TEXT", help="A model's heading. Give one for each.")
@click.option(
    "--beneath",
    type=click.Choice(["std_error", "statistic", "p_value", "interval"], case_sensitive=False),
    default="std_error",
    show_default=True,
    help="What to show under each estimate.",
)
@level_option()
@click.option(
    "--digits", type=click.IntRange(1, 17), default=4, show_default=True, help="Significant digits."
)
@click.option("--stars/--no-stars", default=True, help="Mark small p-values.")
@prints_result
def command(
    fits: "list[Fit]", names: tuple[str, ...], beneath: str, level: float, digits: int, stars: bool
) -> Result:
    """Set models side by side."""
    return betahat.compare(
        *fits, names=names or None, beneath=beneath, level=level, digits=digits, stars=stars
    )
