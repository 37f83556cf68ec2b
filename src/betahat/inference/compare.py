"""`compare`: gathers the models, and checks what is asked of them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from betahat.by_group.fits import GroupFits
from betahat.errors import BetahatError, LimitError, check_choice, check_level, option
from betahat.inference.comparability import Model, comparable
from betahat.inference.compare_columns import row_names
from betahat.inference.compare_rows import chosen_rows
from betahat.inference.compare_style import Digits, Stars
from betahat.inference.comparison import BENEATH, Comparison
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.penalized_model import NO_INFERENCE
from betahat.parallel import numerics

MOST_GROUPS = 200

Models: TypeAlias = Model | GroupFits


@numerics()
def compare(
    *fits: Models | Sequence[Models] | Mapping[str, Models],
    names: Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    drop: str | Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    beneath: str = "std_error",
    level: float = 0.95,
    digits: int | None = None,
    decimals: int | None = None,
    stars: bool | Sequence[float] = True,
) -> Comparison:
    """Models side by side, as in R's `modelsummary`. R², AIC and BIC that cannot be compared are marked.

    Parameters
    ----------
    *fits : Fit, PenalizedFit or GroupFits
        The models, or one list of them, or a mapping from their names to them. Each group is a model.
    names : list of str, optional
        The columns' headings. By default (1), (2) and so on, or the groups' keys.
    keep : str or list of str, optional
        The terms or coefficients to show, in this order.
    drop : str or list of str, optional
        Terms or coefficients to leave out, or rows below them, such as "AIC".
    labels : mapping, optional
        Text in place of the name of a coefficient, term, variable or other row.
    beneath : {"std_error", "statistic", "p_value", "interval"}
        What is under each estimate.
    level : float
        That of the intervals.
    digits : int, optional
        Significant digits. By default 4.
    decimals : int, optional
        A fixed number of decimals instead.
    stars : bool or list of float
        Whether to mark small p-values with R's codes, or the levels below each of which they get a star.

    Returns
    -------
    Comparison
        Its `table` has every model's `tidy()`, and its `glance()` a row for each model.

    Raises
    ------
    BetahatError
        If a name is in none of the models, or an `lm_by` result has more than 200 groups.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")
    >>> line = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> bh.compare(line, fit).glance()["r2"].round(3).to_list()
    [0.759, 0.783]
    >>> bh.compare(line, fit, keep="species", labels={"species": "Species"}).table["label"].to_list()
    ['Species: Chinstrap', 'Species: Gentoo']
    """
    check_choice("beneath", beneath, tuple(BENEATH))
    check_level(level)
    style = Digits.of(digits, decimals), Stars.of(stars)
    headings, models, remarks = _columns(fits)
    names = headings if names is None else names
    if not isinstance(names, list | tuple) or not len(set(map(str, names))) == len(names) == len(models):
        raise BetahatError(
            f"{option('names')} must be a list of {len(models)} different names, one for each model."
        )
    if not any(isinstance(fit, Fit) for fit in models) and (beneath != "std_error" or style[1].levels):
        raise BetahatError(f"{NO_INFERENCE} Leave out {option('stars' if style[1].levels else 'beneath')}.")
    clusters = [name for fit in models for name in fit._model.specification.estimator.clusters]
    rows = chosen_rows([fit._model.design for fit in models], row_names(models), clusters, keep, drop, labels)
    return Comparison(
        tuple(map(str, names)),
        tuple(models),
        *comparable(models),
        beneath,
        level,
        rows,
        *style,
        tuple(remarks),
    )


def _columns(fits: tuple[Any, ...]) -> tuple[list[str], list[Model], list[str]]:
    """The heading and the model of each column, and notes on the groups."""
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], list | tuple | Mapping) else fits
    if isinstance(given, GroupFits):
        given = [given]
    named = isinstance(given, Mapping)
    items = list(given.items()) if named else [(f"({at})", fit) for at, fit in enumerate(given, 1)]
    headings, models, remarks = list[str](), list[Model](), list[str]()
    if not items:
        check_fits("compare", None)
    for name, fit in items:
        if not isinstance(fit, GroupFits):
            if not isinstance(fit, PenalizedFit):
                check_fits("compare", fit)
            headings.append(str(name))
            models.append(fit)
            continue
        if len(fit) > MOST_GROUPS:
            raise LimitError(
                f"There are {len(fit):,} groups, and a comparison has room for {MOST_GROUPS}. Choose some of "
                "them, or use the long table that the groups print."
            )
        prefix = f"{name} " if named or len(items) > 1 else ""
        headings += [prefix + _key(key) for key in fit]
        models += fit.values()
        remarks += [f"{prefix}{_key(key)} could not be fitted. {why}" for key, why in fit.failures.items()]
        remarks += fit.notes
    if not models:
        raise BetahatError(f"There is no model to compare. {' '.join(remarks[:1])}")
    return headings, models, list(dict.fromkeys(remarks))


def _key(key: object) -> str:
    return " / ".join(map(str, key)) if isinstance(key, tuple) else str(key)
