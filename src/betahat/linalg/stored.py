"""A solution as lists and numbers, for model files."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.linalg.absorbed_effects import AbsorbedEffects, Connections
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.solution import Solution


def solution_parts(solution: Solution) -> dict[str, Any]:
    return {
        "absorbed": solution._absorbed and _absorbed_parts(solution._absorbed),
        "basis": {
            name: getattr(solution._preconditioner, name)
            for name in ("shift", "scale", "replaced", "mix", "exact")
        },
        "moments": {
            "n": solution.n,
            "kept": solution._kept,
            "tolerance": solution._tolerance,
            "perfect": solution.perfect,
            "spans_constant": solution._spans_constant,
            "triangle": [row[start:] for start, row in enumerate(solution._triangle)],
        },
    }


def solution_from(parts: Mapping[str, Any], p: int, size: int) -> Solution:
    """Raises ValueError if the parts are not of this size."""
    moments, stored = parts["moments"], parts["basis"]
    replaced, triangle = np.array(stored["replaced"], np.intp), np.zeros((size, size))
    for start, row in zip(range(size), moments["triangle"], strict=True):
        triangle[start, start:] = _array(row, size - start)
    shift, scale = (
        None if stored[name] is None else _array(stored[name], size) for name in ("shift", "scale")
    )
    mix = None if stored["mix"] is None else _array(stored["mix"], size, len(replaced))
    return Solution(
        moments["n"],
        p,
        Preconditioner(shift, scale, replaced, mix, stored["exact"]),
        triangle,
        _array(moments["kept"], size).astype(bool),
        _array(moments["tolerance"], size),
        moments["perfect"],
        moments["spans_constant"],
        parts["absorbed"] and _absorbed_from(parts["absorbed"], size),
    )


def _absorbed_parts(absorbed: AbsorbedEffects) -> dict[str, Any]:
    parts = {each.name: getattr(absorbed, each.name) for each in fields(absorbed) if each.name != "system"}
    return parts | vars(absorbed.connections)


def _absorbed_from(parts: Mapping[str, Any], size: int) -> AbsorbedEffects:
    effects, low = (
        parts[name] and [_array(each, size, -1) for each in parts[name]] for name in ("effects", "low")
    )
    shift, means, between = (_array(parts[name], size) for name in ("shift", "means", "between"))
    weights, null_vector = ([_array(each, -1) for each in parts[name]] for name in ("weights", "null_vector"))
    islands = [(np.array(first, np.intp), np.array(own, np.intp)) for first, own in parts["islands"]]
    connections = Connections(null_vector, islands)
    return AbsorbedEffects(
        parts["rank"], parts["exact_rank"], shift, effects, low, means, between, weights, connections
    )


def _array(values: Any, *shape: int) -> Floats:
    return np.array(values, np.float64).reshape(shape)
