"""Finding the levels of a model's factors.

Levels are first guessed from a sample, which is nearly always right and costs no pass. The fit's own pass
checks the guess; if it was wrong, `survey` finds the levels among the rows that the model uses.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from betahat.data import Batch, Factor, Rows
from betahat.design import doubts
from betahat.design.coding import coded
from betahat.design.design import Design
from betahat.design.gaps import Gaps, absent, no_rows, usable_rows, weights_of
from betahat.design.layout import MAX_COLUMNS
from betahat.design.reading import Reading
from betahat.design.specification import Specification
from betahat.errors import BetahatError, DataError, LimitError
from betahat.formula import Node
from betahat.linalg import PILOT_COLUMNS


def sample_rows(spec: Specification, rows: Rows) -> int:
    """Enough rows for a first look. A table of few rows, or of very many columns, repays only a glance."""
    return 2048 if rows.whole is None and len(spec.columns) <= PILOT_COLUMNS else 128


def _sample(reading: Reading, rows: Rows) -> Batch:
    return rows.whole or rows.sample(sample_rows(reading.spec, rows))


def guess(reading: Reading, rows: Rows, reference: Mapping[str, object]) -> Design | None:
    """The design that a sample suggests, or None if it suggests something that only a survey can settle."""
    sample = _sample(reading, rows)
    try:
        evaluator = reading.evaluator(sample)
        values = [evaluator.value(node) for node in reading.spec.variables]
        return coded(reading, evaluator, values, reference, None)
    except BetahatError:
        return None


def survey(reading: Reading, rows: Rows, reference: Mapping[str, object]) -> Design:
    """The design, from a pass over every row."""
    variables = reading.spec.variables
    found: list[dict[str, None]] = [{} for _ in variables]
    count, gaps = 0, Gaps()
    for used, lost, labels in rows.map(partial(_survey_batch, reading)):
        count, gaps = count + used, gaps.plus(lost)
        for node, known, more in zip(variables, found, labels, strict=True):
            known.update(dict.fromkeys(more))
            if len(known) > MAX_COLUMNS:
                _refuse_many_levels(node, reading, rows, len(known) == count)
    if not count:
        raise no_rows(gaps)
    evaluator = reading.evaluator(_sample(reading, rows))
    values = [evaluator.value(node) for node in variables]
    refuse = partial(doubts.refuse_cell, reading.evaluator, rows)
    for place, (value, known) in enumerate(zip(values, found, strict=True)):
        if isinstance(value, Factor) and value.kind != "logical":
            ordered = [*(label for label in value.labels if label in known), *known]  # declared order first
            code = {label: code for code, label in enumerate(dict.fromkeys(ordered))}
            codes = value.recode([code.get(label, -1) for label in value.labels])
            values[place] = value = replace(value, codes=codes, labels=list(code))
            if len(code) == count > 1 and doubts.applies(value):
                doubts.check_numbers(variables[place], value, refuse)
                raise doubts.all_different(variables[place], ordered[0])
    return coded(reading, evaluator, values, reference, refuse)


def _survey_batch(reading: Reading, batch: Batch) -> tuple[int, Gaps, list[list[str]]]:
    spec, evaluator = reading.spec, reading.evaluator(batch)
    with np.errstate(all="ignore"):
        values = {node: evaluator.value(node) for node in spec.variables}
        for value in values.values():
            if isinstance(value, Factor) and value.doubt:
                raise DataError(value.doubt)
        weights = None if spec.weights is None else weights_of(spec.weights, evaluator)
        others = {node: evaluator.value(node) for node in spec.required}
        masks = (
            (node, absent(value if isinstance(value, Factor) else evaluator.numeric(node)[0]))
            for node in spec.nodes
            for value in [values.get(node, others.get(node))]
        )
        usable, gaps = usable_rows(masks, weights, evaluator)
    labels = [
        [value.labels[code] for code in value[usable].used().tolist()] if isinstance(value, Factor) else []
        for value in values.values()
    ]
    return len(usable), gaps, labels


def _refuse_many_levels(node: Node, reading: Reading, rows: Rows, all_different: bool) -> None:
    value = reading.evaluator(_sample(reading, rows)).value(node)
    if doubts.applies(value):
        doubts.check_numbers(node, value, partial(doubts.refuse_cell, reading.evaluator, rows))
    each = ", a different one in every row" if all_different else ""
    raise LimitError(
        f"{node.text} has more than {MAX_COLUMNS:,} levels{each}, and the limit is {MAX_COLUMNS:,} model "
        "columns. Leave it out if it identifies rows, or merge levels."
    )
