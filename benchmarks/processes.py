"""`betahat fit` on a CSV file, timed as a whole process."""

import compileall
import csv
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

import betahat
from benchmarks.fits import FIXEST_SETUP, coefficients
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import sample

# Each process prints a header, then a CSV row per coefficient that starts: term, estimate, standard error.
_STATSMODELS = """
import sys, pandas, statsmodels.formula.api as smf
fit = smf.ols(sys.argv[1], pandas.read_csv(sys.argv[2])).fit()
print(pandas.concat([fit.params, fit.bse, fit.pvalues, fit.conf_int()], axis=1).to_csv(), end="")
"""
_BARE = """
import sys, numpy as np, polars, scipy.linalg, scipy.special
frame = polars.read_csv(sys.argv[2]).with_columns(one=1.0)
gram = sum(block.T @ block for block in (part.to_numpy() for part in frame.iter_slices(16384)))
print("term,estimate,error")
for name, value in zip(frame.columns[1:], np.linalg.solve(gram[1:, 1:], gram[1:, 0])):
    print(name, value, "nan", sep=",")
"""
_LM = "a <- commandArgs(TRUE); write.csv(coef(summary(lm(as.formula(a[1]), read.csv(a[2])))))"
_FIXEST = (
    f"{FIXEST_SETUP}; a <- commandArgs(TRUE); d <- data.table::fread(a[2], nThread = {os.cpu_count()}); "
    "write.csv(coeftable(feols(as.formula(a[1]), d, vcov = 'iid')))"
)


def _answer(printed: str) -> Answer:
    terms, estimates, errors, *_ = zip(*csv.reader(printed.splitlines()[1:]), strict=True)
    return coefficients(terms, map(float, estimates), map(float, errors))


def _python_processes(bench: Bench, arguments: list[str]) -> Iterator[Timing]:
    compileall.compile_dir(Path(betahat.__file__).parent, quiet=1)
    yield bench.time_process(
        "betahat", [sys.executable, "-m", "betahat", "fit", *arguments, "--format=csv"], _answer
    )
    if bench.has("statsmodels", "statsmodels"):
        yield bench.time_process("statsmodels", [sys.executable, "-c", _STATSMODELS, *arguments], _answer)


def _saved(bench: Bench, frame: pl.DataFrame) -> list[str]:
    """The formula and the path."""
    frame.write_csv(bench.scratch / "data.csv", float_precision=6)
    return ["y ~ " + " + ".join(frame.columns[1:]), str(bench.scratch / "data.csv")]


def _csv(bench: Bench) -> Iterator[Timing]:
    arguments = _saved(bench, sample(bench.rows(2_000_000), 20))
    yield from _python_processes(bench, arguments)
    bare = bench.time_process("bare polars", [sys.executable, "-c", _BARE, *arguments], _answer)
    estimates = {name: value for name, value in bare.answer.items() if not name.startswith("se ")}
    yield replace(bare, answer=estimates, rival=False)  # the same imports, a read and a solve, with no checks
    if bench.has_r("fixest", "fixest", "data.table"):
        yield bench.time_process("fixest", [str(bench.rscript), "-e", _FIXEST, *arguments], _answer)


def _cold(bench: Bench) -> Iterator[Timing]:
    arguments = _saved(bench, sample(400, 3, levels=[3]))
    yield from _python_processes(bench, arguments)
    if bench.has_r("lm"):  # R has finished before Python has imported NumPy and polars
        yield replace(
            bench.time_process("lm", [str(bench.rscript), "-e", _LM, *arguments], _answer), rival=False
        )


WORKLOADS = [
    Workload("csv", "2M × 20 from a CSV file, whole process", 2.2, _csv),
    Workload("cold", "400 rows, whole process; the goal is against Python peers", 3.5, _cold),
]
