"""The options and examples that kinds of plot share."""

import click

from betahat.cli.options import Decorator, number_list

LINE = '"body_mass_g ~ flipper_length_mm" example:penguins'
LINES = '"body_mass_g ~ flipper_length_mm * species" example:penguins'

terms_option = click.option(
    "--term", "terms", metavar="NAME", multiple=True, help="Only this term. Repeatable."
)
seed_option = click.option("--seed", type=int, help="Repeat a run.")


line_option = click.option(
    "--line", metavar="INTERCEPT,SLOPE", callback=number_list, help="A line chosen by hand."
)


def labels_option(default: int) -> Decorator:
    return click.option(
        "--labels",
        type=int,
        default=default,
        show_default=True,
        metavar="COUNT",
        help="Extreme rows to label.",
    )
