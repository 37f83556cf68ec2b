"""Passes that run on a `dask.distributed` cluster.

The scheduler holds all that a task needs to run, so it can give the task to another worker when one dies.
"""

import io
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import polars as pl

from betahat.data.source import Retyped
from betahat.errors import BetahatError, command_flags, naming_flags
from betahat.parallel import numerics

T = TypeVar("T")

_AHEAD = 3  # tasks in flight for each thread of the cluster
_SMALL, _PIECE = 1 << 18, 1 << 22  # bytes that go with every task, and that go to the scheduler at once


def connect(address: str, timeout: float = 10) -> Any:
    """A client of the scheduler at `address`, such as `tcp://127.0.0.1:8786`. Use it in a `with` block."""
    try:
        from distributed import Client
    except ImportError:
        raise BetahatError('A cluster needs Dask: pip install "dask[dataframe,distributed]".') from None
    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BetahatError(
            f"No scheduler answers at {address!r} ({error}). Give the one that `dask scheduler` prints."
        ) from None


def is_running(client: Any) -> bool:
    return client is not None and client.status == "running"


def check_client(client: Any) -> None:
    if not hasattr(client, "nthreads"):
        raise BetahatError(f"client must be a dask.distributed.Client, not {type(client).__name__}.")
    if not is_running(client):
        raise BetahatError("The Dask client has been closed. Connect again, or leave out `client`.")
    if not client.nthreads():
        raise BetahatError("The Dask cluster has no workers. Start some with `dask worker ADDRESS`.")
    found = client.get_versions(packages=["betahat"])
    ours = found["client"]["packages"]["betahat"]
    for machine, versions in {"the scheduler": found["scheduler"], **found["workers"]}.items():
        if (theirs := versions["packages"]["betahat"]) != ours:
            raise BetahatError(
                f"This is betahat {ours}, but {machine} has {theirs or 'none'}. "
                "Install the same version on every machine of the cluster."
            )


def run_on(client: Any, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The tasks' results, in the tasks' order. A future within a task is replaced by its result.

    Tasks that have the same `work`, as those of a pass do, share one copy of it.
    """
    ahead = _AHEAD * max(1, sum(client.nthreads().values()))
    call, pending = partial(_call, pl.__version__, command_flags()), deque[Any]()
    work, pieces, name = None, list[Any](), f"betahat-{uuid4().hex}"
    try:
        with _finishing():
            for index, task in enumerate(tasks):
                if (own := getattr(task, "work", None)) is not work:
                    work, pieces = own, _sent(client, own)
                # Keys like these make a group, which Dask spreads over the workers wherever `pieces` lie.
                pending.append(client.submit(call, [*pieces], *_packed(task, work), key=(name, index)))
                if len(pending) > ahead:
                    yield _outcome(pending.popleft().result())
            while pending:
                yield _outcome(pending.popleft().result())
    finally:
        pending.clear()  # dropping a future cancels its task
        pieces.clear()


def persist(client: Any, parts: Sequence[Any]) -> list[Any]:
    """Compute delayed values together, so that they share their work, and leave them on the workers."""
    from distributed import as_completed

    futures: list[Any] = client.compute(list(parts))
    with _finishing():
        for future in as_completed(futures, loop=client.loop):
            if future.status in ("error", "cancelled"):
                future.result()
    return futures


@contextmanager
def _finishing() -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except (KilledWorker, CancelledError) as error:
        raise BetahatError(f"The cluster could not finish a pass over the data: {error}") from None


def _sent(client: Any, work: object) -> list[Any]:
    """Pieces of its pickle. A large one's are the results of tasks: what is scattered dies with a worker."""
    content, *_ = _packed(work)
    if len(content) <= _SMALL:
        return [content]
    starts = range(0, len(content), _PIECE)
    return [client.submit(bytes, content[start : start + _PIECE], pure=False) for start in starts]


def _packed(task: object, work: object = None) -> list[Any]:
    """The task as bytes, less its `work`, then the futures within it.

    Dask would wait for ever on a task that a worker could not unpickle, so the task unpickles itself.
    """
    from cloudpickle import Pickler  # type: ignore[import-untyped]
    from distributed import Future

    content, futures = io.BytesIO(), list[Any]()

    def place(value: object) -> int | None:
        if value is work and work is not None:
            return 0
        if not isinstance(value, Future):
            return None
        futures.append(value)
        return len(futures)

    class Packer(Pickler):  # type: ignore[misc]
        persistent_id = staticmethod(place)

    Packer(content).dump(task)
    return [content.getvalue(), *futures]


def _call(
    polars: str, flags: Mapping[str, str] | None, work: list[bytes], content: bytes, *results: object
) -> Any:
    """On a worker. What the data causes is handed back, since the worker would log it as a crash."""

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return results[place - 1] if place else pickle.loads(b"".join(work))

    try:
        task = Unpacker(io.BytesIO(content)).load()
    except Exception as error:
        return BetahatError(
            f"A worker cannot open its task ({type(error).__name__}: {error}). It has polars "
            f"{pl.__version__}, and this machine has {polars}. Install the same packages on every machine."
        )
    try:
        with numerics(), naming_flags(flags):
            return task()
    except (BetahatError, Retyped) as error:
        return error


def _outcome(result: T | Exception) -> T:
    if isinstance(result, Exception):
        raise result
    return result
