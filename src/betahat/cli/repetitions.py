"""What `simulate` and `bootstrap` share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from betahat.cli.options import Decorator, together
from betahat.tables import Column, Element, Notes, Result, Table

if TYPE_CHECKING:
    from betahat.resampling.result import Repetitions


def repetition_options(reps: int) -> Decorator:
    return together(
        click.option(
            "--reps", type=int, default=reps, show_default=True, metavar="COUNT", help="How many refits."
        ),
        click.option("--seed", type=int, help="Repeat a run. Without it a seed is drawn, and printed."),
        click.option("--draws", is_flag=True, help="Print every refit's estimates instead of their summary."),
    )


@dataclass(frozen=True)
class _Draws(Result):
    run: "Repetitions"

    def blocks(self) -> Iterator[Element]:
        columns = map(Column, self.run.terms, self.run.estimates.T)
        yield Table(list(columns), name="draws", nan="NA")
        yield Notes([f"The seed was {self.run.seed}."])


def draws_or_table(run: "Repetitions", draws: bool) -> Result:
    return _Draws(run) if draws else run
