"""The options of a penalised fit, which `lasso`, `ridge`, `pcr`, `pls` and their plots share."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument
from betahat.cli.options import (
    Decorator,
    design_options,
    examples,
    number_list,
    refuse,
    together,
    with_values,
)
from betahat.cli.output import prints_result, save_model, save_option
from betahat.cli.searches import fold_options
from betahat.errors import option

if TYPE_CHECKING:
    from betahat.model.penalized_fit import PenalizedFit

_OWN = {
    "lasso": ("penalty", "l1_ratio"),
    "ridge": ("penalty",),
    "pcr": ("components",),
    "pls": ("components",),
}


def _one_or_more(ctx: click.Context, option: click.Parameter, text: str | None) -> float | list[float] | None:
    values = number_list(ctx, option, text)
    return values[0] if values and len(values) == 1 else values


_OPTIONS: dict[str, Decorator] = {
    "penalty": click.option(
        "--penalty",
        metavar="A,B,...",
        callback=_one_or_more,
        help="One penalty, which is not cross-validated, or those to choose among. By default glmnet's 100.",
    ),
    "l1_ratio": click.option(
        "--l1-ratio",
        type=float,
        metavar="SHARE",
        help="For the elastic net: from 0 (ridge) to 1 (the lasso).",
    ),
    "components": click.option(
        "--components",
        metavar="A,B,...",
        callback=_one_or_more,
        help="One number, which is not cross-validated, or those to choose among. By default all.",
    ),
}
_SHARED = together(
    fold_options,
    click.option("--keep", metavar="TERM", multiple=True, help="A term that is not shrunk. Repeatable."),
)

any_method = together(
    click.argument("formula"),
    click.option(
        "--method", type=click.Choice(list(_OWN)), default="lasso", show_default=True, help="The fit."
    ),
    *_OPTIONS.values(),
    _SHARED,
    design_options,
    data_argument(),
)


def fitted(method: str, formula: str, data: Any, **options: Any) -> "PenalizedFit":
    refuse((name for name in _OPTIONS if name not in _OWN[method]), f"does not apply to the method {method}.")
    fit: PenalizedFit = getattr(betahat, method)(formula, data, **with_values(options))
    return fit


def method_command(method: str, help: str, *lines: str) -> click.Command:
    @click.command(method, cls=Command, help=help, epilog=examples(*lines))
    @click.argument("formula")
    @together(*(_OPTIONS[name] for name in _OWN[method]), _SHARED)
    @click.option(
        "--choose",
        type=click.Choice(["min", "1se"]),
        help="The model of least error (the default), or the simplest within a standard error of it.",
    )
    @save_option
    @design_options
    @data_argument()
    @prints_result
    def command(choose: str | None, save: str | None, **options: Any) -> "PenalizedFit":
        tuned = _OWN[method][0]
        if choose and isinstance(options[tuned], float):
            raise click.UsageError(f"With one value of {option(tuned)} there is nothing to --choose.")
        fit = fitted(method, **options)
        if choose == "1se":
            fit = fit.at(getattr(fit, f"{tuned}_1se"))
        save_model(fit, save)
        return fit

    return command
