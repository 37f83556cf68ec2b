"""`betahat plot pairs`."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.grid_options import ADJUSTMENTS, at_option, by_option, listed
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.pictures import saves_figure

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "pairs",
    cls=Command,
    epilog=examples('betahat plot pairs "body_mass_g ~ species + sex" example:penguins species -o pairs.png'),
)
@fitted_model
@click.argument("factors", nargs=-1, required=True, metavar="FACTOR...")
@by_option("Compare within each level of this factor.")
@at_option
@click.option(
    "--adjust",
    type=ADJUSTMENTS,
    default="tukey",
    show_default=True,
    help="How to allow for the number of pairs.",
)
@level_option()
@saves_figure
def command(
    fit: "Fit",
    factors: tuple[str, ...],
    within: tuple[str, ...],
    at: dict[str, str] | None,
    adjust: str,
    level: float,
    ax: Any,
) -> None:
    """Differences between adjusted means, with their intervals."""
    betahat.plot.pairs(betahat.means(fit, factors, within, listed(fit, at), level).pairs(adjust), ax=ax)
