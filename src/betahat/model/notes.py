"""Sentences on what happened to a fit's data."""

import math
from collections.abc import Iterator

import numpy as np

from betahat.design import Design, DroppedRows
from betahat.errors import counted, listing
from betahat.linalg import Solution
from betahat.model.covariance import Covariance
from betahat.model.estimate import Observed
from betahat.model.statistics import Statistics

_NEARLY = 1e-4  # the share of a column's length that remains after the others: a VIF of 1e8
_MOST = 5  # columns that get a sentence each
_UNITS = {"date": "days since 1970-01-01", "date-time": "seconds since 1970-01-01 UTC", "duration": "seconds"}


def notes(
    design: Design, solution: Solution, covariance: Covariance, observed: Observed, numbers: Statistics
) -> Iterator[str]:
    yield from on_gaps(observed.gaps)
    for name, kind in design.times.items():
        if name in observed.ranges:
            yield f"{name} is a {kind}, and enters the model as {_UNITS[kind]}."
    yield from _on_columns(design, solution)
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
    if covariance.kind == "cluster" and numbers.df_model > covariance.df:
        yield f"F is undefined: {covariance.df + 1} clusters cannot test {numbers.df_model} slopes at once."
    if covariance.blind is not None:
        yield (
            f"{covariance.kind} cannot judge the error of a row that is fitted exactly (leverage 1), and "
            f"this fit has {covariance.blind.shape[1]:,}. Estimates that depend on them have no "
            "standard error."
        )


def on_gaps(gaps: DroppedRows) -> Iterator[str]:
    if gaps.dropped:
        causes = [f"{name} is missing in {count:,}" for name, count in gaps.missing.most_common()]
        causes += [f"{text} is undefined in {count:,}" for text, count in gaps.undefined.items()]
        yield f"Dropped {counted(gaps.dropped, 'row')}: {listing(causes)}."
    if gaps.weightless:
        yield f"Left out {counted(gaps.weightless, 'row')} of weight 0."


def _on_columns(design: Design, solution: Solution) -> Iterator[str]:
    p, names = solution.p, design.layout.names
    norms, kept = solution.column_norms()[:p], solution.kept[:p]
    aliased = np.flatnonzero(~kept)
    near = np.flatnonzero(kept & (solution.triangle.diagonal()[:p] < _NEARLY * norms))
    if not len(aliased) and not len(near):
        return
    scale = np.ones(p) if solution.preconditioner.scale is None else solution.preconditioner.scale[:p]
    sizes = np.abs(solution.unshifted()[:, :p]) * (norms / scale)[:, None]

    def made_of(column: int, share: float) -> list[str]:
        floor = max(share * sizes[1 if solution.intercept else 0 :, column].max(), solution.tolerance[column])
        others = np.flatnonzero(sizes[:column, column] > floor)
        if (
            solution.intercept
            and len(others) > 1
            and others[0] == 0
            and solution.preconditioner.shift is not None
        ):
            # The intercept's share is a difference of the columns' means, and as uncertain as those are.
            means = (
                np.abs(solution.preconditioner.shift[:p] / norms.clip(1e-300)) * scale * norms[0] / scale[0]
            )
            others = others[int(sizes[0, column] <= floor * means[others].max()) :]
        return [names[other] if other or not solution.intercept else "the intercept" for other in others]

    for column in aliased[:_MOST]:
        others = made_of(column, 1e-7)
        if solution.kept[:column].sum() >= solution.n:
            cause = f"{counted(solution.n, 'row')} can only determine the columns before it"
        elif others == ["the intercept"]:
            cause = "it is constant in the rows used, like the intercept"
        else:
            cause = (
                f"it is an exact combination of {listing(others)}" if others else "it is 0 in every row used"
            )
        yield f"{names[column]} is aliased and has no coefficient: {cause}."
    if len(aliased) > _MOST:
        yield f"Also aliased: {listing([names[column] for column in aliased[_MOST:]])}."
    for column in near[:_MOST]:
        yield (
            f"{names[column]} is nearly a combination of {listing(made_of(column, 1e-3))}. It is kept, but "
            "their separate coefficients are sensitive to small changes in the data."
        )
    if len(near) > _MOST:
        yield f"Also nearly collinear: {listing([names[column] for column in near[_MOST:]])}."
