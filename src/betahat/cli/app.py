"""The list of commands, and what becomes of their errors."""

import signal
from importlib import import_module
from typing import Any

import click

from betahat.cli.inputs import is_for_reading
from betahat.cli.options import examples
from betahat.errors import BetahatError, suggest
from betahat.tables import visible

COMMANDS = [
    "show",
    "fit",
    "explain",
    "predict",
    "test",
    "anova",
    "means",
    "slopes",
    "check",
    "boxcox",
    "influence",
    "vif",
    "cor",
    "evaluate",
    "compare",
    "select",
    "cv",
    "lasso",
    "ridge",
    "pcr",
    "pls",
    "simulate",
    "bootstrap",
    "plot",
    "report",
]
"""In the order of `--help`. Each is a module of `betahat.cli.commands` that defines `command`."""


class _Mistake(click.ClickException):
    exit_code = 2


class _App(click.Group):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = import_module(f"betahat.cli.commands.{cmd_name}").command
            # In its help, a command's own options come before the many for reading a file.
            for each in command.commands.values() if isinstance(command, click.Group) else [command]:
                each.params.sort(key=is_for_reading)
            return command
        if not ctx.resilient_parsing and not cmd_name.startswith("-"):
            advice = (
                "To fit a formula, put fit before it." if "~" in cmd_name else suggest(cmd_name, COMMANDS)
            )
            ctx.fail(f"There is no command {cmd_name!r}. {advice}")
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BetahatError as error:
            raise _Mistake("\n".join(map(visible, str(error).split("\n")))) from None
        except click.UsageError as error:
            if error.message.startswith("Got unexpected extra argument"):
                message = f"{error.message}. Put a formula, a glob or a name with spaces in quotes."
                raise click.UsageError(message, error.ctx) from None
            raise
        except MemoryError:
            raise click.ClickException(
                "There is not enough memory. Try a model with fewer columns."
            ) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(128 + signal.SIGINT)


@click.group(
    cls=_App,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        'betahat fit "body_mass_g ~ flipper_length_mm + species" example:penguins',
        "betahat fit --help",
        'eval "$(_BETAHAT_COMPLETE=bash_source betahat)"  # tab completion; also zsh_source',
    ),
)
@click.version_option(package_name="betahat", message="betahat %(version)s")
def app() -> None:
    """Linear regression with R's formulas and R's answers."""
