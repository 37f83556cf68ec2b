"""`betahat plot`: a subcommand for each kind of picture, with the options that apply to it."""

from typing import TYPE_CHECKING, Any

import click

import betahat
from betahat.cli.command import Command
from betahat.cli.inputs import data_argument, fit_each, fitted_model, take_lm_options
from betahat.cli.options import (
    ERRORS,
    Decorator,
    count_or_name,
    covariance_options,
    design_options,
    examples,
    level_option,
    number_list,
    pairs,
)
from betahat.cli.pictures import saves_figure
from betahat.cli.searches import METHODS, search_options, searched
from betahat.errors import command_flags, naming_flags, suggest

if TYPE_CHECKING:
    from betahat.model import Fit

_LINE = '"body_mass_g ~ flipper_length_mm" example:penguins'
_LINES = '"body_mass_g ~ flipper_length_mm * species" example:penguins'


def _labels(default: int) -> Decorator:
    return click.option(
        "--labels",
        type=int,
        default=default,
        show_default=True,
        metavar="COUNT",
        help="Extreme rows to label.",
    )


_terms = click.option("--term", "terms", metavar="NAME", multiple=True, help="Only this term. Repeatable.")
_seed = click.option("--seed", type=int, help="Repeat a run.")


class _Kinds(click.Group):
    command_class = Command

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            kinds = suggest(cmd_name, self.commands)
            ctx.fail(f"The KIND of plot comes first, and {cmd_name!r} is not one. {kinds}")
        return self.commands.get(cmd_name)


@click.group(
    "plot",
    cls=_Kinds,
    subcommand_metavar="KIND FORMULA DATA -o FILE",
    epilog=examples(
        f"betahat plot fit {_LINES} -o fit.png",
        f"betahat plot diagnostics {_LINE} -o diagnostics.pdf",
        "betahat plot fit --help",
    ),
)
def command() -> None:
    """Draw a picture, as PNG, SVG or PDF."""


@command.command(
    "fit", epilog=examples(f"betahat plot fit {_LINE} --line=-4000,40 --residuals line -o fit.png")
)
@fitted_model
@click.option("-x", "--x", metavar="PREDICTOR", help="Along the x axis: by default the first numeric one.")
@click.option(
    "--by", "split", metavar="FACTOR", help="Draw a line for each level. By default a factor is chosen."
)
@click.option("--one-line", is_flag=True, help="Hold every factor, instead of drawing a line for each level.")
@click.option(
    "--at", metavar="COLUMN=VALUE", multiple=True, callback=pairs, help="Hold a predictor here. Repeatable."
)
@click.option(
    "--adjust/--no-adjust",
    default=True,
    help="Move the rows to the held values, keeping their residuals (the default), or draw them as observed.",
)
@click.option(
    "--bands", type=click.Choice(["both", "confidence", "prediction", "none"]), help="Which to draw."
)
@click.option(
    "--new-weights",
    metavar="NUMBER|EXPRESSION",
    help="A new row's weight, for a weighted fit's prediction band.",
)
@click.option("--line", metavar="INTERCEPT,SLOPE", callback=number_list, help="A line chosen by hand.")
@click.option("--residuals", type=click.Choice(["fit", "line"]), help="Draw its residuals as segments.")
@level_option()
@saves_figure
def _fit(
    fit: "Fit", split: str | None, one_line: bool, residuals: Any, new_weights: str | None, **options: Any
) -> None:
    """The data, with the fitted line and its bands."""
    if split and one_line:
        raise click.UsageError("Give --by or --one-line, not both.")
    if options["line"] is not None and len(options["line"]) != 2:
        raise click.UsageError("--line takes an intercept and a slope, as in --line 2,0.5.")
    segments = residuals if residuals == "line" else residuals is not None
    with naming_flags({**(command_flags() or {}), "weights": "--new-weights"}):  # --weights are the fit's
        betahat.plot.fit(
            fit, by=False if one_line else split, residuals=segments, weights=new_weights, **options
        )


@command.command("residuals", epilog=examples(f"betahat plot residuals {_LINE} -x order -o residuals.svg"))
@fitted_model
@click.option("-x", "--x", default="fitted", metavar="[fitted|order|PREDICTOR]", help="Along the x axis.")
@_labels(3)
@saves_figure
def _residuals(**options: Any) -> None:
    """Residuals against fitted values, row order or a predictor."""
    betahat.plot.residuals(**options)


@command.command("diagnostics", epilog=examples(f"betahat plot diagnostics {_LINE} -o diagnostics.pdf"))
@fitted_model
@_labels(3)
@saves_figure
def _diagnostics(**options: Any) -> None:
    """R's four diagnostic panels."""
    betahat.plot.diagnostics(**options)


@command.command(
    "coefficients",
    epilog=examples(
        f'betahat plot coefficients {_LINES} --beside "body_mass_g ~ species" -o coefficients.png'
    ),
)
@click.argument("formula")
@design_options
@covariance_options
@data_argument()
@click.option("--beside", metavar="FORMULA", multiple=True, help="Another model of the data. Repeatable.")
@_terms
@level_option()
@saves_figure
def _coefficients(
    formula: str, data: Any, beside: tuple[str, ...], terms: tuple[str, ...], **options: Any
) -> None:
    """Estimates with their confidence intervals."""
    fits = fit_each([formula, *beside], data, **take_lm_options(options))
    betahat.plot.coefficients(*fits, terms=terms or None, **options)


@command.command("added-variable", epilog=examples(f"betahat plot added-variable {_LINES} -o added.png"))
@fitted_model
@_terms
@_labels(2)
@saves_figure
def _added_variable(terms: tuple[str, ...], **options: Any) -> None:
    """Each coefficient as the slope of its own scatter."""
    betahat.plot.added_variable(terms=terms or None, **options)


@command.command(
    "test",
    epilog=examples(
        f'betahat plot test {_LINE} --constraint "flipper_length_mm = 47" -o t.png',
        "betahat plot test --df 4,20 --statistic 3.2 -o f.png",
    ),
)
@click.argument("formula", required=False)
@click.option(
    "--constraint",
    "constraints",
    metavar="TEXT",
    multiple=True,
    help="A coefficient, or a hypothesis such as 'x = 2'. Repeatable. By default, the overall F test.",
)
@click.option("--df", metavar="DF[,DF]", callback=number_list, help="With no model: one for t, or two for F.")
@click.option("--statistic", type=float, help="With no model: the value that was observed.")
@click.option("--alternative", type=click.Choice(["two-sided", "less", "greater"]), help="That of a t test.")
@click.option(
    "--alpha", type=float, default=0.05, show_default=True, help="The size of the rejection region."
)
@design_options
@covariance_options
@data_argument(required=False)
@saves_figure
def _test(formula: str | None, data: Any, constraints: tuple[str, ...], **options: Any) -> None:
    """The t or F density, with the statistic and its tail."""
    of_lm = take_lm_options(options)
    modelled = formula is not None or any(value not in (None, "classical") for value in of_lm.values())
    if data is None and (modelled or len(options["df"] or ()) not in (1, 2)):
        raise click.UsageError("Give FORMULA and DATA, or else only --df: 20 for t, or 4,20 for F.")
    fit = None if formula is None else betahat.lm(formula, data, **of_lm)
    betahat.plot.test(fit, *constraints, **options)


@command.command(
    "sampling", epilog=examples(f"betahat plot sampling {_LINE} --errors unequal -o sampling.png")
)
@fitted_model
@click.option("--bootstrap", is_flag=True, help="Resample the data, instead of simulating from the fit.")
@click.option(
    "--errors",
    type=ERRORS,
    help="Break an assumption about the simulated errors.",
)
@click.option("--reps", type=int, default=1000, show_default=True, metavar="COUNT", help="How many refits.")
@_seed
@click.option("--term", metavar="NAME", help="The coefficient: by default the first after the intercept.")
@click.option("--show", type=click.Choice(["lines", "histogram", "intervals"]), help="Only this panel.")
@level_option()
@saves_figure
def _sampling(fit: "Fit", bootstrap: bool, errors: str | None, **options: Any) -> None:
    """The lines, estimates and intervals of many refits."""
    if bootstrap and errors:
        raise click.UsageError("--errors is for a simulation. A bootstrap takes its errors from the data.")
    run = {name: options.pop(name) for name in ("reps", "seed", "level")}
    refits = (
        betahat.bootstrap(fit, **run)
        if bootstrap
        else betahat.simulate(fit, errors=errors or "normal", **run)
    )
    betahat.plot.sampling(refits, **options)


@command.command(
    "selection",
    epilog=examples('betahat plot selection "body_mass_g ~ ." example:penguins --folds 10 -o selection.png'),
)
@click.argument("formula")
@click.option("--method", type=METHODS, default="backward", show_default=True, help="The search.")
@search_options
@click.option(
    "--folds", metavar="COUNT|loo|COLUMN", callback=count_or_name, help="Also draw the cross-validated error."
)
@_seed
@click.option("--show", type=click.Choice(["criterion", "error"]), help="Only this panel.")
@design_options
@covariance_options
@data_argument()
@saves_figure
def _selection(folds: int | str | None, seed: int | None, show: str | None, ax: Any, **options: Any) -> None:
    """A search's criterion and cross-validated error."""
    if folds is None and (seed is not None or show == "error"):
        raise click.UsageError("The error and --seed belong to cross-validation. Add --folds 10.")
    result: Any = searched(**options)
    if folds is not None:
        result = betahat.cv(result, folds, seed)
    betahat.plot.selection(result, show=show, ax=ax)
