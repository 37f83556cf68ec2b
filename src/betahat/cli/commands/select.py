"""`betahat select`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import covariance_options, design_options, examples
from betahat.cli.output import prints_result, save_model, save_option
from betahat.cli.searches import METHODS, search_options, searched
from betahat.tables import Element, Notes, Result

if TYPE_CHECKING:
    from betahat.selection.selection import Selection


@dataclass(frozen=True)
class _WithSummary(Result):
    selection: "Selection"

    def blocks(self) -> Iterator[Element]:
        for result in (self.selection, self.selection.fit):
            yield from (block for block in result.blocks() if not isinstance(block, Notes))
        yield Notes(self.selection.notes)

    def facts(self) -> Mapping[str, Any]:
        return {**self.selection.fit.facts(), **self.selection.facts()}


@click.command(
    "select",
    cls=Command,
    epilog=examples(
        'betahat select "body_mass_g ~ ." example:penguins',
        'betahat select "body_mass_g ~ ." example:penguins --criterion p --alpha 0.05 --keep year',
        'betahat select "y ~ ." genes.csv --method forward --criterion bic --max-steps 10',
        'betahat select "y ~ ." homes.csv --method subsets --max-size 8 -o subsets.csv',
    ),
)
@click.argument("formula")
@click.option(
    "--method",
    "--direction",
    type=METHODS,
    default="backward",
    show_default=True,
    help="A stepwise search in this direction, or the best subset of every size.",
)
@search_options
@save_option
@design_options
@covariance_options
@data_argument()
@prints_result
def command(save: str | None, **options: Any) -> Result:
    """Choose terms, stepwise or by best subsets.

    FORMULA is the largest model to consider. The search is printed, then the summary of the model chosen.
    """
    selection = searched(**options)
    save_model(selection.fit, save)
    return _WithSummary(selection)
