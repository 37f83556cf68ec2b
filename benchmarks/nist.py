"""Correct digits in the coefficients of NIST's certified regressions (StRD)."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import betahat as bh
from benchmarks.harness import Bench, output_of
from benchmarks.scoreboard import digits
from betahat.tables import Column, Element, Heading, Table, numbers

HELP = (
    "Count correct digits on NIST's regressions. The folder holds NAME.csv for each, and certified.json: "
    '{NAME: {"kind": "regression", "formula": ..., "certified": {"coef": [...]}}}.'
)
_LM = "a <- commandArgs(TRUE); cat(sprintf('%.17g', coef(lm(as.formula(a[1]), read.csv(a[2])))))"


def study(bench: Bench, folder: Path) -> Iterator[Element]:
    listed = json.loads((folder / "certified.json").read_text())
    problems = {name: problem for name, problem in listed.items() if problem["kind"] == "regression"}
    solvers: dict[str, Callable[[str, Path], Iterable[float]]] = {"betahat": _betahat}
    if bench.has_r("lm"):
        solvers["lm"] = partial(_lm, str(bench.rscript))
    if bench.has("statsmodels", "statsmodels"):
        solvers["statsmodels"] = _statsmodels
    if bench.has("scikit-learn", "sklearn") and bench.has("scikit-learn", "patsy"):
        solvers["scikit-learn"] = _scikit_learn

    columns = [Column("Data set", [*problems, "Mean"])]
    for solver, solve in solvers.items():
        reached = [
            min(map(digits, solve(problem["formula"], folder / f"{name}.csv"), problem["certified"]["coef"]))
            for name, problem in problems.items()
        ]
        columns.append(Column(solver, [*reached, np.mean(reached)], numbers.decimals(1)))
    yield Heading("Correct digits in the worst coefficient, on NIST's certified regressions")
    yield Table(columns, gap=2)


def _betahat(formula: str, path: Path) -> Iterable[float]:
    return list(bh.lm(formula, path).coef.values())


def _lm(rscript: str, formula: str, path: Path) -> Iterable[float]:
    return map(float, output_of([rscript, "-e", _LM, formula, str(path)]).replace("NA", "nan").split())


def _matrices(formula: str, path: Path) -> Any:
    from patsy import dmatrices

    data = pd.read_csv(path, dtype=float, float_precision="round_trip")
    return map(np.asarray, dmatrices(formula.replace("^", "**"), data))


def _statsmodels(formula: str, path: Path) -> Iterable[float]:
    from statsmodels.api import OLS

    with warnings.catch_warnings(action="ignore"):
        return list(OLS(*_matrices(formula, path)).fit().params)


def _scikit_learn(formula: str, path: Path) -> Iterable[float]:
    from sklearn.linear_model import LinearRegression

    y, x = _matrices(formula, path)
    intercept = bool((x[:, 0] == 1).all())
    fit = LinearRegression(fit_intercept=intercept).fit(x[:, int(intercept) :], y.ravel())
    return [fit.intercept_, *fit.coef_] if intercept else list(fit.coef_)
