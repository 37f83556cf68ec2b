"""The arguments and options that commands share. Each value is named as the library's parameter is."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

import click
from click.core import ParameterSource

from betahat.errors import option

T = TypeVar("T")

Run: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Run], Run]


def examples(*lines: str) -> str:
    """An epilog for `--help` that click will not wrap."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that does what these do when stacked in this order."""
    return lambda run: functools.reduce(lambda inner, outer: outer(inner), reversed(decorators), run)


def given(names: Iterable[str]) -> list[str]:
    """Those of the running command's options that were not left to their defaults."""
    source = click.get_current_context().get_parameter_source
    return [name for name in names if source(name) not in (None, ParameterSource.DEFAULT)]


def refuse(names: Iterable[str], reason: str) -> None:
    """Of options that would have no effect. `reason` follows the flag."""
    if found := given(names):
        raise click.UsageError(f"{option(found[0])} {reason}")


def with_values(options: dict[str, Any]) -> dict[str, Any]:
    """So that the library's own defaults apply to the others."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def pairs(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    """The callback of a repeatable `NAME=VALUE` option."""
    found = []
    for text in values:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"write it as {option.metavar}, not {text!r}.")
        found.append((name, value))
    return each_once(found) or None


def each_once(items: Iterable[tuple[str, T]]) -> dict[str, T]:
    """As `dict`, which would keep only the last value of a name."""
    found: dict[str, T] = {}
    for name, value in items:
        if name in found:
            raise click.BadParameter(f"{name!r} is given twice.")
        found[name] = value
    return found


def number_list(ctx: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(piece) for piece in text.split(",")]
    except ValueError:
        raise click.BadParameter(
            f"write numbers between commas, as in {option.metavar}, not {text!r}."
        ) from None


def _coefficients(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    try:
        if any("=" in text for text in texts):  # a name may hold one too, as poly(x, degree = 2)1 does
            return each_once((name, float(value)) for name, value in (text.rsplit("=", 1) for text in texts))
        return [float(value) for text in texts for value in text.split(",")] or None
    except ValueError:
        raise click.BadParameter(
            "write numbers with commas, as in 12,0.7, or one NAME=NUMBER at a time."
        ) from None


def coef_option(help: str) -> Decorator:
    return click.option("--coef", metavar="NUMBERS", multiple=True, callback=_coefficients, help=help)


def count_or_name(ctx: click.Context, option: click.Parameter, text: str | None) -> int | str | None:
    return int(text) if text and text.removeprefix("-").isdecimal() else text


ERRORS = click.Choice(["normal", "heavy", "skewed", "unequal", "autocorrelated"])


def _level(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise click.BadParameter(f"it must lie between 0 and 1, such as 0.95, not {value:g}.")
    return value


def level_option(default: float | None = 0.95, help: str = "The confidence level of intervals.") -> Decorator:
    return click.option("--level", type=float, default=default, show_default=True, callback=_level, help=help)


order_option = click.option(
    "--order",
    metavar="COLUMN",
    help="The numbers or dates that order the rows, for the test of independence.",
)

subset_option = click.option(
    "--subset", metavar="CONDITION", help='Use only the rows where this is true, such as "age > 40".'
)

design_options = together(
    click.option(
        "--weights",
        metavar="COLUMN",
        help="Precision weights: each row's variance is proportional to 1/weight.",
    ),
    click.option(
        "--reference",
        metavar="COLUMN=LEVEL",
        multiple=True,
        callback=pairs,
        help="The baseline of a factor. Repeat it for several.",
    ),
    subset_option,
    click.option(
        "--contrast",
        "contrasts",
        metavar="COLUMN=CODING",
        multiple=True,
        callback=pairs,
        help="Code a factor by treatment, sum, helmert or poly contrasts. Repeat it for several.",
    ),
)

covariance_options = together(
    click.option(
        "--vcov",
        type=click.Choice(["classical", "HC0", "HC1", "HC2", "HC3", "HAC"], case_sensitive=False),
        default="classical",
        metavar="[classical|HC0|HC1|HC2|HC3|HAC]",
        help="Standard errors that allow unequal variances (HC) or autocorrelation (HAC, Newey-West).",
    ),
    click.option(
        "--cluster",
        metavar="COLUMN",
        multiple=True,
        callback=lambda ctx, option, names: list(names) if names[1:] else next(iter(names), None),
        help="Cluster the standard errors by this column. Give it twice for two-way clusters.",
    ),
    click.option("--lags", type=click.IntRange(min=0), metavar="COUNT", help="The lags of --vcov HAC."),
)
