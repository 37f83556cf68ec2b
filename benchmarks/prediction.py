"""`predict` from a model that is already fitted."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import betahat as bh
from benchmarks.fits import FIXEST_SETUP
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample

_FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 + g0"
_TRAINING = 10_000


def _answer(predictions: Any) -> Answer:
    values = np.asarray(predictions)
    return {"first": values[0], "last": values[-1], "mean": values.mean()}


def _predict(bench: Bench, rows: int) -> Iterator[Timing]:
    frame = sample(_TRAINING + bench.rows(rows), 5, levels=[10])
    training, new = frame[:_TRAINING], frame[_TRAINING:]
    for name, convert in [("betahat", lambda table: table), ("betahat (pandas)", as_pandas)]:
        yield bench.time(name, partial(bh.lm(_FORMULA, convert(training)).predict, convert(new)), _answer)
    if bench.has("statsmodels", "statsmodels"):
        from statsmodels.formula.api import ols

        fit = ols(_FORMULA, as_pandas(training)).fit()
        yield bench.time("statsmodels", partial(fit.predict, as_pandas(new)), _answer)

    split = f"training <- d[1:{_TRAINING}, ]; new <- d[-(1:{_TRAINING}), ]"
    answer = "c(first = result[[1]], last = result[[length(result)]], mean = mean(result))"
    if bench.has_r("lm"):
        yield bench.time_r("lm", frame, "predict(m, new)", answer, f"{split}; m <- lm({_FORMULA}, training)")
    if bench.has_r("fixest", "fixest"):
        setup = f"{FIXEST_SETUP}; {split}; m <- feols({_FORMULA.replace('+ g0', '| g0')}, training)"
        yield bench.time_r("fixest", frame, "predict(m, new)", answer, setup)


WORKLOADS = [
    Workload("predict-one", "one row: 5 numbers, a factor", 2, partial(_predict, rows=1), variant=True),
    Workload("predict-many", "2M such rows", 2, partial(_predict, rows=2_000_000), variant=True),
]
