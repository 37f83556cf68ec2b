"""Covariances that do not assume constant variance or independence.

Each is a sum of outer products of terms that it takes to be independent, and that it makes from the rows'
scores w·e·x. Residuals are divided by the root of the RSS first, to keep their squares in range.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design import Scan
from betahat.errors import BetahatError, DataError, check_choice, check_count, counted, option
from betahat.linalg import Moments, Solution, accumulate
from betahat.model.cluster_scores import ClusterScores, total_scores
from betahat.model.covariance import CLASSICAL, Covariance, Estimator, floor_of
from betahat.model.extra_columns import identifiers
from betahat.model.residuals import ALONE, Residuals, each

VCOVS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")


def estimator(vcov: str, cluster: str | None, lags: int | None) -> Estimator:
    """The one that these options of `lm` ask for."""
    check_choice("vcov", vcov, VCOVS)
    if cluster is not None and not isinstance(cluster, str):
        raise BetahatError(f"{option('cluster')} must name one column, as in {option('cluster', 'school')}.")
    if cluster is not None and vcov != "classical":
        raise BetahatError(
            f"Choose {option('cluster')} or {option('vcov', vcov)}, not both. Clustered errors allow unequal "
            "variance too."
        )
    if lags is not None:
        check_count("lags", lags, 0)
        if vcov != "HAC":
            raise BetahatError(
                f"{option('lags')} is for Newey-West errors. Add {option('vcov', 'HAC')}, or leave it out."
            )
    if cluster is not None:
        return Clustered(cluster)
    if vcov == "HAC":
        return NeweyWest(None if lags is None else int(lags))
    return CLASSICAL if vcov == "classical" else Heteroskedastic(int(vcov[-1]))


class Meat(NamedTuple):
    products: Floats
    """Of the terms, in the working columns."""
    description: str
    clusters: int | None = None
    inestimable: Floats | None = None


class Sandwich(Estimator, ABC):
    robust = True

    @property
    def uses_leverage(self) -> bool:
        return False

    def adjusted(self, residuals: Floats, leverage: Floats | None) -> Floats:
        """The residuals as they enter the scores. The leverage is needed only if it `uses_leverage`."""
        return residuals

    def terms(self, scores: Floats, by_cluster: Callable[[Floats], Floats] | None) -> Floats:
        """From scores that are all in memory, with a row of the data at each place along their last axis.
        `by_cluster` sums along that axis, if there are clusters."""
        return scores

    def correction(self, n: Any, df_resid: Any, clusters: Any = None) -> Any:
        """The small-sample factor of the variances."""
        return n / np.maximum(df_resid, 1)

    @abstractmethod
    def meat(self, scan: Scan, solution: Solution) -> Meat:
        """From a pass over the rows."""

    def estimate(self, scan: Scan, solution: Solution) -> Covariance:
        meat, whitener, df_resid = self.meat(scan, solution), solution.whitener(), solution.df_resid
        variances, directions = np.linalg.eigh(whitener.T @ meat.products @ whitener)
        root = np.ascontiguousarray(directions * np.sqrt(np.maximum(variances, 0.0)))
        scale = solution.residual_norm * float(self.correction(solution.n, df_resid, meat.clusters)) ** 0.5
        return Covariance(
            self,
            self.df(df_resid, meat.clusters),
            scale if df_resid else np.nan,
            root,
            meat.description,
            meat.inestimable,
            floor_of(root, solution),
        )


@dataclass(frozen=True)
class Heteroskedastic(Sandwich):
    """HC0 to HC3 (MacKinnon and White, 1985): each row's score is a term."""

    number: int

    @property
    def name(self) -> str:
        return f"HC{self.number}"

    @property
    def uses_leverage(self) -> bool:
        return self.number > 1

    def adjusted(self, residuals: Floats, leverage: Floats | None) -> Floats:
        if not self.uses_leverage:
            return residuals
        assert leverage is not None
        left = np.where(leverage > ALONE, np.inf, 1 - leverage)  # such a row's residual is 0/0
        adjusted: Floats = residuals / (left if self.number == 3 else np.sqrt(left))
        return adjusted

    def correction(self, n: Any, df_resid: Any, clusters: Any = None) -> Any:
        return super().correction(n, df_resid) if self.number == 1 else 1.0

    def meat(self, scan: Scan, solution: Solution) -> Meat:
        alone: list[Floats] = []

        def moments() -> Iterable[Moments]:
            for part, loadings in each(scan, solution, self._of_chunk):
                alone.extend(loadings)
                yield part

        products = reduce(Moments.merge, moments()).gram()
        inestimable = np.column_stack(alone) if alone else None
        return Meat(products, f"{self.name} (heteroskedasticity-consistent)", None, inestimable)

    def _of_chunk(self, rows: Residuals) -> tuple[Moments, list[Floats]]:
        block, leverage, alone = rows.projection.block, None, []
        if self.uses_leverage and len(places := np.flatnonzero((leverage := rows.leverage()) == 1)):
            loadings = block.take(places).times(rows.solution.whitener())
            alone = list((loadings / np.linalg.norm(loadings, axis=0)).T)
        squares = np.square(self.adjusted(_multipliers(rows), leverage))
        return accumulate(replace(block, weights=squares, low=None), consume=True), alone


@dataclass(frozen=True)
class Clustered(Sandwich):
    """CR1 (Liang and Zeger, 1986, with Stata's correction): the sum of each cluster's scores is a term."""

    column: str

    @property
    def name(self) -> str:
        return "cluster"

    @property
    def clusters(self) -> tuple[str, ...]:
        return (self.column,)

    def df(self, df_resid: Any, clusters: Any = None) -> Any:
        return clusters - 1

    def most_constraints(self, df: int) -> float:
        return df

    def terms(self, scores: Floats, by_cluster: Callable[[Floats], Floats] | None) -> Floats:
        assert by_cluster is not None
        return by_cluster(scores)

    def correction(self, n: Any, df_resid: Any, clusters: Any = None) -> Any:
        return clusters / (clusters - 1) * (n - 1) / np.maximum(df_resid, 1)

    def meat(self, scan: Scan, solution: Solution) -> Meat:
        work = partial(_cluster_scores, scan.coder.column_map[self.column])
        totals = total_scores(each(scan, solution, work))
        if totals.count < 2:
            raise DataError(
                f"Column {self.column!r} has one value in the rows used, and clustering needs two or more."
            )
        return Meat(
            totals.products(), f"clustered by {self.column} ({totals.count:,} clusters, CR1)", totals.count
        )


@dataclass(frozen=True)
class NeweyWest(Sandwich):
    """Newey and West (1987). Two rows k apart share lags + 1 - k of the windows of lags + 1 rows. So with
    each window's sum as a term the products carry Bartlett's weights, at a cost that lags do not add to."""

    lags: int | None
    """None leaves them to the number of rows."""
    serial = True

    @property
    def name(self) -> str:
        return "HAC"

    def lags_for(self, n: int) -> int:
        if self.lags is None:
            return min(int(4 * (n / 100) ** (2 / 9)), n - 1)
        if self.lags >= n:
            raise BetahatError(
                f"{option('lags')} must be less than the number of rows used, {n:,}, not {self.lags:,}."
            )
        return self.lags

    def terms(self, scores: Floats, by_cluster: Callable[[Floats], Floats] | None) -> Floats:
        return np.concatenate(
            list(_windows([scores], scores.shape[:-1], self.lags_for(scores.shape[-1]))), -1
        )

    def meat(self, scan: Scan, solution: Solution) -> Meat:
        lags, products = self.lags_for(solution.n), np.zeros((solution.size, solution.size))
        for windows in _windows(each(scan, solution, _scores, solution.size), (solution.size,), lags):
            products += windows @ windows.T
        return Meat(products, f"HAC (Newey-West, {counted(lags, 'lag')})")


def _multipliers(rows: Residuals) -> Floats:
    """w·e, which times a row is its score."""
    shares = rows.residuals / (rows.solution.residual_norm or 1.0)
    return shares if rows.weights is None else shares * rows.weights


def _cluster_scores(column: str, rows: Residuals) -> ClusterScores:
    return ClusterScores.of([identifiers(rows.chunk, column)], rows.projection.block, _multipliers(rows))


def _scores(rows: Residuals) -> Floats:
    return rows.projection.block.expanded() * _multipliers(rows)


def _windows(scores: Iterable[Floats], shape: tuple[int, ...], lags: int) -> Iterator[Floats]:
    earlier = np.zeros((*shape, lags + 1))
    for block in (block for blocks in (scores, [np.zeros((*shape, lags))]) for block in blocks):
        joined = np.concatenate([earlier, block], axis=-1)
        running = joined.cumsum(axis=-1)
        yield (running[..., lags + 1 :] - running[..., : -lags - 1]) / np.sqrt(lags + 1)
        earlier = joined[..., -lags - 1 :]
