"""Adjusted means: what a model predicts at each level of a factor, with the other predictors alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.data import Factor
from betahat.errors import BetahatError, check_choice, check_level, listing, option
from betahat.inference import pairs
from betahat.inference.estimates import Estimated, Estimates, about_estimates, estimated, on_missing
from betahat.inference.mean_rows import grid_means, parts_of
from betahat.inference.reference_grid import ReferenceGrid, crossed, example_list, holding, names_given
from betahat.linalg import DoubleDouble, Solution
from betahat.linalg.average_effect import average_effect
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.covariance import Covariance
from betahat.model.predictor_summary import Levels
from betahat.model.statistics import confidence_interval
from betahat.parallel import numerics


@dataclass(frozen=True, eq=False, kw_only=True)
class Means(Estimates):
    """The model's prediction at each level of some factors, from `means`."""

    factors: tuple[str, ...]
    """The columns whose levels have a mean each."""
    by: tuple[str, ...]
    """The columns within whose levels those are given."""
    _labels: tuple[str, ...]
    """Of the means within one level of `by`."""
    _rows: DoubleDouble
    _solution: Solution
    _errors: Covariance
    _general_notes: tuple[str, ...]

    @numerics()
    def pairs(self, adjust: str = "tukey", level: float | None = None) -> pairs.Pairs:
        """The difference between each two means, within each level of `by`.

        It equals R's `TukeyHSD`, or emmeans' `pairs` with the signs reversed.

        Parameters
        ----------
        adjust : {"tukey", "holm", "bonferroni", "none"}
            How p-values and intervals allow for the number of pairs in a level of `by`. Holm's method has no
            intervals of its own, and gets Bonferroni's.
        level : float, optional
            That at which the intervals hold together. By default it is that of the means.

        Returns
        -------
        Pairs
            Its `table` has the `by` columns, then `contrast, estimate, std_error, statistic, p_value,
            conf_low, conf_high`, in the order B - A, C - A, ..., C - B.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ species + sex", "example:penguins")
        >>> table = bh.means(fit, "species").pairs().table
        >>> table["contrast"][0], round(table["p_value"][0], 3)
        ('Chinstrap - Adelie', 0.831)
        """
        check_choice("adjust", adjust, tuple(pairs.ADJUSTMENTS))
        level = self.level if level is None else level
        check_level(level)
        size, labels = len(self._labels), [f"({k})" if " - " in k else k for k in self._labels]
        if size < 2:
            raise BetahatError(f"There is one mean, so no pair. Give {option('at')} more of its values.")
        starts = range(0, len(self._rows.high), size)
        pairs.check_pairs(size, len(starts))
        families = [pairs.differences(self._solution, self._errors, self._rows[s : s + size]) for s in starts]
        tables = [pairs.adjusted(family, size, self.df, adjust, level) for family in families]
        contrasts = [f"{b} - {a}" for at, a in enumerate(labels) for b in labels[at + 1 :]]
        keys = {
            name + ".1" * (name == "contrast"): self._keys[name][::size].repeat(len(contrasts))
            for name in self.by
        }
        _, errors, defined, estimable = map(np.concatenate, zip(*families, strict=True))
        return pairs.Pairs(
            formula=self.formula,
            response=self.response,
            description=self.description,
            covariance=self.covariance,
            df=self.df,
            level=level,
            notes=(*self._general_notes, *on_missing("difference", defined, estimable, errors)),
            factors=self.factors,
            by=self.by,
            adjust=adjust,
            _keys={**keys, "contrast": np.array(contrasts * len(starts), object)},
            _numbers={name: np.concatenate([table[name] for table in tables]) for name in tables[0]},
            _output=self._output,
        )

    def _title(self) -> str:
        return f"Adjusted means of {self.response}"


@numerics()
def means(
    fit: Fit,
    factors: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
) -> Means:
    """The mean that a model predicts at each level of a factor, with the other predictors alike.

    Other factors and 0/1 columns are averaged with equal weights, and other columns are held at their plain
    means over the rows used. It equals R's `emmeans`.

    Parameters
    ----------
    fit : Fit
        The model. Its covariance gives the standard errors.
    factors : str or list of str
        Named as in the data: `"dose"` finds `factor(dose)`. Several are crossed, the last varying fastest.
    by : str or list of str, optional
        Factors within whose levels the means are given, and compared by `pairs`.
    at : mapping, optional
        A value, or a list of them, for any predictor. A list is averaged over, unless its column is among
        `factors` or `by`.
    level : float
        That of the confidence intervals.

    Returns
    -------
    Means
        Its `table` has the `by` and factor columns, then `estimate, std_error, conf_low, conf_high`. What the
        fit cannot estimate is NaN. `pairs()` compares the means.

    Raises
    ------
    BetahatError
        If a name is not a predictor, or a column of numbers is named without values in `at`.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ species + sex", "example:penguins")
    >>> [round(mean) for mean in bh.means(fit, "species").table["estimate"]]
    [3706, 3733, 5084]
    """
    check_fits("means", fit)
    check_level(level)
    model = fit._model
    grid = ReferenceGrid(model)
    compared = [grid.find(None, name) for name in names_given("factors", factors)]
    within = [grid.find("by", name) for name in names_given("by", by)]
    if not compared:
        raise BetahatError('Name the factor whose means are wanted, as in means(fit, "group").')
    if twice := [name for name in compared + within if (compared + within).count(name) > 1]:
        raise BetahatError(
            f"{twice[0]!r} is named twice. It can be a factor to compare, or in {option('by')}."
        )
    for name in compared:
        grid.check_not_absorbed(name)
    chosen = grid.chosen(at)
    shown = {name: chosen.get(name) or _levels(grid, name) for name in within + compared}
    others = {name: chosen.get(name) or _default(grid, name) for name in grid.names if name not in shown}
    rows = grid_means(model.design, parts_of(model.design), shown, others)
    estimates, errors, missing = (
        _with_effects(grid, rows, {*shown, *chosen}) if grid.absorbed else estimated(model, rows, "mean")
    )
    low, high = confidence_interval(estimates, errors, model.covariance.df, level)
    notes = (*fit.notes, *grid.beyond_range(chosen), *_on_interactions(grid, compared, others, chosen))
    places, size = crossed(shown), math.prod(len(shown[name].labels) for name in compared)
    return Means(
        **about_estimates(model),
        description=_description(others, chosen, model.design.terms.absorbed_labels),
        level=level,
        notes=(*notes, *missing),
        factors=tuple(compared),
        by=tuple(within),
        _keys={name: grid.keys(name, levels)[places[name]] for name, levels in shown.items()},
        _numbers={"estimate": estimates, "std_error": errors, "conf_low": low, "conf_high": high},
        _labels=tuple(" ".join(shown[n].labels[places[n][row]] for n in compared) for row in range(size)),
        _rows=rows,
        _solution=model.solution,
        _errors=model.covariance,
        _general_notes=notes,
    )


def _with_effects(grid: ReferenceGrid, rows: DoubleDouble, set_: set[str]) -> Estimated:
    """The means of a fit with absorbed effects, as they would be with those as dummies."""
    model, average = grid.model, average_effect(grid.model.solution)
    reason = None
    if named := sorted(set_ & grid.absorbed):
        reason = f"they would need the absorbed effects at each level of {listing(named)}"
    elif not average.estimable:
        reason = "the data does not connect all the levels of the absorbed factors"
    if reason:
        missing = np.full(len(rows.high), np.nan)
        return Estimated(
            missing, missing, [f"No means are given, since {reason}. Their pairs do not need that."]
        )
    signs = np.append(np.ones(model.solution.size - 1), -1.0)  # the response's effect adds, as an offset does
    estimates, errors, notes = estimated(model, rows - average.columns * signs, "mean")
    if model.covariance.robust or np.isnan(average.variance):
        source = "the fit's covariance" if model.covariance.robust else "a model file"
        notes.append(
            f"The means have no standard errors, since {source} gives none for the absorbed effects. "
            "Their pairs have."
        )
        return Estimated(estimates, errors * np.nan, notes)
    return Estimated(estimates, np.hypot(errors, model.covariance.scale * average.variance**0.5), notes)


def _levels(grid: ReferenceGrid, name: str) -> Levels:
    if levels := grid.levels(name):
        return levels
    values = example_list(name)
    if grid.factors(name):
        raise BetahatError(
            f"This model file does not say which values {name} had. Give them, as in {values}."
        )
    raise BetahatError(
        f"{name} enters the model as numbers, so it has no levels. Choose some, as in {values}; or ask for "
        f"its slope with slopes; or refit with factor({name})."
    )


def _default(grid: ReferenceGrid, name: str) -> Levels:
    if found := grid.mean(name) or grid.levels(name):
        shares = grid.shares(name) if isinstance(found.values, Factor) else None
        # A truth value keeps both its levels, though one may not occur.
        return found if shares is None else found.take(np.flatnonzero(shares).tolist())
    if grid.model.has_rows:
        raise BetahatError(
            f"{name} has no mean and no few levels to average over. Hold it with {option('at')}."
        )
    raise BetahatError(
        f"This model file does not hold the mean or the values of {name}. Choose where to hold it, as in "
        f"{option('at', {name: 1})}, or fit the model again and save it."
    )


def _description(others: Mapping[str, Levels], chosen: Mapping[str, Levels], absorbed: Sequence[str]) -> str:
    averaged = [
        f"{name} = {listing(levels.labels)}"
        for name, levels in others.items()
        if len(levels.labels) > 1 and name in chosen
    ]
    whole = [name for name, levels in others.items() if len(levels.labels) > 1 and name not in chosen]
    if whole := list(dict.fromkeys([*whole, *absorbed])):
        averaged.insert(0, f"the levels of {listing(whole, most=8)}")
    single = {name: levels for name, levels in others.items() if len(levels.labels) == 1}
    given = {name: levels for name, levels in single.items() if name in chosen}
    central = {name: levels for name, levels in single.items() if name not in chosen}
    held = [holding(given)] if given else []
    if central:
        held.append(f"{holding(central)} ({'its mean' if len(central) == 1 else 'their means'})")
    clauses = [f"averaged with equal weights over {' and over '.join(averaged)}"] if averaged else []
    clauses += [f"holding {', and '.join(held)}"] if held else []
    sentence = ", ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}." if sentence else ""


def _on_interactions(
    grid: ReferenceGrid, compared: list[str], others: Mapping[str, Levels], chosen: Mapping[str, Levels]
) -> Iterator[str]:
    linked = {n for part in parts_of(grid.design) if part.columns & set(compared) for n in part.columns}
    if names := [name for name in others if name in linked and name not in chosen]:
        yield (
            f"The differences between levels of {listing(compared)} change with {listing(names)}. "
            f"To see how, use {option('by')} or {option('at')}."
        )
