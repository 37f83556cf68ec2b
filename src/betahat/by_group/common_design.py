"""One design for all the groups, and the columns of it that each group's own design would have."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from betahat.arrays import Indices, Mask
from betahat.data import Factor, Rows
from betahat.design import Design, ModelTerms, Scan
from betahat.design.evaluate import FALLBACKS, resolve
from betahat.design.learn import guess, survey
from betahat.design.model_terms import cached_terms
from betahat.design.transform_state import TransformState, learn_transforms
from betahat.errors import LimitError
from betahat.formula import Node
from betahat.linalg.rank import CLEAR

_FIFTEEN_DIGITS = 5e-15
_MOST_COLUMNS = 64  # past this, a fit of its own is quicker for each group


def common_designs(
    model_terms: ModelTerms, column_map: Mapping[str, str], rows: Rows, reference: Mapping[str, object]
) -> Iterator[Design]:
    """With the levels that a sample suggests, and then with all of the table's.

    There is none if it would be too wide, or if a transform learns from the rows and so differs by group.
    """
    if any(_learns(node, model_terms, column_map, rows) for node in model_terms.transforms):
        return
    try:
        state = learn_transforms(model_terms, column_map, rows)
        if design := guess(state, rows, reference):
            if not _suits(design):
                return
            yield design
        # Without the weights, so that a wrong one stops its own group only.
        unweighted = replace(
            state,
            model_terms=cached_terms(model_terms.terms, None, (), model_terms.subset, model_terms.contrasts),
        )
        if _suits(design := survey(unweighted, rows, reference)):
            yield replace(design, model_terms=model_terms)
    except LimitError:
        return


def _suits(design: Design) -> bool:
    return 0 < design.layout.p <= _MOST_COLUMNS and design.layout.has_dummies_only


def _learns(transform: Node, model_terms: ModelTerms, column_map: Mapping[str, str], rows: Rows) -> bool:
    """All do, but for raw powers and a cut at given breaks."""
    call = resolve(transform)
    if call.learns_levels:
        return True
    argument = call.named.get({"poly": "raw", "polym": "raw", "cut": "breaks"}.get(call.function, ""))
    if argument is None or column_map.keys() & argument.columns():
        return True
    value = TransformState(model_terms, column_map, dict(FALLBACKS)).evaluator(rows.sample(0)).value(argument)
    return not (value is True or (isinstance(value, tuple) and len(value) > 1))


def own_columns(design: Design, levels: list[Indices], count: int, reference: Mapping[str, object]) -> Mask:
    """Which columns each group has, as count × p. One whose factors `lm` would refuse has none.

    A group has no column for a level that it lacks. If it lacks the baseline, its first level takes over.
    """
    layout = design.layout
    present, regular = np.ones((layout.p, count), bool), np.ones(count, bool)
    for node, counts in zip(layout.factors, levels, strict=True):
        used = counts > 0
        regular &= counts.max(axis=0) > 1
        if layout.coding[node].logical:  # it keeps both its levels, as in R
            continue
        regular &= used.sum(axis=0) > 1
        if _chosen_baseline(node, reference):
            regular &= used[0]
        contrasted = used & (used.cumsum(axis=0) > 1)
        for span in layout.spans:
            own = {at: level for at in span for part, level in layout.parts[at] if part is node}
            present[list(own)] &= (used if 0 in own.values() else contrasted)[list(own.values())]
    return (present & regular).T


def _chosen_baseline(node: Node, reference: Mapping[str, object]) -> bool:
    calls = {resolve(part).function for part in node.walk() if part.kind == "call"}
    return bool(calls & {"relevel", "C"} or reference.keys() & {node.text, *node.columns()})


def safe_cancellation(scan: Scan) -> float:
    """The cancellation among the predictors that rounding in the data could not come near causing."""
    if not all(_is_product(part) for node in scan.design.layout.numeric for part in node.walk()):
        return CLEAR  # a difference, or a function, can magnify its columns' rounding any number of times
    types = (
        column.dtype for column in scan.rows.sample(0).columns.values() if not isinstance(column, Factor)
    )
    return 0.01 / max([_FIFTEEN_DIGITS, *(float(np.finfo(kind).eps) for kind in types if kind.kind == "f")])


def _is_product(node: Node) -> bool:
    if node.kind == "call":
        return resolve(node).function in ("I", "poly")
    return set(node.labels) <= {"*", "/", "^"}
