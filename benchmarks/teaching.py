"""A first look at a large file, and the working of a fit to many rows."""

from collections.abc import Iterator

import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import sample


def _first_rows(frame: pl.DataFrame) -> Answer:
    return {"rows": len(frame), "sum": float(frame["y"].sum())}


def _preview(bench: Bench) -> Iterator[Timing]:
    path = bench.scratch / "preview.csv"
    sample(bench.rows(1_000_000), 10).write_csv(path)
    yield bench.time("betahat", lambda: bh.read(path).preview().table, _first_rows)
    yield bench.time("polars, the whole file", lambda: pl.read_csv(path).head(6), _first_rows)


def _explain(bench: Bench) -> Iterator[Timing]:
    data = sample(bench.rows(1_000_000), 10)
    yield bench.time("lm alone", lambda: bh.lm("y ~ .", data).f, lambda f: {"f": f})
    yield bench.time("betahat", lambda: bh.explain(bh.lm("y ~ .", data)).values["f"], lambda f: {"f": f})


WORKLOADS = [
    Workload("preview", "the first rows and types of a 1M × 10 CSV file, against reading it", 2, _preview),
    # No peer writes the working. The goal is that it takes no longer than the fit: half the speed.
    Workload("explain", "lm + explain on 1M × 10, against lm alone", 0.5, _explain),
]
