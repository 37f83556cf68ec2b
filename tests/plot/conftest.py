import matplotlib
import pytest


@pytest.fixture(autouse=True)
def _figures():
    matplotlib.use("Agg")
