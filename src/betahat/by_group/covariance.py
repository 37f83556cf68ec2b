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
from betahat.linalg import Block, GroupedMoments, GroupedProjection, GroupedSolution, moments_by
from betahat.model.batched_covariance import sandwich_tests
from betahat.model.cluster_scores import ClusterScores
from betahat.model.covariance import NEGLIGIBLE, Estimator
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
    directions = solution.slope_directions()
    effects, perfect = np.einsum("cij,cj->ci", directions, solution.effects), solution.residual_norm == 0
    deviations, squares = sandwich_tests(meat.products, units, directions, effects, solution.n, perfect)
    constraints = solution.rank - solution.spans_constant
    singular = constraints > estimator.most_constraints(df)
    if meat.alone is not None:
        deviations[_inestimable(units, *meat.alone)] = np.nan
        singular |= _inestimable(directions, *meat.alone).any(axis=1)
    wald = np.where(singular, np.nan, squares / np.square(scale) / constraints)
    return GroupErrors(scale[:, None] * deviations * sizes, df, wald, meat.defined)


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
        buffer = ClusterScores.buffer()
        for part in each(partial(_cluster_scores, names)):
            buffer.add(part)
        totals = buffer.total()
        moments = moments_by(Block.of(totals.dense), np.asarray(totals.keys[0]), count)
        return _GroupMeat(moments.grams(), moments.n > 1, moments.n)
    moments = GroupedMoments.empty(count, p)
    if isinstance(estimator, NeweyWest):
        lags = _lags(estimator, solution.n)
        windows = (moments_by(*terms, count) for terms in _windows(each(_in_full), solution.n, lags, p))
        return _GroupMeat(reduce(GroupedMoments.merge, windows, moments).grams(), lags >= 0)
    codes, loadings = list[Indices](), list[Floats]()
    for more, lone_codes, lone_loadings in each(_row_products):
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
    leverage = rows.leverage() if estimator.uses_leverage else None
    alone = np.empty(0, np.intp) if leverage is None else np.flatnonzero(leverage > ALONE)
    return work(chunk, _Scores(rows, estimator.adjusted(rows.residuals, leverage), alone))


def _row_products(chunk: Chunk, scores: _Scores) -> tuple[GroupedMoments, Indices, Floats]:
    rows, multipliers, alone = scores
    loadings = rows.q[:, alone]
    return rows.moments(multipliers), rows.codes(alone), loadings


def _cluster_scores(names: list[str], chunk: Chunk, scores: _Scores) -> ClusterScores:
    rows, multipliers, _ = scores
    places, order = rows.in_order()
    keys = [rows.codes(places), *(identifiers(chunk, name)[order] for name in names)]
    return ClusterScores.of(
        keys, Block.of(rows.q.take(places, axis=1)), multipliers.take(places), len(rows.q)
    )


def _in_full(chunk: Chunk, scores: _Scores) -> tuple[Indices, Floats]:
    rows, multipliers, _ = scores
    places, _ = rows.in_order()
    return rows.codes(places), (rows.q * multipliers).take(places, axis=1)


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
        return Block.of(terms), groups.repeat(windows)
