"""`betahat report`."""

from typing import TYPE_CHECKING

import click

from betahat.cli.command import Command
from betahat.cli.inputs import fitted_model
from betahat.cli.options import examples, level_option, order_option
from betahat.cli.output import opened
from betahat.cli.pictures import required_file

if TYPE_CHECKING:
    from betahat.model import Fit


@click.command(
    "report",
    cls=Command,
    epilog=examples(
        'betahat report "body_mass_g ~ flipper_length_mm + species" example:penguins -o report.html',
        'betahat report "log(price) ~ area * region" homes.csv --vcov HC3 --title Homes -o homes.html',
    ),
)
@fitted_model
@click.option("--title", metavar="TEXT", help="The page's heading.")
@order_option
@level_option()
@required_file("The HTML file to write, whole or not at all.")
def command(fit: "Fit", title: str | None, order: str | None, level: float, output: str) -> None:
    """Explain a model in one HTML file.

    It holds the data's notes, the equation, each coefficient in plain words, the four assumptions with their
    plots, and the command that makes it again. It needs no network.
    """
    from betahat.reporting.page import check_suffix, page

    check_suffix(output)
    with opened(output) as file:
        file.write(page(fit, "report.html" if output == "-" else output, title, level, order).encode())
