"""Passes that run on a `dask.distributed` cluster.

A task holds all that it needs to run, so the scheduler can give it to another worker when one dies.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from betahat.data.source import Retyped
from betahat.errors import BetahatError
from betahat.parallel import numerics

T = TypeVar("T")

_AHEAD = 3  # tasks in flight for each thread of the cluster


def connect(address: str, timeout: float = 10) -> Any:
    """A client of the scheduler at `address`, such as `tcp://127.0.0.1:8786`. Use it in a `with` block."""
    try:
        from distributed import Client
    except ImportError:
        raise BetahatError("A cluster needs Dask. Install betahat with its `dask` extra.") from None
    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BetahatError(
            f"No scheduler answers at {address!r} ({error}). Give the one that `dask scheduler` prints."
        ) from None


def check_client(client: Any) -> None:
    if not hasattr(client, "nthreads"):
        raise BetahatError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")
    if client.status != "running":
        raise BetahatError("The Dask client has been closed. Connect again, or leave out `client`.")
    if not client.nthreads():
        raise BetahatError("The Dask cluster has no workers. Start some with `dask worker ADDRESS`.")


def as_delayed(task: Callable[[], T]) -> Any:
    """Dask looks inside the task, a dataclass, and fills in any partition of a DataFrame that it finds."""
    from dask import delayed

    return delayed(_call, pure=False)(task)


def run_on(client: Any, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The tasks' results, in the tasks' order."""
    from distributed import KilledWorker

    ahead = _AHEAD * max(1, sum(client.nthreads().values()))
    pending = deque[Any]()
    try:
        for task in tasks:
            pending.append(client.compute(as_delayed(task)))
            if len(pending) > ahead:
                yield outcome(pending.popleft().result())
        while pending:
            yield outcome(pending.popleft().result())
    except (KilledWorker, CancelledError) as error:
        raise BetahatError(f"The cluster could not finish a pass over the data: {error}") from None
    finally:
        pending.clear()  # dropping a future cancels its task


def outcome(result: T | Exception) -> T:
    if isinstance(result, Exception):
        raise result
    return result


def _call(task: Callable[[], T]) -> T | Exception:
    """What the data causes is handed back, since a worker would log it as a crash."""
    try:
        with numerics():
            return task()
    except (BetahatError, Retyped) as error:
        return error
