"""The command, or else the Python, that makes a report again."""

import json
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from betahat.data.convert import label_of
from betahat.errors import listing
from betahat.inference.common import formula_of
from betahat.model import Fit
from betahat.plot.predictors import name_of
from betahat.reporting.phrases import named, was_selected


class Recipe(NamedTuple):
    lead: str
    code: str


def recipe(fit: Fit, has_rows: bool, name: str, level: float, title: str | None) -> Recipe:
    """`name` is the report's file."""
    own = _given(level=None if level == 0.95 else level, title=title)
    python = "import betahat as bh\n\nfit = {}\nbh.report({})"
    arguments = _arguments("fit", _literal(name), **own)
    if not has_rows:
        return Recipe("In Python, with the model's file:", python.format('bh.load("model.json")', arguments))
    origin, weights = fit.data, fit.design.model_terms.weights
    options = _given(
        weights=name_of(weights) if weights else None,
        reference={column: label_of(level) for column, level in origin.reference.items()} or None,
        vcov=None if fit.covariance.kind in ("classical", "cluster") else fit.covariance.kind,
        cluster=origin.cluster,
        lags=None if origin.lags is None else int(origin.lags),
    )
    # A model that was selected keeps to the rows that were complete for the terms that it dropped.
    needed = {name for node in fit.design.model_terms.required for name in node.columns()} - {origin.cluster}
    lost = [named(name) for name in fit.observed.gaps.missing if name in needed]
    rows = f", once the rows that lack {listing(lost, 'or')} are removed from the data" if lost else ""
    rows += " (this refits the chosen terms, and so omits the warnings about their search)" * was_selected(
        fit
    )
    if (path := origin.source.path) is None:
        call = f"bh.lm({_arguments(_literal(formula_of(fit)), 'data', **options)})"
        lead = f"In Python, where {named('data')} is the table that was fitted{rows}:"
        return Recipe(lead, python.format(call, arguments))
    piped = ", with the same data on standard input" * (path == "-")
    flags = _flags({**origin.source.reading, **options, **own})
    words = ["betahat", "report", formula_of(fit), path, *flags, "-o", name]
    return Recipe(f"In a shell{piped}{rows}:", shlex.join(words))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _arguments(*written: str, **options: Any) -> str:
    return ", ".join([*written, *(f"{name}={_literal(value)}" for name, value in options.items())])


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{column}={level}" for column, level in value.items()]
        for item in value if isinstance(value, list) else [value]:
            yield from (f"--{name.replace('_', '-')}", "tab" if item == "\t" else str(item))
