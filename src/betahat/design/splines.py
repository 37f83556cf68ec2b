"""B-spline and natural spline bases, with the knots and the columns that R's `bs` and `ns` choose."""

from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.design.values import Matrix, Unusable, Value, constants, flag, floats, whole_number
from betahat.linalg import Pass, quantiles

_MOST_COLUMNS = 1000


def learn_bs(
    x: Pass,
    df: Value = None,
    knots: Value = None,
    degree: Value = 3,
    intercept: Value = False,
    boundary_knots: Value = None,
) -> dict[str, Any]:
    order = whole_number(degree, "degree", 1, 20)
    return _learn(x, df, knots, boundary_knots, order, flag(intercept, "intercept"), natural=False)


def learn_ns(
    x: Pass, df: Value = None, knots: Value = None, intercept: Value = False, boundary_knots: Value = None
) -> dict[str, Any]:
    return _learn(x, df, knots, boundary_knots, 3, flag(intercept, "intercept"), natural=True)


def _learn(
    x: Pass, df: Value, knots: Value, boundary: Value, degree: int, intercept: bool, natural: bool
) -> dict[str, Any]:
    without_knots = (1 if natural else degree) + intercept
    count = 0
    if knots is None and df is not None:
        count = whole_number(df, "df", without_knots, _MOST_COLUMNS) - without_knots
    ends = None if boundary is None else sorted(constants(boundary, "Boundary.knots"))
    if ends is not None and len(ends) != 2:
        raise Unusable("'Boundary.knots' must be two numbers, as in c(0, 100).")
    within: Pass = x if ends is None else lambda work: x(partial(_between, work, ends[0], ends[1]))
    first, *inner, last = quantiles(within, np.linspace(0, 1, count + 2)).tolist()
    first, last = ends or (first, last)
    if not -np.inf < first < last < np.inf or np.isnan(inner).any():
        raise Unusable("A spline needs a column with at least two different values.")
    if knots is not None:
        inner = sorted(constants(knots, "knots"))
        if len(inner) > _MOST_COLUMNS or not all(first < knot < last for knot in inner):
            raise Unusable(f"Give up to {_MOST_COLUMNS:,} knots, all between {first:g} and {last:g}.")
    else:
        inner = _off_the_ends(inner, first, last)
    return {"knots": [first, *inner, last], "degree": degree, "intercept": intercept, "natural": natural}


def _between(work: Any, first: float, last: float, values: Floats) -> Any:
    return work(values[(first <= values) & (values <= last)])


def _off_the_ends(knots: list[float], first: float, last: float) -> list[float]:
    """Ties can put a quantile on the boundary. As in R, it moves an eighth of the way to the next knot."""
    for end in (first, last):
        if end in knots:
            others = [knot for knot in knots if knot != end]
            if not others:
                raise Unusable("Too many values are tied to place the knots. Give them with knots = c(...).")
            moved = end + (min(others, key=lambda knot: abs(knot - end)) - end) / 8
            knots = [moved if knot == end else knot for knot in knots]
    return knots


def spline(
    x: Value, knots: list[float], degree: int, intercept: bool, natural: bool, slope: bool = False
) -> Matrix:
    """The basis at x, or with `slope` its derivative from the right."""
    from scipy.interpolate import BSpline

    first, last = knots[0], knots[-1]
    padded = np.array([*[first] * degree, *knots, *[last] * degree])
    chosen = np.eye(len(padded) - degree - 1)[:, 0 if intercept else 1 :]
    values = floats(x)
    if not natural:
        return Matrix(list(np.ascontiguousarray(BSpline(padded, chosen, degree)(values, nu=int(slope)).T)))
    # A natural spline has no curvature at its ends, and goes on as a straight line beyond them.
    curvature = BSpline(padded, chosen, degree)([first, last], nu=2)
    straight = np.linalg.qr(curvature.T + 0.0, mode="complete").Q[:, 2:]
    curve = BSpline(padded, chosen @ straight, degree)
    inside = np.clip(values, first, last)
    columns = curve(inside, nu=int(slope))
    if not slope:
        beyond = np.flatnonzero(values != inside)
        columns[beyond] += curve(inside[beyond], nu=1) * (values - inside)[beyond, None]
    return Matrix(list(np.ascontiguousarray(columns.T)))
