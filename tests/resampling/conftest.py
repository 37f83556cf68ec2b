import numpy as np
import polars as pl
import pytest

from betahat.parallel import numerics


@pytest.fixture(autouse=True)
def one_blas_thread():
    with numerics():
        yield


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x, z = random.normal(5, 1, 60), random.uniform(1, 9, 60)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "twice": 2 * x,
            "drops_rows": np.where(z < 2, np.nan, z * z),
            "year": 2000 + np.arange(60) % 20,
            "w": random.choice([0, 0.5, 1, 7], 60),
            "f": random.permutation(np.resize(["a", "b", "c"], 60)),
            "rare": ["a", "b", "c", "d", *["e", "f"] * 28],
            "wide": random.permutation(np.resize(list("klmnopqr"), 60)),
            "y": 3 + x - z + random.normal(size=60),
        }
    )
