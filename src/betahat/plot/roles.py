"""The part that each predictor plays in a plot: along the x axis, splitting the line, or held."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from betahat.data import Batch, Column
from betahat.errors import BetahatError, listing, option
from betahat.inference.reference_grid import held_rows, holding
from betahat.model import Fit
from betahat.model.fitting import refit
from betahat.model.predictor_summary import Levels
from betahat.plot.predictors import ORDER, AxisVariable, PredictorSample

_MOST_UNASKED = 60  # lines, or means, into which a factor is split by default


@dataclass(frozen=True)
class Roles:
    """Which predictor runs along the x axis, which factor splits the line, and where the rest are held."""

    x: AxisVariable
    by: AxisVariable | None
    held: dict[str, Levels]
    nearest: bool = False
    """Whether `by` is some chosen values of a column, so that a row belongs to whichever is nearest."""
    absorbed: tuple[str, ...] = ()
    """The factors whose effects are held at their mean."""

    @property
    def moves_rows(self) -> bool:
        """Whether a row may differ from its line by more than its residual."""
        return bool(self.held or self.nearest or self.absorbed)

    @property
    def groups(self) -> int:
        return len(self.by.levels) if self.by else 1

    @property
    def free(self) -> tuple[str, ...]:
        return self.x.columns + (self.by.columns if self.by else ())

    def holding(self) -> str:
        """A sentence on the held values, if there are any."""
        held = [holding(self.held) + " at typical values" * (len(self.held) > 8)] if self.held else []
        held += [f"the effects of {listing(self.absorbed)} at their mean"] if self.absorbed else []
        return f"Holding {', and '.join(held)}." if held else ""

    def moving(self) -> str:
        """A sentence on where the rows go when they are adjusted, if anywhere."""
        places = ["there"] * bool(self.held or self.absorbed)
        if self.by and self.nearest:
            places.append(f"to the nearest of these values of {self.by.label}")
        return f"Each row is moved {listing(places)}, and keeps its residual." if places else ""

    def batch(self, columns: Mapping[str, Column], size: int, level: Mapping[str, Column] = {}) -> Batch:
        return held_rows({name: one.values for name, one in self.held.items()} | dict(level), columns, size)


def without_explained(fit: Fit, named: Collection[object]) -> tuple[Fit, list[str]]:
    """The same fit less the predictors that absorbed effects explain, unless `named`; and their terms.

    Such a predictor cannot be held at a value while the effects are held at their mean.
    """
    model = fit._model
    terms, aliased = model.design.terms, model.solution.aliased
    if not terms.absorbed:
        return fit, []
    columns = [{name for node in term for name in node.columns()} for term in terms.terms]
    spans = zip(columns, model.design.layout.spans, strict=True)
    needed = {str(name).strip("`") for name in named}
    needed.update(*(own for own, span in spans if not aliased[span].all()))
    kept = [place for place, own in enumerate(columns) if own & needed]
    if len(kept) == len(columns):
        return fit, []
    gone = [label for place, label in enumerate(terms.labels) if place not in kept]
    return refit(fit, kept, "their being estimable"), gone


def choose_roles(
    predictors: PredictorSample, x: str | None, by: str | bool | None, at: Mapping[str, Any] | None
) -> Roles:
    chosen = predictors.grid.chosen(at)
    split = None if by is None or by is False else predictors.grouping(by)
    if listed := [name for name, values in chosen.items() if len(values.labels) > 1]:
        if len(listed) > 1:
            raise BetahatError(
                f"{option('at')} can list several values for only one predictor, not for {listing(listed)}."
            )
        split = predictors.at_each(listed[0], chosen.pop(listed[0]))
        if by is not None:
            raise BetahatError(
                f"{option('at')} asks for a line at each value of {listed[0]}. Leave out {option('by')}."
            )
    taken = {*chosen, *(split.columns if split else ())}
    free = (a for a in predictors.axes() if taken.isdisjoint(a.columns) and predictors.can_sweep(a))
    axis = next(free, ORDER) if x is None else predictors.find("x", x)
    if axis is not ORDER and not predictors.can_sweep(axis):
        raise BetahatError(
            f"{axis.label} does not follow from one column of numbers. Choose another {option('x')}."
        )
    if by is None and not listed:
        split = _natural_split(predictors, axis, {*chosen, *axis.columns})
    named = [*axis.columns, *(split.columns if split else ()), *chosen]
    if twice := [name for name in named if named.count(name) > 1]:
        raise BetahatError(
            f"Column {twice[0]!r} can be only one of {listing([option(name) for name in ('x', 'by', 'at')])}."
        )
    held = {name: predictors.typical(name, chosen) for name in predictors.names if name not in named}
    return Roles(
        axis, split, {**chosen, **held}, bool(listed), tuple(predictors.scan.design.terms.absorbed_labels)
    )


def _natural_split(predictors: PredictorSample, x: AxisVariable, taken: set[str]) -> AxisVariable | None:
    """The first grouping that interacts with x, or else the first. One with few levels is preferred."""
    terms = predictors.fit._model.design.terms.terms
    with_x = {node for term in terms if any(set(x.columns) & set(n.columns()) for n in term) for node in term}
    partners = {name for node in with_x for name in node.columns()}
    factors = [a for a in predictors.groupings() if taken.isdisjoint(a.columns)]
    factors = [a for a in factors if len(a.levels) * max(len(x.levels), 1) <= _MOST_UNASKED]
    return min(factors, key=lambda a: (len(a.levels) > 14, partners.isdisjoint(a.columns)), default=None)
