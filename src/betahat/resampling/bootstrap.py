"""Standard errors and intervals from refits of resampled data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, Mask, read_only
from betahat.errors import BetahatError, DataError, check_choice, check_level, listing, option
from betahat.model import Fit, NamedVector
from betahat.model.arguments import check_fits, chosen_seed
from betahat.model.covariance import Estimator, rounding_floor
from betahat.model.notes import on_few_clusters
from betahat.model.residuals import ALONE
from betahat.parallel import numerics
from betahat.resampling import intervals
from betahat.resampling.cases import CaseRefits
from betahat.resampling.clusters import Clusters
from betahat.resampling.qr import FitQR
from betahat.resampling.repeat import batch_size, check_reps, repeat
from betahat.resampling.result import Repetitions
from betahat.tables import Column, Element, Notes, Paragraph, Table, numbers

_METHODS = ("cases", "residuals", "clusters")


@dataclass(frozen=True, eq=False)
class Bootstrap(Repetitions):
    """What `bootstrap` returns.

    Attributes
    ----------
    fit : Fit
        The fit that was resampled.
    seed : int
        Repeats the run.
    level : float
        That of the intervals.
    estimates : ndarray
        A row for each resample and a column for each term; NaN where a resample cannot estimate the term.
    method : {"cases", "residuals", "clusters"}
        What was resampled.
    cluster : str or None
        The column of the clusters.
    units : int
        The number of rows or clusters in a resample.
    acceleration : ndarray
        Each term's constant in the BCa interval.

    Examples
    --------
    >>> import betahat as bh
    >>> run = bh.bootstrap(bh.lm("body_mass_g ~ sex", "example:penguins"), seed=1)
    >>> run.method, run.units, run.estimates.shape
    ('cases', 333, (2000, 2))
    """

    method: str
    cluster: str | None
    units: int
    acceleration: Floats
    _invariant: Mask
    """The terms whose error the resamples cannot show: they differ by rounding, or all share one cluster."""

    @property
    def incomplete(self) -> int:
        """The number of resamples that lost a level, or otherwise could not estimate every coefficient.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.bootstrap(bh.lm("body_mass_g ~ sex", "example:penguins"), seed=1)
        >>> run.incomplete
        0
        """
        return int(np.isnan(self.estimates[:, ~np.isnan(self.fit.coef)]).any(axis=1).sum())

    @property
    def se(self) -> NamedVector:
        """The standard deviation of each coefficient's draws; NaN where there is no variation to resample.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.bootstrap(bh.lm("body_mass_g ~ sex", "example:penguins"), seed=1)
        >>> round(run.se["sexmale"], -1)
        80.0
        """
        return NamedVector(self.terms, self._by_term["std_error"], "std_error")

    @property
    def notes(self) -> tuple[str, ...]:
        """The fit's notes, and cautions on the resampling.

        Examples
        --------
        >>> import betahat as bh
        >>> run = bh.bootstrap(bh.lm("body_mass_g ~ sex", "example:penguins"), seed=1)
        >>> run.notes[0][:15]
        'Dropped 11 rows'
        """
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
        if invariant := [term for term, lost in zip(self.terms, self._invariant, strict=True) if lost]:
            unit = "cluster" if self.cluster else "row"
            notes.append(
                f"No bootstrap error or interval for {listing(invariant)}: there is no variation between "
                f"{unit}s to resample, as when a group is a single {unit}."
            )
        if self.cluster:
            notes.extend(on_few_clusters(self.units))
        if self.fit._model.covariance.estimator.serial and not self.cluster:
            notes.append("Resampling takes the rows to be independent, which the fit's HAC errors do not.")
        if (self.reps + 1) * (1 - self.level) / 2 < 10:
            notes.append(f"Under 10 resamples lie beyond each end of an interval. Raise {option('reps')}.")
        return tuple(dict.fromkeys(notes))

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
        with numerics():
            for at, (estimate, column) in enumerate(zip(coef, self.estimates.T, strict=True)):
                if len(draws := np.sort(column[~np.isnan(column)])) > 1 and not self._invariant[at]:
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
    """Refit a model to resamples of its data, as R's `car::Boot` and `boot::boot.ci` do.

    Parameters
    ----------
    fit : Fit
        What `lm` returned.
    reps : int
        The number of resamples.
    seed : int, optional
        Makes the result repeatable. Without it one is drawn, and reported.
    method : {"cases", "residuals", "clusters"}, optional
        What is resampled. By default clusters, if there is a `cluster` here or in the fit, and otherwise
        cases (rows).
    cluster : str, optional
        The column whose values are resampled whole.
    level : float
        That of the percentile and BCa intervals.

    Returns
    -------
    Bootstrap
        It prints itself, and has `table`, `se` and `draws`.

    Raises
    ------
    BetahatError
        If the fit has Newey-West errors, and neither `method` nor `cluster` says what is independent.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> round(bh.bootstrap(fit, seed=1).se["flipper_length_mm"], 1)
    1.4
    """
    check_fits("bootstrap", fit)
    check_reps(reps, len(fit.coef))
    check_level(level)
    seed = chosen_seed(seed)
    model = fit._model
    method, cluster = _resampled(model.covariance.estimator, method, cluster)
    if not model.solution.df_resid:
        raise DataError("The fit has no more rows than coefficients, so resampling can tell nothing of it.")
    with numerics():
        qr = FitQR.of(model)
        clusters = None if cluster is None else Clusters.of(model, cluster)
        run = partial(repeat, reps=reps, seed=seed, label="Resampling")
        if method == "residuals":
            pool = _pool(qr)
            found = run(partial(_residuals, np.asarray(fit.coef), qr, pool), size=batch_size(fit.n))
            acceleration, deviations = intervals.residual_acceleration(qr, pool), None
        else:
            cases = CaseRefits(qr, clusters)
            found = run(cases.draw, size=cases.batch_size, then=cases.refit_drawn, together=cases.together)
            acceleration, deviations = intervals.case_influence(qr, clusters)
        estimates = found["estimates"]
        invariant = (
            np.zeros(len(fit.coef), bool) if deviations is None else _invariant(qr, estimates, deviations)
        )
        if clusters and np.isnan(estimates).any():
            invariant |= cases.resting_on_one_cluster()
    units = len(clusters) if clusters else fit.n
    return Bootstrap(fit, seed, level, estimates, method, cluster, units, read_only(acceleration), invariant)


def _invariant(qr: FitQR, estimates: Floats, deviations: Floats) -> Mask:
    """Where the sandwich of the units resampled is only rounding, as `lm` judges it, or the draws are."""
    solution = qr.model.solution
    floor = rounding_floor(np.fmax.reduce(deviations), solution.n, solution.nearly_perfect())
    ranges = (np.fmax.reduce(estimates) - np.fmin.reduce(estimates)) / qr.unit_errors
    invariant: Mask = np.fmin(deviations, ranges / solution.residual_norm) < floor
    return invariant


def _resampled(estimator: Estimator, method: str | None, cluster: str | None) -> tuple[str, str | None]:
    example = option("cluster", "school")
    if cluster is not None and not isinstance(cluster, str):
        raise BetahatError(f"{option('cluster')} must name one column, as in {example}.")
    if cluster is None and estimator.clusters[1:] and method in (None, "clusters"):
        raise BetahatError(
            "The fit is clustered two ways, but only one column's clusters can be resampled. Choose it, "
            f"as in {option('cluster', estimator.clusters[0])}."
        )
    chosen = next(iter(estimator.clusters), None) if cluster is None else cluster
    if method is None:
        if estimator.serial and chosen is None:
            raise BetahatError(
                "The fit's errors allow for correlation between neighbouring rows, which resampling rows "
                f"would ignore. Resample long runs of rows whole, as in {option('cluster', 'year')}, or "
                f"choose {option('method', 'cases')} to take the rows as independent."
            )
        method = "cases" if chosen is None else "clusters"
    check_choice("method", method, _METHODS)
    if method != "clusters":
        if cluster is not None:
            raise BetahatError(
                f"Resampling {method} ignores clusters. Leave out either {option('method')} or "
                f"{option('cluster')}."
            )
        return method, None
    if chosen is None:
        raise BetahatError(f"Resampling clusters needs their column, as in {example}.")
    return method, chosen


def _pool(qr: FitQR) -> Floats:
    """Residuals are smaller than the errors, by √(1 - h). A row that is fitted exactly shows none."""
    leverage = qr.leverage()
    pool: Floats = qr.residuals[leverage < ALONE] / np.sqrt(1 - leverage[leverage < ALONE])
    pool -= pool.mean()
    return pool


def _residuals(
    coef: Floats, qr: FitQR, pool: Floats, random: np.random.Generator, count: int
) -> dict[str, Floats]:
    errors = pool[random.integers(len(pool), size=(count, len(qr.roots)))]
    return {"estimates": coef + errors @ qr.q.T @ qr.loadings.T}
