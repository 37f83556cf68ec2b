"""Teaching a formula's transforms, after which its expressions can be evaluated on any batch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data import Batch, Rows
from betahat.design.absorbed import AbsorbedFactor
from betahat.design.dropped_rows import in_subset, not_finite, weights_of
from betahat.design.evaluate import FALLBACKS, Evaluator, learn_zones, resolve
from betahat.design.layout import MAX_COLUMNS
from betahat.design.levels import examine
from betahat.design.model_terms import ModelTerms
from betahat.design.scan import renamed
from betahat.design.transforms import TRANSFORMS
from betahat.design.values import Unusable, as_factor, floats
from betahat.formula import Node

_Counted: TypeAlias = Callable[[Evaluator], Mask | None]
"""Gives the rows of a batch that a transform learns from, unless it learns from all."""


@dataclass(slots=True)
class TransformState:
    """How to evaluate a specification's expressions on a batch. It holds no data."""

    model_terms: ModelTerms
    column_map: Mapping[str, str]
    learned: dict[str, Any]
    absorbed: tuple[AbsorbedFactor, ...] = ()

    def evaluator(self, batch: Batch) -> Evaluator:
        return Evaluator(renamed(batch, self.column_map), batch.size, self.learned)


def learn_transforms(model_terms: ModelTerms, column_map: Mapping[str, str], rows: Rows) -> TransformState:
    """As in R, a transform learns from all of its column, even rows that another column will cost."""
    state = TransformState(
        model_terms,
        column_map,
        {name: FALLBACKS[name] for name in model_terms.columns if name not in column_map},
    )
    if given := rows.zones:
        zones = {name: given[column] for name, column in column_map.items() if column in given}
        state.learned |= learn_zones(model_terms.variables, zones)
    # The subset is chosen from all the rows, and the weights are learnt from all of the subset's.
    of_subset, of_weights = (
        {part.text for part in root.walk()} if root else set()
        for root in (model_terms.subset, model_terms.weights)
    )
    for node in sorted(
        model_terms.transforms, key=lambda n: (n.text not in of_subset, n.text not in of_weights)
    ):
        call, evaluator = resolve(node), state.evaluator(rows.sample(0))
        subset = None if node.text in of_subset else model_terms.subset
        weights = None if node.text in of_subset | of_weights else model_terms.weights
        counted = partial(_counted_rows, subset, weights)
        try:
            if call.learns_levels:
                learnt = state.learned.get(node.text, {})
                levels = _levels(rows.map(partial(_labels, state, call.columns, counted, learnt.get("zone"))))
                state.learned[node.text] = {**learnt, "levels": levels}
                continue
            options = {name: evaluator.value(part) for name, part in call.named.items() if name != "x"}
            passes = (
                partial(_pass, rows, partial(_on_values, state, x, counted, call.function != "cut"))
                for x in call.columns
            )
            state.learned[node.text] = TRANSFORMS[call.function].learn(*passes, **options)
        except Unusable as problem:
            raise evaluator.error(node, problem) from None
    return state


def _counted_rows(subset: Node | None, weights: Node | None, evaluator: Evaluator) -> Mask | None:
    included = in_subset(subset, evaluator)
    return included if weights is None else weights_of(weights, evaluator, included) != 0


def _labels(
    state: TransformState, nodes: Sequence[Node], counted: _Counted, zone: str | None, batch: Batch
) -> list[tuple[Sequence[str], str, list[str]]]:
    """For each expression: any order that it declares, its kind, and the labels that occur."""
    evaluator = state.evaluator(batch)
    rows = slice(None) if (mask := counted(evaluator)) is None else np.flatnonzero(mask)
    factors = (as_factor(evaluator.value(node), zone)[rows] for node in nodes)
    return [
        (
            f.labels if f.kind in ("category", "logical") else (),
            f.kind,
            [f.labels[code] for code in f.used().tolist()],
        )
        for f in factors
    ]


def _levels(batches: Iterator[list[tuple[Sequence[str], str, list[str]]]]) -> list[list[str]]:
    first = next(batches)
    found = [dict.fromkeys(used) for _, _, used in first]
    for batch in batches:
        for known, (_, _, used) in zip(found, batch, strict=True):
            known.update(dict.fromkeys(used))
            if len(known) > MAX_COLUMNS:
                raise Unusable(f"A column here has more than {MAX_COLUMNS:,} levels.")
    return [
        list(examine(tuple(dict.fromkeys([*(k for k in declared if k in known), *known])), kind).ordered)
        for known, (declared, kind, _) in zip(found, first, strict=True)
    ]


def _pass(rows: Rows, values: Callable[..., Any], work: Callable[[Floats], Any]) -> Iterator[Any]:
    return rows.map(partial(values, work))


def _on_values(
    state: TransformState,
    node: Node,
    counted: _Counted,
    finite: bool,
    work: Callable[[Floats], Any],
    batch: Batch,
) -> Any:
    evaluator = state.evaluator(batch)
    values = floats(evaluator.single(node))
    if (mask := counted(evaluator)) is not None:
        values = np.where(mask, values, np.nan)
    if not (usable := np.isfinite(values)).all():
        if finite and (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise not_finite(node, values[row], row, evaluator)
        values = values[usable]
    return work(values)
