"""Penalised fits with their cross-validation, and the estimator for scikit-learn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample
from benchmarks.selection import sparse

_MATRIX = "x <- as.matrix(d[grep('^x', names(d))]); y <- d$y"
_FORMULA = "y ~ . - fold"


def _folded(rows: int, numbers: int) -> pl.DataFrame:
    """Every contender gets the same ten folds."""
    frame = sparse(rows, numbers, min(max(numbers // 4, 8), 25))
    return frame.with_columns(fold=np.random.default_rng(1).permutation(rows) % 10 + 1)


def _ours(bench: Bench, frame: pl.DataFrame, method: Any, answer: Any) -> Iterator[Timing]:
    for name, data in (("betahat", frame), ("betahat (pandas)", as_pandas(frame))):
        yield bench.time(name, partial(method, _FORMULA, data, folds="fold"), answer)


def _shrinkage(bench: Bench, rows: int, numbers: int, l1_ratio: float = 1) -> Iterator[Timing]:
    """The peers stop when they have converged, and scikit-learn scales the columns only once, off the clock.
    So their least errors agree with the exact one to a few digits."""
    frame = _folded(bench.rows(rows), numbers)
    method = partial(bh.lasso, l1_ratio=l1_ratio) if l1_ratio else bh.ridge
    yield from _ours(bench, frame, method, lambda fit: {"cv_mse": fit.cv_mse})
    if bench.has("scikit-learn", "sklearn"):
        from sklearn.linear_model import ElasticNetCV, LassoCV, RidgeCV
        from sklearn.model_selection import PredefinedSplit

        x, y = frame.drop("y", "fold").to_numpy(), frame["y"].to_numpy()
        x, spread, folds = (x - x.mean(axis=0)) / x.std(axis=0), y.std(), PredefinedSplit(frame["fold"])
        # On a response of unit variance, its objective is glmnet's.
        penalties = method(_FORMULA, frame, folds="fold").table["penalty"].to_numpy() / spread

        def least(fit: Any) -> Answer:
            return {
                "cv_mse": spread**2 * (fit.mse_path_.mean(axis=1).min() if l1_ratio else -fit.best_score_)
            }

        if not l1_ratio:  # leaving out one row at a time is much its quickest way
            peer = RidgeCV(penalties * len(y))
        elif l1_ratio == 1:
            peer = LassoCV(alphas=penalties, cv=folds)
        else:
            peer = ElasticNetCV(alphas=penalties, l1_ratio=l1_ratio, cv=folds)
        yield bench.time("scikit-learn", partial(peer.fit, x, y / spread), least)
    if bench.has_r("glmnet", "glmnet"):
        code = f"glmnet::cv.glmnet(x, y, alpha = {l1_ratio}, foldid = d$fold)"
        yield bench.time_r("glmnet", frame, code, "c(cv_mse = min(result$cvm))", _MATRIX)


def _components(bench: Bench, name: str, in_r: str) -> Iterator[Timing]:
    frame = _folded(bench.rows(5000), 100)
    yield from _ours(bench, frame, getattr(bh, name), lambda fit: {"cv_mse": fit.table["cv_mse"][5]})
    if bench.has_r("pls", "pls"):
        folds = "split(seq_along(y), d$fold)"
        code = f"pls::{in_r}(y ~ x, scale = TRUE, validation = 'CV', segments = {folds})"
        yield bench.time_r("pls", frame, code, "c(cv_mse = result$validation$PRESS[5] / length(y))", _MATRIX)


def _estimator(bench: Bench) -> Iterator[Timing]:
    from sklearn.linear_model import LinearRegression

    from betahat.sklearn import LinearRegressor

    def answer(fit: Any) -> Answer:
        return {str(at): value for at, value in enumerate(fit.coef_)}

    frame = sample(bench.rows(1_000_000), 20)
    x, y = frame.drop("y").to_numpy(order="c"), frame["y"].to_numpy()
    yield bench.time("betahat", partial(LinearRegressor().fit, x, y), answer)
    yield bench.time(
        "betahat (pandas)", partial(LinearRegressor().fit, as_pandas(frame.drop("y")), y), answer
    )
    if bench.has("scikit-learn", "sklearn"):
        yield bench.time("scikit-learn", partial(LinearRegression().fit, x, y), answer)


def _path(
    name: str, rows: int, numbers: int, goal: float, l1_ratio: float = 1, variant: bool = False
) -> Workload:
    about = f"{rows:,} × {numbers:,}, 100 penalties and 10 folds"
    run = partial(_shrinkage, rows=rows, numbers=numbers, l1_ratio=l1_ratio)
    # With more columns than rows, glmnet stops well short of the smallest penalties' answers.
    return Workload(name, about, goal, run, variant, digits=1.5 if rows > numbers else 0.5)


WORKLOADS = [
    _path("lasso-small", 263, 19, 2),
    _path("lasso", 5000, 100, 3),
    _path("lasso-tall", 100_000, 50, 10),
    _path("ridge", 5000, 100, 5, 0),
    Workload("estimator", "LinearRegressor on a 1M × 20 matrix", 5, _estimator),
    _path("lasso-wide", 200, 5000, 2, variant=True),
    _path("elastic-net", 5000, 100, 2, 0.5, variant=True),
    _path("elastic-net-small", 263, 19, 2, 0.5, variant=True),
    Workload("pcr", "5,000 × 100, 10 folds", 2, partial(_components, name="pcr", in_r="pcr"), variant=True),
    Workload("pls", "5,000 × 100, 10 folds", 2, partial(_components, name="pls", in_r="plsr"), variant=True),
]
