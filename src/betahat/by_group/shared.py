"""One design for all the groups, and the columns of it that each group's own design would have."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data import Batch, Factor, Rows
from betahat.data.memory import MemoryRows
from betahat.design import Design, ModelTerms, Scan
from betahat.design.evaluate import resolve
from betahat.design.learn import guess, survey
from betahat.design.model_terms import cached_terms
from betahat.design.transform_state import TransformState, learn_transforms
from betahat.errors import LimitError
from betahat.formula import Node

MILD = 1e3
"""Cancellation up to this factor cannot be mistaken for rounding."""

_FIFTEEN_DIGITS = 5e-15
_MOST_COLUMNS = 64  # past this, a fit of its own is quicker for each group


class _Learns(Exception):
    """A transform asked for its column's values."""


class _Unread(MemoryRows):
    def map(self, work: Callable[[Batch], Any]) -> Iterator[Any]:
        raise _Learns


def shared_design(
    model_terms: ModelTerms,
    column_map: Mapping[str, str],
    rows: Rows,
    reference: Mapping[str, object],
    sure: bool,
) -> Design | None:
    """None if it would be too wide, or if a transform learns from the data and so differs by group.

    Unless it must be `sure`, its levels may be only those of a sample.
    """
    with np.errstate(all="ignore"):
        try:
            state = learn_transforms(model_terms, column_map, _Unread(dict(rows.sample(0).columns), 0))
            design = None if sure else guess(state, rows, reference)
            if design is None:  # without the weights, so that a wrong one stops its own group only
                unweighted = TransformState(
                    cached_terms(model_terms.terms, None, ()), column_map, state.learned
                )
                design = replace(survey(unweighted, rows, reference), model_terms=model_terms)
        except (_Learns, LimitError):
            return None
    return design if 0 < design.layout.p <= _MOST_COLUMNS else None


def own_columns(
    design: Design, levels: list[Floats], count: int, reference: Mapping[str, object]
) -> tuple[Mask, Mask]:
    """Which columns each group has (p × count), and the groups whose factors `lm` would not refuse.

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
    return present, regular


def _chosen_baseline(node: Node, reference: Mapping[str, object]) -> bool:
    calls = {resolve(part).function for part in node.walk() if part.kind == "call"}
    return bool(calls & {"relevel", "C"} or reference.keys() & {node.text, *node.columns()})


def safe_cancellation(scan: Scan) -> float:
    """The cancellation among the predictors that rounding in the data could not come near causing."""
    if not all(_is_product(part) for node in scan.design.layout.numeric for part in node.walk()):
        return MILD  # a difference, or a function, can magnify its columns' rounding any number of times
    types = (
        column.dtype for column in scan.rows.sample(0).columns.values() if not isinstance(column, Factor)
    )
    return 0.01 / max([_FIFTEEN_DIGITS, *(float(np.finfo(kind).eps) for kind in types if kind.kind == "f")])


def _is_product(node: Node) -> bool:
    if node.kind == "call":
        return resolve(node).function in ("I", "poly")
    return set(node.labels) <= {"*", "/", "^"}
