"""The memory that a fit adds to its input. Each kind of frame is measured in a process of its own."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pandas as pd
import polars as pl
import psutil

import betahat as bh
from benchmarks.harness import Bench, output_of
from betahat.tables import Block, Column, Heading, Table, numbers

_KINDS = ("polars", "pandas")
_NAMES = ["y", *(f"x{at}" for at in range(20))]


def study(bench: Bench) -> Iterator[Block]:
    rows = bench.rows(5_000_000)
    size = rows * len(_NAMES) * 8
    added = [int(output_of([sys.executable, "-m", __name__, kind, str(rows)])) for kind in _KINDS]
    yield Heading(f"Peak memory of a fit of {rows:,} × 20 (the goal is under 10%)")
    columns = [
        Column("Input", _KINDS),
        Column("Input MB", [size / 1e6] * len(_KINDS), numbers.decimals(0)),
        Column("Added MB", [extra / 1e6 for extra in added], numbers.decimals(1)),
        Column("Added %", [100 * extra / size for extra in added], numbers.decimals(1)),
    ]
    yield Table(columns, gap=2)


def _added(kind: str, rows: int) -> int:
    values = np.random.default_rng(0).standard_normal((len(_NAMES), rows))
    columns = dict(zip(_NAMES, values, strict=True))
    frame = pl.DataFrame(columns) if kind == "polars" else pd.DataFrame(columns, copy=False)
    bh.lm("y ~ .", frame[:100]).tidy()  # so that imports are not counted
    process = psutil.Process()
    before = peak = process.memory_info().rss
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(lambda: bh.lm("y ~ .", frame).tidy())
        while not fitting.done():
            wait([fitting], timeout=0.0005)
            peak = max(peak, process.memory_info().rss)
    fitting.result()
    return int(peak - before)


if __name__ == "__main__":
    print(_added(sys.argv[1], int(sys.argv[2])))
