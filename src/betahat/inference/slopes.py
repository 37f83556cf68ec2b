"""Average slopes: what one more unit of a predictor is worth, through every term that it enters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Array, Indices
from betahat.data import Factor
from betahat.data.factorize import factorize
from betahat.design.derivatives import has_steps
from betahat.design.values import as_factor
from betahat.errors import BetahatError, check_level, listing, option
from betahat.inference.average_slopes import Target, from_grid, from_rows
from betahat.inference.estimates import Estimates, about_estimates, estimated
from betahat.inference.mean_rows import Part, check_size, parts_of, stacked
from betahat.inference.reference_grid import ReferenceGrid, crossed, example_list, holding, names_given
from betahat.linalg import DoubleDouble
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.predictor_summary import Levels, in_order
from betahat.model.statistics import coefficient_table
from betahat.parallel import numerics


@dataclass(frozen=True, eq=False, kw_only=True)
class Slopes(Estimates):
    """Average slopes, and average differences from a factor's baseline, from `slopes`."""

    by: tuple[str, ...]
    """The columns at whose values the slopes are given: those of `by`, and those with a list in `at`."""

    def _title(self) -> str:
        return f"Slopes of {self.response}"


@numerics()
def slopes(
    fit: Fit,
    predictors: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> Slopes:
    """The derivative of the prediction in a column, through every term, averaged over the rows used.

    For a factor or a 0/1 column it is each level's average difference from the baseline. The rows count
    equally, whatever their weights. It equals R's `marginaleffects::avg_slopes`, with exact derivatives.

    Parameters
    ----------
    fit : Fit
        The model. Its covariance gives the standard errors.
    predictors : str or list of str, optional
        Named as in the data: `"x"` finds `log(x)` and `I(x^2)`. By default, every predictor.
    by : str or list of str, optional
        Average within each group of rows that have the same values of these columns.
    at : mapping, optional
        Set predictors to these values in every row. A list gives a slope at each of its values.
    level : float
        That of the confidence intervals.

    Returns
    -------
    Slopes
        Its `table` has `term, contrast`, the columns of `by` and of lists in `at`, then `estimate, std_error,
        statistic, p_value, conf_low, conf_high`. What the fit cannot estimate is NaN.

    Raises
    ------
    BetahatError
        If a name is not a predictor, or the average needs the rows and the fit came from a model file.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm * species", "example:penguins")
    >>> table = bh.slopes(fit, "flipper_length_mm", by="species").table
    >>> [round(slope, 1) for slope in table["estimate"]]
    [32.8, 34.6, 54.6]
    """
    check_fits("slopes", fit)
    check_level(level)
    model = fit._model
    grid = ReferenceGrid(model)
    names = [grid.find(None, name) for name in names_given("predictors", predictors)]
    within = [grid.lookup(name) or _other_column(grid, name) for name in names_given("by", by)]
    if twice := [name for given in (names, within) for name in given if given.count(name) > 1]:
        raise BetahatError(f"{twice[0]!r} is named twice.")
    chosen = grid.chosen(at)
    if predictors is None:  # a factor that is held at one level has no differences
        single = {name for name, levels in chosen.items() if len(levels.labels) == 1 and grid.levels(name)}
        names = [name for name in grid.names if name not in single | grid.absorbed]
    if not names:
        raise BetahatError("There is no predictor to give the slope of.")
    parts = parts_of(model.design)
    targets = [target_of(grid, parts, name, chosen.get(name)) for name in names]
    fixed = {
        name: levels
        for name, levels in chosen.items()
        if not any(t.levels and t.name == name for t in targets)
    }
    groups = [name for name in within if name not in fixed]
    cells, contrasts = math.prod(len(v.labels) for v in fixed.values()), [t.contrasts for t in targets]
    check_size(cells * sum(map(len, contrasts)), model.design)
    group_keys, rows = _mean_rows(grid, targets, fixed, groups)
    owners = np.repeat(np.arange(len(targets)), list(map(len, contrasts)))
    estimate, cell, group = np.indices((len(owners), cells, len(rows.high) // cells // len(owners))).reshape(
        3, -1
    )
    order = np.lexsort((group, cell, owners[estimate]))  # so that, within a term, `by` varies slowest
    estimate, cell, group = estimate[order], cell[order], group[order]
    estimates, errors, missing = estimated(model, rows[order], "slope")
    places = crossed(fixed)
    keys = {n: grid.keys(n, v)[places[n][cell]] for n, v in fixed.items() if n in within or len(v.labels) > 1}
    keys |= {name: values[group] for name, values in group_keys.items()}
    held = {name: levels for name, levels in fixed.items() if name not in keys}
    keys = {name + ".1" * (name in ("term", "contrast")): values for name, values in keys.items()}
    return Slopes(
        **about_estimates(model),
        description=_description(grid, targets, fixed, held, groups),
        level=level,
        notes=(
            *fit.notes,
            *grid.beyond_range(chosen),
            *_on_steps(grid, targets),
            *missing,
        ),
        by=tuple(keys),
        _keys={
            "term": np.array(names, object)[owners[estimate]],
            "contrast": np.array([label for own in contrasts for label in own], object)[estimate],
            **keys,
        },
        _numbers=coefficient_table(estimates, errors, model.covariance.df, level),
    )


def _other_column(grid: ReferenceGrid, name: str) -> str:
    model = grid.model
    return name if model.has_rows and model.source.lookup(name) is not None else grid.find("by", name)


def target_of(grid: ReferenceGrid, parts: list[Part], name: str, chosen: Levels | None) -> Target:
    """Values that are chosen for a factor are the levels to compare."""
    grid.check_not_absorbed(name)
    parts, levels = [part for part in parts if name in part.columns], grid.levels(name)
    if levels is None and grid.factors(name):
        if chosen is None:
            raise BetahatError(
                f"This model file does not say which values {name} had. Give those to compare, as in "
                f"{example_list(name)}."
            )
        levels = chosen
    if levels is not None and len((levels := chosen or levels).labels) < 2:
        raise BetahatError(
            f"The slope of {name} is a difference between its levels, so it cannot be held at one. Give "
            f"{option('at')} two or more of them, or none."
        )
    return Target(name, parts, levels)


def _mean_rows(
    grid: ReferenceGrid, targets: list[Target], fixed: Mapping[str, Levels], groups: list[str]
) -> tuple[dict[str, Array], DoubleDouble]:
    """The groups' keys, and a row for each of contrasts × values of `fixed` × groups."""
    model, set_ = grid.model, {*fixed, *groups}
    levels = {name: own for name in groups if name in grid.users and (own := grid.levels(name))}
    listed = len(levels) == len(groups) and not any(t.levels and t.name in levels for t in targets)
    if not model.has_rows and not listed:
        raise BetahatError(
            f"A model file holds no rows to group by {listing(groups)}. Choose values with {option('at')}."
        )
    varying = [
        t
        for t in targets
        if any(t.depends_on(part, model.design) & grid.users.keys() - set_ for part in t.parts)
    ]
    if not model.has_rows or (listed and len(groups) < 2 and not varying):
        places = crossed(levels)
        keys = {name: grid.keys(name, own)[places[name]] for name, own in levels.items()}
        return keys, stacked(from_grid(grid, targets, fixed, levels))
    scanned = targets if groups else varying
    columns, rows = from_rows(grid, scanned, fixed, groups)
    ordered = [_ordered(column) for column in columns]
    order = np.lexsort([ranks for ranks, _ in reversed(ordered)]) if groups else np.zeros(1, np.intp)
    rows = rows[:, order]
    rows = DoubleDouble(*(part.reshape(-1, model.design.layout.size) for part in (rows.high, rows.low)))
    keys = {name: values[ranks[order]] for name, (ranks, values) in zip(groups, ordered, strict=True)}
    if groups:
        return keys, rows
    rest = [target for target in targets if all(target is not other for other in varying)]
    found = dict(zip((target.name for target in rest), from_grid(grid, rest, fixed, {}), strict=True))
    cells, start = math.prod(len(v.labels) for v in fixed.values()), 0
    for target in varying:
        found[target.name] = rows[start : (start := start + cells * len(target.contrasts))]
    return keys, stacked([found[target.name] for target in targets])


def _ordered(column: Array | Factor) -> tuple[Indices, Array]:
    """Each value's rank among the distinct ones, and what a table shows for those."""
    codes, (distinct,) = factorize([column])
    if not isinstance(distinct, Factor) and distinct.dtype.kind not in "mM":
        return codes, distinct
    labels = in_order(distinct).labels
    rank = {label: at for at, label in enumerate(labels)}
    return np.array([rank[label] for label in as_factor(distinct).text()])[codes], np.array(labels, object)


def _description(
    grid: ReferenceGrid,
    targets: list[Target],
    fixed: Mapping[str, Levels],
    held: Mapping[str, Levels],
    groups: list[str],
) -> str:
    rows = (
        f"the rows at each value of {listing(groups)}"
        if groups
        else f"the {grid.model.solution.n:,} rows used"
    )
    settings = [holding(held)] if held else []
    if listed := [name for name in fixed if name not in held]:
        settings.append(f"{listing(listed)} as shown")
    sentence = f"Averaged over {rows}{', with ' * bool(settings)}{' and '.join(settings)}."
    units = {t.name: grid.design.times.get(t.name) for t in targets if t.levels is None}
    per = [f"per {'day' if kind == 'date' else 'second'} of {name}" for name, kind in units.items() if kind]
    return f"{sentence} Slopes are {listing(per)}." if per else sentence


def _on_steps(grid: ReferenceGrid, targets: list[Target]) -> Iterator[str]:
    for name, _, levels in targets:
        steps = [n.text for n in grid.users[name] if has_steps(n, name)]
        if steps and levels is None:
            yield f"The slope of {name} is that between the steps of {listing(steps)}. It omits jumps."
