"""How many digits a solve has lost, and the preconditioner in which it would lose fewer."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.rank import ROUNDING, ColumnTraits, Decomposition
from betahat.linalg.solution import Solution

TOLERANCE = 1e-10
SMALL_TOLERANCE = 1e-12
SMALL_CELLS = 30_000  # where extended precision takes about a millisecond
# Rounding errors, relative to the terms that are summed: as they usually are, and as they can be in the
# moments of rows that repeat, whose errors add up instead of cancelling.
_USUAL, _WORST = 4 * ROUNDING, 32 * ROUNDING


def is_small(n: Any, size: int) -> Any:
    return n * size <= SMALL_CELLS


def allowed_loss(n: Any, size: int) -> Any:
    """How many usual roundings an answer may be wrong by. Like the rules below, it takes the numbers of one
    problem, or arrays of those of many."""
    small = is_small(n, size)
    return (SMALL_TOLERANCE * small + TOLERANCE * (1 - small)) / _USUAL


def keeps_digits(
    n: Any,
    size: int,
    worst: Any,
    response: Any,
    least_statistic: Callable[[], Any],
    repeats: Callable[[], bool],
) -> Any:
    """Whether rounding in the moments is bearable, given the loss of the worst predictor and the response.

    A remainder's square, and with it a variance or the RSS, is wrong by its loss in roundings. A coefficient
    is wrong by about sqrt(n · the worst predictor's loss · the response's) roundings of its standard error,
    which matters less the further the coefficient is from zero.
    """
    allowed, in_slopes = allowed_loss(n, size), (n * worst * response) ** 0.5
    in_squares = (worst <= allowed * _USUAL / _WORST) & (response <= allowed * _USUAL / _WORST)
    doubtful = in_squares & (in_slopes > allowed * _USUAL / _WORST)
    if not np.count_nonzero(doubtful):
        return in_squares
    return in_squares & _bearable(in_slopes / np.fmax(1, least_statistic()), allowed, repeats)


def forms_well(
    n: Any, size: int, worst: Any, response: Any, least_statistic: Any, repeats: Callable[[], bool]
) -> Any:
    """Whether float64 is enough to form the remainders, given how many times shorter they are than their
    terms. That loses half as many digits as the moments do, but no preconditioner can help it."""
    # The response's rounding averages out of the RSS, and less so out of a coefficient near zero.
    response = response * np.maximum(1 / 8, n**0.25 / np.fmax(1, least_statistic))
    return _bearable(np.maximum(worst, response), allowed_loss(n, size), repeats)


def refine(found: Decomposition, columns: ColumnTraits) -> Preconditioner | None:
    """A better preconditioner, or None if the solution is accurate enough or cannot be improved."""
    solution = found.solution
    preconditioner, n = solution._preconditioner, solution.n
    small, allowed = is_small(n, solution.size), allowed_loss(n, solution.size)
    allowed_in_squares = allowed * _USUAL / _WORST
    squares = np.square(solution._triangle.diagonal())
    unresolved = found.unresolved
    used = solution._kept.copy()
    used[-1] = not solution.perfect
    if unresolved is not None:
        squares = np.where(used, squares + ROUNDING * found.spread, np.inf)

    loss = found.spread / squares
    worst, response = float(loss[:-1].max()), float(loss[-1])
    least_statistic = partial(_least_statistic, solution)
    enough = keeps_digits(n, solution.size, worst, response, least_statistic, columns.repeats)
    if unresolved is None:
        if enough:
            return None
        unresolved = np.zeros(solution.size, bool)

    exact = preconditioner.exact
    if not exact:
        sizes = np.square(found.norms) + columns.rounded * np.square(found.raw_norms)
        sizes += 0.0 if found.absorbed is None else np.square(found.absorbed)
        forming = np.sqrt(sizes @ np.square(solution._outer) / squares)
        exact = not forms_well(
            n, solution.size, forming[:-1].max(), forming[-1], least_statistic(), columns.repeats
        ) or bool(unresolved[preconditioner.replaced].any())

    aliased = np.flatnonzero(~solution._kept[:-1])
    tangled = preconditioner.mix is not None and np.count_nonzero(solution._outer[aliased]) > len(aliased)
    if enough and exact == preconditioner.exact and not tangled and not unresolved.any():
        return None
    in_slopes = allowed_in_squares if columns.repeats() else allowed
    troubled = unresolved | (loss > max(4, min(allowed_in_squares, in_slopes**2 / n) / 16))
    troubled[-1] |= response > 2 or preconditioner.mix is None
    if not (troubled.any() or tangled or exact > preconditioner.exact):
        return None
    troubled[solution.p :] = True
    if small:
        troubled[1:] |= solution._kept[1:]
    outer = solution._outer.copy()
    if preconditioner.mix is not None:  # what served well stays as it is
        outer[:, preconditioner.replaced] = np.where(
            troubled[preconditioner.replaced] | tangled, outer[:, preconditioner.replaced], preconditioner.mix
        )
    for column in aliased[::-1] if tangled else ():  # no other column may be defined through an aliased one
        outer[:, column + 1 :] -= np.outer(outer[:, column], outer[column, column + 1 :])
    replaced = np.union1d(np.flatnonzero(troubled), preconditioner.replaced)
    return Preconditioner(
        preconditioner.shift, preconditioner.scale, replaced, outer.take(replaced, axis=1), exact or small
    )


def _bearable(loss: Any, allowed: Any, repeats: Callable[[], bool]) -> Any:
    """For a loss in which rounding usually averages out."""
    if np.count_nonzero((loss > allowed * _USUAL / _WORST) & (loss <= allowed)) and repeats():
        allowed = allowed * _USUAL / _WORST
    return np.logical_not(loss > allowed)


def _least_statistic(solution: Solution) -> float:
    coef, root = solution.estimates()
    errors = np.sqrt(np.einsum("ij,ij->i", root, root)) * solution.residual_norm / math.sqrt(solution.n)
    return float(np.fmin.reduce(np.abs(coef) / errors, initial=np.inf))
