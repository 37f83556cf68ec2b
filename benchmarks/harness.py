"""Timing one contender: a Python call, some R code or a whole process."""

import importlib.util
import json
import subprocess
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import polars as pl

T = TypeVar("T")

Answer: TypeAlias = Mapping[str, float]
"""Named numbers. Two contenders are compared on the names that both give."""


@dataclass(frozen=True)
class Timing:
    contender: str
    """Ours are "betahat" and "betahat (pandas)"."""
    seconds: float
    answer: Answer
    rival: bool = True
    """False for a peer that is reported, but that the goal is not set against."""


@dataclass(frozen=True)
class Workload:
    name: str
    about: str
    goal: float
    """How many times faster than the fastest peer betahat should be."""
    run: Callable[["Bench"], Iterator[Timing]]
    variant: bool = False
    digits: float = 5
    """How many digits of a peer's answer must be betahat's, for its time to count."""


@dataclass
class Bench:
    scratch: Path
    rscript: str | None
    skip: Collection[str]
    seconds: float
    scale: float
    absent: dict[str, str] = field(default_factory=dict)
    """The peers that were left out, and why."""

    def rows(self, count: int) -> int:
        return max(min(count, 1000), round(count * self.scale))

    def has(self, peer: str, module: str) -> bool:
        """Whether to run a peer that needs this Python module."""
        return self._admit(peer, importlib.util.find_spec(module) is not None, module)

    def has_r(self, peer: str, *packages: str) -> bool:
        if self.rscript is None:
            return self._admit(peer, False, "R")
        packages += ("jsonlite",)
        check = "".join(f"stopifnot(nzchar(system.file(package = '{name}')));" for name in packages)
        found = subprocess.run([self.rscript, "-e", check], capture_output=True).returncode == 0
        return self._admit(peer, found, " or ".join(packages))

    def _admit(self, peer: str, installed: bool, need: str) -> bool:
        if peer in self.skip or not installed:
            self.absent[peer] = "as asked" if peer in self.skip else f"{need} was not found"
        return peer not in self.absent

    def time(self, contender: str, call: Callable[[], T], answer: Callable[[T], Answer]) -> Timing:
        """The least time of `call`, repeated. `answer` reads its result, off the clock."""
        times: list[float] = []
        spent = 0.0
        while len(times) < 2 or spent < self.seconds or (len(times) < 5 and spent < 5 * self.seconds):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
            spent += times[-1]
        return Timing(contender, min(times), answer(result))

    def time_process(self, contender: str, command: Sequence[str], answer: Callable[[str], Answer]) -> Timing:
        return self.time(contender, lambda: output_of(command), answer)

    def time_r(self, contender: str, frame: pl.DataFrame, code: str, answer: str, setup: str = "") -> Timing:
        """Like `time`, in R. `code` sees the frame as `d`; `answer` makes a named vector of its `result`."""
        job = {"setup": setup, "code": code, "answer": answer, "seconds": self.seconds}
        job["columns"] = [self._export(column, at) for at, column in enumerate(frame)]
        (self.scratch / "job.json").write_text(json.dumps(job))
        script = Path(__file__).with_name("timer.R")
        timed = json.loads(output_of([str(self.rscript), str(script), str(self.scratch / "job.json")]))
        numbers = {name: float(value) for name, value in timed["answer"].items() if value != "NA"}
        return Timing(contender, timed["seconds"], numbers)

    def _export(self, column: pl.Series, at: int) -> dict[str, Any]:
        path = self.scratch / f"column-{at}"
        described = {"name": column.name, "path": str(path), "size": len(column), "kind": "number"}
        if column.dtype == pl.String:
            described["kind"], column = "text", column.cast(pl.Enum(column.drop_nulls().unique().sort()))
        elif isinstance(column.dtype, pl.Enum):
            described["kind"] = "factor"
        if isinstance(column.dtype, pl.Enum):
            described["levels"], column = list(column.dtype.categories), column.to_physical()
        column.cast(pl.Float64).to_numpy().tofile(path)
        return described


def output_of(command: Sequence[str]) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
