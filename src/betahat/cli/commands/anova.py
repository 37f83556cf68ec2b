"""`betahat anova`."""

from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_models
from betahat.cli.options import examples
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "anova",
    cls=Command,
    epilog=examples(
        'betahat anova "body_mass_g ~ species * sex" example:penguins --type 2',
        'betahat anova "y ~ x" "y ~ poly(x, 3)" data.csv',
    ),
)
@fitted_models
@click.option(
    "--type",
    type=click.Choice([1, 2, 3]),
    help="Test each term after those before it (1, the default), after all that do not contain it (2), "
    "or after all the others (3).",
)
@prints_result
def command(fits: "list[Fit]", type: int | None) -> Result:
    """Test a model's terms, or nested models against each other."""
    return betahat.anova(*fits, type=type)
