"""`betahat influence`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "influence",
    cls=Command,
    epilog=examples(
        'betahat influence "body_mass_g ~ flipper_length_mm" example:penguins',
        'betahat influence "body_mass_g ~ flipper_length_mm" example:penguins --dfbetas -o rows.csv',
    ),
)
@fitted_model
@click.option("--dfbetas", is_flag=True, help="Add how far each row moves each coefficient.")
@prints_result
def command(fit: "Fit", dfbetas: bool) -> Result:
    """Show the rows that move the fit most, and test for outliers.

    CSV and JSON hold every row.
    """
    return replace(betahat.influence(fit), with_dfbetas=dfbetas)
