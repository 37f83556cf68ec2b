"""Where a command's result goes, and in which format."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from betahat.atomic import Place, atomic_write, check_not_input, same_file
from betahat.errors import BetahatError, listing
from betahat.tables import FORMATS, Notes, Result, text
from betahat.tables.result import OFFICE_FORMATS, encoded

if TYPE_CHECKING:
    from betahat.model import Fit
    from betahat.model.penalized_fit import PenalizedFit

_SUFFIXES = {
    ".json": "json",
    ".csv": "csv",
    ".md": "markdown",
    ".html": "html",
    ".tex": "latex",
    ".docx": "docx",
    ".xlsx": "xlsx",
}
_UNWRITTEN = (".xls", ".xlsm", ".ods", ".doc", ".odt", ".rtf", ".parquet", ".gz", ".pdf", ".png", ".svg")

output_file = click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, allow_dash=True),
    default="-",
    help="Write to this file, whole or not at all, instead of standard output.",
)


def format_option(usual: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--format",
        type=click.Choice([*FORMATS, *OFFICE_FORMATS], case_sensitive=False),
        help=f"By default {usual}, or as the output file's suffix says. JSON, CSV and xlsx hold every digit.",
    )


def chosen_format(format: str | None, output: str, usual: str) -> str:
    suffix = PurePath(output).suffix.lower()
    if format is None and suffix in _UNWRITTEN:
        raise BetahatError(f"Results cannot be written as {suffix}. Use {listing(list(_SUFFIXES), 'or')}.")
    if format in OFFICE_FORMATS and output == "-" and sys.stdout.isatty():
        raise BetahatError(f"A terminal cannot show {format}. Name a file, as in -o table.{format}.")
    return format or _SUFFIXES.get(suffix, usual)


save_option = click.option(
    "--save", type=click.Path(dir_okay=False, readable=False), metavar="MODEL", help="Write a model file too."
)


def save_model(fit: "Fit | PenalizedFit", path: str | None) -> None:
    if path is not None:
        fit.save(path)


def check_outputs_differ() -> None:
    options = click.get_current_context().params
    if (save := options.get("save")) == "-":
        raise click.UsageError("--save needs the name of a file, not -.")
    if save is not None and any(same_file(save, output) for output in _output(options["output"])):
        raise click.UsageError("--save and the output name the same file. Give each its own.")


def protect(inputs: Sequence[Place], what: str) -> None:
    """Refuses to let the command write over one of its inputs."""
    options = click.get_current_context().params
    for output in [*_output(options["output"]), *filter(None, [options.get("save")])]:
        check_not_input(output, inputs, what)


def _output(name: str) -> list[Place]:
    """Standard output may be redirected to a file. Inside another program it may have no descriptor."""
    try:
        return [sys.stdout.fileno() if name == "-" else name]
    except (OSError, ValueError):
        return []


def prints_result(run: Callable[..., Result]) -> Callable[..., None]:
    """Adds `--format` and `-o` to a command that returns its result."""

    @format_option("text")
    @output_file
    @functools.wraps(run)
    def command(format: str | None, output: str, **options: Any) -> None:
        format = chosen_format(format, output, "text")
        # A reader gets the terminal's encoding; files and programs get UTF-8.
        encoding = sys.stdout.encoding if (format, output) == ("text", "-") else "utf-8"
        with opened(output) as file:  # first, so that a wrong path is refused before a long run
            result = run(**options)
            file.write(encoded(result, format, encoding))
        if format == "csv":  # it has no place for the notes
            notes = text.render(block for block in result.blocks() if isinstance(block, Notes))
            click.echo(notes, err=True, nl=bool(notes))

    return command


@contextmanager
def opened(output: str) -> Iterator[BinaryIO]:
    """The file that `-o` names, or standard output."""
    if output != "-":
        with atomic_write(output) as file:
            yield file
        return
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # click ends quietly
        raise
    except OSError as error:
        with suppress(OSError):  # or Python would try again as it exits, and report it again
            sys.stdout.close()
        raise BetahatError(f"Cannot write to standard output: {error.strerror}.") from error
