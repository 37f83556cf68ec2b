"""Sentences on what happened to a fit's data."""

import math
from collections.abc import Iterator

import numpy as np

from betahat.arrays import Indices
from betahat.design import Design, DroppedRows
from betahat.errors import counted, listing
from betahat.formula.nodes import quote
from betahat.linalg import Solution
from betahat.linalg.collinearity import made_of, nearly_aliased
from betahat.model.equation import is_orthogonal
from betahat.model.fitted_model import FittedModel
from betahat.model.odd_values import on_odd_values

_MANY_LEVELS = 100
_WIDE = 10  # columns of a term, from which a dependency is told by its terms
_MOST = 5  # columns that get a sentence each
FEW_CLUSTERS = 30  # below which 95% intervals commonly cover under 92%
_PER_SLOPE = 10  # clusters, below which the overall F test can reject a fifth of the time at 5%
_UNITS = {"date": "days since 1970-01-01", "date-time": "seconds since 1970-01-01 UTC", "duration": "seconds"}


def notes(model: FittedModel) -> Iterator[str]:
    design, solution, observed = model.design, model.solution, model.observed
    numbers = model.classical_statistics
    yield from model.remarks
    if method := model.specification.selected_by:
        remedy = "" if design.terms.absorbed else "; cross-validating the search (cv) gives an honest error"
        yield (
            f"The terms were chosen by {method}, using these same rows. So the p-values, intervals and "
            f"R-squared are optimistic{remedy}."
        )
    yield from on_dropped_rows(observed.dropped_rows)
    for name, kind in design.times.items():
        if name in observed.ranges:
            yield f"{name} is a {kind}, and enters the model as {_UNITS[kind]}."
    yield from on_odd_values(model)
    yield from _on_columns(design, solution)
    for node in design.layout.factors:
        if (levels := len(design.layout.coding[node].levels)) >= _MANY_LEVELS and (
            node,
        ) in design.terms.terms:
            yield (
                f"{node.text} has {levels:,} levels. If their coefficients are not of interest, absorb them, "
                f"as in y ~ x | {' + '.join(map(quote, node.columns()))}: the other estimates are the same, "
                "and come sooner."
            )
    if orthogonal := [node.text for node in design.layout.numeric if is_orthogonal(design, node)]:
        yield (
            f"The columns of {listing(orthogonal)} are orthogonal polynomials, not plain powers, so their "
            "coefficients cannot be used by hand. The fit's equation() gives the same curve in powers."
        )
    if not solution.exact_rank:
        yield (
            "The absorbed factors may overlap more than could be counted. So the residual degrees of freedom "
            "may be a little too few, which errs towards larger standard errors."
        )
    if not solution.spans_constant and solution.rank:
        yield (
            "The fit goes through the origin, so R-squared and F compare it with predicting 0, not the mean. "
            "They cannot be compared with those of a model that has an intercept."
        )
    if math.isnan(numbers.r2):
        response = "response less the offset" if design.terms.offsets else "response"
        yield f"The {response} is constant, to within rounding, so R-squared and F are undefined."
    elif not numbers.df_resid:
        yield "There are no more rows than coefficients, so the fit is exact and has no standard errors."
    elif numbers.df_model and solution.nearly_perfect():
        yield "The fit is perfect, to within rounding, so its standard errors and p-values mean little."
    if model.covariance.robust:
        yield from _on_sandwich(model)


def _on_sandwich(model: FittedModel) -> Iterator[str]:
    covariance, solution, slopes = model.covariance, model.solution, model.classical_statistics.df_model
    estimator, clusters = covariance.estimator, covariance.df + 1
    if slopes > estimator.most_constraints(covariance.df):
        yield f"F is undefined: {clusters} clusters cannot test {slopes} slopes at once."
    elif (
        estimator.clusters and clusters >= FEW_CLUSTERS and slopes > 1 and covariance.df < _PER_SLOPE * slopes
    ):
        yield (
            f"{clusters:,} clusters are few for testing {slopes} slopes at once, so the p-value of F tends "
            "to be too small."
        )
    if estimator.clusters:
        yield from on_few_clusters(clusters)
    if covariance.repaired:
        yield "The two-way clustered covariance had negative eigenvalues, which were set to 0."
    elif covariance.inestimable is not None:
        yield (
            f"{estimator.name} cannot judge the error of a row that is fitted exactly (leverage 1), and "
            f"this fit has {covariance.inestimable.shape[1]:,}. Estimates that depend on them have no "
            "standard error."
        )
    elif solution.df_resid and covariance.rank < solution.rank:
        unit, (coef, errors) = "cluster" if estimator.clusters else "row", model.estimates
        if lost := [
            model.design.layout.names[at] for at in np.flatnonzero(np.isnan(errors) & ~np.isnan(coef))
        ]:
            yield (
                f"No standard error for {listing(lost)}: the fit leaves no variation between {unit}s to "
                f"judge it by, as when a group is a single {unit}."
            )
        elif covariance.rank < estimator.most_constraints(covariance.df):
            yield (
                f"The model fits some {unit}s exactly, as when a group is a single {unit}. The standard "
                "errors of the estimates that rest on those are too small."
            )


def on_few_clusters(clusters: int) -> Iterator[str]:
    if clusters < FEW_CLUSTERS:
        yield (
            f"There are only {clusters} clusters. With fewer than about {FEW_CLUSTERS}, clustered standard "
            "errors tend to be too small, and so do p-values."
        )


def on_dropped_rows(dropped_rows: DroppedRows) -> Iterator[str]:
    if dropped_rows.excluded:
        yield f"Left out {counted(dropped_rows.excluded, 'row')} outside the subset."
    if dropped_rows.dropped:
        causes = [f"{name} is missing in {count:,}" for name, count in dropped_rows.missing.most_common()]
        causes += [f"{text} is undefined in {count:,}" for text, count in dropped_rows.undefined.items()]
        yield f"Dropped {counted(dropped_rows.dropped, 'row')}: {listing(causes)}."
    if dropped_rows.singletons:
        yield (
            f"Dropped {counted(dropped_rows.singletons, 'singleton')}: a row that is alone at its level of "
            "an absorbed factor is fitted exactly, and says nothing of the slopes."
        )
    if dropped_rows.weightless:
        yield f"Left out {counted(dropped_rows.weightless, 'row')} of weight 0."


def _on_columns(design: Design, solution: Solution) -> Iterator[str]:
    names = design.layout.names
    aliased, near = np.flatnonzero(solution.aliased), np.flatnonzero(nearly_aliased(solution))

    def explained(columns: Indices, share: float) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each column, what it is made of, and the terms among those that a wide one leaves unidentified."""
        for column, others in zip(
            columns, made_of(solution, columns, share) if len(columns) else (), strict=True
        ):
            named = {
                at: names[at] if at or not solution.intercept else "the intercept" for at in others.tolist()
            }
            narrow, wide = dict(named), False
            for label, span in zip(design.terms.labels, design.layout.spans, strict=True):
                if len(span) >= _WIDE and (column in span or sum(at in named for at in span) > 1):
                    named |= {at: f"{'the rest of ' * (column in span)}{label}" for at in span if at in named}
                    narrow, wide = {at: name for at, name in narrow.items() if at not in span}, True
            lost = [name for at, name in narrow.items() if wide and (at or not solution.intercept)]
            yield column, list(dict.fromkeys(named.values())), lost

    for column, others, lost in explained(aliased[:_MOST], 1e-7):
        if np.count_nonzero(~solution.aliased[:column]) >= solution.n - solution.absorbed_rank:
            cause = f"{counted(solution.n, 'row')} can only determine the columns before it"
        elif design.absorbed and not others:
            cause = "the absorbed effects explain all of it"
        elif design.absorbed:
            cause = f"it is an exact combination of {listing([*others, 'the absorbed effects'])}"
        elif others == ["the intercept"]:
            cause = "it is constant in the rows used, like the intercept"
        else:
            cause = (
                f"it is an exact combination of {listing(others)}" if others else "it is 0 in every row used"
            )
        yield f"{names[column]} is aliased and has no coefficient: {cause}."
        if lost:
            yield f"So {listing(lost)} cannot be told apart from those levels, and its estimate is arbitrary."
    if len(aliased) > _MOST:
        yield f"Also aliased: {listing([names[column] for column in aliased[_MOST:]])}."
    for column, others, _ in explained(near[:_MOST], 1e-3):
        yield (
            f"{names[column]} is nearly a combination of {listing(others)}. It is kept, but "
            "their separate coefficients are sensitive to small changes in the data."
        )
    if len(near) > _MOST:
        yield f"Also nearly collinear: {listing([names[column] for column in near[_MOST:]])}."
