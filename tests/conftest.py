from functools import partial

import pytest

from betahat.data import lazy, temporary
from betahat.io import blocks, storage


@pytest.fixture
def streaming(monkeypatch):
    """Makes a few thousand rows count as a large table, of many batches."""
    monkeypatch.setattr(storage, "HELD_BYTES", 100)
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 2_000)
    monkeypatch.setattr(blocks, "SHORT_BYTES", 0)
    monkeypatch.setattr(temporary, "HELD_BYTES", 100)
    monkeypatch.setattr(lazy, "HELD_CELLS", 2_000)
    monkeypatch.setattr(lazy, "BATCH_CELLS", 2_000)


@pytest.fixture(scope="session")
def start_cluster():
    """Starts a Dask cluster on this machine alone, with these options of `LocalCluster`."""
    from distributed import LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    return partial(LocalCluster, n_workers=1, threads_per_worker=1, **local)


@pytest.fixture(scope="module")
def cluster(start_cluster):
    """Its one worker is in this process, so that a test can count what it has run."""
    with start_cluster(threads_per_worker=2, processes=False, protocol="tcp") as started:
        yield started


@pytest.fixture(scope="module")
def client(cluster):
    from distributed import Client

    with Client(cluster, set_as_default=False) as connected:
        yield connected
