"""t and F tests of constraints on a fit's coefficients."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from betahat.arrays import Floats, read_only
from betahat.errors import BetahatError, check_choice, check_level, counted, listing, option
from betahat.inference.constraint_wording import read_constraints, subject_of
from betahat.inference.constraints import Constraint, independent
from betahat.inference.hypothesis_results import RELATIONS, FTest, TTest
from betahat.inference.result import about
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.distributions import t_critical, t_p_value
from betahat.model.fitted_model import FittedModel
from betahat.parallel import numerics

_CLEAR = 3.0  # standard errors from 0, within which a divisor makes a ratio far from normal


@numerics()
def test(
    fit: Fit, *constraints: str | Sequence[str], alternative: str = "two-sided", level: float = 0.95
) -> TTest | FTest:
    """Test constraints on the coefficients: a t test of one, or an F test of several at once.

    It equals R's `car::linearHypothesis`; or for what is not linear `car::deltaMethod`, with t in place of z.

    Parameters
    ----------
    fit : Fit
        The model. Its covariance governs the test.
    *constraints : str
        Such as `"x = 1"`, `"a - 2*b = 0"` or `"a = b = c"`, in the coefficients' names as printed.
        Without `=` the value is 0. A term's name alone tests all its coefficients. Products, ratios, powers
        and functions such as `exp` and `log` are taken by the delta method, as in `"a / b = 1"`.
    alternative : {"two-sided", "less", "greater"}
        How the left side may differ from the right.
    level : float
        That of a t test's confidence interval.

    Returns
    -------
    TTest or FTest
        With `statistic`, `df` and `p_value`. A t test also has its estimate and interval.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
    >>> round(bh.test(fit, "flipper_length_mm = 45").p_value, 3)
    0.163
    >>> bh.test(fit, "species").df
    (2, 338)
    >>> round(bh.test(fit, "speciesGentoo / flipper_length_mm").estimate, 2)
    6.55
    """
    check_fits("test", fit)
    check_choice("alternative", alternative, tuple(RELATIONS))
    check_level(level)
    model = fit._model
    names, covariance = model.design.layout.names, model.covariance
    given = read_constraints(model, constraints, lambda one: _estimated(model, [one])[0].item())
    kept = independent(given, names)
    notes = list(fit.notes)
    if repeated := len(given) - len(kept):
        notes.append(f"Left out {counted(repeated, 'constraint')} that the others imply.")
    estimates, loadings = _estimated(model, kept)
    errors, values = covariance.errors(loadings), np.array([float(c.value) for c in kept])
    _check_testable(model, kept, errors)
    if any(constraint.nonlinear for constraint in kept):
        _check_distinct(loadings)
        notes += _on_delta_method(model, kept)
    subjects = tuple(subject_of(model, constraint) for constraint in kept)
    shared: dict[str, Any] = about(model) | {"alternative": alternative, "notes": tuple(notes)}
    if len(kept) == 1:
        numbers = _t_test(estimates[0], errors[0], values[0], covariance.df, alternative, level)
        return TTest(combination=kept[0].combination(names), _subject=subjects[0], **numbers, **shared)
    if alternative != "two-sided":
        raise BetahatError(
            "An F test of several constraints has no direction. Test them one at a time, "
            f"or leave out {option('alternative')}."
        )
    if level != 0.95:
        raise BetahatError(
            "An F test of several constraints has no interval. Test them one at a time, "
            f"or leave out {option('level')}."
        )
    statistic = _f_statistic(model, estimates - values, loadings)
    return FTest(
        combinations=tuple(constraint.combination(names) for constraint in kept),
        values=read_only(values),
        estimates=read_only(estimates),
        std_errors=read_only(errors),
        statistic=statistic,
        df=(len(kept), covariance.df),
        p_value=float(special.fdtrc(len(kept), covariance.df, statistic)),
        _subjects=subjects,
        **shared,
    )


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


def _check_distinct(loadings: Floats) -> None:
    directions = loadings / np.abs(loadings).max(axis=1, keepdims=True)
    if np.linalg.matrix_rank(directions, tol=1e-10) < len(directions):
        raise BetahatError(
            "These constraints cannot be tested together, because near the estimates one of them follows "
            "from the others. Test fewer of them."
        )


def _on_delta_method(model: FittedModel, constraints: list[Constraint]) -> Iterator[str]:
    yield "Standard errors of non-linear expressions are approximate, by the delta method."
    divisors = dict(divisor for c in constraints if c.nonlinear for divisor in c.nonlinear.divisors)
    for text, (value, gradient) in divisors.items():
        row = np.zeros((1, model.solution.p))
        row[0, list(gradient)] = list(gradient.values())
        error = model.covariance.errors(model.solution.combine(row).loadings().T).item()
        if abs(value) < _CLEAR * error:
            yield (
                f"The divisor {text} is only {abs(value) / error:.1f} standard errors from 0, so the ratio "
                "may lie far outside this interval. Test it multiplied out, as a - 2*b = 0 tests a / b = 2."
            )


def _estimated(model: FittedModel, constraints: list[Constraint]) -> tuple[Floats, Floats]:
    """Each combination's estimate, and its loadings on the effects."""
    solution, names = model.solution, model.design.layout.names
    matrix = np.zeros((len(constraints), solution.p))
    for row, constraint in zip(matrix, constraints, strict=True):
        row[list(constraint.multiples)] = [float(m) for m in constraint.multiples.values()]
    projection = solution.combine(matrix)
    estimates, loadings = projection.predictions(), projection.loadings().T
    for constraint, estimate, loading in zip(constraints, estimates, loadings, strict=True):
        if np.isnan(estimate) and solution.rank < solution.p:
            aliased = listing([name for name, gone in zip(names, solution.aliased, strict=True) if gone])
            raise BetahatError(
                f"{constraint.combination(names)} cannot be estimated, because the data cannot tell it from "
                f"what is aliased: {aliased}. Refit without that, or test terms with anova(fit, type=2)."
            )
        if not (np.isfinite(estimate) and 0 < np.abs(loading).max(initial=0.0) < np.inf):
            raise BetahatError(
                f"{constraint.combination(names)} is too large or small to compute. Rescale it."
            )
    for at, constraint in enumerate(constraints):
        if constraint.nonlinear:
            estimates[at] = constraint.nonlinear.estimate
    return estimates, loadings


def _check_testable(model: FittedModel, constraints: list[Constraint], errors: Floats) -> None:
    covariance = model.covariance
    if not model.solution.df_resid:
        raise BetahatError(
            "The model has as many coefficients as rows, so it has no standard errors to test with. "
            "Use more rows or fewer terms."
        )
    if len(constraints) > covariance.estimator.most_constraints(covariance.df):
        raise BetahatError(
            f"{covariance.df + 1} clusters can test at most {counted(covariance.df, 'constraint')} at once, "
            f"not {len(constraints)}. Test fewer, or use smaller clusters."
        )
    if np.isnan(errors).any():
        combination = constraints[int(np.isnan(errors).argmax())].combination(model.design.layout.names)
        if covariance.inestimable is None:
            raise BetahatError(
                f"{combination} has no standard error, because the fit leaves no variation to judge it by, "
                "as when a group is a single row or cluster. It needs more of them."
            )
        raise BetahatError(
            f"{combination} depends on a row that is fitted exactly, so it has no "
            f"{covariance.estimator.name} standard error. Leave that row out, or use {option('vcov', 'HC1')}."
        )


def _t_test(
    estimate: float, error: float, value: float, df: int, alternative: str, level: float
) -> dict[str, Any]:
    statistic = (estimate - value) / error
    if alternative == "two-sided":
        p_value, margin = t_p_value(statistic, df), t_critical(df, level) * error
    else:
        p_value = special.stdtr(df, statistic if alternative == "less" else -statistic)
        margin = special.stdtrit(df, level) * error
    return {
        "value": float(value),
        "estimate": float(estimate),
        "std_error": float(error),
        "statistic": float(statistic),
        "df": df,
        "p_value": float(p_value),
        "level": level,
        "conf_low": -math.inf if alternative == "less" else float(estimate - margin),
        "conf_high": math.inf if alternative == "greater" else float(estimate + margin),
    }


def _f_statistic(model: FittedModel, distances: Floats, loadings: Floats) -> float:
    try:
        statistic = (
            model.covariance.wald(distances, loadings) if len(distances) <= model.solution.rank else np.nan
        )
    except np.linalg.LinAlgError:
        statistic = np.nan
    if np.isnan(statistic) and model.solution.residual_norm:
        raise BetahatError(
            "These constraints cannot be tested together, because the covariance of their estimates is "
            "singular. Test fewer of them."
        )
    return statistic
