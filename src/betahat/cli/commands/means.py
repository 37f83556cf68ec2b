"""`betahat means`."""

from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.grid_options import ADJUSTMENTS, at_option, by_option, listed
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "means",
    cls=Command,
    epilog=examples(
        'betahat means "body_mass_g ~ species + sex" example:penguins species',
        'betahat means "body_mass_g ~ species * sex" example:penguins species --by sex --pairs',
        'betahat means "gain ~ diet * age" trial.csv diet --at age=30 --pairs --adjust holm',
    ),
)
@fitted_model
@click.argument("factors", nargs=-1, required=True, metavar="FACTOR...")
@by_option("Give the means within each level of this factor.")
@at_option
@click.option("--pairs", is_flag=True, help="Print the differences between the means instead.")
@click.option("--adjust", type=ADJUSTMENTS, help="How --pairs allows for their number. By default tukey.")
@level_option()
@prints_result
def command(
    fit: "Fit",
    factors: tuple[str, ...],
    within: tuple[str, ...],
    at: dict[str, str] | None,
    pairs: bool,
    adjust: str | None,
    level: float,
) -> Result:
    """Adjusted means of a factor, or their pairwise differences.

    Other factors and 0/1 columns are averaged with equal weights, and other columns held at their means.
    """
    if adjust and not pairs:
        raise click.UsageError("--adjust is for the differences between means. Add --pairs.")
    means = betahat.means(fit, factors, within, listed(fit, at), level)
    return means.pairs(adjust or "tukey") if pairs else means
