"""The options of `means` and `slopes`, which their plots share."""

from typing import TYPE_CHECKING

import click

from betahat.cli.options import Decorator, pairs

if TYPE_CHECKING:
    from betahat.model import Fit

ADJUSTMENTS = click.Choice(["tukey", "holm", "bonferroni", "none"], case_sensitive=False)

at_option = click.option(
    "--at",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=pairs,
    help="Set a predictor to a value, or to several, as in age=30,50. Repeatable.",
)


def by_option(help: str) -> Decorator:
    """The command gets `within`, since `by` would fit a model to each group."""
    return click.option("--by", "within", metavar="COLUMN", multiple=True, help=f"{help} Repeatable.")


def listed(fit: "Fit", at: dict[str, str] | None) -> dict[str, list[str]]:
    """Commas separate values, unless the whole text is a level, as `(0,5]` may be."""
    from betahat.inference.reference_grid import ReferenceGrid

    grid, found = ReferenceGrid(fit._model), {}
    for name, text in (at or {}).items():
        levels = grid.levels(grid.find("at", name))
        found[name] = [text] if levels and text in levels.labels else [p.strip() for p in text.split(",")]
    return found
