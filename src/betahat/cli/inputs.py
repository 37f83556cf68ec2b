"""What commands work on: a table, or a model fitted to one."""

import functools
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.options import (
    Decorator,
    Run,
    covariance_options,
    design_options,
    together,
)
from betahat.cli.output import protect
from betahat.errors import BetahatError

if TYPE_CHECKING:
    from betahat.model import Fit

_OF_LM = ("weights", "reference", "vcov", "cluster", "lags", "subset", "contrasts")

# The keywords of `read`, and how each is written as an option.
_READING: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "NAME", "help": "A workbook's sheet, by name or by number from 1."},
    "header": {"metavar": "LINE", "type": int, "help": "The line that holds the column names, from 1."},
    "column_names": {"metavar": "A,B,C", "multiple": True, "help": "A name for each column."},
    "skip": {"metavar": "LINES", "multiple": True, "help": "Lines to leave out, as in 2,3 or 1-5."},
    "separator": {"metavar": "MARK", "help": "The character between cells, or 'tab'."},
    "decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read 03/04/05."},
    "missing": {
        "metavar": "TEXT",
        "multiple": True,
        "help": "A further mark of a missing value. Repeatable.",
    },
    "as_level": {
        "metavar": "TEXT",
        "multiple": True,
        "help": "A mark such as NA that is a level among text.",
    },
    "encoding": {"metavar": "NAME", "help": "The text's encoding, if not UTF-8, UTF-16 or Windows-1252."},
    "comment": {"metavar": "MARK", "help": "What the lines to leave out start with, or 'none'."},
    "no_header": {"is_flag": True, "help": "No line holds names; the columns are V1, V2 and so on."},
    "no_labels": {"is_flag": True, "help": "Keep the codes of Stata and SPSS columns that have labels."},
    "totals": {"type": click.Choice(["keep"]), "help": "Read rows that look like totals as data."},
}


def data_argument(required: bool = True) -> Decorator:
    """Adds DATA and the options for reading it. The command gets the opened table, or None, as `data`."""

    def decorate(run: Run) -> Run:
        @click.argument("data", type=click.Path(readable=False, allow_dash=True), required=required)
        @together(*(click.option(_flag(name), name, **how) for name, how in _READING.items()))
        @click.option("--scheduler", metavar="ADDRESS", help="Spread the files over this Dask cluster.")
        @functools.wraps(run)
        def command(data: str | None, scheduler: str | None, **options: Any) -> Any:
            reading = {name: options.pop(name) for name in _READING}
            if data is None and (scheduler or any(reading.values())):
                raise click.UsageError("Options for reading DATA were given, but no DATA.")
            return run(data=None if data is None else _open(data, reading, scheduler), **options)

        return command

    return decorate


def _flag(name: str) -> str:
    """The value of --names has another name, since `compare` has names of its own."""
    return "--" + name.removeprefix("column_").replace("_", "-")


def is_for_reading(option: click.Parameter) -> bool:
    return option.name in (*_READING, "scheduler")


def take_lm_options(options: dict[str, Any]) -> dict[str, Any]:
    """Removes the keywords of `lm` from a command's options, and returns them."""
    return {name: options.pop(name) for name in _OF_LM if name in options}


def fitted_model(run: Run) -> Run:
    """Adds FORMULA, DATA and every option of `lm`. The command gets `fit`: grouped, if it has `--by`."""

    @click.argument("formula")
    @design_options
    @covariance_options
    @data_argument()
    @functools.wraps(run)
    def command(formula: str, data: Any, **options: Any) -> Any:
        chosen = take_lm_options(options)
        if by := options.pop("by", None):
            return run(fit=betahat.lm_by(formula, data, by, **chosen), **options)
        return run(fit=betahat.lm(formula, data, **chosen), **options)

    return command


def fitted_models(run: Run) -> Run:
    """As `fitted_model`, for one or more formulas before DATA. The command gets `fits`."""

    # Completion cannot know which word will be the last, and so DATA. As paths, they are all offered files.
    @click.argument("formulas", nargs=-1, type=click.Path(readable=False), metavar="FORMULA...")
    @design_options
    @covariance_options
    @data_argument()
    @functools.wraps(run)
    def command(formulas: tuple[str, ...], data: Any, **options: Any) -> Any:
        if not formulas:
            raise click.UsageError("Missing argument 'FORMULA...'.")
        fits = fit_each(formulas, data, **take_lm_options(options))
        return run(fits=fits, **options)

    return command


def fit_each(formulas: Sequence[str], data: Any, by: Sequence[str] = (), **chosen: Any) -> "list[Fit]":
    """A baseline or contrast is for the models that have its factor. One that none has is refused by each."""
    options = [dict(chosen) for _ in formulas]
    for keyword in ("reference", "contrasts"):
        given = chosen.get(keyword) or {}
        own = [_mentioned(given, formula, data) for formula in formulas]
        stray = {name: value for name, value in given.items() if not any(name in some for some in own)}
        for each, some in zip(options, own, strict=True):
            each[keyword] = some | stray
    fit: Any = functools.partial(betahat.lm_by, by=by) if by else betahat.lm
    return [fit(formula, data, **each) for formula, each in zip(formulas, options, strict=True)]


def _mentioned(reference: dict[str, str], formula: str, data: Any) -> dict[str, str]:
    from betahat.design import specify

    names = {name for node in specify(formula, data).variables for name in (node.text, *node.columns())}
    return {name: level for name, level in reference.items() if name in names}


def read_alike(path: str) -> Any:
    """A second table, read with the options that were given for DATA."""
    options = click.get_current_context().params
    return _open(path, {name: options[name] for name in _READING}, None)


def _keywords(reading: dict[str, Any]) -> dict[str, Any]:
    """The flags for reading, as `read` takes them."""
    keywords = dict(reading)
    if keywords.pop("no_header"):
        if keywords["header"] is not None:
            raise click.UsageError("Give --header or --no-header, not both.")
        keywords["header"] = False
    keywords["labels"] = False if keywords.pop("no_labels") else None
    names = keywords.pop("column_names")  # given one at a time, they may hold commas
    keywords["names"] = (names[0].split(",") if len(names) == 1 else names) or None
    keywords["skip"] = [
        line for text in keywords["skip"] for part in text.split(",") for line in _lines(part)
    ]
    return keywords


def _lines(text: str) -> range:
    found = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,6}))?\s*", text)
    if not found or not (lines := range(int(found[1]), int(found[2] or found[1]) + 1)):
        raise click.UsageError(f"--skip takes line numbers, as in --skip 2,3 or --skip 1-5, not {text!r}.")
    return lines


def _open(path: str, reading: dict[str, Any], scheduler: str | None) -> Any:
    from betahat.io.opening import open_source

    context = click.get_current_context()
    formula = context.params.get("formula") or "~"
    if "~" in path and "~" not in formula:
        raise BetahatError(f"The formula comes first, in quotes, and then the data: {path!r} {formula!r}.")
    if "formulas" in context.params and "~" in path and os.sep not in path and not os.path.exists(path):
        raise click.UsageError("Missing argument 'DATA', after the formulas.")
    table = betahat.read(path, **_keywords(reading))
    protect(table.files, "data")
    if scheduler is None:
        return table
    from betahat.data.cluster import connect

    return open_source(table, context.with_resource(connect(scheduler)))
