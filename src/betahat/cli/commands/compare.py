"""`betahat compare`."""

import os
import re
from collections.abc import Sequence
from typing import Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument, fit_each, take_lm_options
from betahat.cli.options import (
    covariance_options,
    design_options,
    each_once,
    examples,
    level_option,
    number_list,
    refuse,
    with_values,
)
from betahat.cli.output import prints_result, protect
from betahat.tables import Result

# A name may have an equals sign of its own: within brackets or backticks, or in a level such as >=65.
_LABEL = re.compile(r"((?:`[^`]*`|\((?:[^()]|\([^()]*\))*\)|[<>]=|[^=])++)=(.+)", re.DOTALL)


class _Compare(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The levels of --stars are optional, and click would take a formula that follows for them."""
        followed = zip(args, [*args[1:], ""], strict=False)
        bare = (
            "--stars=" if a == "--stars" and not re.fullmatch(r"[\d.][-+\d.,;e% ]*", b) else a
            for a, b in followed
        )
        return super().parse_args(ctx, list(bare))

    def invoke(self, ctx: click.Context) -> Any:
        """Model files need no DATA after them."""
        formulas, last = ctx.params["formulas"], ctx.params["data"]
        if last is None or (not formulas and not _is_model_file(last)):
            raise click.UsageError("Give formulas and then DATA, or model files.", ctx)
        if all(map(_is_model_file, (*formulas, last))):
            ctx.params.update(formulas=(*formulas, last), data=None)
        return super().invoke(ctx)


def _is_model_file(word: str) -> bool:
    return os.path.isfile(word) or (word.lower().endswith(".json") and "~" not in word)


def _models(words: Sequence[str], data: Any, chosen: dict[str, Any]) -> list[Any]:
    """Each word is a model file, or else a formula."""
    files = list(filter(_is_model_file, words))
    protect(files, "model")
    formulas = [word for word in words if word not in files]
    if not formulas:
        refuse(chosen, "is for formulas. A model file is shown as it was fitted.")
    saved = {path: betahat.load(path) for path in files}
    fitted = iter(fit_each(formulas, data, **chosen))
    return [saved[word] if word in saved else next(fitted) for word in words]


def _star_levels(ctx: click.Context, option: click.Parameter, text: str | None) -> list[float] | bool | None:
    return True if text == "" else number_list(ctx, option, text)


def _labels(ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str] | None:
    found = [_LABEL.fullmatch(text) for text in texts]
    for text, match in zip(texts, found, strict=True):
        if not match:
            raise click.BadParameter(f"write it as {option.metavar}, not {text!r}.")
    return each_once((match[1], match[2]) for match in found if match) or None


@click.command(
    "compare",
    cls=_Compare,
    epilog=examples(
        'betahat compare "body_mass_g ~ species" "body_mass_g ~ species + sex" example:penguins',
        'betahat compare "y ~ x" "y ~ x + z" data.csv --name Simple --name Adjusted -o table.tex',
        'betahat compare "y ~ x + z" data.csv --keep x --label x=Dose --stars 0.05,0.01 -o table.docx',
        "betahat compare ols.json lasso.json",
    ),
)
@click.argument("formulas", nargs=-1, type=click.Path(readable=False), metavar="FORMULA|MODEL...")
@design_options
@covariance_options
@data_argument(required=False)
@click.option("--name", "names", multiple=True, metavar="TEXT", help="A model's heading. Give one for each.")
@click.option(
    "--by", metavar="COLUMN", multiple=True, help="Give each group of this column a model. Repeatable."
)
@click.option(
    "--keep", multiple=True, metavar="NAME", help="A term or coefficient to show. Repeat it, in order."
)
@click.option(
    "--drop", multiple=True, metavar="NAME", help="A term, coefficient or row to leave out. Repeatable."
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="NAME=TEXT",
    callback=_labels,
    help="Text in place of a name. Repeatable.",
)
@click.option(
    "--beneath",
    type=click.Choice(["std_error", "statistic", "p_value", "interval"], case_sensitive=False),
    default="std_error",
    show_default=True,
    help="What to show under each estimate.",
)
@level_option()
@click.option("--digits", type=click.IntRange(1, 17), help="Significant digits. By default 4.")
@click.option("--decimals", type=click.IntRange(0, 17), help="A fixed number of decimals instead.")
@click.option(
    "--stars",
    metavar="[LEVEL,...]",
    callback=_star_levels,
    help="Give a star for each level that a p-value is below, as in 0.1,0.05,0.01. By default R's codes.",
)
@click.option("--no-stars", is_flag=True, help="Mark no p-values.")
@prints_result
def command(
    formulas: tuple[str, ...], data: Any, stars: list[float] | bool | None, no_stars: bool, **options: Any
) -> Result:
    """Set models side by side.

    Each is a formula, which is fitted to DATA, or a file that --save wrote, as of `betahat fit` or
    `betahat lasso`. If all are files, leave DATA out.
    """
    if no_stars and stars:
        raise click.UsageError("--stars / --no-stars is given twice. Give it once.")
    fits = _models(formulas, data, {"by": options.pop("by"), **take_lm_options(options)})
    return betahat.compare(*fits, stars=stars or not no_stars, **with_values(options))
