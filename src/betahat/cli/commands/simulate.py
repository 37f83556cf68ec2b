"""`betahat simulate`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import (
    ERRORS,
    covariance_options,
    design_options,
    each_once,
    examples,
    level_option,
    pairs,
)
from betahat.cli.output import prints_result
from betahat.cli.repetitions import draws_or_table, repetition_options
from betahat.tables import Result


def _coefficients(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    try:
        if any("=" in text for text in texts):  # a name may hold one too, as poly(x, degree = 2)1 does
            return each_once((name, float(value)) for name, value in (text.rsplit("=", 1) for text in texts))
        return [float(value) for text in texts for value in text.split(",")] or None
    except ValueError:
        raise click.BadParameter(
            "write numbers in order, as in 12,0.7, or one NAME=NUMBER at a time."
        ) from None


def _predictors(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    def parse(text: str) -> Any:
        try:
            return text.split(",") if "," in text else tuple(map(float, text.split(":")))
        except ValueError:
            raise click.BadParameter(f"write a range, 20:60, or levels, a,b,c, not {text!r}.") from None

    return {name: parse(text) for name, text in (pairs(ctx, option, texts) or {}).items()} or None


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
@click.argument("formula", required=False)
@click.option(
    "--coef",
    metavar="NUMBERS",
    multiple=True,
    callback=_coefficients,
    help="The true coefficients: all in order, as in 12,0.7, or NAME=NUMBER, repeated, with 0 for the rest.",
)
@click.option("--sigma", type=float, help="The errors' standard deviation: by default the RSE, or 1.")
@click.option(
    "--errors",
    type=ERRORS,
    default="normal",
    help="Break an assumption about the errors.",
)
@click.option(
    "-n", "--n", type=int, metavar="COUNT", help="The rows to make up with no DATA: 100 by default."
)
@click.option(
    "--predictor",
    "predictors",
    metavar="NAME=VALUES",
    multiple=True,
    callback=_predictors,
    help="A made-up predictor's range, as in x=20:60 (by default 0:10), or levels, as in g=a,b. Repeatable.",
)
@repetition_options(1000)
@level_option(help="The confidence level of intervals. Tests are at 1 less this.")
@design_options
@covariance_options
@data_argument(required=False)
@prints_result
def command(formula: str | None, data: Any, draws: bool, **options: Any) -> Result:
    """Refit many samples from a known model.

    The predictors come from DATA, or are made up. The true model is given by --coef and --sigma, or else is
    the fit to DATA. With no FORMULA it is y = 12 + 0.7x, with a sigma of 2.
    """
    if formula is None:
        options["coef"] = options["coef"] or [12.0, 0.7]
        options["sigma"] = 2.0 if options["sigma"] is None else options["sigma"]
    return draws_or_table(betahat.simulate("y ~ x" if formula is None else formula, data, **options), draws)
