"""A forked process inherits polars' pools without their threads, and would wait on them for ever."""

import os
import sys
import threading
from functools import cache

import polars as pl

from betahat.errors import BetahatError

_PATIENCE = 2.0  # seconds, for what takes a few thousandths
_IMPORTER = os.getpid()


def check_polars_runs() -> None:
    """Call it before any work that needs polars' threads. It costs nothing outside a forked process."""
    if _forked() and _trial(os.getpid()).is_alive():
        raise BetahatError(
            "This process was forked from one that had used polars, which cannot run after a fork. "
            'Start the workers with "spawn", as in multiprocessing.get_context("spawn").Pool().'
        )


def _forked() -> bool:
    if os.getpid() != _IMPORTER:
        return True
    # This module may have been imported only after the fork.
    processes = sys.modules.get("multiprocessing")
    return bool(processes and processes.parent_process() and processes.get_start_method(True) != "spawn")


@cache
def _trial(process: int) -> threading.Thread:
    """A thread that gave polars a little work, and is still waiting if polars is stuck."""
    thread = threading.Thread(target=_exercise, daemon=True)
    thread.start()
    thread.join(_PATIENCE)
    return thread


def _exercise() -> None:
    pl.read_csv(b"a\n1\n2\n").sort("a").select(pl.col("a") + 1)
