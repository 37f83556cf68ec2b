"""What the functions over a fit share."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats
from betahat.data import Frame, Output
from betahat.errors import BetahatError, check_count, counted, listing, suggest
from betahat.linalg import Solution
from betahat.model import Fit
from betahat.model.fit import Origin
from betahat.tables import Column

Coefficients: TypeAlias = Sequence[float] | Mapping[str, float] | Floats

NEGLIGIBLE = 1e-7
"""A column's share in an exact dependency, below which it is rounding."""


def check_fits(function: str, *fits: object) -> None:
    for fit in fits:
        if not isinstance(fit, Fit):
            raise BetahatError(
                f'{function}() takes a fitted model, as in {function}(lm("y ~ x", data)), '
                f"not {type(fit).__name__}."
            )


def chosen_seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbelow(1_000_000_000)
    check_count("seed", seed, 0)
    return int(seed)


def chosen_coefficients(
    coef: Coefficients, names: Sequence[str], others: Floats | None = None, aliased: Iterable[str] = ()
) -> Floats:
    """Given in order or by name. `others` has values for names left out, and the `aliased` may be NaN."""
    order = f"The model has {counted(len(names), 'coefficient')}: {listing(names)}."
    values: Any = coef
    # A pandas Series goes by its labels, unless they only number its rows.
    given = dict(values) if hasattr(coef, "keys") else {}
    if isinstance(coef, Mapping) or any(isinstance(name, str) for name in given):
        for name in given:
            if name not in names:
                raise BetahatError(f"The model has no coefficient {name!r}. {suggest(str(name), names)}")
        if others is not None:
            given = dict(zip(names, others.tolist(), strict=True)) | given
        if absent := [name for name in names if name not in given]:
            raise BetahatError(f"coef has no value for {listing(absent)}. {order}")
        values = [given[name] for name in names]
    try:
        chosen = np.array(values, np.float64, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        raise BetahatError(f"coef must be a list of numbers. {order}") from None
    if chosen.shape != (len(names),):
        raise BetahatError(f"coef must be a list with one number for each coefficient. {order}")
    for at in np.flatnonzero(~np.isfinite(chosen)).tolist():
        if names[at] not in aliased:
            raise BetahatError(
                f"coef gives {names[at]} the value {chosen[at]}. Use a finite number, such as 0."
            )
    return chosen


def has_rows(fit: Fit) -> bool:
    """False for a model that was loaded from a file."""
    return isinstance(fit.origin, Origin)


def frame(output: Output, columns: Iterable[Column]) -> Frame:
    """The numbers of a printed table. Each column's values are an array, or a tuple of text."""
    return output.table(
        {c.name: c.values if isinstance(c.values, tuple) else np.array(c.values) for c in columns}
    )


def formula_of(fit: Fit) -> str:
    """On one line."""
    return " ".join(line.strip() for line in fit.formula.splitlines())


def dependencies(solution: Solution) -> tuple[Floats, Floats]:
    """The combinations of columns that are zero (p × aliased columns), and the columns' lengths.

    The combinations are of columns scaled to length 1, with the largest entry 1 and rounding set to 0.
    Where there is an intercept the lengths are about the means, and its own share is left out.
    """
    p = solution.p
    aliased = np.flatnonzero(~solution.kept[:p])
    norms = solution.column_norms()[:p]
    norms[norms == 0] = 1.0
    shares = solution.outer[:p, aliased] * norms[:, None]
    shares[np.abs(shares) <= solution.tolerance[aliased]] = 0.0
    shares[aliased, np.arange(len(aliased))] = norms[aliased]
    shares[: solution.intercept] = 0.0
    shares /= np.abs(shares).max(axis=0, initial=0.0)
    shares[np.abs(shares) < NEGLIGIBLE] = 0.0
    return shares, norms if solution.preconditioner.scale is None else norms / solution.preconditioner.scale[
        :p
    ]


def response_moments(solution: Solution) -> tuple[float, float, float]:
    """The weighted mean and standard deviation of the response less any offset, and the root of Σw.

    A solution through the origin does not know the mean of its residuals. It gives the mean of its fitted
    values instead, and the root mean square about that mean as if the residuals summed to zero.
    """
    place = 0 if solution.intercept else solution.p
    rows, basis = solution.r_factor().high, solution.preconditioner
    length = np.linalg.norm(rows[:, place])
    constant, response = rows[:, place] / length, rows[:, -1]
    root_weight = float(length if basis.scale is None else length / basis.scale[place])
    along, unit = float(constant @ response), solution.response_scale * root_weight
    mean = along / unit + (0.0 if basis.shift is None else float(basis.shift[-1]))
    return mean, float(np.linalg.norm(response - along * constant)) / unit, root_weight
