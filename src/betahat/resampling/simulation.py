"""The refits of a simulation, set against theory."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from betahat.arrays import Floats, Mask, read_only
from betahat.data import Frame
from betahat.errors import listing
from betahat.model import NamedVector
from betahat.model.distributions import t_critical, t_p_value
from betahat.resampling import theory
from betahat.resampling.result import Repetitions
from betahat.tables import Column, Element, Notes, Paragraph, Table, numbers


@dataclass(frozen=True, eq=False)
class Simulation(Repetitions):
    """What `simulate` returns. Arrays have a row for each sample and, if two axes, a column for each term.

    `fit` holds the design and rows. If the data had no response, its own estimates mean nothing.
    """

    truth: NamedVector
    sigma: float
    errors: str
    """How the errors were drawn, in words."""
    std_errors: Floats
    theory_se: NamedVector
    """The estimates' standard deviations if the errors are independent, with variance σ²/w."""
    rse: Floats
    r2: Floats
    f: Floats
    noncentrality: float
    """Of the F statistic: the true mean's sum of squares over σ²."""
    remarks: tuple[str, ...]

    @property
    def df(self) -> int:
        """The degrees of freedom of the tests and intervals."""
        return self.fit._model.covariance.df

    @cached_property
    def conf_low(self) -> Floats:
        return read_only(self.estimates - t_critical(self.df, self.level) * self.std_errors)

    @cached_property
    def conf_high(self) -> Floats:
        return read_only(self.estimates + t_critical(self.df, self.level) * self.std_errors)

    @cached_property
    def covered(self) -> Mask:
        """Whether each interval holds the true value."""
        truth = np.asarray(self.truth)
        return read_only((self.conf_low <= truth) & (truth <= self.conf_high))

    @cached_property
    def t(self) -> Floats:
        """(estimate - truth) / standard error, which in theory is Student's t on `df` degrees of freedom."""
        with np.errstate(all="ignore"):
            return read_only((self.estimates - np.asarray(self.truth)) / self.std_errors)

    @cached_property
    def p_values(self) -> Floats:
        """Of the tests that each coefficient is 0."""
        with np.errstate(all="ignore"):
            return read_only(t_p_value(self.estimates / self.std_errors, self.df))

    @cached_property
    def adj_r2(self) -> Floats:
        return read_only(self._adjusted(self.r2))

    @property
    def statistics(self) -> Frame:
        """The averages of RSE², R², adjusted R² and F, and the F test's power, beside their theory."""
        return self.fit._model.output.table(self._overall())

    def glance(self) -> Frame:
        """A row for each sample: `rse, r2, adj_r2, f, f_p_value`."""
        columns = {"rse": self.rse, "r2": self.r2, "adj_r2": self.adj_r2, "f": self.f}
        return self.fit._model.output.table(
            columns | {"f_p_value": special.fdtrc(self.fit.df_model, self.df, self.f)}
        )

    @property
    def notes(self) -> tuple[str, ...]:
        notes = list(self.remarks)
        if aliased := [term for term, value in self.truth.items() if math.isnan(value)]:
            notes.append(f"Aliased, and so not simulated: {listing(aliased)}.")
        margin = 2 * math.sqrt(self.level * (1 - self.level) / self.reps)
        return (
            *notes,
            f"Theory takes the errors to be independent and normal, with the stated variance. Chance alone "
            f"moves a coverage by up to about {margin:.2g} in {self.reps:,} samples.",
        )

    def blocks(self) -> Iterator[Element]:
        fit, by_term, overall = self.fit, self._by_term, self._overall()
        yield Paragraph(
            f"{self.reps:,} simulated samples of {fit.n:,} rows: {fit.formula}",
            f"Drawn with {self.errors}; sigma = {numbers.number(self.sigma)}; seed {self.seed}",
            *(
                [f"Standard errors: {fit._model.covariance.description}"]
                if fit._model.covariance.description
                else []
            ),
        )
        sizes = numbers.estimates(*(by_term[name] for name in ("sd", "theory_se", "mean_se")), digits=3)
        values, shares = numbers.estimates(by_term["mean"]), numbers.decimals(3)
        shown = {
            "truth": ("Truth", values),
            "mean": ("Mean", values),
            "sd": ("SD", sizes),
            "theory_se": ("Theory SD", sizes),
            "mean_se": ("Mean SE", sizes),
            "coverage": ("Coverage", shares),
            "power": ("Power", shares),
            "theory_power": ("Theory power", shares),
        }
        columns = [Column(name, by_term[name], write, label=label) for name, (label, write) in shown.items()]
        yield Table(
            [Column("term", self.terms, label=""), *columns],
            name="coefficients",
            caption=f"Estimates, {self.level * 100:g}% intervals, and tests of 0 at {1 - self.level:.4g}:",
            nan="NA",
            gap=2,
        )
        yield Table(
            [
                Column("statistic", overall["statistic"], label=""),
                Column("simulated", overall["simulated"], _each_alone, label="Simulated"),
                Column("theory", overall["theory"], _each_alone, label="Theory"),
            ],
            name="statistics",
            caption="Over all the samples:",
            nan="NA",
            gap=2,
        )
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        own = {name: getattr(self, name) for name in ("reps", "sigma", "errors", "seed", "level", "df")}
        return {"formula": self.fit.formula, "n": self.fit.n, **own}

    @cached_property
    def _by_term(self) -> dict[str, Floats]:
        truth, expected = np.array(self.truth), np.array(self.theory_se)
        tested = np.where(np.isnan(self.std_errors[0]), np.nan, 1.0)
        with np.errstate(all="ignore"):
            return {
                "truth": truth,
                "mean": self.estimates.mean(axis=0),
                "sd": ((self.estimates - truth) / expected).std(axis=0, ddof=1) * expected,
                "theory_se": expected,
                "mean_se": self.std_errors.mean(axis=0),
                "coverage": self.covered.mean(axis=0) * tested,
                "power": ((self.conf_low > 0) | (self.conf_high < 0)).mean(axis=0) * tested,
                "theory_power": theory.power(np.square(truth / expected), 1, self.fit.df_resid, self.level),
            }

    def _overall(self) -> dict[str, Any]:
        given = self.noncentrality, self.fit.df_model, self.fit.df_resid
        with np.errstate(all="ignore"):
            rows = [("mean RSE^2", np.square(self.rse).mean(), self.sigma * self.sigma)]
            if self.fit.df_model:
                r2, critical = theory.mean_r2(*given), special.fdtri(self.fit.df_model, self.df, self.level)
                rows += [
                    ("mean R^2", self.r2.mean(), r2),
                    ("mean adjusted R^2", self.adj_r2.mean(), round(self._adjusted(r2), 14)),
                    ("mean F", self.f.mean(), theory.mean_f(*given)),
                    (
                        "power of F",
                        np.heaviside(self.f - critical, 0).mean(),
                        theory.power(*given, self.level),
                    ),
                ]
        names, simulated, expected = zip(*rows, strict=True)
        return {"statistic": names, "simulated": np.array(simulated), "theory": np.array(expected)}

    def _adjusted(self, r2: Any) -> Any:
        return 1 - (1 - r2) * (1 + self.fit.df_model / self.fit.df_resid)


def _each_alone(values: Any) -> list[str]:
    return [numbers.number(value) for value in values]
