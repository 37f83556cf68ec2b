"""`betahat slopes`."""

from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.grid_options import at_option, by_option, listed
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "slopes",
    cls=Command,
    epilog=examples(
        'betahat slopes "body_mass_g ~ flipper_length_mm * species" example:penguins',
        'betahat slopes "wage ~ poly(exper, 2) * sex" wages.csv exper --by sex --at exper=5,20',
    ),
)
@fitted_model
@click.argument("predictors", nargs=-1, metavar="[COLUMN]...")
@by_option("Average within the rows at each value of this column.")
@at_option
@level_option()
@prints_result
def command(
    fit: "Fit", predictors: tuple[str, ...], within: tuple[str, ...], at: dict[str, str] | None, level: float
) -> Result:
    """Average slopes, through every curve and interaction.

    Each is the derivative in a COLUMN, averaged over the rows; or for a factor, each level's average
    difference from the baseline. With no COLUMN, every predictor has one.
    """
    return betahat.slopes(fit, predictors or None, within, listed(fit, at), level)
