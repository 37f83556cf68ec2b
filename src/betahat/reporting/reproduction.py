"""The command, or else the Python, that makes a report again."""

import shlex
from typing import Any, NamedTuple

from betahat.errors import listing, literal
from betahat.model.fitted_model import FittedModel
from betahat.model.specification import written_call
from betahat.reporting.variables import named, was_selected


class Reproduction(NamedTuple):
    lead: str
    code: str


def reproduction(
    model: FittedModel, name: str, level: float, title: str | None, order: str | None
) -> Reproduction:
    """`name` is the report's file."""
    own = _given(level=None if level == 0.95 else level, title=title, order=order)
    python = "import betahat as bh\n\nfit = {}\n{}"
    arguments = written_call("bh.report", "fit", literal(name), **own)
    if not model.has_rows:
        return Reproduction(
            "In Python, with the model's file:", python.format('bh.load("model.json")', arguments)
        )
    specification, source = model.specification, model.source
    # A model that was selected keeps to the rows that were complete for the terms that it dropped.
    needed = {name for node in model.design.model_terms.required for name in node.columns()} - {
        *specification.estimator.clusters
    }
    lost = [named(name) for name in model.observed.dropped_rows.missing if name in needed]
    rows = f", once the rows that lack {listing(lost, 'or')} are removed from the data" if lost else ""
    rows += " (this refits the chosen terms, and so omits the warnings about their search)" * was_selected(
        model
    )
    if (path := source.path) is None:
        lead = f"In Python, where {named('data')} is the table that was fitted{rows}:"
        return Reproduction(lead, python.format(specification.call(source), arguments))
    piped = ", with the same data on standard input" * (path == "-")
    command = f"{specification.command(source, 'report', **own)} -o {shlex.quote(name)}"
    return Reproduction(f"In a shell{piped}{rows}:", command)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
