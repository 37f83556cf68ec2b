"""`lm` + `tidy` on a frame in memory."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample
from betahat.parallel import numerics, ordered_map

FIXEST_SETUP = f"library(fixest); setFixest_nthreads({os.cpu_count()}); setFixest_notes(FALSE)"


@dataclass(frozen=True)
class Problem:
    """A model of `y`, as each contender would be given it."""

    frame: pl.DataFrame
    terms: Sequence[str] = ()
    """By default, every column but `y` and the weights."""
    weights: str | None = None
    absorbed: str | None = None
    """The right side of fixest's formula, if that differs. By default it absorbs the factors."""
    columns: Sequence[pl.Expr] | None = None
    """The design for polars-ds, which has no formulas. By default the terms, if they are numbers."""
    dense: bool = True
    """False leaves out the peers that would spend minutes on a matrix of dummies."""
    pandas: Any = None
    floor: bool = False
    """Whether to time the bare arithmetic too."""


def coefficients(terms: Iterable[str], estimates: Iterable[Any], errors: Iterable[Any]) -> Answer:
    rows = list(zip(terms, estimates, errors, strict=True))
    return {term: b for term, b, _ in rows} | {f"se {term}": se for term, _, se in rows}


def time_fit(bench: Bench, problem: Problem) -> Iterator[Timing]:
    frame, weights = problem.frame, problem.weights
    terms = problem.terms or [name for name in frame.columns if name not in ("y", weights)]
    factors = [term for term in terms if term in frame and not frame[term].dtype.is_numeric()]
    formula = "y ~ " + " + ".join(terms)
    pandas = as_pandas(frame) if problem.pandas is None else problem.pandas

    def ours(data: Any) -> Any:
        return bh.lm(formula, data, weights=weights).tidy()

    for name, data in [("betahat", frame), ("betahat (pandas)", pandas)]:
        yield bench.time(
            name, partial(ours, data), lambda t: coefficients(t["term"], t["estimate"], t["std_error"])
        )

    plain = not factors and all(term in frame for term in terms)
    columns = problem.columns or ([pl.col(term) for term in terms] if plain else None)
    if columns and bench.has("polars-ds", "polars_ds"):
        yield _polars_ds(bench, frame, columns, weights)
    if problem.floor:
        yield _bare_numpy(bench, frame, terms)
    if problem.dense and bench.has("statsmodels", "statsmodels"):
        yield _statsmodels(bench, formula, pandas, weights)
    if problem.dense and bench.has_r("lm"):
        code = f"coef(summary(lm({formula}, d, weights = {weights or 'NULL'})))"
        yield bench.time_r("lm", frame, code, "coefficients_of(result)", "library(splines)")
    if bench.has_r("fixest", "fixest"):
        sides = [" + ".join(term for term in terms if term not in factors), " + ".join(factors)]
        right = problem.absorbed or " | ".join(filter(None, sides))
        options = f"vcov = 'iid', weights = {f'~{weights}' if weights else 'NULL'}"
        code = f"coeftable(suppressMessages(feols(y ~ {right}, d, {options})))"
        yield bench.time_r(
            "fixest", frame, code, "coefficients_of(result)", f"library(splines); {FIXEST_SETUP}"
        )


def _polars_ds(bench: Bench, frame: pl.DataFrame, columns: Sequence[pl.Expr], weights: str | None) -> Timing:
    import polars_ds

    gaps = any(column.has_nulls() for column in frame)
    target = pl.col("y")
    if weights:  # its own `weights` calls a method that polars 2 has removed, so the rows are rescaled
        root = pl.col(weights).sqrt()
        columns, target = [*(column * root for column in columns), root], target * root
    report = polars_ds.lin_reg_report(
        *columns, target=target, add_bias=not weights, null_policy="skip" if gaps else "raise"
    )
    return bench.time(
        "polars-ds",
        lambda: frame.select(report.alias("report")).unnest("report"),
        lambda table: coefficients(table["features"], table["beta"], table["std_err"]),
    )


def _bare_numpy(bench: Bench, frame: pl.DataFrame, terms: Sequence[str]) -> Timing:
    """Cross-products and a solve, with no checks, standard errors or care for precision."""
    columns = [np.ones(len(frame)), *(frame[name].to_numpy() for name in (*terms, "y"))]

    def products(start: int) -> Any:
        block = np.stack([column[start : start + 3750] for column in columns])
        return block @ block.T

    def fit() -> Any:
        with numerics():
            gram = sum(ordered_map(products, range(0, len(frame), 3750)))
            return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])

    timing = bench.time("bare NumPy", fit, lambda coef: dict(zip(terms, coef[1:], strict=True)))
    return replace(timing, rival=False)


def _statsmodels(bench: Bench, formula: str, data: Any, weights: str | None) -> Timing:
    from statsmodels.formula.api import ols, wls

    def fit() -> Any:
        result = (wls(formula, data, weights=data[weights]) if weights else ols(formula, data)).fit()
        return result.params, result.bse, result.pvalues, result.conf_int()

    return bench.time("statsmodels", fit, lambda table: coefficients(table[0].index, table[0], table[1]))


def fit_workload(
    name: str, about: str, goal: float, problem: Callable[[Bench], Problem], **options: Any
) -> Workload:
    return Workload(name, about, goal, lambda bench: time_fit(bench, problem(bench)), **options)


def tall(bench: Bench, rows: int = 1_000_000, noise: float = 1.0) -> pl.DataFrame:
    return sample(bench.rows(rows), 20, noise=noise)


def with_factors(bench: Bench) -> pl.DataFrame:
    return sample(bench.rows(300_000), 5, levels=(10, 50, 200))


def _missing(bench: Bench) -> Problem:
    frame = tall(bench)
    gap = pl.Series(np.random.default_rng(1).integers(200, size=len(frame)))
    return Problem(frame.with_columns(frame[f"x{at}"].set(gap == at, None) for at in range(20)))


def _chunked(bench: Bench) -> Problem:
    frame = tall(bench)
    pieces = (piece.select(pl.all() * 1.0) for piece in frame.iter_slices(len(frame) // 100))
    return Problem(pl.concat(pieces, rechunk=False), pandas=as_pandas(frame))  # converting joins the chunks


WORKLOADS = [
    fit_workload(
        "small", "400 rows, 3 numbers, a factor", 2.5, lambda b: Problem(sample(400, 3, levels=[3]))
    ),
    fit_workload("tall", "1M × 20", 3.2, lambda b: Problem(tall(b))),
    fit_workload("tenth", "100k × 20", 3, lambda b: Problem(tall(b, 100_000), floor=True)),
    fit_workload("missing", "tall, 10% of rows with a missing value", 2.5, _missing),
    fit_workload("chunked", "tall; polars in 100 chunks", 2.5, _chunked),
    fit_workload("wide", "30k × 400", 3.5, lambda b: Problem(sample(b.rows(30_000), 400), floor=True)),
    fit_workload(
        "factors",
        "300k × 5, factors of 10, 50, 200 levels",
        5.5,
        lambda b: Problem(with_factors(b), dense=False),
    ),
    fit_workload(
        "collinear",
        "1M × 10, correlation 1 − 1e-8",
        2,
        lambda b: Problem(sample(b.rows(1_000_000), 10, correlation=1 - 1e-8)),
        digits=2,  # the fast peers keep little more
    ),
]
