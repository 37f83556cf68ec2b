"""Standard errors and intervals from refits of resampled data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, read_only
from betahat.errors import BetahatError, DataError, check_choice, check_level, listing
from betahat.model import Fit, NamedVector
from betahat.model.arguments import check_fits, chosen_seed
from betahat.model.residuals import ALONE
from betahat.parallel import single_threaded_blas
from betahat.resampling import intervals
from betahat.resampling.cases import Cases
from betahat.resampling.repeat import Work, batch_size, check_reps, repeat
from betahat.resampling.result import Repetitions
from betahat.resampling.sample import Clusters, Sample
from betahat.tables import Column, Element, Notes, Paragraph, Table, numbers

_METHODS = ("cases", "residuals", "clusters")


@dataclass(frozen=True, eq=False)
class Bootstrap(Repetitions):
    """What `bootstrap` returns."""

    method: str
    cluster: str | None
    units: int
    """The number of rows or clusters in a resample."""
    acceleration: Floats
    """Each term's constant in the BCa interval."""

    @property
    def incomplete(self) -> int:
        """The number of resamples that lost a level, or otherwise could not estimate every coefficient."""
        return int(np.isnan(self.estimates[:, ~np.isnan(self.fit.coef)]).any(axis=1).sum())

    @property
    def se(self) -> NamedVector:
        return NamedVector(self.terms, self._by_term["std_error"], "std_error")

    @property
    def notes(self) -> tuple[str, ...]:
        notes, used = list(self.fit.notes), self._by_term["reps"].tolist()
        if self.incomplete:
            short = [
                f"{term} in {self.reps - count:,}"
                for (term, value), count in zip(self.fit.coef.items(), used, strict=True)
                if count < self.reps and not np.isnan(value)
            ]
            notes.append(
                f"{self.incomplete:,} of the {self.reps:,} resamples lost a level, or otherwise could not "
                f"estimate a coefficient: {listing(short)}. Each one's results use the resamples that "
                "could estimate it, and so may understate its uncertainty."
            )
        if self.fit._model.covariance.estimator.serial:
            notes.append("Resampling takes the rows to be independent, which the fit's HAC errors do not.")
        if (self.reps + 1) * (1 - self.level) / 2 < 10:
            notes.append("Under 10 resamples lie beyond each end of an interval. Raise reps.")
        return tuple(notes)

    def blocks(self) -> Iterator[Element]:
        by_term = self._by_term
        what = f"clusters of {self.cluster}" if self.cluster else self.method
        yield Paragraph(
            f"Bootstrap of {self.fit.formula}",
            f"{self.reps:,} resamples of {self.units:,} {what}; seed {self.seed}",
        )
        shown = {
            "estimate": "Estimate",
            "bias": "Bias",
            "std_error": "Std. Error",
            "model_se": "Model SE",
            "percentile_low": "Perc. low",
            "percentile_high": "Perc. high",
            "bca_low": "BCa low",
            "bca_high": "BCa high",
        }
        write = numbers.estimates(by_term["estimate"], by_term["std_error"], digits=3)
        yield Table(
            [
                Column("term", self.terms, label=""),
                *(Column(name, by_term[name], write, label=label) for name, label in shown.items()),
                Column("reps", by_term["reps"], label="Resamples", shown=bool(self.incomplete)),
            ],
            name="coefficients",
            caption=f"Coefficients, with {self.level * 100:g}% percentile and BCa intervals:",
            nan="NA",
        )
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        names = ("method", "cluster", "reps", "incomplete", "seed", "level")
        return {"formula": self.fit.formula, "n": self.fit.n, **{name: getattr(self, name) for name in names}}

    @cached_property
    def _by_term(self) -> dict[str, Array]:
        coef = np.array(self.fit.coef)
        found = np.full((6, len(coef)), np.nan)
        with np.errstate(all="ignore"):
            for at, (estimate, column) in enumerate(zip(coef, self.estimates.T, strict=True)):
                if len(draws := np.sort(column[~np.isnan(column)])) > 1:
                    scale = np.ptp(draws) or 1.0
                    deviations = (draws - estimate) / scale
                    bca = intervals.bca_shares(draws, estimate, self.acceleration[at], self.level)
                    found[:2, at] = deviations.mean() * scale, deviations.std(ddof=1) * scale
                    found[2:4, at] = intervals.ends(draws, intervals.percentile_shares(self.level))
                    found[4:, at] = intervals.ends(draws, bca)
        return {
            "estimate": coef,
            "bias": found[0],
            "std_error": found[1],
            "model_se": np.array(self.fit.se),
            **dict(zip(("percentile_low", "percentile_high", "bca_low", "bca_high"), found[2:], strict=True)),
            "reps": (~np.isnan(self.estimates)).sum(axis=0),
        }


def bootstrap(
    fit: Fit,
    reps: int = 2000,
    seed: int | None = None,
    *,
    method: str | None = None,
    cluster: str | None = None,
    level: float = 0.95,
) -> Bootstrap:
    """Refit a model to `reps` resamples of its data.

    Args:
        seed: Makes the result repeatable. Without it one is drawn, and reported.
        method: What is resampled: `"cases"` (rows), `"residuals"` or `"clusters"`. By default clusters,
            if there is a `cluster` here or in the fit, and otherwise cases.
        cluster: The column whose values are resampled whole.
        level: Of the percentile and BCa intervals.
    """
    check_fits("bootstrap", fit)
    check_reps(reps, len(fit.coef))
    check_level(level)
    seed = chosen_seed(seed)
    method, cluster = _resampled(fit, method, cluster)
    if not fit.df_resid:
        raise DataError("The fit has no more rows than coefficients, so resampling can tell nothing of it.")
    with single_threaded_blas(), np.errstate(all="ignore"):
        sample = Sample.of(fit)
        clusters = None if cluster is None else Clusters.of(sample, cluster)
        work: Work
        if method == "residuals":
            pool = _pool(sample)
            work, size = partial(_residuals, np.asarray(fit.coef), sample, pool), batch_size(fit.n)
            acceleration = intervals.residual_acceleration(sample, pool)
        else:
            work = cases = Cases(sample, clusters)
            size, acceleration = cases.batch_size, intervals.case_acceleration(sample, clusters)
    estimates = repeat(work, reps, size, seed, "Resampling")["estimates"]
    units = len(clusters) if clusters else fit.n
    return Bootstrap(fit, seed, level, estimates, method, cluster, units, read_only(acceleration))


def _resampled(fit: Fit, method: str | None, cluster: str | None) -> tuple[str, str | None]:
    if cluster is not None and not isinstance(cluster, str):
        raise BetahatError('cluster must name one column, as in cluster="school".')
    if method is None:
        method = "cases" if cluster is None and fit._model.specification.cluster is None else "clusters"
    check_choice("method", method, _METHODS)
    if method != "clusters":
        if cluster is not None:
            raise BetahatError(f"Resampling {method} ignores clusters. Leave out either method or cluster.")
        return method, None
    if cluster is None and fit._model.specification.cluster is None:
        raise BetahatError('Resampling clusters needs their column, as in cluster="school".')
    return method, fit._model.specification.cluster if cluster is None else cluster


def _pool(sample: Sample) -> Floats:
    """Residuals are smaller than the errors, by √(1 - h). A row that is fitted exactly shows none."""
    leverage = sample.leverage()
    pool: Floats = sample.residuals[leverage < ALONE] / np.sqrt(1 - leverage[leverage < ALONE])
    pool -= pool.mean()
    return pool


def _residuals(
    coef: Floats, sample: Sample, pool: Floats, random: np.random.Generator, count: int
) -> dict[str, Floats]:
    errors = pool[random.integers(len(pool), size=(count, sample.fit.n))]
    return {"estimates": coef + errors @ sample.q.T @ sample.loadings.T}
