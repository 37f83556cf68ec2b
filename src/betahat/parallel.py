"""One pool of threads, whose results come back in a fixed order.

Threaded BLAS collapses on small blocks when another process holds a core. So BLAS gets one thread, and
the work is split over this pool instead.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from betahat.arrays import Floats
from betahat.errors import BetahatError

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8  # past this, memory bandwidth and the interpreter lock leave nothing to gain
_PREFIX = "betahat-pool"
_MOST_SCRATCH = 9 << 17  # 9 MB, of which only what is used takes memory
_own = threading.local()


def thread_count() -> int:
    """`BETAHAT_THREADS`, or else the cores this process may use."""
    if asked := os.environ.get("BETAHAT_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise BetahatError(f"BETAHAT_THREADS must be a whole number from 1 up, not {asked!r}.")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, _PREFIX, _limit_own_blas)


def _limit_own_blas() -> None:
    """A BLAS that is built on OpenMP keeps a limit for each thread."""
    _blas().select(threading_layer="openmp").limit(limits=1)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is process-wide, so the first thread in sets it and the last one out lifts it.

    threadpoolctl obeys only the thread that last set a limit, until that thread gives up control.
    """

    lock = threading.RLock()
    holders = 0
    limiter: Any = None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    with _BlasLimit.lock:
        if not _BlasLimit.holders:
            _BlasLimit.limiter = _blas().limit(limits=1)
            OpenBLASController.clear_controlling_thread()
        _BlasLimit.holders += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.holders -= 1
            if not _BlasLimit.holders:
                _BlasLimit.limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


def scratch(size: int) -> Floats:
    """Memory that is this thread's until it asks again. Fresh pages would cost more than filling them."""
    if size > _MOST_SCRATCH:
        return np.empty(size)
    if not hasattr(_own, "buffer"):
        _own.buffer = np.empty(_MOST_SCRATCH)
    buffer: Floats = _own.buffer
    return buffer[:size]


def ordered_map(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on the pool. It draws only a few items ahead, so memory stays flat over any number."""
    items = iter(items)
    first = list(islice(items, 2))
    threads = thread_count()
    with single_threaded_blas():
        # A worker that waited on its own pool could wait for ever.
        if len(first) < 2 or threads == 1 or threading.current_thread().name.startswith(_PREFIX):
            yield from map(work, chain(first, items))
            return
        pool = _pool(threads, os.getpid())
        pending = deque[Future[R]](pool.submit(work, first.pop(0)) for _ in range(2))
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > threads + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()
