"""What `check` finds about one assumption: its test, the size of any departure, and a verdict in words."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Status: TypeAlias = Literal["ok", "slight", "violated", "unclear", "untested"]

TESTS = {
    "linearity": "RESET",
    "independence": "Durbin-Watson",
    "constant variance": "Breusch-Pagan",
    "normality": "Shapiro-Wilk",
}

# With enough rows every test rejects. Below these sizes a departure seldom changes what a fit says.
_MATTERS = {"linearity": 0.01, "independence": 0.1, "constant variance": 0.2, "normality": 0.5}


@dataclass(frozen=True, slots=True)
class Remedy:
    """A changed model that answers a violated assumption.

    Attributes
    ----------
    advice : str
        What it does and what that mends, as a sentence without its full stop.
    formula : str
        The changed model's formula.
    options : mapping
        Its keywords of `lm`.
    call : str
        The Python that fits it, after `import betahat as bh`.
    command : str
        The same in a POSIX shell.
    path : str or None
        The data's path. Without one, the call names a variable, `data`.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> remedy = bh.check(fit)["linearity"].remedies[0]
    >>> remedy.advice
    'Add I(flipper_length_mm^2) + I(flipper_length_mm^3), to follow the curve'
    >>> bh.lm(remedy.formula, remedy.path, **remedy.options).adj_r2 > fit.adj_r2
    True
    """

    advice: str
    formula: str
    options: Mapping[str, Any]
    call: str
    command: str
    path: str | None


@dataclass(frozen=True, slots=True)
class Assumption:
    """One assumption of a fit, tested.

    Attributes
    ----------
    name : {"linearity", "independence", "constant variance", "normality"}
        Which one it is.
    test : str
        The test's name.
    statistic, p_value : float
        The test's. Both are NaN if it does not apply.
    size : float
        In the order of the names: the share of the RSS that a curve removes; the correlation of neighbouring
        errors, adjusted for the bias that fitting causes; the variance's coefficient of variation; or the
        larger of the skewness and half the excess kurtosis.
    status : {"ok", "slight", "violated", "unclear", "untested"}
        `slight` is a rejection of a small size. `unclear` is for a test of independence whose meaning
        depends on how the table came to be in its order.
    verdict : str
        What was found, and what follows from it.
    remedies : tuple of Remedy
        For a violated assumption, the changes that promise to help. There may be none.

    Examples
    --------
    >>> import betahat as bh
    >>> found = bh.check(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"))["linearity"]
    >>> found.test, round(found.statistic, 1), round(found.size, 2), found.status
    ('RESET', 16.0, 0.09, 'violated')
    """

    name: str
    test: str
    statistic: float
    p_value: float
    size: float
    status: Status
    verdict: str
    remedies: tuple[Remedy, ...] = ()


def untested(name: str, reason: str) -> Assumption:
    return Assumption(name, TESTS[name], math.nan, math.nan, math.nan, "untested", f"Not tested: {reason}.")


def status_of(name: str, p_value: float, size: float, alpha: float) -> Status:
    return "ok" if p_value >= alpha else "slight" if abs(size) < _MATTERS[name] else "violated"


def judged(
    name: str, numbers: tuple[float, float, float], status: Status, ok: str, finding: str, harm: str
) -> Assumption:
    """`numbers` are the statistic, p-value and size. `finding` is a clause; `ok` and `harm` are sentences."""
    verdicts = {"ok": ok, "slight": f"Detectable, but small: {finding}."}
    verdict = verdicts.get(status, f"{finding[0].upper()}{finding[1:]}. {harm}")
    statistic, p_value, size = map(float, numbers)
    return Assumption(name, TESTS[name], statistic, p_value, size, status, verdict)


def on_chance(assumptions: Iterable[Assumption], alpha: float) -> str:
    """How often one of the tests rejects a sound model. They are nearly independent."""
    tests = sum(assumption.status != "untested" for assumption in assumptions)
    if tests < 2:
        return ""
    odds = round(-1 / math.expm1(tests * math.log1p(-alpha)))
    models = f"about one sound model in {_in_words(odds)} fails" if odds > 1 else "most sound models fail"
    return (
        f"By chance alone, {models} one of these {_in_words(tests)} tests, so a p-value just below "
        f"{alpha:g} is weak evidence."
    )


def _in_words(count: int) -> str:
    words = ["two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    return words[count - 2] if count <= 10 else f"{count:,}"


def rough_percent(share: float) -> str:
    if 0 < share <= 1e-5:
        return "under 0.001%"
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"
