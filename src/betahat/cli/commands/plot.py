"""`betahat plot`: the list of the kinds of picture."""

from importlib import import_module

import click

from betahat.cli.options import examples
from betahat.cli.plots.options import LINE, LINES
from betahat.errors import suggest

KINDS = [
    "scatter",
    "fit",
    "residuals",
    "diagnostics",
    "influence",
    "boxcox",
    "coefficients",
    "added-variable",
    "test",
    "sampling",
    "selection",
    "path",
    "validation",
    "means",
    "pairs",
    "slopes",
]
"""In the order of `--help`. Each is a module of `betahat.cli.plots` that defines `command`."""


class _Kinds(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return KINDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in KINDS and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            ctx.fail(f"The KIND of plot comes first, and {cmd_name!r} is not one. {suggest(cmd_name, KINDS)}")
        return self.commands.get(cmd_name)


@click.group(
    "plot",
    cls=_Kinds,
    commands=[import_module(f"betahat.cli.plots.{kind.replace('-', '_')}").command for kind in KINDS],
    subcommand_metavar="KIND FORMULA DATA -o FILE",
    epilog=examples(
        f"betahat plot fit {LINES} -o fit.png",
        f"betahat plot diagnostics {LINE} -o diagnostics.pdf",
        "betahat plot fit --help",
    ),
)
def command() -> None:
    """Draw a picture, as PNG, SVG or PDF."""
