"""Covariances that do not assume constant variance or independence.

Each is a sum of outer products of terms that it takes to be independent, and that it makes from the rows'
scores w·e·x. Residuals are divided by the root of the RSS first, to keep their squares in range.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from betahat.arrays import Floats, Indices
from betahat.data import Column
from betahat.design import Scan
from betahat.errors import BetahatError, DataError, check_choice, check_count, counted, option
from betahat.linalg import Moments, Solution, accumulate
from betahat.model.cluster_scores import ClusterScores
from betahat.model.covariance import CLASSICAL, Covariance, Estimator, rounding_floor
from betahat.model.extra_columns import identifiers
from betahat.model.nested_effects import Nesting
from betahat.model.residuals import ALONE, Residuals, each

VCOVS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")


def estimator(vcov: str, cluster: str | Sequence[str] | None, lags: int | None) -> Estimator:
    """The one that these options of `lm` ask for."""
    check_choice("vcov", vcov, VCOVS)
    columns = (cluster,) if isinstance(cluster, str) else cluster
    if columns is not None and not (
        isinstance(columns, list | tuple)
        and all(isinstance(name, str) for name in columns)
        and 1 <= len(set(columns)) == len(columns) <= 2
    ):
        raise BetahatError(
            f"{option('cluster')} must name one column or two different ones, as in "
            f"{option('cluster', 'school')} or {option('cluster', ['firm', 'year'])}."
        )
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
    if columns is not None:
        return Clustered(tuple(columns))
    if vcov == "HAC":
        return NeweyWest(None if lags is None else int(lags))
    return CLASSICAL if vcov == "classical" else Heteroskedastic(int(vcov[-1]))


class Meat(NamedTuple):
    products: Floats
    """Of the terms, in the working columns."""
    description: str
    clusters: int | None = None
    inestimable: Floats | None = None
    nested: int = 0
    """The absorbed effects that lie within clusters, and so cost the correction no degrees of freedom."""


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
        # The meat's rounding is relative to the terms that cancel in whitening it.
        terms = np.abs(meat.products.diagonal()) @ np.square(whitener)
        largest = np.sqrt(max(variances.max(initial=0.0), terms.max(initial=0.0)))
        floor = float(rounding_floor(largest, solution.n, solution.perfect))
        if repaired := bool(variances.min(initial=0.0) < -floor * floor):
            root = _semidefinite_root((directions * variances) @ directions.T, solution)
        else:
            root = np.ascontiguousarray(directions * np.sqrt(np.maximum(variances, 0.0)))
        spare = min(df_resid + meat.nested, solution.n - solution.rank - bool(solution.absorbed_rank))
        scale = solution.residual_norm * float(self.correction(solution.n, spare, meat.clusters)) ** 0.5
        return Covariance(
            self,
            self.df(df_resid, meat.clusters),
            scale if df_resid else np.nan,
            root,
            meat.description,
            meat.inestimable,
            floor,
            repaired,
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
            lengths = np.linalg.norm(loadings, axis=0)
            # A row that only absorbed effects fit exactly moves no coefficient.
            moves = np.square(lengths) * (1.0 if rows.weights is None else rows.weights[places]) > 1 - ALONE
            alone = list((loadings[:, moves] / lengths[moves]).T)
        squares = np.square(self.adjusted(_multipliers(rows), leverage))
        return accumulate(replace(block, weights=squares, low=None), consume=True), alone


@dataclass(frozen=True)
class Clustered(Sandwich):
    """CR1 (Liang and Zeger, 1986, with Stata's correction): the sum of each cluster's scores is a term.

    For two columns it is V₁ + V₂ - V₁₂ (Cameron, Gelbach and Miller, 2011), and the smaller count is G.
    """

    columns: tuple[str, ...]

    @property
    def name(self) -> str:
        return "cluster"

    @property
    def clusters(self) -> tuple[str, ...]:
        return self.columns

    def df(self, df_resid: Any, clusters: Any = None) -> Any:
        return clusters - 1

    def most_constraints(self, df: int) -> float:
        return df

    def terms(self, scores: Floats, by_cluster: Callable[[Floats], Floats] | None) -> Floats:
        assert by_cluster is not None and len(self.columns) == 1
        return by_cluster(scores)

    def correction(self, n: Any, df_resid: Any, clusters: Any = None) -> Any:
        return clusters / (clusters - 1) * (n - 1) / np.maximum(df_resid, 1)

    def meat(self, scan: Scan, solution: Solution) -> Meat:
        names = [scan.coder.column_map[column] for column in self.columns]
        groupings = [[name] for name in names] + [names] * (len(names) > 1)
        totals, nesting = (
            [ClusterScores.buffer() for _ in groupings],
            Nesting(scan.design.absorbed, self.columns),
        )
        for scores, keys, levels in each(
            scan, solution, partial(_cluster_scores, groupings, nesting.in_doubt)
        ):
            nesting.add(keys, levels)
            for total, part in zip(totals, scores, strict=True):
                total.add(part)
        sums = [total.total() for total in totals]
        for column, part in zip(self.columns, sums, strict=False):
            if part.count < 2:
                raise DataError(
                    f"Column {column!r} has one value in the rows used, and clustering needs two or more."
                )
        counts = [part.count for part in sums[: len(names)]]
        products = reduce(
            np.add, (sign * part.products() for sign, part in zip((1, 1, -1), sums, strict=False))
        )
        numbers = " and ".join(f"{count:,}" for count in counts)
        description = f"clustered by {' and '.join(self.columns)} ({numbers} clusters, CR1)"
        return Meat(
            products, description, min(counts), nested=solution.effects_rank(nesting.factors_within())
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


def _cluster_scores(
    groupings: list[list[str]], with_levels: bool, rows: Residuals
) -> tuple[list[ClusterScores], list[Column], tuple[Indices, ...]]:
    keys = {name: identifiers(rows.chunk, name) for name in groupings[-1]}
    block, multipliers = rows.projection.block, _multipliers(rows)
    scores = [
        ClusterScores.of([keys[name] for name in names], block, multipliers, rows.solution.p)
        for names in groupings
    ]
    return (scores, list(keys.values()), rows.chunk.block.absorbed) if with_levels else (scores, [], ())


def _semidefinite_root(variance: Floats, solution: Solution) -> Floats:
    """A root of the effects' covariance once the negative eigenvalues of the coefficients' are set to 0."""
    loadings = solution.estimates()[1][~solution.aliased]
    # With coefficients of very different sizes, the small eigenvalues keep their digits only if the matrix
    # is graded from large to small. So the coefficients are first rotated, which changes no eigenvalue.
    basis, triangle, _ = linalg.qr(loadings.T, pivoting=True)
    loadings = np.linalg.qr(triangle.T, "r") @ basis.T
    values, vectors = np.linalg.eigh(loadings @ variance @ loadings.T)
    return np.linalg.solve(loadings, vectors * np.sqrt(np.maximum(values, 0.0)))


def _scores(rows: Residuals) -> Floats:
    return rows.projection.block.expanded() * _multipliers(rows)


def _windows(scores: Iterable[Floats], shape: tuple[int, ...], lags: int) -> Iterator[Floats]:
    earlier = np.zeros((*shape, lags + 1))
    for block in (block for blocks in (scores, [np.zeros((*shape, lags))]) for block in blocks):
        joined = np.concatenate([earlier, block], axis=-1)
        running = joined.cumsum(axis=-1)
        yield (running[..., lags + 1 :] - running[..., : -lags - 1]) / np.sqrt(lags + 1)
        earlier = joined[..., -lags - 1 :]
