"""`betahat plot sampling`."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import (
    ERRORS,
    examples,
    level_option,
)
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE, seed_option

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "sampling", cls=Command, epilog=examples(f"betahat plot sampling {LINE} --errors unequal -o sampling.png")
)
@fitted_model
@click.option("--bootstrap", is_flag=True, help="Resample the data, instead of simulating from the fit.")
@click.option(
    "--errors",
    type=ERRORS,
    help="Break an assumption about the simulated errors.",
)
@click.option("--reps", type=int, default=1000, show_default=True, metavar="COUNT", help="How many refits.")
@seed_option
@click.option("--term", metavar="NAME", help="The coefficient: by default the first after the intercept.")
@click.option("--show", type=click.Choice(["lines", "histogram", "intervals"]), help="Only this panel.")
@level_option()
@saves_figure
def command(fit: "Fit", bootstrap: bool, errors: str | None, **options: Any) -> None:
    """The lines, estimates and intervals of many refits."""
    if bootstrap and errors:
        raise click.UsageError("--errors is for a simulation. A bootstrap takes its errors from the data.")
    run = {name: options.pop(name) for name in ("reps", "seed", "level")}
    refits = (
        betahat.bootstrap(fit, **run)
        if bootstrap
        else betahat.simulate(fit, errors=errors or "normal", **run)
    )
    betahat.plot.sampling(refits, **options)
