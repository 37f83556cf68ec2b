"""The mean of the absorbed effects, with equal weight for each level, as adjusted means need it."""

from typing import NamedTuple

import numpy as np

from betahat.linalg.double_double import DoubleDouble
from betahat.linalg.effects_system import EffectsSystem
from betahat.linalg.solution import Solution

_ESTIMABLE = 1e-6  # of a null vector, whose effects are about 1


class AverageEffect(NamedTuple):
    columns: DoubleDouble
    """On each of a block's columns, the response last."""
    estimable: bool
    """False where the levels fall into islands that the average does not balance."""
    variance: float
    """Over σ². It is NaN for several factors in a model file, which does not say how their levels meet."""


def average_effect(solution: Solution) -> AverageEffect:
    absorbed = solution._absorbed
    assert absorbed is not None
    columns = DoubleDouble.of(absorbed.shift)
    for effects in (*absorbed.effects, *(absorbed.low or ())):
        columns += effects.mean(axis=1)
    variance = sum(float(np.mean(1 / weights)) / len(weights) for weights in absorbed.weights)
    if len(absorbed.weights) == 1:
        return AverageEffect(columns, True, variance)
    estimable = abs(sum(null.mean() for null in absorbed.connections.null_vector)) <= _ESTIMABLE
    if not (estimable and isinstance(absorbed.system, EffectsSystem)):
        return AverageEffect(columns, estimable, np.nan)
    shares = [np.full((1, count), 1 / count) for count in absorbed.levels]
    return AverageEffect(columns, True, solution.absorbed_products(shares, np.sqrt([variance])).item())
