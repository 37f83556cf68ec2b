"""Where a command's result goes, and in which format."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from betahat.atomic import atomic_write
from betahat.errors import BetahatError, listing
from betahat.tables import FORMATS, Notes, Result, text

if TYPE_CHECKING:
    from betahat.model import Fit

_SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html", ".tex": "latex"}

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
        type=click.Choice(FORMATS, case_sensitive=False),
        help=f"By default {usual}, or as the output file's suffix says. JSON and CSV hold every digit.",
    )


def chosen_format(format: str | None, output: str, usual: str) -> str:
    suffix = PurePath(output).suffix.lower()
    if format is None and suffix in (".xlsx", ".xls", ".parquet", ".gz", ".pdf", ".docx", ".png", ".svg"):
        raise BetahatError(f"Results cannot be written as {suffix}. Use {listing(list(_SUFFIXES), 'or')}.")
    return format or _SUFFIXES.get(suffix, usual)


save_option = click.option(
    "--save", type=click.Path(dir_okay=False, readable=False), metavar="MODEL", help="Write a model file too."
)


def save_model(fit: "Fit", path: str | None) -> None:
    if path is not None:
        if os.path.realpath(path) == os.path.realpath(click.get_current_context().params["output"]):
            raise click.UsageError("--save and -o name the same file. Give each its own.")
        fit.save(path)


def protect(path: str, what: str) -> None:
    """Refuses to let the command write over one of its inputs."""
    options = click.get_current_context().params
    for output in filter(None, [options.get("output"), options.get("save")]):
        if os.path.isfile(path) and os.path.exists(output) and os.path.samefile(path, output):
            raise BetahatError(f"Writing to {output!r} would replace the {what}. Choose another file.")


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
            file.write(f"{result.render(format)}\n".encode(encoding, "backslashreplace"))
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
