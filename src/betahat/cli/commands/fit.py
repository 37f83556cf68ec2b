"""`betahat fit`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option
from betahat.cli.output import prints_result, save_model, save_option
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.by_group import GroupFits
    from betahat.model import Fit


@click.command(
    "fit",
    cls=Command,
    epilog=examples(
        'betahat fit "body_mass_g ~ flipper_length_mm + species" example:penguins',
        'betahat fit "log(price) ~ area * region" homes.csv --reference region=West --level 0.9',
        'betahat fit "y ~ ." "parts/*.parquet" --vcov HC3 -o fit.json',
        'betahat fit "body_mass_g ~ flipper_length_mm" example:penguins --by species --by sex',
        'cat homes.csv | betahat fit "price ~ poly(area, 2)" - --format csv',
    ),
)
@fitted_model
@click.option("--by", metavar="COLUMN", multiple=True, help="Fit each group of this column. Repeatable.")
@level_option(None, "Show confidence intervals at this level, such as 0.95.")
@click.option("--standardize", is_flag=True, help="Add each estimate in standard deviations.")
@save_option
@prints_result
def command(fit: "Fit | GroupFits", level: float | None, standardize: bool, save: str | None) -> Result:
    """Fit a linear model and print its summary.

    FORMULA is written as in R. DATA is a CSV, Excel or Parquet file, a glob, example:penguins,
    or - for standard input.
    """
    if isinstance(fit, Mapping):
        if standardize:
            raise click.UsageError("--standardize is for one fit. Leave out either it or --by.")
        if save is not None:
            raise click.UsageError("A model file holds one fit. Leave out either --save or --by.")
        return fit.summary(level)
    summary = fit.summary(level, standardize=standardize)
    save_model(fit, save)
    return summary
