"""Thousands of small fits: of resamples, of simulated samples and of groups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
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


def _by_group(keys: Any, terms: Any, estimates: Any, errors: Any) -> Answer:
    rows = list(zip(keys, terms, estimates, errors, strict=True))
    return {f"{g} {term}": b for g, term, b, _ in rows} | {f"{g} se {term}": se for g, term, _, se in rows}


def _groups(bench: Bench, text: bool = False, ordered: bool = False) -> Iterator[Timing]:
    rows = bench.rows(500_000)
    keys = pl.Series("g", np.random.default_rng(1).integers(rows // 100, size=rows))
    frame = sample(rows, 3).with_columns(g="group " + keys.cast(pl.String) if text else keys)
    frame = frame.sort("g") if ordered else frame

    def ours(data: Any) -> Any:
        return bh.lm_by("y ~ x0 + x1 + x2", data, by="g").tidy()

    for name, data in _contenders(frame):
        yield bench.time(
            name, partial(ours, data), lambda t: _by_group(t["g"], t["term"], t["estimate"], t["std_error"])
        )
    if bench.has("polars-ds", "polars_ds"):
        import polars_ds

        report = polars_ds.lin_reg_report("x0", "x1", "x2", target="y", add_bias=True).alias("report")
        yield bench.time(
            "polars-ds",
            lambda: frame.group_by("g").agg(report).explode("report").unnest("report"),
            lambda t: _by_group(t["g"], t["features"], t["beta"], t["std_err"]),
        )


WORKLOADS = [
    Workload("bootstrap", "1,000 × 5, 5,000 resamples", 3, _bootstrap, digits=4),
    Workload("simulate", "10,000 samples of 100 rows", 10, _simulate),
    Workload("groups", "500k × 3, 5,000 groups", 4, _groups),
    Workload("groups-text", "groups, with text keys", 4, partial(_groups, text=True), variant=True),
    Workload("groups-sorted", "groups, sorted by key", 4, partial(_groups, ordered=True), variant=True),
]
