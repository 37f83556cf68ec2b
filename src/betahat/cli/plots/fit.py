"""`betahat plot fit`."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.grid_options import listed
from betahat.cli.inputs import fitted_model
from betahat.cli.options import (
    examples,
    level_option,
    pairs,
)
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE, line_option
from betahat.errors import command_flags, naming_flags

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "fit",
    cls=Command,
    epilog=examples(f"betahat plot fit {LINE} --line=-4000,40 --residuals line -o fit.png"),
)
@fitted_model
@click.option("-x", "--x", metavar="PREDICTOR", help="Along the x axis: by default the first numeric one.")
@click.option(
    "--by", "split", metavar="FACTOR", help="Draw a line for each level. By default a factor is chosen."
)
@click.option("--one-line", is_flag=True, help="Hold every factor, instead of drawing a line for each level.")
@click.option(
    "--at",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=pairs,
    help="Hold a predictor here, or draw a line at each of some numbers, as in hp=100,200. Repeatable.",
)
@click.option(
    "--adjust/--no-adjust",
    default=True,
    help="Move the rows to the held values, keeping their residuals (the default), or draw them as observed.",
)
@click.option(
    "--bands", type=click.Choice(["both", "confidence", "prediction", "none"]), help="Which to draw."
)
@click.option(
    "--new-weights",
    metavar="NUMBER|EXPRESSION",
    help="A new row's weight, for a weighted fit's prediction band.",
)
@line_option
@click.option("--residuals", type=click.Choice(["fit", "line"]), help="Draw its residuals as segments.")
@level_option()
@saves_figure
def command(
    fit: "Fit", split: str | None, one_line: bool, residuals: Any, new_weights: str | None, **options: Any
) -> None:
    """The data, with the fitted line and its bands."""
    if split and one_line:
        raise click.UsageError("Give --by or --one-line, not both.")
    options["at"] = listed(fit, options["at"])
    segments = residuals if residuals == "line" else residuals is not None
    with naming_flags({**(command_flags() or {}), "weights": "--new-weights"}):  # --weights are the fit's
        betahat.plot.fit(
            fit, by=False if one_line else split, residuals=segments, weights=new_weights, **options
        )
