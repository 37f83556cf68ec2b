"""`betahat bootstrap`."""

from typing import TYPE_CHECKING

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.output import prints_result
from betahat.cli.repetitions import draws_option, draws_or_table, repetition_options
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "bootstrap",
    cls=Command,
    epilog=examples(
        'betahat bootstrap "body_mass_g ~ flipper_length_mm" example:penguins --seed 1',
        'betahat bootstrap "score ~ hours" pupils.csv --cluster school --reps 10000',
        'betahat bootstrap "y ~ x" line.csv --method residuals --draws -o draws.csv',
    ),
)
@fitted_model
@click.option(
    "--method",
    type=click.Choice(["cases", "residuals", "clusters"]),
    help="What to resample: clusters if there is a --cluster, and otherwise cases.",
)
@repetition_options(2000)
@draws_option
@level_option()
@prints_result
def command(fit: "Fit", method: str | None, reps: int, seed: int | None, draws: bool, level: float) -> Result:
    """Standard errors and intervals from resampling.

    The model is refitted to each resample. The intervals are percentile and BCa.
    """
    return draws_or_table(betahat.bootstrap(fit, reps, seed, method=method, level=level), draws)
