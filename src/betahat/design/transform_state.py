"""Teaching a formula's transforms, after which its expressions can be evaluated on any batch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.data import Batch, Rows
from betahat.design.absorbed import AbsorbedFactor
from betahat.design.dropped_rows import not_finite, weights_of
from betahat.design.evaluate import FALLBACKS, Evaluator, learn_zones, resolve
from betahat.design.model_terms import ModelTerms
from betahat.design.scan import renamed
from betahat.design.transforms import TRANSFORMS
from betahat.design.values import Unusable, floats
from betahat.formula import Node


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
    in_weights = set() if model_terms.weights is None else {node.text for node in model_terms.weights.walk()}
    for node in sorted(model_terms.transforms, key=lambda node: node.text not in in_weights):
        call, evaluator = resolve(node), state.evaluator(rows.sample(0))
        options = {name: evaluator.value(part) for name, part in call.named.items() if name != "x"}
        weights = None if node.text in in_weights else model_terms.weights
        values = partial(_on_values, state, call.named["x"], weights, call.function != "cut")
        try:
            learn = TRANSFORMS[call.function].learn
            state.learned[node.text] = learn(partial(_pass, rows, values), **options)
        except Unusable as problem:
            raise evaluator.error(node, problem) from None
    return state


def _pass(rows: Rows, values: Callable[..., Any], work: Callable[[Floats], Any]) -> Iterator[Any]:
    return rows.map(partial(values, work))


def _on_values(
    state: TransformState,
    node: Node,
    weights: Node | None,
    finite: bool,
    work: Callable[[Floats], Any],
    batch: Batch,
) -> Any:
    evaluator = state.evaluator(batch)
    values = floats(evaluator.single(node))
    if weights is not None:
        values = np.where(weights_of(weights, evaluator) == 0, np.nan, values)
    if not (usable := np.isfinite(values)).all():
        if finite and (infinite := np.isinf(values)).any():
            row = int(infinite.argmax())
            raise not_finite(node, values[row], row, evaluator)
        values = values[usable]
    return work(values)
