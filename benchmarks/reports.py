"""A report on many rows, against the same report on few."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import betahat as bh
from benchmarks.harness import Answer, Bench, Timing, Workload
from benchmarks.samples import as_pandas, sample


def _reported(data: Any) -> str:
    return bh.report(bh.lm("y ~ .", data)).html


def _answer(page: str) -> Answer:
    return {"pictures": page.count("<img"), "coefficients": len(re.findall('<th scope="row"', page))}


def _report(bench: Bench) -> Iterator[Timing]:
    few, many = sample(10_000, 10), sample(bench.rows(1_000_000), 10)
    for name, data in [("10,000 rows", few), ("betahat", many), ("betahat (pandas)", as_pandas(many))]:
        yield bench.time(name, partial(_reported, data), _answer)


# No peer writes a report. The goal is to take at most 3 times as long as on few rows: a third of the speed.
WORKLOADS = [Workload("report", "lm + report on 1M × 10, against 10,000 × 10", 0.334, _report)]
