"""The pool keeps its order, and leaves the caller's process as it was."""

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads its own BLAS, so that it is limited with NumPy's)
from threadpoolctl import threadpool_info, threadpool_limits

from betahat.io.opening import open_source
from betahat.parallel import numerics, ordered_map


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_blas_threads():
    with threadpool_limits(2, "blas"):
        yield


@pytest.fixture(params=["1", "3"])
def threads(request, monkeypatch):
    monkeypatch.setenv("BETAHAT_THREADS", request.param)


def test_numerics_nests_and_puts_everything_back():
    @numerics()
    def failing():
        assert blas_threads() == {1} and np.isinf(np.float64(1) / 0)
        raise KeyError

    before = np.geterr()
    with numerics():
        with pytest.raises(KeyError):
            failing()
        assert blas_threads() == {1}
    with pytest.raises(KeyError):
        failing()
    assert blas_threads() == {2} and np.geterr() == before


def test_a_half_read_map_leaves_the_process_as_it_was(threads):
    before = np.geterr()
    results = ordered_map(lambda k: (k, np.float64(1) / 0, blas_threads()), range(50))
    for k in range(9):
        assert next(results) == (k, np.inf, {1})
        assert blas_threads() == {2} and np.geterr() == before


def test_a_map_draws_few_items_ahead_and_fails_in_order(threads):
    drawn = []
    with numerics():
        results = ordered_map(lambda k: 1 // (20 - k), (drawn.append(k) or k for k in range(1000)))
        assert [next(results) for _ in range(20)] == [0] * 19 + [1]
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert len(drawn) < 30


def test_work_on_a_small_table_raises_no_floating_point_warning():
    rows = open_source({"x": [0.0]}).select(["x"])
    assert list(rows.map(lambda batch: 1 / batch.columns["x"][0])) == [np.inf]
