import gc
import io
import pickle

import pytest

import betahat as bh

TABLE = "x,y\n1,4\n2,3\n4,9\n"
LEFTOVERS = ["_temporary/0/a.csv", "_SUCCESS", ".a.csv.crc", "a.csv.crc", ".staging/a.csv", "~$a.xlsx"]


@pytest.fixture
def job(tmp_path):
    for name in ["a.csv", "_day=2/a.csv", *LEFTOVERS]:
        path = tmp_path / "_out" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(TABLE)
    return tmp_path / "_out"


@pytest.mark.parametrize("pattern", ["", "**", "**/*", "**/*.csv"])
def test_leftovers_are_not_data(job, pattern):
    assert sorted(bh.read(job / pattern).files) == [str(job / "_day=2" / "a.csv"), str(job / "a.csv")]


@pytest.mark.parametrize("pattern", ["_temporary", "_temporary/*/*.csv", "_temp*/0/a.csv"])
def test_leftovers_can_be_named(job, pattern):
    assert bh.lm("y ~ x", job / pattern).n == 3


def test_a_delta_table_is_refused(job):
    (job / "_delta_log").mkdir()
    with pytest.raises(bh.DataError, match="Delta table"):
        bh.read(job)


def test_a_fit_of_a_large_stream_outlives_its_copy(streaming):
    saved = pickle.dumps(bh.lm("y ~ x", io.BytesIO((TABLE + TABLE[4:] * 999).encode())))
    gc.collect()
    assert len(pickle.loads(saved).residuals) == 3000
