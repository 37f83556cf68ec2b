"""Covariances that do not assume constant variance or independence.

Each is a sum of outer products of the scores w·e·x, taken in the solution's well-conditioned basis.
Residuals are divided by the root of the RSS first, to keep their squares in range.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.data import Factor
from betahat.design import Scan
from betahat.design.values import Unusable, check_identifiers
from betahat.errors import BetahatError, DataError, check_choice, check_count, counted
from betahat.linalg import Moments, Solution, accumulate
from betahat.model.covariance import KINDS, Covariance
from betahat.model.rowwise import Rowwise, each
from betahat.parallel import single_threaded_blas


def check_options(vcov: str, cluster: str | None, lags: int | None) -> None:
    check_choice("vcov", vcov, KINDS)
    if cluster is not None and not isinstance(cluster, str):
        raise BetahatError('cluster must name one column, as in cluster="school".')
    if cluster is not None and vcov != "classical":
        raise BetahatError(
            f"Choose cluster or vcov={vcov!r}, not both. Clustered errors allow unequal variance too."
        )
    if lags is not None:
        check_count("lags", lags, 0)
        if vcov != "HAC":
            raise BetahatError(
                'lags is for Newey-West errors. Add vcov="HAC" (--vcov HAC), or leave lags out.'
            )


def covariance(
    scan: Scan, solution: Solution, vcov: str, cluster: str | None, lags: int | None
) -> Covariance:
    if vcov == "classical" and cluster is None:
        return Covariance.classical(solution)
    with single_threaded_blas():
        return _sandwich(scan, solution, vcov, cluster, lags)


def _sandwich(scan: Scan, solution: Solution, vcov: str, cluster: str | None, lags: int | None) -> Covariance:
    n, df = solution.n, solution.n - solution.rank
    norm = solution.residual_norm if df else np.nan
    correction, blind = n / max(df, 1), None
    if cluster is not None:
        meat, count = _clustered(scan, solution, cluster)
        correction = count / (count - 1) * (n - 1) / max(df, 1)
        vcov, df, description = "cluster", count - 1, f"clustered by {cluster} ({count:,} clusters, CR1)"
    elif vcov == "HAC":
        lags = default_lags(n) if lags is None else int(lags)
        if lags >= n:
            raise BetahatError(f"lags must be less than the number of rows used, {n:,}, not {lags:,}.")
        meat = _newey_west(each(scan, solution, _scores, solution.size), solution.size, lags)
        description = f"HAC (Newey-West, {counted(lags, 'lag')})"
    else:
        meat, blind = _heteroskedastic(scan, solution, {"HC2": 1, "HC3": 2}.get(vcov, 0))
        correction = correction if vcov == "HC1" else 1.0
        description = f"{vcov} (heteroskedasticity-consistent)"
    return Covariance(vcov, df, norm * correction**0.5, _root(meat, solution), description, blind)


def default_lags(n: int) -> int:
    return min(int(4 * (n / 100) ** (2 / 9)), n - 1)


def _root(meat: Floats, solution: Solution) -> Floats:
    whitener = solution.whitener()
    variances, directions = np.linalg.eigh(whitener.T @ meat @ whitener)
    return np.ascontiguousarray(directions * np.sqrt(np.maximum(variances, 0.0)))


def _factors(rows: Rowwise) -> Floats:
    """w·e, which times a row is its score."""
    shares = rows.residuals / (rows.solution.residual_norm or 1.0)
    return shares if rows.weights is None else shares * rows.weights


def _heteroskedastic(scan: Scan, solution: Solution, power: int) -> tuple[Floats, Floats | None]:
    lone: list[Floats] = []

    def moments() -> Iterable[Moments]:
        for part, loadings in each(scan, solution, partial(_squared_scores, power)):
            lone.extend(loadings)
            yield part

    meat = reduce(Moments.merge, moments()).gram()
    return meat, np.column_stack(lone) if lone else None


def _squared_scores(power: int, rows: Rowwise) -> tuple[Moments, list[Floats]]:
    squares, block, lone = np.square(_factors(rows)), rows.projection.block, []
    if power:
        left = 1 - rows.leverage()
        if len(alone := np.flatnonzero(left == 0)):  # their residuals are 0/0
            loadings = block.take(alone).times(rows.solution.whitener())
            lone = list((loadings / np.linalg.norm(loadings, axis=0)).T)
            left[alone] = np.inf
        squares /= left if power == 1 else left * left
    return accumulate(replace(block, weights=squares, low=None), consume=True), lone


def _clustered(scan: Scan, solution: Solution, cluster: str) -> tuple[Floats, int]:
    index: dict[Any, int] = {}
    totals = np.zeros((0, solution.size))
    for keys, sums in each(scan, solution, partial(_cluster_scores, cluster), solution.size // 8):
        places = [index.setdefault(key, len(index)) for key in keys]
        if len(index) > len(totals):
            totals = np.concatenate([totals, np.zeros((len(index), solution.size))])
        totals[places] += sums.T
    if len(index) < 2:
        raise DataError(
            f"Column {cluster!r} has one value in the rows used, and clustering needs two or more."
        )
    return totals.T @ totals, len(index)


def _cluster_scores(cluster: str, rows: Rowwise) -> tuple[list[Any], Floats]:
    column = rows.chunk.column(cluster)
    try:
        check_identifiers(column.codes if isinstance(column, Factor) else column)
    except Unusable as problem:
        raise DataError(f"Cannot cluster by {cluster!r}. {problem}") from None
    distinct, codes = np.unique(column.codes if isinstance(column, Factor) else column, return_inverse=True)
    keys = distinct.tolist()
    if isinstance(column, Factor):
        keys = [column.labels[code] for code in keys]
    return keys, rows.projection.block.sums_by(codes, len(keys), _factors(rows))


def _scores(rows: Rowwise) -> Floats:
    return rows.projection.block.expanded() * _factors(rows)


def _newey_west(scores: Iterable[Floats], size: int, lags: int) -> Floats:
    # Two rows k apart share lags + 1 - k of the windows of lags + 1 rows. So the outer products of the
    # windows' sums carry Bartlett's weights, at a cost that does not grow with the lags.
    meat, earlier = np.zeros((size, size)), np.zeros((size, lags + 1))
    for block in (block for blocks in (scores, [np.zeros((size, lags))]) for block in blocks):
        joined = np.concatenate([earlier, block], axis=1)
        running = joined.cumsum(axis=1)
        windows = running[:, lags + 1 :] - running[:, : -lags - 1]
        meat += windows @ windows.T
        earlier = joined[:, -lags - 1 :]
    return meat / (lags + 1)
