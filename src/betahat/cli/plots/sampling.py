"""`betahat plot sampling`."""

from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import take_lm_options
from betahat.cli.options import examples, refuse
from betahat.cli.pictures import saves_figure
from betahat.cli.plots.options import LINE
from betahat.cli.repetitions import simulated, simulation_options

_OF_TRUTH = ("coef", "sigma", "errors", "n", "predictors")


@click.command(
    "sampling",
    cls=Command,
    epilog=examples(
        f"betahat plot sampling {LINE} --errors unequal -o sampling.png",
        'betahat plot sampling "y ~ x" --coef 12,0.7 --sigma 10 -n 30 --show sample -o sample.png',
    ),
)
@click.option("--bootstrap", is_flag=True, help="Resample the data, instead of simulating.")
@click.option("--term", metavar="NAME", help="The coefficient: by default the first after the intercept.")
@click.option(
    "--show",
    type=click.Choice(["lines", "histogram", "intervals", "sample", "t", "f"]),
    help="Only one panel; or one sample, or the simulated t or F statistics.",
)
@click.option("--index", type=int, metavar="NUMBER", help="Which sample --show sample draws, from 0.")
@simulation_options
@saves_figure
def command(
    bootstrap: bool, term: str | None, show: str | None, index: int | None, ax: Any, **options: Any
) -> None:
    """The lines, estimates and intervals of many refits.

    The samples are those of `betahat simulate`, which takes the same options.
    """
    refits = _resampled(**options) if bootstrap else simulated(**options)
    betahat.plot.sampling(refits, term, show=show, index=index, ax=ax)


def _resampled(formula: str | None, data: Any, **options: Any) -> Any:
    refuse(_OF_TRUTH, "is for a simulation. A bootstrap takes everything from the data.")
    for name in _OF_TRUTH:
        del options[name]
    if formula is None or data is None:
        raise click.UsageError("A bootstrap needs FORMULA and DATA.")
    return betahat.bootstrap(betahat.lm(formula, data, **take_lm_options(options)), **options)
