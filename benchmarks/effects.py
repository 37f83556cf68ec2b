"""Pairwise comparisons and average slopes, beside emmeans and marginaleffects."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample

_CURVES = "y ~ (x0 + I(x0^2)) * g0 + x1 + x2"


def _tukey(data: Any) -> Any:
    return bh.means(bh.lm("y ~ .", data), "g0").pairs().table


def _pairs_answer(table: Any) -> Answer:
    return {"estimate": table["estimate"][0], "error": table["std_error"][0], "p": table["p_value"].sum()}


def _pairs(bench: Bench, rows: int, levels: int) -> Iterator[Timing]:
    frame = sample(bench.rows(rows), 3, [levels])
    for name, data in [("betahat", frame), ("betahat (pandas)", as_pandas(frame))]:
        yield bench.time(name, partial(_tukey, data), _pairs_answer)
    if bench.has_r("emmeans", "emmeans"):
        code = "summary(pairs(emmeans(lm(y ~ ., d), 'g0')), infer = TRUE)"
        answer = "c(estimate = -result$estimate[1], error = result$SE[1], p = sum(result$p.value))"
        yield bench.time_r("lm + emmeans", frame, code, answer, "suppressMessages(library(emmeans))")


def _average_slope(data: Any) -> Any:
    return bh.slopes(bh.lm(_CURVES, data), "x0", by="g0").table


def _slopes(bench: Bench, rows: int) -> Iterator[Timing]:
    frame = sample(bench.rows(rows), 3, [3])
    for name, data in [("betahat", frame), ("betahat (pandas)", as_pandas(frame))]:
        yield bench.time(
            name,
            partial(_average_slope, data),
            lambda t: {"slope": t["estimate"][0], "error": t["std_error"][0]},
        )
    if bench.has_r("marginaleffects", "marginaleffects"):
        code = f"avg_slopes(lm({_CURVES}, d), newdata = d, variables = 'x0', by = 'g0')"
        answer = "c(slope = result$estimate[1], error = result$std.error[1])"
        yield bench.time_r("lm + marginaleffects", frame, code, answer, "library(marginaleffects)")


WORKLOADS = [
    # Past 25,000 degrees of freedom R takes the variance as known, which moves its p-values' fifth digit.
    Workload(
        "pairs", "lm + Tukey on 30 levels, 100k rows", 10, partial(_pairs, rows=100_000, levels=30), digits=4
    ),
    Workload(
        "pairs-many",
        "the same on 100 levels, 10k rows",
        10,
        partial(_pairs, rows=10_000, levels=100),
        variant=True,
    ),
    Workload(
        "slopes",
        "lm + a quadratic's slope by 3 levels, 100k rows",
        50,
        partial(_slopes, rows=100_000),
    ),
]
