"""Finding the levels of a model's factors.

Levels are first guessed from a sample, which is nearly always right and costs no pass. The fit's own pass
checks the guess; if it was wrong, `survey` finds the levels among the rows that the model uses.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from betahat.arrays import Indices, Mask
from betahat.data import Batch, Factor, Rows
from betahat.design import factor_checks
from betahat.design.absorbed import unknown_levels
from betahat.design.coding import coded
from betahat.design.design import Design
from betahat.design.dropped_rows import DroppedRows, absent, in_subset, no_rows, usable_rows, weights_of
from betahat.design.evaluate import Evaluator
from betahat.design.layout import MAX_COLUMNS
from betahat.design.model_terms import ModelTerms
from betahat.design.transform_state import TransformState
from betahat.design.values import Matrix
from betahat.errors import BetahatError, DataError, LimitError
from betahat.formula import Node
from betahat.linalg import PILOT_COLUMNS


def sample_rows(model_terms: ModelTerms, rows: Rows) -> int:
    """Enough rows for a first look. A table of few rows, or of very many columns, repays only a glance."""
    return 2048 if rows.whole is None and len(model_terms.columns) <= PILOT_COLUMNS else 128


def _sample(state: TransformState, rows: Rows) -> Batch:
    return rows.whole or rows.sample(sample_rows(state.model_terms, rows))


def guess(state: TransformState, rows: Rows, reference: Mapping[str, object]) -> Design | None:
    """The design that a sample suggests, or None if it suggests something that only a survey can settle."""
    sample = _sample(state, rows)
    try:
        evaluator = state.evaluator(sample)
        values = [evaluator.value(node) for node in state.model_terms.variables]
        return coded(state, evaluator, values, reference, None)
    except BetahatError:
        return None


def survey(state: TransformState, rows: Rows, reference: Mapping[str, object]) -> Design:
    """The design, from a pass over every row."""
    variables = state.model_terms.variables
    found: list[dict[str, None]] = [{} for _ in variables]
    count, dropped_rows = 0, DroppedRows()
    for used, lost, labels in rows.map(partial(_survey_batch, state)):
        count, dropped_rows = count + used, dropped_rows.plus(lost)
        for node, known, more in zip(variables, found, labels, strict=True):
            known.update(dict.fromkeys(more))
            if len(known) > MAX_COLUMNS:
                _refuse_many_levels(node, state, rows, len(known) == count)
    if not count:
        raise no_rows(dropped_rows)
    evaluator = state.evaluator(_sample(state, rows))
    values = [evaluator.value(node) for node in variables]
    refuse = partial(factor_checks.refuse_cell, state.evaluator, rows)
    for place, (value, known) in enumerate(zip(values, found, strict=True)):
        if isinstance(value, Factor) and value.kind != "logical":
            ordered = [*(label for label in value.labels if label in known), *known]  # declared order first
            code = {label: code for code, label in enumerate(dict.fromkeys(ordered))}
            codes = value.recode([code.get(label, -1) for label in value.labels])
            values[place] = value = replace(value, codes=codes, labels=list(code))
            if len(code) == count > 1 and factor_checks.applies(value):
                factor_checks.check_numbers(variables[place], value, refuse)
                raise factor_checks.all_different(variables[place], ordered[0])
    return coded(state, evaluator, values, reference, refuse)


def usable_in(state: TransformState, evaluator: Evaluator) -> tuple[Indices, DroppedRows]:
    """The rows of a batch that a model could use, before it has a design."""
    model_terms = state.model_terms
    labelled = {*model_terms.variables, *model_terms.required, *model_terms.keys}

    def missing(node: Node) -> Mask:
        value = evaluator.value(node) if node in labelled else None
        if isinstance(value, Factor) and value.doubt and node in model_terms.variables:
            raise DataError(value.doubt)
        return absent(value if isinstance(value, Factor) else Matrix(evaluator.numeric(node)))

    included = in_subset(model_terms.subset, evaluator)
    weights = None if model_terms.weights is None else weights_of(model_terms.weights, evaluator, included)
    usable, dropped_rows = usable_rows(
        ((node, missing(node)) for node in model_terms.nodes), weights, included, evaluator
    )
    if state.absorbed:
        usable = usable[~unknown_levels([f.codes(evaluator, new=False) for f in state.absorbed])[usable]]
    return usable, dropped_rows


def _survey_batch(state: TransformState, batch: Batch) -> tuple[int, DroppedRows, list[list[str]]]:
    evaluator = state.evaluator(batch)
    usable, dropped_rows = usable_in(state, evaluator)
    labels = [
        [value.labels[code] for code in value[usable].used().tolist()] if isinstance(value, Factor) else []
        for value in map(evaluator.value, state.model_terms.variables)
    ]
    return len(usable), dropped_rows, labels


def _refuse_many_levels(node: Node, state: TransformState, rows: Rows, all_different: bool) -> None:
    value = state.evaluator(_sample(state, rows)).value(node)
    if factor_checks.applies(value):
        factor_checks.check_numbers(node, value, partial(factor_checks.refuse_cell, state.evaluator, rows))
    each = ", a different one in every row" if all_different else ""
    raise LimitError(
        f"{node.text} has more than {MAX_COLUMNS:,} levels{each}, and the limit is {MAX_COLUMNS:,} model "
        f"columns. Leave it out if it identifies rows, merge levels, or absorb it, as in y ~ x | {node.text}."
    )
