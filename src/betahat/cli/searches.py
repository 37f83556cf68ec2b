"""The options of a search and of its folds, which several commands share."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.inputs import take_lm_options
from betahat.cli.options import count_or_name, refuse, together, with_values

if TYPE_CHECKING:
    from betahat.selection.selection import Selection

METHODS = click.Choice(["backward", "forward", "both", "subsets"], case_sensitive=False)
_SUBSETS_ONLY, _STEP_ONLY = ("max_size", "budget"), ("alpha", "max_steps")

fold_options = together(
    click.option(
        "--folds",
        default="10",
        show_default=True,
        metavar="COUNT|loo|COLUMN",
        callback=count_or_name,
        help="A number of folds, leave-one-out, or the column of each row's fold.",
    ),
    click.option("--seed", type=int, help="Repeat a shuffle. Without it a seed is drawn, and printed."),
)

search_options = together(
    click.option(
        "--criterion",
        type=click.Choice(["aic", "bic", "adj_r2", "p", "cp"], case_sensitive=False),
        help="By default aic, or bic for subsets. p is for stepwise searches, and cp for subsets.",
    ),
    click.option(
        "--alpha",
        type=float,
        help="With --criterion p, stop at this p-value instead of when adjusted R-squared stops improving.",
    ),
    click.option("--keep", metavar="TERM", multiple=True, help="A term for every model. Repeatable."),
    click.option(
        "--max-steps", type=click.IntRange(min=1), metavar="COUNT", help="Stop after this many steps."
    ),
    click.option(
        "--max-size", type=click.IntRange(min=1), metavar="COUNT", help="The most terms in a subset."
    ),
    click.option(
        "--budget", type=float, metavar="WORK", help="The work that subsets may do; 5e9 by default."
    ),
)


def searched(method: str, formula: str, data: Any, **options: Any) -> "Selection":
    """`options` are those of a search and of `lm`."""
    of_lm = take_lm_options(options)
    options = with_values(options)
    refuse(_STEP_ONLY if method == "subsets" else _SUBSETS_ONLY, f"does not apply to the method {method}.")
    fit = betahat.lm(formula, data, **of_lm)
    if method == "subsets":
        return betahat.subsets(fit, **options)
    return betahat.step(fit, direction=method, **options)
