"""Time betahat beside its peers, check that the answers agree, and print the ratios.

To add a family of workloads, write a module with a list of `WORKLOADS` and name it below.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import click

from benchmarks import (
    absorb,
    diagnostics,
    effects,
    files,
    fits,
    groups,
    inference,
    memory,
    nist,
    penalized,
    prediction,
    processes,
    repeated,
    reports,
    selection,
    teaching,
    variants,
)
from benchmarks.harness import Bench
from benchmarks.scoreboard import Scoreboard, score

WORKLOADS = {
    w.name: w
    for family in (
        fits,
        inference,
        diagnostics,
        selection,
        penalized,
        processes,
        files,
        variants,
        prediction,
        repeated,
        groups,
        absorb,
        effects,
        reports,
        teaching,
    )
    for w in family.WORKLOADS
}
GROUPS = {
    "goals": [name for name, workload in WORKLOADS.items() if not workload.variant],
    "variants": [name for name, workload in WORKLOADS.items() if workload.variant],
    "all": [*WORKLOADS, "memory"],
}
_LISTING = "\b\n" + "\n".join(
    f"{name:<18}{about}"
    for name, about in [
        *((w.name, w.about) for w in WORKLOADS.values()),
        ("memory", "what a fit of 600k or 5M × 20 adds to its input"),
    ]
)


@click.command(epilog=_LISTING)
@click.argument("names", nargs=-1, metavar="[WORKLOAD]...", type=click.Choice([*GROUPS, *GROUPS["all"]]))
@click.option("--nist", "nist_folder", type=click.Path(exists=True, file_okay=False), help=nist.HELP)
@click.option("--rscript", default="Rscript", help="R's Rscript, if it is not on the PATH.")
@click.option("--skip", multiple=True, metavar="PEER", help="Leave out a peer, such as statsmodels.")
@click.option("--seconds", default=1.0, show_default=True, help="How long to repeat each contender.")
@click.option("--scale", default=1.0, show_default=True, help="Multiply the rows of the large workloads.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
def main(
    names: tuple[str, ...],
    nist_folder: str | None,
    rscript: str,
    skip: tuple[str, ...],
    seconds: float,
    scale: float,
    markdown: bool,
) -> None:
    """Time betahat beside its peers. WORKLOAD may also be goals (the default), variants or all.

    The exit status is 1 if a workload's answer is confirmed by none of the peers that ran.
    """
    names = names or (() if nist_folder else ("goals",))
    chosen = dict.fromkeys(name for group in names for name in GROUPS.get(group, [group]))
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), shutil.which(rscript), skip, seconds, scale)
        scores = [score(WORKLOADS[name], bench) for name in chosen if name in WORKLOADS]
        studies = [*memory.study(bench)] if "memory" in chosen else []
        studies += nist.study(bench, Path(nist_folder)) if nist_folder else []
        click.echo(Scoreboard(bench, scores, studies).render("markdown" if markdown else "text"))
    sys.exit(any(s.disputed for s in scores))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
