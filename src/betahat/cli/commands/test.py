"""`betahat test`."""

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
    "test",
    cls=Command,
    epilog=examples(
        'betahat test "body_mass_g ~ flipper_length_mm" example:penguins "flipper_length_mm = 50"',
        'betahat test "y ~ a + b" data.csv "a = b" --alternative greater --vcov HC3',
        'betahat test "mpg ~ wt + factor(cyl)" cars.csv "factor(cyl)6 = 0" "factor(cyl)8 = 0"',
        'betahat test "y ~ x + I(x^2)" data.csv -- "-x / (2 * I(x^2))"',
    ),
)
@fitted_model
@click.argument("constraints", nargs=-1, required=True, metavar="CONSTRAINT...")
@click.option(
    "--alternative",
    type=click.Choice(["two-sided", "less", "greater"], case_sensitive=False),
    default="two-sided",
    show_default=True,
    help="How the left side of one constraint may differ from the right.",
)
@level_option()
@prints_result
def command(fit: "Fit", constraints: tuple[str, ...], alternative: str, level: float) -> Result:
    """Test constraints on a model's coefficients.

    One CONSTRAINT gets a t test, and several an F test. Write the coefficients' names as `betahat fit` prints
    them. Ratios, products and functions such as exp are taken by the delta method. Put --
    before a constraint that starts with a minus sign.
    """
    return betahat.test(fit, *constraints, alternative=alternative, level=level)
