"""One fit for each group of rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample


def _groups(
    bench: Bench, width: int = 3, each: int = 100, text: bool = False, ordered: bool = False, **options: str
) -> Iterator[Timing]:
    """`each` is the rows of a group. The peer's errors are always classical."""
    rows, random = bench.rows(500_000), np.random.default_rng(1)
    keys = pl.Series("g", random.integers(max(2, rows // each), size=rows))
    frame = sample(rows, width).with_columns(g="group " + keys.cast(pl.String) if text else keys)
    if "weights" in options:
        frame = frame.with_columns(w=random.uniform(0.5, 2, rows))
    if "cluster" in options:
        frame = frame.with_columns(c=random.integers(20, size=rows))
    frame = frame.sort("g") if ordered else frame
    names = [f"x{j}" for j in range(width)]

    def ours(data: Any) -> Any:
        return bh.lm_by(f"y ~ {' + '.join(names)}", data, by="g", **options).tidy()

    def answer(term: str, estimate: str, error: str, table: Any) -> Answer:
        labels = [f"{g} {name}" for g, name in zip(table["g"], table[term], strict=True)]
        found = dict(zip(labels, table[estimate], strict=True))
        if options.keys().isdisjoint({"vcov", "cluster"}):
            found |= {f"se {label}": se for label, se in zip(labels, table[error], strict=True)}
        return found

    for name, data in [("betahat", frame), ("betahat (pandas)", as_pandas(frame))]:
        yield bench.time(name, partial(ours, data), partial(answer, "term", "estimate", "std_error"))
    if bench.has("polars-ds", "polars_ds"):
        import polars_ds

        report = polars_ds.lin_reg_report(*names, target="y", add_bias=True)
        if "weights" in options:  # its own weighted report does not run on polars 2
            root = pl.col("w").sqrt()
            report = polars_ds.lin_reg_report(
                root, *(pl.col(n) * root for n in names), target=pl.col("y") * root
            )
        yield bench.time(
            "polars-ds",
            lambda: frame.group_by("g").agg(report.alias("report")).explode("report").unnest("report"),
            partial(answer, "features", "beta", "std_err"),
        )


def _variant(name: str, about: str, goal: float, **shape: Any) -> Workload:
    return Workload(f"groups-{name}", f"groups, {about}", goal, partial(_groups, **shape), variant=True)


WORKLOADS = [
    Workload("groups", "500k × 3, 5,000 groups", 10, _groups),
    Workload("groups-robust", "groups, with HC1", 4, partial(_groups, vcov="HC1")),
    Workload("groups-wide", "500k × 20, 200 groups", 2, partial(_groups, width=20, each=2500)),
    _variant("text", "with text keys", 4, text=True),
    _variant("sorted", "sorted by key", 4, ordered=True),
    _variant("weights", "with weights", 4, weights="w"),
    _variant("ten", "but only ten", 2, each=50_000),
    _variant("hc3", "with HC3", 2, vcov="HC3"),
    _variant("hac", "with Newey-West errors", 2, vcov="HAC"),
    _variant("cluster", "each in 20 clusters", 2, cluster="c"),
]
