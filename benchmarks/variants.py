"""The fitting workloads in other shapes, so that no goal is met on its sample alone."""

import subprocess
import sys
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.fits import Problem, fit_workload, tall, time_fit, with_factors
from benchmarks.harness import Bench, Timing, Workload
from benchmarks.samples import sample

WORKLOADS: list[Workload] = []
_X = [f"x{at}" for at in range(5)]


def _variant(about: str, goal: float) -> Callable[[Callable[[Bench], Problem]], None]:
    def register(problem: Callable[[Bench], Problem]) -> None:
        WORKLOADS.append(fit_workload(problem.__name__.replace("_", "-"), about, goal, problem, variant=True))

    return register


@_variant("10k × 8", 2)
def middle(bench: Bench) -> Problem:
    return Problem(sample(bench.rows(10_000), 8), floor=True)


@_variant("factors, as text columns", 3)
def text_factors(bench: Bench) -> Problem:
    return Problem(with_factors(bench).with_columns(pl.selectors.enum().cast(pl.String)), dense=False)


@_variant("300k × 5, a factor of 2,000 levels", 3)
def many_levels(bench: Bench) -> Problem:
    return Problem(sample(bench.rows(300_000), 5, levels=[2000]), dense=False)


@_variant("tall, weighted", 2.5)
def weights(bench: Bench) -> Problem:
    frame = tall(bench)
    return Problem(frame.with_columns(w=np.random.default_rng(1).uniform(0.5, 2, len(frame))), weights="w")


@_variant("300k × 5, a slope for each of 20 levels", 3)
def factor_number(bench: Bench) -> Problem:
    frame = sample(bench.rows(300_000), 5, levels=[20])
    dummies = [
        (pl.col("g0") == level).cast(pl.Float64).alias(f"g0{level}") for level in frame["g0"].unique().sort()
    ]
    slopes = [(dummy * pl.col("x0")).alias(f"slope{at}") for at, dummy in enumerate(dummies)]
    columns = [*map(pl.col, _X), *dummies[1:], *slopes[1:]]
    return Problem(frame, [*_X, "g0", "x0:g0"], absorbed=f"{' + '.join(_X[1:])} | g0[x0]", columns=columns)


@_variant("300k × 5, crossed factors of 10 and 20 levels", 3)
def factor_factor(bench: Bench) -> Problem:
    frame = sample(bench.rows(300_000), 5, levels=[10, 20])
    return Problem(frame, [*_X, "g0 * g1"], absorbed=f"{' + '.join(_X)} | g0^g1", dense=False)


@_variant("500k × 5, two of them as splines", 2.5)
def splines(bench: Bench) -> Problem:
    return Problem(sample(bench.rows(500_000), 5), ["bs(x0, df = 6)", "bs(x1, df = 6)", *_X[2:]])


@_variant("tall, with an aliased column", 2.5)
def aliased(bench: Bench) -> Problem:
    return Problem(tall(bench).with_columns(total=pl.col("x0") + pl.col("x1")))


@_variant("factors, with an aliased column", 3)
def aliased_factors(bench: Bench) -> Problem:
    return Problem(with_factors(bench).with_columns(total=pl.col("x0") + pl.col("x1")), dense=False)


@_variant("tall, R² about 1 − 1e-12", 2)
def near_perfect(bench: Bench) -> Problem:
    return Problem(tall(bench, noise=1e-5))


@_variant("tall, as float32", 2.5)
def float32(bench: Bench) -> Problem:
    return Problem(tall(bench).cast(pl.Float32))


@_variant("tall, as int64", 2.5)
def integers(bench: Bench) -> Problem:
    return Problem((tall(bench) * 1000).cast(pl.Int64))


@_variant("tall, in pandas over a row-major array", 2)
def row_major(bench: Bench) -> Problem:
    frame = tall(bench)
    return Problem(frame, pandas=pd.DataFrame(frame.to_numpy(order="c"), columns=frame.columns, copy=False))


@_variant("10M × 20", 2.5)
def tall_tenfold(bench: Bench) -> Problem:
    return Problem(tall(bench, 10_000_000), dense=False)


def _busy(bench: Bench) -> Iterator[Timing]:
    problem = Problem(tall(bench), dense=False)
    spin = "import time\nend = time.time() + 600\nwhile time.time() < end: pass"
    with subprocess.Popen([sys.executable, "-c", spin]) as hog:
        try:
            yield from time_fit(bench, problem)
        finally:
            hog.kill()


WORKLOADS.append(Workload("busy", "tall, while another process holds a core", 2.5, _busy, variant=True))
