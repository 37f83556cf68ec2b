"""Thousands of small fits: of resamples and of simulated samples."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample


def _contenders(frame: pl.DataFrame) -> list[tuple[str, Any]]:
    return [("betahat", frame), ("betahat (pandas)", as_pandas(frame))]


def _bootstrap(bench: Bench) -> Iterator[Timing]:
    # The contenders draw different resamples, so they are compared on the draws' mean plus three standard
    # deviations. With errors this small, chance cannot move that in its first four digits.
    frame = sample(1000, 5, noise=0.001)

    def answer(table: Any) -> Answer:
        return dict(
            zip(table["term"], table["estimate"] + table["bias"] + 3 * table["std_error"], strict=True)
        )

    def ours(data: Any) -> Any:
        return bh.bootstrap(bh.lm("y ~ .", data), reps=5000, seed=1).table

    for name, data in _contenders(frame):
        yield bench.time(name, partial(ours, data), answer)
    if bench.has_r(".lm.fit loop"):
        code = """
            x <- model.matrix(y ~ ., d); y <- d$y; n <- nrow(x)
            draws <- vapply(1:5000, function(r) {
              i <- sample.int(n, n, TRUE); .lm.fit(x[i, ], y[i])$coefficients }, numeric(6))
            apply(draws, 1, quantile, c(0.025, 0.975))
            setNames(rowMeans(draws) + 3 * apply(draws, 1, sd), colnames(x))"""
        yield bench.time_r(".lm.fit loop", frame, code, "result")


def _simulate(bench: Bench) -> Iterator[Timing]:
    frame = sample(100, 1).select("x0")

    def ours(data: Any) -> Any:
        return bh.simulate("y ~ x0", data, coef=[12, 0.7], sigma=0.002, reps=10_000, seed=1).table

    for name, data in _contenders(frame):
        yield bench.time(name, partial(ours, data), lambda t: dict(zip(t["term"], t["mean"], strict=True)))
    if bench.has_r("lm loop"):
        code = """
            x0 <- d$x0
            rowMeans(replicate(10000, { y <- 12 + 0.7 * x0 + rnorm(100, sd = 0.002); coef(lm(y ~ x0)) }))"""
        yield bench.time_r("lm loop", frame, code, "result")


WORKLOADS = [
    Workload("bootstrap", "1,000 × 5, 5,000 resamples", 15, _bootstrap, digits=4),
    Workload("simulate", "10,000 samples of 100 rows", 10, _simulate),
]
