"""One pool of threads, whose results come back in a fixed order.

Threaded BLAS collapses on small blocks when another process holds a core. So BLAS gets one thread, and
the work is split over this pool instead.
"""

import mmap
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache, partial, wraps
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from betahat.arrays import Floats
from betahat.errors import BetahatError

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8  # past this, memory bandwidth and the interpreter lock leave nothing to gain
_BUFFER = 2048  # NumPy copies rows through its buffer if several fit in it, which takes five times as long
_MOST_SCRATCH = 9 << 17  # numbers: 9 MB


def thread_count() -> int:
    """`BETAHAT_THREADS`, or else the cores that this process may use."""
    if asked := os.environ.get("BETAHAT_THREADS"):
        if not asked.isdecimal() or int(asked) < 1:
            raise BetahatError(f"BETAHAT_THREADS must be a whole number from 1 up, not {asked!r}.")
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, cpu_quota() or _MOST_THREADS, _MOST_THREADS)


@cache
def cpu_quota(root: str = "/") -> int | None:
    """The cores' worth of time that Linux allows this control group, or any above it, rounded up."""
    mount, quotas = Path(root, "sys/fs/cgroup"), []
    for line in _text(Path(root, "proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)  # version 1, or 2
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            words = " ".join(_text(mount / controllers / folder / file) for file in files).split()
            if len(words) == 2 and all(map(str.isdecimal, words)):  # no limit is "max", or -1
                quotas.append(-(-int(words[0]) // int(words[1])))
    return min(quotas, default=None)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(threads, "betahat-pool")


@cache
def _blas() -> tuple[list[Any], list[Any]]:
    """The BLAS libraries that keep one limit for the process, and those that keep one for each thread."""
    import scipy.linalg  # noqa: F401  (it brings its own BLAS, which must be loaded to be found)

    found = ThreadpoolController().select(user_api="blas")
    each = [*found.select(internal_api="mkl").lib_controllers]
    each += found.select(internal_api="openblas").select(threading_layer="openmp").lib_controllers
    return [library for library in found.lib_controllers if library not in each], each


def _limit(libraries: list[Any]) -> list[tuple[Any, int]]:
    """Give each library one thread, and return the counts to put back."""
    counts = [(library, count) for library in libraries if (count := library.get_num_threads()) != 1]
    _set_threads([(library, 1) for library, _ in counts])
    return counts


def _set_threads(counts: list[tuple[Any, int]]) -> None:
    for library, count in counts:
        library.set_num_threads(count)
    if counts:  # threadpoolctl obeys only the thread that last set a limit, until it gives up control
        OpenBLASController.clear_controlling_thread()


class _ProcessLimit:
    """The first thread in sets the limit, and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.holders = 0
        self.counts: list[tuple[Any, int]] = []

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                self.counts = _limit(_blas()[0])
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                _set_threads(self.counts)

    def after_fork(self) -> None:
        """Only the thread that forked lives on in the child."""
        held, self.lock, self.holders = self.holders, threading.RLock(), int(_thread.limited)
        if held and not self.holders:
            _set_threads(self.counts)


class _ThreadState(threading.local):
    limited = False
    buffer: Floats | None = None


_process, _thread = _ProcessLimit(), _ThreadState()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.after_fork)


class numerics:
    """`with numerics():` or `@numerics()`: BLAS on one thread, and NumPy's floating-point warnings off.

    It nests, for the price of an `np.errstate`. Never hold it across a `yield`.
    """

    __slots__ = ("_counts", "_quiet")

    def __enter__(self) -> None:
        self._counts = None
        if not _thread.limited:
            _process.acquire()
            self._counts, _thread.limited = _limit(_blas()[1]), True
        self._quiet = np.errstate(all="ignore")
        self._quiet.__enter__()
        if self._counts is not None:
            np.setbufsize(_BUFFER)  # until the errstate ends

    def __exit__(self, *_: object) -> None:
        self._quiet.__exit__(None, None, None)
        if self._counts is not None:
            _thread.limited = False
            _set_threads(self._counts)
            _process.release()

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def within(*args: P.args, **keywords: P.kwargs) -> R:
            with numerics():
                return function(*args, **keywords)

        return within


def scratch(size: int) -> Floats:
    """Memory that is this thread's until it asks again. Fresh pages would cost more than filling them."""
    if size > _MOST_SCRATCH:
        return np.empty(size)
    if _thread.buffer is None:
        # NumPy would ask for huge pages, which take memory whether or not they are used.
        _thread.buffer = np.frombuffer(mmap.mmap(-1, 8 * _MOST_SCRATCH, access=mmap.ACCESS_COPY))
    return _thread.buffer[:size]


def ordered_map(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` on several threads, with each call under `numerics`. It draws only a few items ahead.

    The caller's thread is one of them: waking a sleeping thread can take as long as a call.
    Work runs on behind a caller that is itself under `numerics`. Any other caller gets its results a few at
    a time, with nothing left running, so that its own BLAS is never limited.
    """
    items = iter(items)
    first = list(islice(items, 2))
    threads = thread_count() if len(first) == 2 else 1
    items = chain((first.pop(0) for _ in range(len(first))), items)
    if threads == 1:
        yield from map(partial(_run, work), items)
        return
    pool, pending = _pool(threads - 1, os.getpid()), deque[_Submitted[T, R]]()

    def submit() -> None:
        pending.extend(_Submitted(pool, work, item) for item in islice(items, 2 * threads - len(pending)))

    try:
        while True:
            if _thread.limited:
                submit()
                if pending and not pending[0].future.done() and any(call.take_over() for call in pending):
                    continue
            elif not pending:
                with numerics():
                    submit()
                    for call in pending:
                        call.take_over()
                    wait([call.future for call in pending])
            if not pending:
                return
            yield pending.popleft().future.result()
    finally:
        for call in pending:
            call.future.cancel()


class _Submitted(Generic[T, R]):
    def __init__(self, pool: ThreadPoolExecutor, work: Callable[[T], R], item: T) -> None:
        self._work, self._item = work, [item]  # which is let go of as soon as it has been used
        self.future: Future[R] = pool.submit(copy_context().run, self._result)

    def take_over(self) -> bool:
        """Make it in this thread, unless another has begun it. So no thread waits for a queue."""
        if not self.future.cancel():
            return False
        self.future = Future()
        try:
            self.future.set_result(self._result())
        except Exception as error:  # to be raised in its turn
            self.future.set_exception(error)
        return True

    def _result(self) -> R:
        return _run(self._work, self._item.pop())


def _run(work: Callable[[T], R], item: T) -> R:
    with numerics():
        return work(item)
