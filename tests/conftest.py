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
