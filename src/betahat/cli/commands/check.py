"""`betahat check`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, order_option
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "check",
    cls=Command,
    epilog=examples('betahat check "body_mass_g ~ flipper_length_mm + species" example:penguins'),
)
@fitted_model
@click.option(
    "--alpha", type=float, default=0.05, show_default=True, help="The level at which a test rejects."
)
@order_option
@prints_result
def command(fit: "Fit", alpha: float, order: str | None) -> Result:
    """Test the four assumptions, and offer remedies.

    They are linearity, independence, constant variance and normal errors. Below them come the most
    influential rows and any strongly collinear terms.
    """
    return replace(betahat.check(fit, alpha, order=order), shell=True)
