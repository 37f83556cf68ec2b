"""`betahat explain`."""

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
    "explain",
    cls=Command,
    epilog=examples(
        'betahat explain "y1 ~ x1" example:anscombe',
        'betahat explain "Balance ~ Income + Student" example:credit --term StudentYes -o working.tex',
    ),
)
@fitted_model
@click.option(
    "--term", metavar="NAME", help="The coefficient to test: by default the first after the intercept."
)
@level_option()
@click.option("--digits", type=int, default=4, show_default=True, help="The fewest significant digits.")
@prints_result
def command(fit: "Fit", term: str | None, level: float, digits: int) -> Result:
    """Show a fit's working, step by step, as one would write it by hand."""
    return betahat.explain(fit, term, level, digits)
