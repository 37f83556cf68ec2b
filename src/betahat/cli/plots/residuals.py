"""`betahat plot residuals`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import coef_option, examples
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE, labels_option


@click.command(
    "residuals", cls=Command, epilog=examples(f"betahat plot residuals {LINE} -x order -o residuals.svg")
)
@fitted_model
@click.option("-x", "--x", default="fitted", metavar="[fitted|order|PREDICTOR]", help="Along the x axis.")
@coef_option("Draw those of a line chosen by hand: its coefficients, as for `betahat evaluate`.")
@labels_option(3)
@saves_figure
def command(fit: Any, coef: Any, **options: Any) -> None:
    """Residuals against fitted values, row order or a predictor."""
    betahat.plot.residuals(fit if coef is None else betahat.evaluate(fit, coef=coef), **options)
