"""`betahat show`."""

from typing import TYPE_CHECKING

import click

from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import examples
from betahat.cli.output import prints_result
from betahat.tables import Result

if TYPE_CHECKING:
    from betahat.io.preview import Previewable


@click.command(
    "show",
    cls=Command,
    epilog=examples("betahat show example:penguins", "betahat show example:anscombe --rows 11"),
)
@click.option(
    "-n", "--rows", type=int, default=6, metavar="COUNT", help="How many rows to show: 6 by default."
)
@click.option("--whole", is_flag=True, help="Go through all of a large file, and not only its start.")
@data_argument()
@prints_result
def command(data: "Previewable", rows: int, whole: bool) -> Result:
    """Show a table's first rows, each column's type, and what was skipped.

    DATA is a file, a glob, - for standard input, or example:penguins, anscombe, credit or hitters.
    """
    return data.preview(rows, whole)
