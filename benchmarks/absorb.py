"""Fixed effects absorbed from a panel of workers, years and firms."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.fits import FIXEST_SETUP, coefficients
from benchmarks.harness import Bench, Timing, Workload
from benchmarks.samples import as_pandas

_YEARS, _WORKERS_PER_FIRM = 10, 23


def panel(rows: int, near: bool = False) -> pl.DataFrame:
    """Firms are drawn at random or, if `near`, 3% of the workers move each year to one of the next few."""
    random, workers = np.random.default_rng(0), rows // _YEARS
    firms = workers // _WORKERS_PER_FIRM
    firm = random.integers(firms, size=(workers, _YEARS))
    if near:
        moves = (random.random(firm.shape) < 0.03) * random.choice([-3, -2, -1, 1, 2, 3], firm.shape)
        firm = (firm[:, :1] + moves.cumsum(axis=1)) % firms
    worker, year = np.indices(firm.shape)
    keys = {"worker": worker.ravel(), "year": year.ravel() + 2010, "firm": firm.ravel()}

    def column() -> Any:
        effects = sum(random.standard_normal(key.max() + 1)[key] for key in keys.values())
        return effects / 2 + random.standard_normal(firm.size)

    x = {f"x{j}": column() for j in range(3)}
    return pl.DataFrame({"y": x["x0"] - 2 * x["x1"] + x["x2"] / 2 + column(), **x, **keys})


def _absorb(
    bench: Bench, factors: str, near: bool = False, cluster: str = "", rows: int = 1_000_000, shape: str = ""
) -> Iterator[Timing]:
    frame, formula = panel(bench.rows(rows), near), f"y ~ x0 + x1 + x2 | {factors}"
    weights = "w" if shape == "weights" else None
    if shape == "weights":
        frame = frame.with_columns(w=np.random.default_rng(1).uniform(0.5, 2, len(frame)))
    elif shape == "text":
        frame = frame.with_columns(worker="person " + pl.col("worker").cast(pl.String))
    elif shape == "shuffled":
        frame = frame.sample(fraction=1, shuffle=True, seed=1)
    pandas = as_pandas(frame)

    def ours(data: Any) -> Any:
        return bh.lm(formula, data, weights=weights, cluster=cluster.split(" + ") if cluster else None).tidy()

    for name, data in [("betahat", frame), ("betahat (pandas)", pandas)]:
        yield bench.time(
            name, partial(ours, data), lambda t: coefficients(t["term"], t["estimate"], t["std_error"])
        )
    if bench.has_r("fixest", "fixest"):
        options = (
            f"vcov = {f'~{cluster}' if cluster else repr('iid')}, weights = {'~w' if weights else 'NULL'}"
        )
        code = f"coeftable(feols({formula}, d, {options}))"
        yield bench.time_r("fixest", frame, code, "coefficients_of(result)", FIXEST_SETUP)
    if bench.has("pyfixest", "pyfixest"):
        import pyfixest

        def theirs(**options: Any) -> Any:
            vcov = {"CRV1": cluster.replace(" ", "")} if cluster else "iid"
            with warnings.catch_warnings(action="ignore"):
                return pyfixest.feols(
                    formula, pandas, vcov, weights=weights, copy_data=False, store_data=False, **options
                ).tidy()

        solvers = {"pyfixest (LSMR)": {"demeaner": pyfixest.LsmrDemeaner()}}
        for name, options in (solvers if near else {"pyfixest": {}} | solvers).items():
            yield bench.time(
                name,
                partial(theirs, **options),
                lambda t: coefficients(t.index, t["Estimate"], t["Std. Error"]),
            )


_TWO, _THREE = "worker + year", "worker + year + firm"
_GOALS: list[tuple[str, str, float, dict[str, Any]]] = [
    ("one", "1M × 3, 100,000 workers", 4, {"factors": "worker"}),
    ("two", "and 10 years", 3, {"factors": _TWO}),
    ("three", "and 4,347 firms, at random", 2, {"factors": _THREE}),
    ("hard", "3% move each year, to a near firm", 3, {"factors": _THREE, "near": True}),
]
_VARIANTS: list[tuple[str, str, dict[str, Any]]] = [
    ("two-way", "clustered by worker and year", {"cluster": _TWO}),
    ("shuffled", "in no order", {"shape": "shuffled"}),
    ("text", "with text keys", {"shape": "text"}),
    ("weights", "with weights", {"shape": "weights"}),
    ("small", "of 5,000 rows", {"rows": 5000}),
]
WORKLOADS = [
    *(Workload(f"absorb-{name}", about, goal, partial(_absorb, **how)) for name, about, goal, how in _GOALS),
    *(
        Workload(f"absorb-{name}-cl", "clustered by worker", goal, partial(_absorb, cluster="worker", **how))
        for name, _, goal, how in _GOALS
    ),
    *(
        Workload(
            f"absorb-{name}", f"absorb-two, {about}", 2, partial(_absorb, factors=_TWO, **how), variant=True
        )
        for name, about, how in _VARIANTS
    ),
]
