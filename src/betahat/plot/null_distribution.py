"""A test statistic against its distribution under the null hypothesis."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import special

from betahat.arrays import Floats
from betahat.errors import BetahatError, check_choice, check_count, check_level, listing, option
from betahat.inference import hypothesis
from betahat.inference.hypothesis_results import FTest, TTest
from betahat.model import Fit
from betahat.plot import figure
from betahat.plot.figure import GREY, INK, RED, Target
from betahat.plot.number_format import figures, p_text
from betahat.tables.numbers import percent

_REACH = 2.5  # how many times its usual length the axis may grow, to take in the statistic


class NullDistribution(NamedTuple):
    """Student's t, with one number in `df`, or F, with two."""

    df: tuple[float, ...]
    statistic: float | None
    alternative: str
    hypothesis: str = ""

    @property
    def name(self) -> str:
        return "tF"[len(self.df) - 1]

    @property
    def title(self) -> str:
        degrees = " and ".join(figures(d) for d in self.df)
        return f"{self.name} on {degrees} degree{'s' * (self.df != (1,))} of freedom"

    def density(self, x: Floats) -> Floats:
        if self.name == "t":
            (v,) = self.df
            logs = -(v + 1) / 2 * np.log1p(x * x / v) - math.log(v) / 2 - special.betaln(0.5, v / 2)
        else:
            a, b = self.df
            logs = special.xlogy(a / 2 - 1, x) + a / 2 * math.log(a / b) - (a + b) / 2 * np.log1p(a * x / b)
            logs -= special.betaln(a / 2, b / 2)
        density: Floats = np.exp(logs)
        return density

    def quantile(self, share: float) -> float:
        return float((special.stdtrit if self.name == "t" else special.fdtri)(*self.df, share))

    def critical(self, alpha: float) -> float:
        return self.quantile(
            {"less": alpha, "greater": 1 - alpha, "two-sided": 1 - alpha / 2}[self.alternative]
        )

    def tails(self, value: float) -> list[tuple[float, float]]:
        """The values that are at least as extreme as this one."""
        if self.alternative == "two-sided":
            return [(-math.inf, -abs(value)), (abs(value), math.inf)]
        return [(-math.inf, value) if self.alternative == "less" else (value, math.inf)]

    def p_value(self, value: float) -> float:
        if self.name == "F":
            return float(special.fdtrc(*self.df, value))
        return sum(float(special.stdtr(*self.df, min(high, -low))) for low, high in self.tails(value))


def test(
    subject: Fit | TTest | FTest | None = None,
    *constraints: str,
    df: float | Sequence[float] | None = None,
    predictors: int | None = None,
    rows: int | None = None,
    statistic: float | None = None,
    alternative: str | None = None,
    alpha: float = 0.05,
    ax: Target = None,
) -> Figure:
    """The t or F density, with its rejection region, and the observed statistic with its tail.

    Parameters
    ----------
    subject : Fit, TTest or FTest, optional
        The result of `test`, or a fit. A fit with no constraints gives its overall F test.
    *constraints : str
        With a fit, what to test, as for `test`: `"x"` or `"x = 2"`.
    df : float or (float, float), optional
        With no subject, the degrees of freedom: one number for t, or two for F.
    predictors, rows : int, optional
        In place of `df`, the overall F test of a model of this size, with an intercept.
    statistic : float, optional
        With no subject, the value observed.
    alternative : {"two-sided", "less", "greater"}, optional
        That of a t test.
    alpha : float
        The chance of the rejection region.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import betahat as bh
    >>> bh.plot.test(df=(4, 20), statistic=3.2).axes[0].get_xlabel()
    'F on 4 and 20 degrees of freedom'
    """
    check_level(alpha, "alpha")
    check_choice("alternative", alternative, (None, "two-sided", "less", "greater"))
    if constraints and not isinstance(subject, Fit):
        raise BetahatError('Constraints need a fit, as in plot.test(fit, "x = 2").')
    if subject is None:
        null = _bare(_degrees(df, predictors, rows), statistic, alternative)
    elif any(given is not None for given in (df, predictors, rows, statistic)):
        raise BetahatError(
            f"A fit or a test has its own {option('statistic')} and {option('df')}. Leave those out."
        )
    else:
        null = _observed(subject, constraints, alternative)
    if null.name == "F" and alternative not in (None, "two-sided"):
        raise BetahatError(f"An F test has no direction. Leave out {option('alternative')}.")
    (ax,) = figure.panels(ax, size=(6.4, 3.8))
    _draw(ax, null, alpha)
    return figure.figure_of(ax)


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


def _degrees(df: Any, predictors: Any, rows: Any) -> tuple[float, ...]:
    if df is None and predictors is not None and rows is not None:
        check_count("predictors", predictors, 1)
        check_count("rows", rows, predictors + 2)
        return predictors, rows - predictors - 1
    degrees = tuple(df) if np.iterable(df) else (df,)
    valid = len(degrees) in (1, 2) and all(isinstance(d, Real) and 1 <= float(d) < math.inf for d in degrees)
    if not valid or predictors is not None or rows is not None:
        raise BetahatError(
            f"Give a fit, a test, degrees of freedom from 1 up ({option('df', 20)} for t, "
            f"{option('df', (4, 20))} for F), or a model's size (predictors=4, rows=25)."
        )
    return degrees


def _bare(df: tuple[float, ...], statistic: Any, alternative: str | None) -> NullDistribution:
    least = -math.inf if len(df) == 1 else 0
    if statistic is not None and not (isinstance(statistic, Real) and float(statistic) >= least):
        raise BetahatError(
            f"{option('statistic')} must be a number, and for F not a negative one. It is {statistic!r}."
        )
    return NullDistribution(
        df,
        None if statistic is None else float(statistic),
        "greater" if len(df) == 2 else alternative or "two-sided",
    )


def _observed(subject: object, constraints: tuple[str, ...], alternative: str | None) -> NullDistribution:
    if isinstance(subject, Fit) and not constraints:
        if math.isnan(subject.f):
            raise BetahatError(
                'This fit has no overall F test. Name a coefficient, as in plot.test(fit, "x").'
            )
        every = (
            "every slope is 0" if subject._model.design.terms.has_constant else "the predictors do not matter"
        )
        return NullDistribution((subject.df_model, subject._model.covariance.df), subject.f, "greater", every)
    if isinstance(subject, Fit):
        subject = hypothesis.test(subject, *constraints, alternative=alternative or "two-sided")
    if not isinstance(subject, TTest | FTest):
        raise BetahatError(f"This needs a fit or the result of test(), not {type(subject).__name__}.")
    if math.isnan(subject.statistic):
        raise BetahatError("The test's statistic is undefined, so there is nothing to draw.")
    if alternative not in (None, subject.alternative):
        raise BetahatError("A test has its own alternative. Give it to test(), not to the plot.")
    if isinstance(subject, TTest):
        stated = f"{subject._subject} is {subject.value:.10g}"
        return NullDistribution((subject.df,), subject.statistic, subject.alternative, stated)
    stated = listing([f"{c} is {v:.10g}" for c, v in zip(subject._subjects, subject.values, strict=True)])
    stated = stated if subject.df[0] <= 3 else f"all {subject.df[0]} constraints hold"
    return NullDistribution(subject.df, subject.statistic, "greater", stated)


def _limits(null: NullDistribution, critical: float) -> tuple[float, float]:
    """Nearly all of the distribution, unless its tail is very long, and the statistic if it is near."""
    end = max(min(null.quantile(0.9995), 2.2 * abs(null.quantile(0.95)) + 1), 1.25 * abs(critical))
    if null.statistic is not None and abs(null.statistic) < _REACH * end:
        end = max(end, 1.15 * abs(null.statistic))
    return -end if null.name == "t" else end * 1e-6, end


def _draw(ax: Axes, null: NullDistribution, alpha: float) -> None:
    critical = null.critical(alpha)
    left, right = _limits(null, critical)
    x = np.linspace(left, right, 801)
    heights = null.density(x)
    ax.plot(x, heights, color=INK, linewidth=1.6, gid="density")
    top = 1.12 * heights[x > right / 40 if null.df[0] < 2 and null.name == "F" else slice(None)].max()

    def shade(value: float, gid: str, **style: Any) -> Patch:
        for low, high in null.tails(value):
            if (low := max(low, left)) < (high := min(high, right)):
                tail = np.linspace(low, high, 400)
                ax.fill_between(tail, null.density(tail), linewidth=0, gid=gid, **style)
        return Patch(linewidth=0, **style)

    sign = {"two-sided": "|t| > ", "less": "t < ", "greater": f"{null.name} > "}[null.alternative]
    region = shade(critical, "rejection", facecolor="none", edgecolor=GREY, hatch="/////", zorder=1.5)
    entries: list[Any] = [(region, f"{percent(alpha)} rejection region: {sign}{figures(critical, 3)}")]
    if (observed := null.statistic) is not None:
        tail = shade(observed, "tail", facecolor=RED, alpha=0.55)
        entries.append((tail, p_text(null.p_value(observed))))
        entries.append(_mark(ax, f"{null.name} = {figures(observed, 3)}", observed, left, right))
    ax.set(xlim=(left if null.name == "t" else 0, right), ylim=(0, top))
    figure.label(ax, null.title, "Density")
    figure.legend(ax, entries[::-1])
    figure.note(ax, f"The distribution if {null.hypothesis}." * bool(null.hypothesis))


def _mark(ax: Axes, text: str, observed: float, left: float, right: float) -> tuple[Line2D, str]:
    if left - 1e-5 * right <= observed <= right:
        return ax.axvline(observed, color=RED, linewidth=1.8, gid="statistic"), f"Observed {text}"
    tip, tail, side = (1, 0.92, "right") if observed > right else (0, 0.08, "left")
    arrow = {"arrowstyle": "-|>", "color": RED, "linewidth": 1.8}
    ax.annotate(
        text, (tip, 0.2), (tail, 0.2), "axes fraction", arrowprops=arrow, color=RED, ha=side, va="center"
    )
    return Line2D([], [], color=RED, linewidth=1.8), f"Observed {text}"
