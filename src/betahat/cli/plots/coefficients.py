"""`betahat plot coefficients`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument, fit_each, take_lm_options
from betahat.cli.options import (
    covariance_options,
    design_options,
    examples,
    level_option,
)
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINES, terms_option


@click.command(
    "coefficients",
    cls=Command,
    epilog=examples(
        f'betahat plot coefficients {LINES} --beside "body_mass_g ~ species" -o coefficients.png'
    ),
)
@click.argument("formula")
@design_options
@covariance_options
@data_argument()
@click.option("--beside", metavar="FORMULA", multiple=True, help="Another model of the data. Repeatable.")
@terms_option
@level_option()
@saves_figure
def command(formula: str, data: Any, beside: tuple[str, ...], terms: tuple[str, ...], **options: Any) -> None:
    """Estimates with their confidence intervals."""
    fits = fit_each([formula, *beside], data, **take_lm_options(options))
    betahat.plot.coefficients(*fits, terms=terms or None, **options)
