"""Fit files far larger than the memory used: peak memory, time per row, and agreement with a fit in memory.

    python benchmarks/large.py [--csv-gb 5] [--parquet-rows 50000000] [--stata-gb 1]
        [--panel-rows 50000000] [--folder DIR]

Each file repeats one table, so its coefficients are those of that table fitted in memory. The files are
written to a temporary folder and deleted afterwards. Linux only, since it reads /proc for the peak.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat

import betahat as bh

ROWS = 250_000
FIT = """
import json, re, sys, time
import betahat as bh
lm = bh.lm
start, spent = time.perf_counter(), time.process_time()
fit = lm(sys.argv[2], sys.argv[1], cluster=sys.argv[3:] or None)
str(fit)
seconds, spent = time.perf_counter() - start, time.process_time() - spent
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([fit.n, seconds, spent, peak, list(fit.coef.values())]))
"""


def table(predictors):
    rng = np.random.default_rng(1)
    x = rng.normal(5, 1, (ROWS, predictors))
    y = x @ rng.uniform(1, 2, predictors) + 3 + rng.normal(size=ROWS)
    return pl.DataFrame(np.column_stack([y, x]).round(6), ["y", *(f"x{j}" for j in range(predictors))])


def measure(path, expected, formula="y ~ .", *clusters):
    os.sync()  # so that the fit does not compete with the writing of the file
    done = subprocess.run(
        [sys.executable, "-c", FIT, path, formula, *clusters], stdout=subprocess.PIPE, check=True
    )
    rows, seconds, spent, peak, coef = json.loads(done.stdout)
    digits = -np.log10(max(np.abs(np.array(coef) / expected - 1).max(), 1e-16))
    print(
        f"{path.suffix[1:]:8}{path.stat().st_size / 1e9:6.2f} GB {rows:12,} rows {seconds:7.1f} s "
        f"{spent / rows * 1e9:6.0f} CPU ns/row {peak / 1e6:5.0f} MB peak {digits:5.1f} digits",
        *([formula, *clusters] if "|" in formula else []),
        flush=True,
    )


def csv(folder, gigabytes):
    frame = table(20)
    expected, body = np.asarray(bh.lm("y ~ .", frame).coef), frame.write_csv(include_header=False).encode()
    for share in (0.25, 1):
        path = folder / "large.csv"
        with path.open("wb") as file:
            frame.head(0).write_csv(file)
            file.writelines([body] * int(np.ceil(share * gigabytes * 1e9 / len(body))))
        measure(path, expected)


def parquet(folder, rows):
    frame = table(10)
    expected = np.asarray(bh.lm("y ~ .", frame).coef)
    for share in (0.25, 1):
        path = folder / "large.parquet"
        copies = [frame.lazy()] * int(np.ceil(share * rows / ROWS))
        pl.concat(copies).sink_parquet(path, compression="snappy", statistics=False)
        measure(path, expected)


def stata(folder, gigabytes):
    """In Stata 12's format, whose labels follow the rows and whose header holds no offsets to correct."""
    frame = table(10).with_columns(g=pl.col("x0").cast(pl.Int32) % 3)
    labels = {0: "low", 1: "middle", 2: "high"}
    factor = pl.col("g").replace_strict(labels, return_dtype=pl.Enum(list(labels.values())))
    expected, path = np.asarray(bh.lm("y ~ .", frame.with_columns(factor)).coef), folder / "large.dta"
    files = []
    for rows, named in ((1, {}), (ROWS, {}), (ROWS, {"g": labels})):
        pyreadstat.write_dta(frame.head(rows), path, version=12, variable_value_labels=named)
        files.append(path.read_bytes())
    end = len(files[1])
    start = end - (end - len(files[0])) // (ROWS - 1) * ROWS
    head, body, tail = files[2][:start], files[2][start:end], files[2][end:]
    for share in (0.25, 1):
        copies = int(np.ceil(share * gigabytes * 1e9 / len(body)))
        with path.open("wb") as file:
            count = (copies * ROWS).to_bytes(4, sys.byteorder)
            file.writelines([head[:6], count, head[10:], *[body] * copies, tail])
        measure(path, expected)


def panel(folder, rows):
    """A million workers, each in five of ten years and in no order."""
    rng, path, formula = (
        np.random.default_rng(1),
        folder / "large.parquet",
        "y ~ x0 + x1 + x2 | worker + year",
    )
    worker = rng.permutation(5_000_000) // 5
    year, own = rng.integers(2010, 2020, len(worker)), rng.normal(size=1_000_000)[worker]
    x = {f"x{j}": own + rng.normal(size=len(worker)) for j in range(3)}
    y = sum(x.values()) + own + year / 10 + rng.normal(size=len(worker))
    frame = pl.DataFrame({"y": y, **x, "worker": worker, "year": year})
    expected = np.asarray(bh.lm(formula, frame).coef)
    for share in (0.2, 1):
        copies = [frame.lazy()] * int(np.ceil(share * rows / len(frame)))
        pl.concat(copies).sink_parquet(path, compression="snappy", statistics=False)
        measure(path, expected, formula)
        measure(path, expected, formula, "worker")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--csv-gb", type=float, default=5, help="0 leaves out CSV")
    parser.add_argument("--parquet-rows", type=int, default=50_000_000, help="0 leaves out Parquet")
    parser.add_argument("--stata-gb", type=float, default=1, help="0 leaves out Stata")
    parser.add_argument("--panel-rows", type=int, default=50_000_000, help="0 leaves out absorbed effects")
    parser.add_argument("--folder", help="where to write the files")
    arguments = parser.parse_args()
    sizes = [arguments.csv_gb, arguments.parquet_rows, arguments.stata_gb, arguments.panel_rows]
    for study, size in zip([csv, parquet, stata, panel], sizes, strict=True):
        if size:
            with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
                study(Path(name), size)
