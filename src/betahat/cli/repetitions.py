"""What `simulate` and `bootstrap` share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.inputs import data_argument
from betahat.cli.options import (
    ERRORS,
    Decorator,
    coef_option,
    covariance_options,
    design_options,
    level_option,
    pairs,
    together,
)
from betahat.tables import Column, Element, Notes, Result, Table

if TYPE_CHECKING:
    from betahat.resampling.result import Repetitions
    from betahat.resampling.simulation import Simulation


def repetition_options(reps: int) -> Decorator:
    return together(
        click.option(
            "--reps", type=int, default=reps, show_default=True, metavar="COUNT", help="How many refits."
        ),
        click.option("--seed", type=int, help="Repeat a run. Without it a seed is drawn, and printed."),
    )


draws_option = click.option(
    "--draws", is_flag=True, help="Print every refit's estimates instead of their summary."
)


def _predictors(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    def parse(text: str) -> Any:
        try:
            return text.split(",") if "," in text else tuple(map(float, text.split(":")))
        except ValueError:
            raise click.BadParameter(f"write a range, 20:60, or levels, a,b,c, not {text!r}.") from None

    return {name: parse(text) for name, text in (pairs(ctx, option, texts) or {}).items()} or None


simulation_options = together(
    click.argument("formula", required=False),
    coef_option(
        "The true coefficients: all in order, as in 12,0.7, or NAME=NUMBER, repeated, with 0 for the rest."
    ),
    click.option("--sigma", type=float, help="The errors' standard deviation: by default the RSE, or 1."),
    click.option(
        "--errors",
        type=ERRORS,
        default="normal",
        help="Break an assumption about the errors.",
    ),
    click.option(
        "-n", "--n", type=int, metavar="COUNT", help="The rows to make up with no DATA: 100 by default."
    ),
    click.option(
        "--predictor",
        "predictors",
        metavar="NAME=VALUES",
        multiple=True,
        callback=_predictors,
        help="A made-up predictor's range, as in x=20:60 (by default 0:10), "
        "or levels, as in g=a,b. Repeatable.",
    ),
    repetition_options(1000),
    level_option(help="The confidence level of intervals. Tests are at 1 less this."),
    design_options,
    covariance_options,
    data_argument(required=False),
)
"""FORMULA, DATA and the options that `simulated` takes."""


def simulated(formula: str | None, data: Any, **options: Any) -> "Simulation":
    if formula is None:
        options["coef"] = options["coef"] or [12.0, 0.7]
        options["sigma"] = 2.0 if options["sigma"] is None else options["sigma"]
    return betahat.simulate("y ~ x" if formula is None else formula, data, **options)


@dataclass(frozen=True)
class _Draws(Result):
    run: "Repetitions"

    def blocks(self) -> Iterator[Element]:
        columns = map(Column, self.run.terms, self.run.estimates.T)
        yield Table(list(columns), name="draws", nan="NA")
        yield Notes([f"The seed was {self.run.seed}."])


def draws_or_table(run: "Repetitions", draws: bool) -> Result:
    return _Draws(run) if draws else run
