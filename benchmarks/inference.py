"""Robust errors, influence, and the judging of a fit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.fits import FIXEST_SETUP, coefficients
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample


def _formula(frame: pl.DataFrame) -> str:
    return "y ~ " + " + ".join(frame.columns[1:])


def _ours(
    bench: Bench, frame: pl.DataFrame, job: Callable[[Any], Any], answer: Callable[[Any], Answer]
) -> Iterator[Timing]:
    for name, data in [("betahat", frame), ("betahat (pandas)", as_pandas(frame))]:
        yield bench.time(name, partial(job, data), answer)


def _robust(bench: Bench) -> Iterator[Timing]:
    frame = sample(bench.rows(500_000), 12)
    formula = _formula(frame)
    yield from _ours(
        bench,
        frame,
        lambda data: bh.lm(formula, data, vcov="HC3").tidy(),
        lambda table: coefficients(table["term"], table["estimate"], table["std_error"]),
    )
    if bench.has("statsmodels", "statsmodels"):
        from statsmodels.formula.api import ols

        data = as_pandas(frame)
        yield bench.time(
            "statsmodels",
            lambda: ols(formula, data).fit(cov_type="HC3"),
            lambda fit: coefficients(fit.params.index, fit.params, fit.bse),
        )
    if bench.has("polars-ds", "polars_ds"):
        import polars_ds

        report = polars_ds.lin_reg_report(*frame.columns[1:], target="y", add_bias=True, std_err="hc3")
        yield bench.time(
            "polars-ds",
            lambda: frame.select(report.alias("report")).unnest("report"),
            lambda table: coefficients(table["features"], table["beta"], table["hc3_se"]),
        )
    if bench.has_r("fixest", "fixest"):
        code = f"coeftable(feols({formula}, d, vcov = 'hc3'))"
        yield bench.time_r("fixest", frame, code, "coefficients_of(result)", FIXEST_SETUP)


def _largest(leverage: Any, cooks_d: Any) -> Answer:
    return {"leverage": float(np.max(np.asarray(leverage))), "cooks_d": float(np.max(np.asarray(cooks_d)))}


def _influence(bench: Bench) -> Iterator[Timing]:
    frame = sample(bench.rows(500_000), 12)
    formula = _formula(frame)
    yield from _ours(
        bench,
        frame,
        lambda data: bh.lm(formula, data).augment(),
        lambda rows: _largest(rows["leverage"], rows["cooks_d"]),
    )
    if bench.has("statsmodels", "statsmodels"):
        from statsmodels.formula.api import ols

        def measures(data: Any) -> tuple[Any, Any]:
            influence = ols(formula, data).fit().get_influence()
            leverage, scaled = influence.hat_matrix_diag, influence.resid_studentized_internal
            # Its own cooks_distance adds p-values, and its external residuals refit once per row.
            return leverage, scaled**2 * leverage / (1 - leverage) / influence.k_vars

        yield bench.time("statsmodels", partial(measures, as_pandas(frame)), lambda found: _largest(*found))
    if bench.has_r("lm"):
        code = (
            f"m <- lm({formula}, d); i <- lm.influence(m, do.coef = FALSE); "
            "list(i$hat, cooks.distance(m, i), rstandard(m, i), rstudent(m, i))"
        )
        yield bench.time_r("lm", frame, code, "c(leverage = max(result[[1]]), cooks_d = max(result[[2]]))")


def _check(bench: Bench) -> Iterator[Timing]:
    frame = sample(bench.rows(1_000_000), 10)
    formula, names = _formula(frame), ("reset", "dw", "bp")
    yield from _ours(
        bench,
        frame,
        lambda data: bh.check(bh.lm(formula, data)),
        lambda result: dict(zip(names, result.table["statistic"], strict=False)),
    )
    if bench.has_r("lmtest", "lmtest"):
        code = f"m <- lm({formula}, d); list(resettest(m), dwtest(m), bptest(m), cooks.distance(m))"
        answer = "setNames(sapply(result[1:3], `[[`, 'statistic'), c('reset', 'dw', 'bp'))"
        yield bench.time_r("lmtest", frame, code, answer, "suppressMessages(library(lmtest))")


def _flat(bench: Bench) -> Iterator[Timing]:
    """The peer is betahat itself on few rows. Those rows, repeated, have the same VIFs."""

    def judged(fit: bh.Fit) -> Any:
        return (
            bh.vif(fit),
            bh.test(fit, "x0 = x1", "x2 = 1"),
            *(bh.anova(fit, type=t).table for t in (1, 2, 3)),
        )

    few = sample(1000, 4, levels=[3])
    many = pl.concat([few] * (bench.rows(10_000_000) // 1000), rechunk=True)
    for name, frame in [("betahat", many), ("itself at 1,000 rows", few)]:
        fit = bh.lm("y ~ x0 * g0 + x1 + x2 + x3", frame)
        yield bench.time(name, lambda fit=fit: judged(replace(fit)), lambda results: dict(results[0]))


SMALL = "y ~ x0 + x1 + x2 + g0"


def small(
    job: Callable[[bh.Fit], Any], answer: Callable[[Any], Any], package: str, code: str, r_answer: str
) -> Callable[[Bench], Iterator[Timing]]:
    """A fit to 400 rows and then one job, whose answer is one number. In R, the fit is `m`."""

    def run(bench: Bench) -> Iterator[Timing]:
        frame = sample(400, 3, levels=[4])
        yield from _ours(
            bench, frame, lambda data: job(bh.lm(SMALL, data)), lambda found: {"value": float(answer(found))}
        )
        if bench.has_r(package, package):
            yield bench.time_r(
                package,
                frame,
                f"m <- lm({SMALL}, d); {code}",
                f"c(value = unname({r_answer}))",
                f"suppressMessages(library({package}))",
            )

    return run


_summary = small(
    str,
    lambda text: text.split("F-statistic:")[1].split()[0],
    "stats",
    "capture.output(print(summary(m)))",
    "as.numeric(sub('F-statistic: *([^ ]+).*', '\\\\1', grep('^F-stat', result, value = TRUE)))",
)
_anova = small(
    lambda fit: bh.anova(fit).table, lambda table: table["statistic"][3], "stats", "anova(m)", "result[4, 4]"
)
_test = small(
    lambda fit: bh.test(fit, "x0 = x1").table,
    lambda table: table["statistic"][0] ** 2,
    "car",
    "linearHypothesis(m, 'x0 = x1')",
    "result$F[2]",
)

WORKLOADS = [
    Workload("summary-small", "400 rows, lm + the printed summary", 2, _summary, variant=True, digits=3),
    Workload("anova-small", "400 rows, lm + anova", 2, _anova, variant=True),
    Workload("test-small", "400 rows, lm + test", 2, _test, variant=True),
    Workload("robust", "500k × 12, HC3", 2.5, _robust),
    Workload("influence", "500k × 12, lm + augment", 10, _influence),
    Workload("check", "1M × 10, lm + check", 5, _check, variant=True),
    Workload("flat", "anova, vif and test of a fit to 10M rows", 0.9, _flat, variant=True),
]
