"""`betahat cor`."""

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
    "cor",
    cls=Command,
    epilog=examples('betahat cor "body_mass_g ~ flipper_length_mm + bill_length_mm" example:penguins'),
)
@fitted_model
@prints_result
def command(fit: "Fit") -> Result:
    """Correlate the response, the fitted values and the predictors."""
    return betahat.cor(fit)
