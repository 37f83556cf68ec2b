"""`betahat cv`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument, take_lm_options
from betahat.cli.options import covariance_options, design_options, examples, refuse
from betahat.cli.output import prints_result
from betahat.cli.searches import METHODS, fold_options, search_options, searched
from betahat.tables import Result


@click.command(
    "cv",
    cls=Command,
    epilog=examples(
        'betahat cv "body_mass_g ~ flipper_length_mm + species" example:penguins --seed 1',
        'betahat cv "body_mass_g ~ flipper_length_mm" example:penguins --folds year',
        'betahat cv "body_mass_g ~ ." example:penguins --select forward --criterion bic --folds loo',
    ),
)
@click.argument("formula")
@fold_options
@click.option("--select", "--method", type=METHODS, help="Repeat this search for terms without each fold.")
@search_options
@design_options
@covariance_options
@data_argument()
@prints_result
def command(
    formula: str, data: Any, folds: int | str, seed: int | None, select: str | None, **options: Any
) -> Result:
    """Estimate the error on new rows by cross-validation.

    With --cluster, each cluster is held out whole.
    """
    design = take_lm_options(options)
    if select is None:
        refuse(options, "is an option of a search. Add --select METHOD.")
    model = (
        searched(select, formula, data, **options, **design)
        if select
        else betahat.lm(formula, data, **design)
    )
    return betahat.cv(model, folds, seed)
