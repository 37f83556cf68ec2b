"""The standard errors and Wald tests of many groups at once, by the rules of a fit's `Estimator`.

As in `model.sandwich`, residuals are divided by the root of the RSS. The scores here are those of Q's
columns, so the products of their terms are at once the covariance of the effects.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.by_group.scan import GroupScan
from betahat.design import Chunk
from betahat.errors import BetahatError
from betahat.linalg import Block, GroupedMoments, GroupedProjection, GroupedSolution, moments_by, solve_stack
from betahat.model.cluster_scores import ClusterScores, total_scores
from betahat.model.covariance import NEGLIGIBLE, Estimator, rounding_floor
from betahat.model.extra_columns import identifiers
from betahat.model.residuals import ALONE
from betahat.model.sandwich import NeweyWest, Sandwich

T = TypeVar("T")


class GroupErrors(NamedTuple):
    errors: Floats
    """groups × p."""
    df: Indices
    wald: Floats | None
    """The overall F, if the covariance is robust."""
    defined: Mask
    """The groups that `lm` would not refuse, as it does one of a single cluster."""


class _GroupMeat(NamedTuple):
    products: Floats
    defined: Mask
    clusters: Indices | None = None
    alone: tuple[Indices, Floats] | None = None
    """The groups and loadings of the rows of leverage 1, along which no variance can be estimated."""


class _Scores(NamedTuple):
    """A row's score is its `q` times its multiplier."""

    rows: GroupedProjection
    multipliers: Floats
    alone: Indices


def group_errors(groups: GroupScan, solution: GroupedSolution, estimator: Estimator) -> GroupErrors:
    df_resid, sizes = solution.df_resid, _lengths(solution.loadings)
    norm = np.where(df_resid, solution.residual_norm, np.nan)
    if not isinstance(estimator, Sandwich):
        return GroupErrors((norm / np.sqrt(df_resid))[:, None] * sizes, df_resid, None, solution.n > 0)
    meat = _meat(groups, solution, estimator)
    df = estimator.df(df_resid, meat.clusters)
    scale = norm * np.sqrt(estimator.correction(solution.n, df_resid, meat.clusters))

    units = solution.loadings / np.where(sizes, sizes, 1.0)[:, :, None]
    deviations = np.sqrt(np.einsum("cij,cij->ci", units @ meat.products, units).clip(0))
    directions = solution.slope_directions()
    tested, variances = _lengths(directions) > 0, directions @ meat.products @ directions.transpose(0, 2, 1)
    squares, least = _wald_squares(np.einsum("cij,cj->ci", directions, solution.effects), variances, tested)

    # The trace bounds the largest variance, and settles most groups without their eigenvalues.
    trace, perfect = np.einsum("cii->c", meat.products), solution.residual_norm == 0
    floor = rounding_floor(np.sqrt(trace), solution.n, perfect)
    near = np.minimum(least, deviations.min(axis=1, where=solution.used, initial=np.inf)) < floor
    largest = np.linalg.eigvalsh(meat.products[near])[:, -1]
    floor[near] = rounding_floor(np.sqrt(largest.clip(0)), solution.n[near], perfect[near])
    untested = (~tested[near] * trace[near, None])[:, :, None] * np.eye(tested.shape[1])
    least[near] = np.sqrt(np.linalg.eigvalsh(variances[near] + untested)[:, 0].clip(0))

    deviations[deviations < floor[:, None]] = np.nan
    constraints = tested.sum(axis=1)
    singular = (least <= floor) | (constraints > estimator.most_constraints(df))
    if meat.alone is not None:
        deviations[_inestimable(units, *meat.alone)] = np.nan
        singular |= _inestimable(directions, *meat.alone).any(axis=1)
    wald = np.where(singular, np.nan, squares / np.square(scale) / constraints)
    return GroupErrors(scale[:, None] * deviations * sizes, df, wald, meat.defined)


def _wald_squares(effects: Floats, variances: Floats, tested: Mask) -> tuple[Floats, Floats]:
    """t'V⁻¹t, and a bound from below on the least standard deviation in any tested direction."""
    count, p = effects.shape
    bordered = np.zeros((p + 1, p + 1, count))
    bordered[:p, :p], bordered[:p, p] = variances.transpose(1, 2, 0), effects.T
    stack = solve_stack(bordered, tested.T)
    whole = (stack.kept[:p] == tested.T).all(axis=0)
    return np.where(whole, stack.explained_squares(), np.nan), np.where(
        whole, stack.inverse_trace() ** -0.5, 0
    )


def _inestimable(units: Floats, codes: Indices, loadings: Floats) -> Mask:
    """Which of each group's directions lean on a row that is fitted exactly."""
    leanings = (np.einsum("rj,jr->r", units[codes, i], loadings) for i in range(units.shape[1]))
    return np.array([np.bincount(codes, np.square(each), len(units)) for each in leanings]).T > NEGLIGIBLE**2


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("cij,cij->ci", rows, rows))
    return lengths


def _meat(groups: GroupScan, solution: GroupedSolution, estimator: Sandwich) -> _GroupMeat:
    def each(work: Callable[[Chunk, _Scores], T]) -> Iterator[T]:
        return groups.map(partial(_on_scores, solution, estimator, work), solution.exact)

    count, p = solution.used.shape
    if estimator.clusters:
        names = [groups.scan.coder.column_map[name] for name in estimator.clusters]
        totals = total_scores(each(partial(_cluster_scores, names)))
        moments = moments_by(_block(totals.dense), np.asarray(totals.keys[0]), count)
        return _GroupMeat(moments.grams(), moments.n > 1, moments.n)
    moments = GroupedMoments.empty(count, p)
    if isinstance(estimator, NeweyWest):
        lags = _lags(estimator, solution.n)
        windows = (moments_by(*terms, count) for terms in _windows(each(_in_full), solution.n, lags, p))
        return _GroupMeat(reduce(GroupedMoments.merge, windows, moments).grams(), lags >= 0)
    codes, loadings = list[Indices](), list[Floats]()
    for more, lone_codes, lone_loadings in each(partial(_row_products, count)):
        moments = moments.merge(more)
        codes.append(lone_codes)
        loadings.append(lone_loadings)
    return _GroupMeat(moments.grams(), moments.n > 0, None, (np.concatenate(codes), np.hstack(loadings)))


def _on_scores(
    solution: GroupedSolution,
    estimator: Sandwich,
    work: Callable[[Chunk, _Scores], T],
    chunk: Chunk,
    codes: Indices,
) -> T:
    rows = solution.project(chunk.block, codes)
    shares = rows.residuals / np.where(solution.residual_norm, solution.residual_norm, 1.0).take(rows.codes)
    leverage = rows.leverage() if estimator.uses_leverage else None
    alone = np.empty(0, np.intp) if leverage is None else np.flatnonzero(leverage > ALONE)
    return work(chunk, _Scores(rows, estimator.adjusted(shares, leverage), alone))


def _block(columns: Floats, weights: Floats | None = None) -> Block:
    return Block(len(columns), columns, np.arange(len(columns)), weights=weights)


def _row_products(count: int, chunk: Chunk, scores: _Scores) -> tuple[GroupedMoments, Indices, Floats]:
    rows, multipliers, alone = scores
    moments = moments_by(_block(rows.q, np.square(multipliers)), rows.codes, count)
    return moments, rows.codes[alone], rows.q[:, alone]


def _cluster_scores(names: list[str], chunk: Chunk, scores: _Scores) -> ClusterScores:
    rows = scores.rows
    keys = [rows.codes, *(identifiers(chunk, name)[rows.order] for name in names)]
    return ClusterScores.of(keys, _block(rows.q), scores.multipliers)


def _in_full(chunk: Chunk, scores: _Scores) -> tuple[Indices, Floats]:
    return scores.rows.codes, scores.rows.q * scores.multipliers


def _lags(estimator: NeweyWest, n: Indices) -> Indices:
    """-1 for a group that has too few rows for those asked."""
    distinct, places = np.unique(n, return_inverse=True)
    lags = np.full(len(distinct), -1)
    for at, rows in enumerate(distinct.tolist()):
        with suppress(BetahatError):
            lags[at] = estimator.lags_for(rows)
    return lags[places]


def _windows(
    chunks: Iterable[tuple[Indices, Floats]], n: Indices, lags: Indices, p: int
) -> Iterator[tuple[Block, Indices]]:
    """Newey-West terms and their groups, from chunks of scores that are sorted by group."""
    series = {k: _Series(NeweyWest(k), k, n, lags == k, p) for k in np.unique(lags[lags >= 0]).tolist()}
    for codes, scores in chunks:
        own = lags.take(codes)
        for k, each in series.items():
            if len(rows := np.flatnonzero(own == k)):
                yield each.terms(
                    codes[rows], scores if len(rows) == len(codes) else scores.take(rows, axis=1)
                )


class _Series:
    """Groups that have equally many lags, laid end to end as one series.

    Each group's new scores follow its last few, which keep the group before it out of their windows. After
    its last score come as many zeros, for the windows that overhang the end.
    """

    def __init__(self, estimator: NeweyWest, lags: int, n: Indices, members: Mask, p: int) -> None:
        self._estimator, self._lags, self._places = estimator, lags, members.cumsum() - 1
        self._remaining = n[members]
        self._last = np.zeros((p, len(self._remaining), lags))

    def terms(self, codes: Indices, scores: Floats) -> tuple[Block, Indices]:
        firsts, lags = np.flatnonzero(np.diff(codes, prepend=-1)), self._lags
        groups, sizes = codes[firsts], np.diff(firsts, append=len(codes))
        places = self._places[groups]
        self._remaining[places] -= sizes
        windows = sizes + lags * (self._remaining[places] == 0)
        starts = (lags + windows).cumsum() - (lags + windows)
        earlier, ends = starts[:, None] + np.arange(lags), np.ones(starts[-1] + lags + windows[-1], bool)
        series, new = (
            np.zeros((len(scores), len(ends))),
            np.arange(len(codes)) + (starts + lags - firsts).repeat(sizes),
        )
        for row, last, values in zip(series, self._last, scores, strict=True):
            row[earlier], row[new] = last[places], values
            last[places] = row[earlier + sizes[:, None]]
        ends[earlier] = False
        terms = self._estimator.terms(series, None).take(np.flatnonzero(ends), axis=1)
        return _block(terms), groups.repeat(windows)
