"""`betahat evaluate`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument, read_alike
from betahat.cli.options import coef_option, design_options, examples
from betahat.cli.output import prints_result, protect
from betahat.tables import Result


@click.command(
    "evaluate",
    cls=Command,
    epilog=examples(
        'betahat evaluate "body_mass_g ~ flipper_length_mm" example:penguins --coef -5800,50',
        'betahat evaluate "price ~ area" training.csv --test held-out.csv',
        "betahat evaluate homes.json held-out.csv",
    ),
)
@click.argument("model", metavar="FORMULA|MODEL", type=click.Path(readable=False))
@design_options
@data_argument()
@click.option("--test", type=click.Path(readable=False), help="Fit on DATA, and judge on this file.")
@coef_option(
    "A line chosen by hand: the intercept and slopes in order, as in 12,0.7, or NAME=NUMBER, repeated."
)
@prints_result
def command(model: str, data: Any, test: str | None, coef: Any, **design: Any) -> Result:
    """Judge a model on test data, or a line chosen by hand.

    A FORMULA needs --test or --coef. A MODEL file, from `betahat fit --save`, is judged on DATA.
    """
    if "~" not in model or model.lower().endswith(".json"):
        if test is not None:
            raise click.UsageError("A model file is judged on DATA itself. Leave out --test.")
        protect([model], "model")
        return betahat.evaluate(betahat.load(model), data, coef, **design)
    if test is not None:
        return betahat.evaluate(betahat.lm(model, data, **design), read_alike(test), coef)
    if coef is None:
        raise click.UsageError("Give the test data as --test FILE, or a line chosen by hand as --coef A,B.")
    return betahat.evaluate(model, data, coef, **design)
