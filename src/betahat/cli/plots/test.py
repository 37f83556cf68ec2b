"""`betahat plot test`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument, take_lm_options
from betahat.cli.options import (
    covariance_options,
    design_options,
    examples,
    given,
    number_list,
)
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE


@click.command(
    "test",
    cls=Command,
    epilog=examples(
        f'betahat plot test {LINE} --constraint "flipper_length_mm = 47" -o t.png',
        "betahat plot test --df 4,20 --statistic 3.2 -o f.png",
    ),
)
@click.argument("formula", required=False)
@click.option(
    "--constraint",
    "constraints",
    metavar="TEXT",
    multiple=True,
    help="A coefficient, or a hypothesis such as 'x = 2'. Repeatable. By default, the overall F test.",
)
@click.option("--df", metavar="DF[,DF]", callback=number_list, help="With no model: one for t, or two for F.")
@click.option("--statistic", type=float, help="With no model: the value that was observed.")
@click.option("--alternative", type=click.Choice(["two-sided", "less", "greater"]), help="That of a t test.")
@click.option(
    "--alpha", type=float, default=0.05, show_default=True, help="The size of the rejection region."
)
@design_options
@covariance_options
@data_argument(required=False)
@saves_figure
def command(formula: str | None, data: Any, constraints: tuple[str, ...], **options: Any) -> None:
    """The t or F density, with the statistic and its tail."""
    of_lm = take_lm_options(options)
    modelled = formula is not None or given(of_lm)
    if data is None and (modelled or len(options["df"] or ()) not in (1, 2)):
        raise click.UsageError("Give FORMULA and DATA, or else only --df: 20 for t, or 4,20 for F.")
    fit = None if formula is None else betahat.lm(formula, data, **of_lm)
    betahat.plot.test(fit, *constraints, **options)
