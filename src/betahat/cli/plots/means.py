"""`betahat plot means`."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.grid_options import at_option, by_option, listed
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.pictures import saves_figure

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "means",
    cls=Command,
    epilog=examples(
        'betahat plot means "body_mass_g ~ species * sex" example:penguins species --by sex -o m.png'
    ),
)
@fitted_model
@click.argument("factors", nargs=-1, required=True, metavar="FACTOR...")
@by_option("Give each level of this factor a colour.")
@at_option
@level_option()
@saves_figure
def command(
    fit: "Fit",
    factors: tuple[str, ...],
    within: tuple[str, ...],
    at: dict[str, str] | None,
    level: float,
    ax: Any,
) -> None:
    """Adjusted means with their confidence intervals."""
    betahat.plot.means(betahat.means(fit, factors, within, listed(fit, at), level), ax=ax)
