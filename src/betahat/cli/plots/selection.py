"""`betahat plot selection`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import (
    count_or_name,
    covariance_options,
    design_options,
    examples,
)
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import seed_option
from betahat.cli.searches import METHODS, search_options, searched


@click.command(
    "selection",
    cls=Command,
    epilog=examples('betahat plot selection "body_mass_g ~ ." example:penguins --folds 10 -o selection.png'),
)
@click.argument("formula")
@click.option("--method", type=METHODS, default="backward", show_default=True, help="The search.")
@search_options
@click.option(
    "--folds", metavar="COUNT|loo|COLUMN", callback=count_or_name, help="Also draw the cross-validated error."
)
@seed_option
@click.option("--show", type=click.Choice(["criterion", "error"]), help="Only this panel.")
@design_options
@covariance_options
@data_argument()
@saves_figure
def command(folds: int | str | None, seed: int | None, show: str | None, ax: Any, **options: Any) -> None:
    """A search's criterion and cross-validated error."""
    if folds is None and (seed is not None or show == "error"):
        raise click.UsageError("The error and --seed belong to cross-validation. Add --folds 10.")
    result: Any = searched(**options)
    if folds is not None:
        result = betahat.cv(result, folds, seed)
    betahat.plot.selection(result, show=show, ax=ax)
