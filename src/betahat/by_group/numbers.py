"""What is kept of many groups' fits: the numbers of their `tidy` and `glance` tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from betahat.arrays import Array, Floats, Indices
from betahat.data import Factor
from betahat.data.columns import concatenate
from betahat.errors import check_level
from betahat.model.distributions import t_p_value
from betahat.model.fit import Fit
from betahat.model.statistics import Statistics


@dataclass(frozen=True, slots=True)
class Numbers:
    groups: Indices
    df: Indices
    """Of each group's tests."""
    statistics: dict[str, Array]
    """The fields of `Statistics`, for each group."""
    widths: Indices
    """How many coefficients each group has. Those of all the groups follow each other in the arrays below."""
    terms: Factor
    estimates: Floats
    errors: Floats

    @staticmethod
    def of(group: int, fit: Fit) -> "Numbers":
        names = fit._model.design.layout.names
        return Numbers(
            np.array([group]),
            np.array([fit._model.covariance.df]),
            {name: np.array([getattr(fit, name)]) for name in Statistics._fields},
            np.array([len(names)]),
            Factor(np.arange(len(names)), names),
            np.asarray(fit.coef),
            np.asarray(fit.se),
        )

    @staticmethod
    def joined(parts: Sequence["Numbers"]) -> "Numbers":
        """In the order of the groups."""
        if len(parts) == 1:
            return parts[0]
        groups, df, widths, estimates, errors = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("groups", "df", "widths", "estimates", "errors")
        )
        order, cells = groups.argsort(), groups.repeat(widths).argsort(kind="stable")
        terms = concatenate([part.terms for part in parts])[cells]
        assert isinstance(terms, Factor)
        statistics = {
            name: np.concatenate([part.statistics[name] for part in parts])[order]
            for name in Statistics._fields
        }
        return Numbers(
            groups[order], df[order], statistics, widths[order], terms, estimates[cells], errors[cells]
        )

    def tidy(self, level: float) -> dict[str, Array]:
        check_level(level)
        distinct, places = np.unique(self.df, return_inverse=True)
        critical = -special.stdtrit(distinct, (1 - level) / 2)[places].repeat(self.widths)
        with np.errstate(all="ignore"):
            statistic, margin = self.estimates / self.errors, critical * self.errors
        return {
            "estimate": self.estimates.copy(),
            "std_error": self.errors.copy(),
            "statistic": statistic,
            "p_value": t_p_value(statistic, self.df.repeat(self.widths)),
            "conf_low": self.estimates - margin,
            "conf_high": self.estimates + margin,
        }

    def glance(self) -> dict[str, Array]:
        return {name: values.copy() for name, values in self.statistics.items()}


def classical_statistics(
    n: Indices, rank: Indices, centred: bool, rss: Floats, explained: Floats, log_weights: Floats
) -> dict[str, Array]:
    """`Statistics` of many fits at once."""
    df_model, df_resid, tss = rank - centred, n - rank, rss + explained
    f = explained / rss * df_resid / np.where(df_model, df_model, np.nan)
    loglik = (log_weights - n * (np.log(rss / n) + math.log(2 * math.pi) + 1)) / 2
    return {
        "n": n,
        "df_model": df_model,
        "df_resid": df_resid,
        "rss": rss,
        "tss": tss,
        "mse": rss / n,
        "rse": np.sqrt(rss / df_resid),
        "r2": explained / tss,
        "adj_r2": 1 - rss / tss * ((n - centred) / df_resid),
        "f": f,
        "f_p_value": special.fdtrc(df_model, df_resid, f),
        "loglik": loglik,
        "aic": 2 * (rank + 1) - 2 * loglik,
        "bic": np.log(n) * (rank + 1) - 2 * loglik,
    }
