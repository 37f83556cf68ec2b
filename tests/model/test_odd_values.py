import io

import numpy as np
import polars as pl
import pytest

import betahat as bh

RANDOM = np.random.default_rng(2)
X, Y = RANDOM.normal(12, 6, 60).round(1), RANDOM.normal(50, 9, 60).round(1)


def notes(formula="y ~ x", copies=1, **columns):
    frame = pl.concat([pl.DataFrame({"x": X, "y": Y} | columns)] * copies)
    return " ".join(bh.lm(formula, io.BytesIO(frame.write_csv().encode())).notes)


def marked(values, code, count=4):
    return np.where(np.arange(len(values)) % 13 == 5, code, values) if count > 1 else np.r_[code, values[1:]]


@pytest.mark.parametrize("code", [-999, -99.99, 9999, 999.9, -200, 888])
@pytest.mark.parametrize("name", "xy")
@pytest.mark.parametrize("copies", [1, 700])
def test_a_heap_of_codes(code, name, copies):
    found = notes(copies=copies, **{name: marked({"x": X, "y": Y}[name], code)})
    assert f"{name} has the value {code}," in found and f"missing={code} " in found


def test_codes_in_streams_transforms_and_frames(streaming):
    assert "missing=-999" in notes("y ~ poly(x, 2)", 100, x=marked(X, -999))
    assert "make those cells missing" in bh.lm("y ~ x", {"x": marked(X, -9999, 1), "y": Y}).notes[0]


def test_the_advice_ends_the_note():
    text = pl.DataFrame({"x": marked(X, -999), "y": Y}).write_csv().encode()
    (note,) = bh.lm("y ~ x", bh.read(io.BytesIO(text), missing=-999)).notes
    assert note.startswith("Dropped 5 rows")


@pytest.mark.parametrize(
    "x",
    [
        np.tile([-1, 0, 1], 20),
        np.tile([0, 0, 0, 1, 10, 100], 10),
        np.arange(40, 100),
        np.arange(-99, -39),
        marked(X, -200, 1),
        marked(X, 500),
        np.tile([0, 99], 30),
    ],
)
def test_ordinary_columns(x):
    assert not notes(x=x)


@pytest.mark.parametrize(
    ("name", "noted"), [("date", True), ("SaleDate", True), ("updates", False), ("x", False)]
)
def test_a_spreadsheets_dates(name, noted):
    assert ("2024-01-01" in notes(f"y ~ {name}", **{name: 45292 + np.arange(60)})) == noted
    assert not notes(f"y ~ {name}", **{name: 2001 + np.arange(60)})
