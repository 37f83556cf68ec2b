"""Checks of the arguments that the functions over a fit have in common."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from betahat.arrays import Floats
from betahat.errors import BetahatError, check_count, counted, listing, option, suggest
from betahat.model.fit import Fit
from betahat.model.penalized_model import NO_INFERENCE, PenalizedModel

Coefficients: TypeAlias = Sequence[float] | Mapping[str, float] | Floats


def check_fits(function: str, *fits: object) -> None:
    for fit in fits:
        if isinstance(getattr(fit, "_model", None), PenalizedModel):
            raise BetahatError(f"{function}() needs a least-squares fit, from lm(). {NO_INFERENCE}")
        if not isinstance(fit, Fit):
            advice = " Pass its .fit." if isinstance(getattr(fit, "fit", None), Fit) else ""
            if isinstance(fit, str) and function.startswith("plot."):
                advice = " Fit the formula first, or draw just its data with plot.scatter."
            raise BetahatError(
                f'{function}() takes a fitted model, as in {function}(lm("y ~ x", data)), '
                f"not {type(fit).__name__}.{advice}"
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
        raise BetahatError(f"{option('coef')} must be a list of numbers. {order}") from None
    if chosen.shape != (len(names),):
        raise BetahatError(f"{option('coef')} must be a list with one number for each coefficient. {order}")
    for at in np.flatnonzero(~np.isfinite(chosen)).tolist():
        if names[at] not in aliased:
            raise BetahatError(
                f"coef gives {names[at]} the value {chosen[at]}. Use a finite number, such as 0."
            )
    return chosen
