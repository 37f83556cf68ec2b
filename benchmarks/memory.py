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
from betahat.tables import Column, Element, Heading, Table, numbers

_KINDS = ("polars", "pandas")
_NAMES = ["y", *(f"x{at}" for at in range(20))]


def study(bench: Bench) -> Iterator[Element]:
    cases = [(kind, bench.rows(rows)) for rows in (600_000, 5_000_000) for kind in _KINDS]
    sizes = np.array([rows * len(_NAMES) * 8 for _, rows in cases])
    added = np.array([int(output_of([sys.executable, "-m", __name__, k, str(rows)])) for k, rows in cases])
    yield Heading("Peak memory of a fit on 20 predictors (the goal is under 10%)")
    columns = [
        Column("Input", [f"{kind}, {rows:,} rows" for kind, rows in cases]),
        Column("Input MB", (sizes / 1e6).tolist(), numbers.decimals(0)),
        Column("Added MB", (added / 1e6).tolist(), numbers.decimals(1)),
        Column("Added %", (100 * added / sizes).tolist(), numbers.decimals(1)),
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
