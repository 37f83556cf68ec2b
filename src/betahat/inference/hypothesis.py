"""t and F tests of constraints on a fit's coefficients."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from betahat.arrays import Floats, read_only
from betahat.data import Frame, Output
from betahat.errors import BetahatError, check_choice, check_level, command_flags, counted, listing, option
from betahat.inference.constraints import Constraint, independent, parse, squeezed, starts_with
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.distributions import t_critical, t_p_value
from betahat.model.fitted_model import FittedModel
from betahat.model.predictor_summary import declared_column
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Result, Table, numbers

_RELATIONS = {"two-sided": "is not", "less": "is less than", "greater": "is greater than"}
_CLEAR = 3.0  # standard errors from 0, within which a divisor makes a ratio far from normal


@dataclass(frozen=True, eq=False, kw_only=True)
class _Test(Result):
    formula: str
    """That of the model."""
    statistic: float
    """The t or F statistic."""
    p_value: float
    """The chance of a statistic this extreme if the constraints hold."""
    alternative: str
    """`two-sided`, `less` or `greater`."""
    covariance: str | None
    """How the standard errors were computed, unless they are the classical ones."""
    notes: tuple[str, ...]
    """Sentences on the fit and the test."""
    _output: Output

    def _setting(self) -> list[str]:
        return [
            f"Model: {self.formula}",
            *([f"Standard errors: {self.covariance}"] if self.covariance else []),
        ]

    def facts(self) -> Mapping[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "notes" and name[0] != "_"}


@dataclass(frozen=True, eq=False, kw_only=True)
class TTest(_Test):
    """The test that a `combination` of coefficients has a `value`. If one-sided, so is its interval."""

    combination: str
    """The left side, as it was read."""
    value: float
    """Its value under the null hypothesis."""
    estimate: float
    """Its estimate."""
    std_error: float
    """The estimate's standard error."""
    df: int
    """The degrees of freedom."""
    level: float
    """That of the confidence interval."""
    conf_low: float
    """The interval's lower limit."""
    conf_high: float
    """The interval's upper limit."""
    _subject: str
    """The left side in words, such as `the slope of x`."""

    @property
    def table(self) -> Frame:
        """The numbers, as a frame."""
        return frame(self._output, self._columns())

    def blocks(self) -> Iterator[Element]:
        value = f"{self.value:.15g}"
        yield Heading(f"t test of {self.combination} = {value}")
        yield Paragraph(
            *self._setting(), f"Alternative: {self._subject} {_RELATIONS[self.alternative]} {value}"
        )
        yield Table(self._columns(), name="test")
        low, high = numbers.significant(5)([self.conf_low, self.conf_high])
        yield Paragraph(f"{numbers.percent(self.level)} confidence interval: {low} to {high}")
        yield Notes(self.notes)

    def _columns(self) -> list[Column]:
        def column(name: str, label: str | None = None, write: numbers.Format | None = None) -> Column:
            values = np.array([getattr(self, name)])
            return Column(name, values, write, label=label, shown=bool(label), stars=name == "p_value")

        estimates = numbers.estimates([self.estimate, self.std_error])
        tail = {"two-sided": "Pr(>|t|)", "less": "Pr(<t)", "greater": "Pr(>t)"}[self.alternative]
        return [
            Column("combination", (self.combination,), label=""),
            column("value"),
            column("estimate", "Estimate", estimates),
            column("std_error", "Std. Error", estimates),
            column("statistic", "t value", numbers.statistics()),
            column("df", "Df"),
            column("p_value", tail, numbers.p_values()),
            column("conf_low"),
            column("conf_high"),
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class FTest(_Test):
    """The test that several combinations all have their values."""

    combinations: tuple[str, ...]
    """The left sides, as they were read."""
    values: Floats
    """Their values under the null hypothesis."""
    estimates: Floats
    """Their estimates."""
    std_errors: Floats
    """The estimates' standard errors."""
    df: tuple[int, int]
    """The degrees of freedom."""
    _subjects: tuple[str, ...]
    """The left sides in words."""

    @property
    def table(self) -> Frame:
        """The numbers, as a frame."""
        return frame(self._output, self._columns())

    def blocks(self) -> Iterator[Element]:
        yield Heading(f"F test of {counted(self.df[0], 'constraint')}")
        yield Paragraph(*self._setting())
        write = numbers.estimates(self.estimates, self.std_errors)
        yield Table(
            [
                Column("combination", self.combinations, label=""),
                Column("value", self.values, numbers.significant(7), label="Hypothesis"),
                Column("estimate", self.estimates, write, label="Estimate"),
                Column("std_error", self.std_errors, write, label="Std. Error"),
            ]
        )
        yield Table(self._columns(), name="test")
        yield Notes(self.notes)

    def _columns(self) -> list[Column]:
        return [
            Column("statistic", [self.statistic], numbers.statistics(5), label="F value"),
            Column("df", [self.df[0]], label="Df"),
            Column("df_resid", [self.df[1]], label="Res.Df"),
            Column("p_value", [self.p_value], numbers.p_values(4), label="Pr(>F)", stars=True),
        ]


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
    check_choice("alternative", alternative, tuple(_RELATIONS))
    check_level(level)
    model = fit._model
    names, covariance = model.design.layout.names, model.covariance
    given = [constraint for text in _texts(constraints) for constraint in _read(text, fit)]
    kept = independent(given, names)
    notes = list(fit.notes)
    if repeated := len(given) - len(kept):
        notes.append(f"Left out {counted(repeated, 'constraint')} that the others imply.")
    estimates, loadings = _estimated(fit, kept)
    errors, values = covariance.errors(loadings), np.array([float(c.value) for c in kept])
    _check_testable(fit, kept, errors)
    if any(constraint.nonlinear for constraint in kept):
        _check_distinct(loadings)
        notes += _on_delta_method(model, kept)
    subjects = tuple(_subject(model, constraint) for constraint in kept)
    shared: dict[str, Any] = {
        "formula": model.specification.line,
        "alternative": alternative,
        "covariance": covariance.description,
        "notes": tuple(notes),
        "_output": model.output,
    }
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
    statistic = _f_statistic(fit, estimates - values, loadings)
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


def _texts(constraints: Sequence[Any]) -> list[str]:
    texts = [text for item in constraints for text in (item if isinstance(item, list | tuple) else [item])]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise BetahatError('Give each constraint as text, as in test(fit, "x = 1", "a = b").')
    return texts


def _read(text: str, fit: Fit) -> list[Constraint]:
    layout = fit._model.design.layout
    typed = squeezed(text)
    for label, span in zip(fit._model.design.terms.labels, layout.spans, strict=True):
        label = squeezed(label)
        if typed in (label, f"{label}=0") and label not in map(squeezed, layout.names):
            return [Constraint({place: Fraction(1)}, Fraction(0)) for place in span]
    return parse(
        text, layout.names, lambda c: _estimated(fit, [c])[0].item(), partial(_on_baseline, fit._model)
    )


def _on_baseline(model: FittedModel, text: str) -> str | None:
    """What to ask instead, if the text begins with the name that a baseline's coefficient would have."""
    layout = model.design.layout
    for node in layout.factors:
        baseline, other = layout.coding[node].levels[:2]
        dummies = layout.coding[node].contrast == "treatment" and node.text + other in layout.names
        if dummies and starts_with(text, node.text + baseline):
            column = node.value if node.kind == "name" else declared_column(node) or node.text
            constraint = f'"{node.text}{other} = 0"'
            calls = (f"test(fit, {constraint})", f'means(fit, "{column}")')
            compare, means = (constraint, "betahat means") if command_flags() else calls
            return (
                f"{baseline} is the baseline of {node.text}, so it has no coefficient: the others are "
                f"differences from it. To compare {other} with it, use {compare}. "
                f"For its own mean, use {means}."
            )
    return None


def _subject(model: FittedModel, constraint: Constraint) -> str:
    layout = model.design.layout
    text = constraint.combination(layout.names)
    if constraint.nonlinear or list(constraint.multiples.values()) != [1]:
        return text
    parts = layout.parts[next(iter(constraint.multiples))]
    if not parts:
        return "the intercept"
    node = parts[0][0]
    alone = len(parts) == 1 and layout.coding[node].width == 1
    sharing = sum(
        not set(node.columns()).isdisjoint(c for n in term for c in n.columns())
        for term in model.design.terms.terms
    )
    return f"the {'slope' if alone and sharing == 1 else 'coefficient'} of {text}"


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


def _estimated(fit: Fit, constraints: list[Constraint]) -> tuple[Floats, Floats]:
    """Each combination's estimate, and its loadings on the effects."""
    solution, names = fit._model.solution, fit._model.design.layout.names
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


def _check_testable(fit: Fit, constraints: list[Constraint], errors: Floats) -> None:
    covariance = fit._model.covariance
    if not fit.df_resid:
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
        combination = constraints[int(np.isnan(errors).argmax())].combination(fit._model.design.layout.names)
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


def _f_statistic(fit: Fit, distances: Floats, loadings: Floats) -> float:
    try:
        statistic = (
            fit._model.covariance.wald(distances, loadings)
            if len(distances) <= fit._model.solution.rank
            else np.nan
        )
    except np.linalg.LinAlgError:
        statistic = np.nan
    if np.isnan(statistic) and fit._model.solution.residual_norm:
        raise BetahatError(
            "These constraints cannot be tested together, because the covariance of their estimates is "
            "singular. Test fewer of them."
        )
    return statistic
