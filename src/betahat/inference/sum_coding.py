"""A fit's coefficients as they would be under sum-to-zero contrasts.

With k levels, the indicator of level j is cⱼ + 1/k, where the centred indicators cⱼ sum to zero over the
levels; the baseline's is 1/k - Σcⱼ. Multiplying these out writes each column in products of centred
indicators and numbers, and such products are what sum-to-zero contrasts span.
"""

import math
from itertools import product
from typing import TypeAlias

import numpy as np

from betahat.arrays import Floats
from betahat.design import Layout
from betahat.errors import BetahatError, option
from betahat.formula import Node

_Product: TypeAlias = frozenset[tuple[Node, int]]


def sum_coded(layout: Layout, absorbed: bool) -> Floats | None:
    """The p × p matrix that turns the fit's coefficients into those under sum-to-zero contrasts.

    None if contrasts change no term's test. They do only in an interaction, or without an intercept.
    """
    intercept, factors = layout.size == layout.p + 1, set(layout.factors)
    # For each column, the factors that keep their baseline in its term, and so have no contrasts there.
    whole = [set[Node]()] * intercept
    for span in layout.spans:
        kept = {node for at in span for node, level in layout.parts[at] if not level} & factors
        whole += [kept] * len(span)
    if not any(
        {node for node, _ in parts} & factors - own and (len(parts) > 1 or not (intercept or absorbed))
        for parts, own in zip(layout.parts, whole, strict=True)
    ):
        return None
    ours = [_multiplied_out(layout, at, factors) for at in range(layout.p)]
    theirs = [_multiplied_out(layout, at, own) for at, own in enumerate(whole)]
    for expansion in (*ours, *theirs) if absorbed else ():
        expansion.pop(frozenset(), None)  # the effects take up any constant
    places: dict[_Product, int] = {frozenset(parts): at for at, parts in enumerate(layout.parts)}
    for expansion in ours:
        for key in expansion:
            places.setdefault(key, len(places))
    treatment = _matrix(ours, places)
    if len(places) == layout.p and all(len(expansion) == 1 for expansion in theirs):
        return treatment
    centred = _matrix(theirs, places)
    change, _, rank, _ = np.linalg.lstsq(centred, treatment)
    if rank < layout.p or np.abs(centred @ change - treatment).max() > 1e-8:
        raise BetahatError(
            "Type 3 tests are not defined for this model, because an interaction stands in for terms that it "
            f"lacks. Add the main effects of its interactions, or use {option('type', 2)}."
        )
    change[np.abs(change) < 1e-12] = 0.0
    return np.asarray(change, np.float64)


def _multiplied_out(layout: Layout, column: int, indicators: set[Node]) -> dict[_Product, float]:
    options: list[list[tuple[tuple[Node, int] | None, float]]] = []
    for node, level in layout.parts[column]:
        count = len(layout.coding[node].levels)
        if node not in indicators:
            options.append([((node, level), 1.0)])
        else:
            values = layout.level_values(column, node)
            centred = (((node, other), float(values[other] - values[0])) for other in range(1, count))
            options.append(
                [pick for pick in (*centred, (None, float(values.mean()))) if abs(pick[1]) > 1e-14]
            )
    return {
        frozenset(part for part, _ in picks if part): math.prod(share for _, share in picks)
        for picks in product(*options)
    }


def _matrix(columns: list[dict[_Product, float]], places: dict[_Product, int]) -> Floats:
    matrix = np.zeros((len(places), len(columns)))
    for at, column in enumerate(columns):
        matrix[[places[key] for key in column], at] = list(column.values())
    return matrix
