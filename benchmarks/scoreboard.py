"""Timings judged against each other, and printed with the versions and hardware behind them."""

import math
import platform
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from benchmarks.harness import Answer, Bench, Timing, Workload, output_of
from betahat.parallel import thread_count
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Result, Table, numbers

_PACKAGES = ("betahat", "numpy", "scipy", "polars", "pandas", "polars-ds", "statsmodels", "scikit-learn")
_R_VERSIONS = (
    "p <- intersect(c('fixest', 'data.table', 'leaps'), .packages(TRUE)); "
    "cat(paste('R', getRversion()), paste(p, sapply(p, packageDescription, fields = 'Version')), sep = ', ')"
)


def digits(got: float, wanted: float) -> float:
    """The log relative error, from 0 to 15."""
    error = abs(got - wanted) / (abs(wanted) or 1)
    return max(0.0, -math.log10(max(error, 1e-15))) if math.isfinite(error) else 0.0


def agreement(answer: Answer, ours: Answer) -> float:
    """The fewest digits in common, over the numbers that both name and betahat defines."""
    shared = [name for name in answer if name in ours and not math.isnan(ours[name])]
    return min((digits(answer[name], ours[name]) for name in shared), default=0.0)


@dataclass(frozen=True)
class Score:
    workload: Workload
    ours: dict[str, Timing]
    peers: list[Timing]

    def digits(self, peer: Timing) -> float:
        return min(agreement(peer.answer, timing.answer) for timing in self.ours.values())

    @property
    def disputed(self) -> bool:
        return bool(self.peers) and all(self.digits(peer) < self.workload.digits for peer in self.peers)

    def row(self) -> dict[str, str]:
        rivals = [peer for peer in self.peers if peer.rival and self.digits(peer) >= self.workload.digits]
        fastest = min(rivals, key=lambda peer: peer.seconds, default=None)
        ratios = {name: fastest.seconds / own.seconds for name, own in self.ours.items()} if fastest else {}
        met = "" if not ratios else "met" if min(ratios.values()) >= self.workload.goal else "MISSED"
        row = {"Workload": self.workload.name, "Fastest peer": fastest.contender if fastest else "none"}
        row["Peer ms"] = _milliseconds(fastest)
        for name, kind in [("betahat", "polars"), ("betahat (pandas)", "pandas")]:
            row[f"{kind} ms"] = _milliseconds(self.ours.get(name))
            row[f"{kind} ratio"] = f"{ratios[name]:.2f}x" if name in ratios else ""
        return row | {"Goal": f"{self.workload.goal:g}x", "": "DISPUTED" if self.disputed else met}

    def detail(self) -> str:
        def describe(peer: Timing) -> str:
            same = self.digits(peer)
            verdict = f"{same:.0f} digits" if same >= self.workload.digits else "differs"
            return f"{peer.contender} {_milliseconds(peer)} ({verdict})"

        return ", ".join(map(describe, sorted(self.peers, key=lambda peer: peer.seconds)))


def score(workload: Workload, bench: Bench) -> Score:
    timings = []
    for timing in workload.run(bench):
        print(f"{workload.name}: {timing.contender} {_milliseconds(timing)} ms", file=sys.stderr)
        timings.append(timing)
    ours = {timing.contender: timing for timing in timings if timing.contender.startswith("betahat")}
    return Score(workload, ours, [timing for timing in timings if timing.contender not in ours])


@dataclass(frozen=True)
class Scoreboard(Result):
    bench: Bench
    scores: Sequence[Score]
    studies: Sequence[Element]

    def blocks(self) -> Iterator[Element]:
        if rows := [score.row() for score in self.scores]:
            yield Heading(
                "Speed: the fastest peer's time over betahat's, for polars or file input, and pandas"
            )
            words = ("Workload", "Fastest peer", "")
            yield Table([Column(k, [row[k] for row in rows], numeric=k not in words) for k in rows[0]], gap=2)
            details = [
                Column("Workload", [score.workload.name for score in self.scores]),
                Column("Shape", [score.workload.about for score in self.scores]),
                Column("Peers' ms, and agreement with betahat", [score.detail() for score in self.scores]),
            ]
            yield Table(details, gap=2)
        yield from self.studies
        yield Paragraph(*_setting(self.bench))
        notes = [f"{peer} was skipped: {reason}." for peer, reason in self.bench.absent.items()]
        yield Notes(notes + [f"Rows were scaled by {self.bench.scale:g}."] * (self.bench.scale != 1))


def _milliseconds(timing: Timing | None) -> str:
    return "" if timing is None else numbers.number(timing.seconds * 1000, 3)


def _setting(bench: Bench) -> Iterator[str]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    processor = next((line.partition(": ")[2] for line in lines if "model name" in line), platform.machine())
    memory = psutil.virtual_memory().total / 2**30
    yield f"Hardware: {processor}, {thread_count()} threads, {memory:.0f} GiB, {platform.system()}"
    blas = {
        f"{i['internal_api']} {i['version']} ({i.get('architecture')})"
        for i in threadpool_info()
        if i["user_api"] == "blas"
    }
    yield f"BLAS: {', '.join(sorted(blas))}"
    found = [f"{name} {d.version}" for name in _PACKAGES for d in metadata.distributions(name=name)]
    yield ", ".join([f"Python {platform.python_version()}", *dict.fromkeys(found)])
    if bench.rscript:
        yield output_of([bench.rscript, "-e", _R_VERSIONS])
