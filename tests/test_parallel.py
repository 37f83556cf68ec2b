"""The pool keeps its order, and leaves the caller's process as it was."""

import threading

import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads its own BLAS, so that it is limited with NumPy's)
from threadpoolctl import threadpool_info, threadpool_limits

from betahat.io.opening import open_source
from betahat.parallel import cpu_quota, numerics, ordered_map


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


def test_work_may_map_in_its_turn(threads):
    def row(k):
        return list(ordered_map(lambda j: k * j, range(12)))

    with numerics():
        assert list(ordered_map(row, range(30))) == np.outer(range(30), range(12)).tolist()


def test_the_caller_works_too_and_is_one_of_the_threads(monkeypatch):
    monkeypatch.setenv("BETAHAT_THREADS", "3")
    together = threading.Barrier(3, timeout=60)

    def work(_):
        together.wait()
        return threading.get_ident()

    with numerics():
        used = set(ordered_map(work, range(3)))
    assert len(used) == 3 and threading.get_ident() in used


def test_work_on_a_small_table_raises_no_floating_point_warning():
    rows = open_source({"x": [0.0]}).select(["x"])
    assert list(rows.map(lambda batch: 1 / batch.columns["x"][0])) == [np.inf]


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "600000 100000"}, 3),
        (
            "3:cpu:/box\n2:cpuset:/",
            {"cpu/cpu.cfs_quota_us": "5000", "cpu/cpu.cfs_period_us": "10000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota(groups, files, cores, tmp_path):
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert cpu_quota(str(tmp_path)) == cores
