"""Stepwise search, best subsets and cross-validation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample

# leaps is given a matrix, which it likes best, and is not asked for the chosen model's summary.
_MATRIX = "library(leaps); x <- as.matrix(d[-1]); y <- d$y"


def sparse(rows: int, numbers: int, real: int, equal: bool = False, correlation: float = 0.3) -> pl.DataFrame:
    """Only `real` of the predictors, scattered among the rest, affect the response."""
    random = np.random.default_rng(1)
    frame = sample(rows, numbers, correlation=correlation)
    coefficients = random.permutation(np.arange(numbers) < real) * (equal or random.uniform(0.5, 2, numbers))
    return frame.with_columns(y=frame.drop("y").to_numpy() @ coefficients + random.standard_normal(rows))


def _ours(bench: Bench, frame: pl.DataFrame, call: Callable[[Any], Any], answer: Any) -> Iterator[Timing]:
    yield bench.time("betahat", partial(call, frame), answer)
    yield bench.time("betahat (pandas)", partial(call, as_pandas(frame)), answer)


def _step(bench: Bench, rows: int, numbers: int, real: int, direction: str = "backward") -> Iterator[Timing]:
    frame = sparse(bench.rows(rows), numbers, real)
    yield from _ours(
        bench,
        frame,
        lambda data: bh.step("y ~ .", data, direction, "bic").fit,
        lambda fit: {"rss": fit.rss, "size": fit.df_model},
    )
    if bench.has_r("leaps", "leaps"):
        code = f"summary(regsubsets(x, y, nvmax = ncol(x), method = '{direction}'))"
        answer = "c(rss = result$rss[which.min(result$bic)], size = which.min(result$bic))"
        yield bench.time_r("leaps", frame, code, answer, _MATRIX)


def _subsets(
    bench: Bench, frame: Callable[[], pl.DataFrame], max_size: int | None = None
) -> Iterator[Timing]:
    data = frame()
    yield from _ours(
        bench,
        data,
        lambda data: bh.subsets("y ~ .", data, max_size).table,
        lambda table: dict(zip(map(str, table["size"]), table["rss"], strict=True)),
    )
    if bench.has_r("leaps", "leaps"):
        code = f"summary(regsubsets(x, y, nvmax = {max_size or 'ncol(x)'}, really.big = TRUE))"
        yield bench.time_r("leaps", data, code, "setNames(result$rss, seq_along(result$rss))", _MATRIX)


def _cv(bench: Bench, rows: int, numbers: int, folds: int | None) -> Iterator[Timing]:
    """Every contender gets the same folds. None stands for leave-one-out."""
    frame = sample(bench.rows(rows), numbers)
    x, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    fold = np.random.default_rng(1).permutation(len(y)) % (folds or 1)
    frame = frame.with_columns(fold=fold)

    def answer(mse: float) -> Answer:
        return {"mse": mse}

    chosen = "fold" if folds else "loo"
    yield from _ours(bench, frame, lambda data: bh.cv(bh.lm("y ~ . - fold", data), chosen).mse, answer)
    if folds and bench.has("scikit-learn", "sklearn"):
        from sklearn.linear_model import LinearRegression
        from sklearn.model_selection import PredefinedSplit, cross_val_predict

        predict = partial(cross_val_predict, LinearRegression(), x, y, cv=PredefinedSplit(fold))
        yield bench.time("scikit-learn", lambda: np.square(y - predict()).mean(), answer)
    if bench.has_r("lm"):
        setup = "x <- cbind(1, as.matrix(d[grep('^x', names(d))])); y <- d$y"
        code = "m <- lm.fit(x, y); mean((m$residuals / (1 - hat(m$qr)))^2)"
        if folds:
            code = (
                "e <- y; for (k in unique(d$fold)) { out <- d$fold == k; "
                "e[out] <- y[out] - x[out, ] %*% .lm.fit(x[!out, ], y[!out])$coefficients }; mean(e^2)"
            )
        yield bench.time_r("lm.fit", frame, code, "c(mse = result)", setup)


def _variant(
    name: str, about: str, goal: float, run: Callable[..., Iterator[Timing]], **options: Any
) -> Workload:
    return Workload(name, about, goal, partial(run, **options), variant=True)


WORKLOADS = [
    Workload("step", "10k × 40, 15 of them real", 4, partial(_step, rows=10_000, numbers=40, real=15)),
    Workload(
        "subsets", "1,000 × 38, 8 of them real", 80, partial(_subsets, frame=lambda: sparse(1000, 38, 8))
    ),
    _variant("step-tall", "100k × 40", 3, _step, rows=100_000, numbers=40, real=15),
    _variant("step-short", "1,000 × 40", 3, _step, rows=1000, numbers=40, real=15),
    _variant(
        "step-wide", "forward, 10k × 200", 3, _step, rows=10_000, numbers=200, real=30, direction="forward"
    ),
    _variant(
        "subsets-equal", "26 equal coefficients", 20, _subsets, frame=lambda: sparse(1000, 26, 26, True)
    ),
    _variant("subsets-noise", "36 terms, none real", 20, _subsets, frame=lambda: sparse(1000, 36, 0)),
    _variant(
        "subsets-close",
        "34 terms, correlation 0.9",
        20,
        _subsets,
        frame=lambda: sparse(100, 34, 8, False, 0.9),
    ),
    _variant(
        "subsets-few", "up to 5 of 80 terms", 20, _subsets, frame=lambda: sparse(1000, 80, 8), max_size=5
    ),
    _variant(
        "subsets-many",
        "up to 6 of 60 terms, 30 real",
        2,
        _subsets,
        frame=lambda: sparse(300, 60, 30),
        max_size=6,
    ),
    _variant("cv", "10 folds of 200k × 20", 2, _cv, rows=200_000, numbers=20, folds=10),
    _variant("cv-small", "10 folds of 400 × 5", 2, _cv, rows=400, numbers=5, folds=10),
    _variant("cv-loo", "leave-one-out, 200k × 20", 2, _cv, rows=200_000, numbers=20, folds=None),
]
