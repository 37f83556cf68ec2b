"""`betahat simulate`."""

from typing import Any

import click

from betahat.cli.command import Command
from betahat.cli.options import (
    examples,
)
from betahat.cli.output import prints_result
from betahat.cli.repetitions import draws_option, draws_or_table, simulated, simulation_options
from betahat.tables import Result


@click.command(
    "simulate",
    cls=Command,
    epilog=examples(
        "betahat simulate",
        'betahat simulate "y ~ x" --coef 12,0.7 --sigma 2 --n 20 --errors unequal --vcov HC3',
        'betahat simulate "y ~ age + arm" --predictor age=20:60 --predictor arm=a,b --coef armb=0.5',
        'betahat simulate "body_mass_g ~ flipper_length_mm" example:penguins --seed 1',
    ),
)
@draws_option
@simulation_options
@prints_result
def command(formula: str | None, data: Any, draws: bool, **options: Any) -> Result:
    """Refit many samples from a known model.

    The predictors come from DATA, or are made up. The true model is given by --coef and --sigma, or else is
    the fit to DATA. With no FORMULA it is y = 12 + 0.7x, with a sigma of 2.
    """
    return draws_or_table(simulated(formula, data, **options), draws)
