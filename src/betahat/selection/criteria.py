"""What a search compares models by."""

from typing import NamedTuple, Self

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.reduced_rows import FLOOR, ReducedRows
from betahat.model.statistics import penalty

NAMES = {"aic": "AIC", "bic": "BIC", "cp": "Cp", "adj_r2": "adjusted R-squared", "p": "p-value"}


class Criterion(NamedTuple):
    """At any one rank, every criterion orders models as their RSS does. So each is held as a score that
    orders all models as it does, least first, and is linear in the RSS: slope[rank] · RSS + offset[rank]."""

    slope: Floats
    offset: Floats

    @classmethod
    def of(cls, name: str, reduced: ReducedRows) -> Self:
        """`name` is "aic", "bic" or "adj_r2"."""
        ranks = np.arange(len(reduced.vectors))
        if name == "adj_r2":  # the residual variance, which compares centred and uncentred models too
            slope = 1 / np.maximum(reduced.df_resid(ranks), 0.5)
        else:  # -2 log L is n log RSS and a constant
            slope = np.exp(penalty(name, reduced.n, np.minimum(ranks, reduced.n)) / reduced.n)
        return cls(slope, np.zeros(len(ranks)))

    @classmethod
    def cp(cls, reduced: ReducedRows, variance: float) -> Self:
        """Mallows' Cp, plus n."""
        parameters: Floats = np.arange(len(reduced.vectors), dtype=np.float64) + reduced.absorbed
        return cls(np.full(len(parameters), 1 / variance), 2.0 * parameters)

    def score(self, rss: float, rank: int) -> float:
        return max(rss, FLOOR) * self.slope.item(rank) + self.offset.item(rank)

    def scores(self, rss: Floats, rank: Indices) -> Floats:
        scores: Floats = np.maximum(rss, FLOOR) * self.slope[rank] + self.offset[rank]
        return scores

    def rss_at(self, score: float) -> Floats:
        """For each rank, the RSS that has this score."""
        return (score - self.offset) / self.slope


def first_least(scores: Floats, tie: float) -> int:
    """The place of the least score. Among equals, such as duplicated columns, it is the first."""
    least = scores.item(scores.argmin())
    return int((scores <= least + abs(least) * tie).argmax())
