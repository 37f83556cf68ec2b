"""The Box-Cox power, each row's influence, and the diagnostics of a small fit."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.inference import small
from benchmarks.samples import as_pandas, sample


def _problem(bench: Bench) -> tuple[str, pl.DataFrame, list[tuple[str, Any]]]:
    frame = sample(bench.rows(200_000), 10)
    y = pl.col("y")
    frame = frame.with_columns(y=((y - y.mean()) / y.std() + 7) ** 2.5)
    formula = "y ~ " + " + ".join(frame.columns[1:])
    return formula, frame, [("betahat", frame), ("betahat (pandas)", as_pandas(frame))]


def _boxcox(bench: Bench) -> Iterator[Timing]:
    formula, frame, ours = _problem(bench)
    for name, data in ours:
        yield bench.time(name, lambda d=data: bh.boxcox(bh.lm(formula, d)), lambda b: {"power": b.power})
    if bench.has_r("car", "car"):
        yield bench.time_r(
            "car", frame, f"car::powerTransform({formula}, d)", "c(power = result$lambda[[1]])"
        )


def _dfbetas(bench: Bench) -> Iterator[Timing]:
    formula, frame, ours = _problem(bench)

    def measures(data: Any) -> tuple[Any, Any]:
        found = bh.influence(bh.lm(formula, data))
        return found.table, found.dfbetas

    def answer(found: tuple[Any, Any]) -> Answer:
        return {"dffits": float(found[0]["dffits"].max()), "dfbetas": float(np.max(found[1].to_numpy()))}

    for name, data in ours:
        yield bench.time(name, partial(measures, data), answer)
    if bench.has_r("lm"):
        code = (
            f"m <- lm({formula}, d); i <- lm.influence(m); t <- rstudent(m, i); list(dffits(m, i), "
            "dfbetas(m, i), cooks.distance(m, i), 2 * length(t) * pt(-abs(t), m$df.residual - 1))"
        )
        yield bench.time_r("lm", frame, code, "c(dffits = max(result[[1]]), dfbetas = max(result[[2]]))")


_check = small(
    lambda fit: bh.check(fit).table,
    lambda table: table["statistic"][1],
    "lmtest",
    "list(dwtest(m), resettest(m), bptest(m), shapiro.test(resid(m)), cooks.distance(m))",
    "result[[1]]$statistic",
)
_vif = small(lambda fit: bh.vif(fit).table, lambda table: table["vif"][3], "car", "vif(m)", "result[4, 1]")
_influence = small(
    lambda fit: bh.influence(fit).table,
    lambda table: table["dffits"].max(),
    "stats",
    "i <- lm.influence(m, do.coef = FALSE); t <- rstudent(m, i); "
    "list(dffits(m, i), cooks.distance(m, i), 2 * length(t) * pt(-abs(t), m$df.residual - 1))",
    "max(result[[1]])",
)

WORKLOADS = [
    Workload("check-small", "400 rows, lm + check", 2, _check, variant=True),
    Workload("vif-small", "400 rows, lm + vif", 2, _vif, variant=True),
    Workload("influence-small", "400 rows, lm + influence", 2, _influence, variant=True),
    Workload("boxcox", "200k × 10, lm + boxcox", 5, _boxcox, digits=4),
    Workload("dfbetas", "200k × 10, lm + influence, with DFBETAS", 5, _dfbetas),
]
