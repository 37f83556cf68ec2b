"""`betahat boxcox`."""

from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "boxcox",
    cls=Command,
    epilog=examples('betahat boxcox "body_mass_g ~ flipper_length_mm" example:penguins'),
)
@fitted_model
@level_option()
@prints_result
def command(fit: "Fit", level: float) -> Result:
    """Find the power of the response that suits the model best.

    CSV and JSON hold the profile of the likelihood.
    """
    return betahat.boxcox(fit, level)
