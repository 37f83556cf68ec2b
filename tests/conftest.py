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


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **local) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected
