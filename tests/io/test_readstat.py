import io
import pickle
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

import betahat as bh

Y = [2.5, 3.5, 7.0, 8.5, 9.0, 13.0, 4.0, 1.0]
LABELS = {1: "never", 2: "at times", 10: "always", 11: "unused"}
WRITERS = {
    "dta": pyreadstat.write_dta,
    "dta 12": lambda frame, path, **more: pyreadstat.write_dta(frame, path, version=12, **more),
    "sav": pyreadstat.write_sav,
    "sav, compressed": lambda frame, path, **more: pyreadstat.write_sav(
        frame, path, row_compress=True, **more
    ),
    "zsav": lambda frame, path, **more: pyreadstat.write_sav(frame, path, compress=True, **more),
    "por": pyreadstat.write_por,
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
    "xpt 5": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
}
LABELLING = ["dta", "dta 12", "sav", "zsav"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def assert_same(formula, data, expected):
    found, wanted = bh.lm(formula, data), bh.lm(formula, expected)
    assert found.n == wanted.n and list(found.coef) == list(wanted.coef)
    assert dict(found.coef) == pytest.approx(dict(wanted.coef), rel=1e-9)
    return found


@pytest.mark.parametrize("kind", WRITERS)
def test_columns_come_back_as_written(path, kind):
    frame = pl.DataFrame(
        {
            "Y": [1.5, None, -3.0],
            "G": ["a", "", "NA"],
            "DAY": [date(1950, 2, 1), date(2031, 12, 31), None],
            "AT": [None, datetime(1959, 12, 31, 23, 59, 58), datetime(2025, 6, 1, 12, 30)],
        }
    )
    WRITERS[kind](frame, path)
    expected = frame.with_columns(pl.col("G").replace("", None))
    assert_frame_equal(bh.read(path).to_polars(), expected)
    assert_frame_equal(bh.read(io.BytesIO(path.read_bytes())).to_polars(), expected)


@pytest.mark.parametrize("rows", [2000, 5003])
@pytest.mark.parametrize("kind", WRITERS)
def test_a_streamed_file(path, kind, rows, streaming):
    rng = np.random.default_rng(1)
    frame = pl.DataFrame(
        {"Y": rng.normal(size=rows), "X": rng.normal(size=rows), "G": rng.choice(["a", "b"], rows)}
    )
    WRITERS[kind](frame, path)
    fit = assert_same("Y ~ X + G", path, frame)
    assert pickle.loads(pickle.dumps(fit)).residuals == pytest.approx(bh.lm("Y ~ X + G", frame).residuals)
    assert bh.read(path).preview().n is None


@pytest.mark.parametrize("kind", LABELLING)
def test_labels_are_levels_in_the_order_of_their_codes(path, kind):
    codes = [10, 2, 1, None, 10, 1, 2, 2]
    WRITERS[kind](pl.DataFrame({"y": Y, "g": codes}), path, variable_value_labels={"g": LABELS})
    labels = pl.Series([LABELS.get(code) for code in codes], dtype=pl.Enum(list(LABELS.values())))
    assert_same("y ~ g", path, {"y": Y, "g": labels})


@pytest.mark.parametrize("last, names", [(1, ["gat times", "galways"]), (7, ["g"])])
def test_labels_are_judged_by_the_whole_file(path, streaming, last, names):
    codes = [10] * 3000 + [2] * 3000 + [last]
    frame = pl.DataFrame({"y": np.sin(np.arange(len(codes))), "g": codes})
    pyreadstat.write_dta(frame, path, variable_value_labels={"g": LABELS})
    fit = bh.lm("y ~ g", path)
    assert list(fit.coef)[1:] == names
    assert any("7 has no value label" in note for note in fit.notes) == (last == 7)


def test_files_may_code_their_labels_differently(tmp_path):
    for name, codes, y in [("a", (1, 2), Y[:4]), ("b", (6, 5), Y[4:])]:
        labels = {"g": dict(zip(codes, ["no", "yes"], strict=True))}
        frame = pl.DataFrame({"y": y, "g": codes * 2})
        pyreadstat.write_sav(frame, tmp_path / f"{name}.sav", variable_value_labels=labels)
    assert_same("y ~ g", tmp_path, {"y": Y, "g": ["no", "yes"] * 4})


def test_codes_that_share_a_label_stay_apart(path):
    labels = {"g": {1: "some", 2: "other", 3: "other"}}
    pyreadstat.write_sav(pl.DataFrame({"y": Y, "g": [1, 2, 3, 1] * 2}), path, variable_value_labels=labels)
    assert list(bh.lm("y ~ g", path).coef)[1:] == ["gother (2)", "gother (3)"]


def test_labelled_text(path):
    labels = {"g": {"a": "urban", "b": "rural"}}
    pyreadstat.write_sav(pl.DataFrame({"y": Y, "g": list("ba") * 4}), path, variable_value_labels=labels)
    assert list(bh.lm("y ~ g", path).coef)[1:] == ["grural"]


def test_stata_lettered_missing_values(path):
    frame = pd.DataFrame({"y": Y, "g": [1, 2, "a", 1, 2, "z", 1, 2]})
    labels = {"g": {1: "no", 2: "yes", "a": "refused"}}
    pyreadstat.write_dta(frame, path, missing_user_values={"g": ["a", "z"]}, variable_value_labels=labels)
    assert_same("y ~ g", path, {"y": Y, "g": ["no", "yes", None] * 2 + ["no", "yes"]})


def test_spss_declared_missing_values(path):
    frame = pl.DataFrame({"x": [1.0, -9, 97, 98.5, 5], "g": ["a", "?", "b", "a", "?"]})
    declared = {"x": [{"lo": 97, "hi": 99}, -9], "g": ["?"]}
    pyreadstat.write_sav(frame, path, missing_ranges=declared, variable_value_labels={"x": {-9: "refused"}})
    found = bh.read(path).to_polars().to_dict(as_series=False)
    assert found == {"x": [1, None, None, None, 5], "g": ["a", None, "b", "a", None]}


@pytest.mark.parametrize("mark", [-9, "refused"])
def test_missing_takes_a_code_or_its_label(path, mark):
    frame = pl.DataFrame({"x": [30, -9, 41], "g": [1, 2, -9]})
    labels = {"x": {-9: "refused"}, "g": {-9: "refused", 1: "no", 2: "yes"}}
    pyreadstat.write_dta(frame, path, variable_value_labels=labels)
    found = bh.read(path, missing=mark).to_polars().to_dict(as_series=False)
    assert found == {"x": [30, None, 41], "g": ["no", "yes", None]}


def test_single_precision_is_known_for_what_it_is(path):
    a, b = np.random.default_rng(2).normal(size=(2, 8)).astype(np.float32)
    pd.DataFrame({"y": Y, "a": a, "b": b, "total": a + b}).to_stata(path, write_index=False)
    assert np.isnan(bh.lm("y ~ a + b + total", path).coef["total"])


@pytest.mark.parametrize(
    "kind, shown, value, expected",
    [
        ("dta", "%tdDD/NN/CCYY", 366, date(1961, 1, 1)),
        ("dta", "%-td", -1, date(1959, 12, 31)),
        ("dta", "%tcCCYY-NN-DD_HH:MM:SS.sss", 1500, datetime(1960, 1, 1, 0, 0, 1, 500_000)),
        ("dta", "%tq", 5, 5),
        ("sav", "MOYR8", 86_400 * 18, date(1582, 11, 1)),
        ("sav", "TIME8", 90_000, 90_000),
        ("xpt", "MONYY7.", 31, date(1960, 2, 1)),
        ("xpt", "DTDATE9.", 86_400, datetime(1960, 1, 2)),
        ("xpt", "DOLLAR8.", 31, 31),
    ],
)
def test_display_formats(path, kind, shown, value, expected):
    WRITERS[kind](pl.DataFrame({"t": [float(value)]}), path, variable_format={"t": shown})
    assert bh.read(path).to_polars().item() == expected


def test_an_old_file_in_another_encoding(path):
    pd.DataFrame({"g": ["ßçûê"]}).to_stata(path, write_index=False, version=114)
    assert bh.read(path).to_polars().item() == "ßçûê"
    assert bh.read(path, encoding="cp1251").to_polars().item() == "Язык"


@pytest.mark.parametrize("kind", ["dta", "sav", "zsav", "sas7bdat"])
def test_a_file_that_is_cut_off(path, kind):
    WRITERS[kind](pl.DataFrame(np.random.default_rng(3).normal(size=(9000, 2)), ["y", "x"]), path)
    with pytest.raises(bh.DataError, match="whole copy"):
        bh.lm("y ~ x", io.BytesIO(path.read_bytes()[:100_000]))


@pytest.mark.parametrize("absent, printed", [("pandas", "8"), ("pyreadstat", "pip install pyreadstat")])
def test_what_must_be_installed(path, absent, printed):
    pyreadstat.write_dta(pl.DataFrame({"y": Y, "x": range(8)}), path)
    code = f"import sys; sys.modules[{absent!r}] = None; import betahat as bh\n"
    code += "try: print(bh.lm('y ~ x', sys.argv[1]).n)\nexcept bh.DataError as error: print(error)"
    assert printed in subprocess.check_output([sys.executable, "-c", code, path], text=True)


def test_a_labelled_scale_can_be_the_response(path):
    frame = pl.DataFrame({"x": Y, "g": [1, 2, 10, 2] * 2})
    pyreadstat.write_sav(frame, path, variable_value_labels={"g": LABELS})
    assert_same("g ~ x", bh.read(path, labels=False), frame)


def test_a_header_that_would_crash_the_reader_is_refused(path):
    pyreadstat.write_sav(pl.DataFrame({"y": Y, "x": [1, 2] * 4}), path, variable_value_labels={"x": LABELS})
    damaged = bytearray(path.read_bytes())
    damaged[212] = 255  # makes the second variable text, though its labels are of numbers
    path.write_bytes(damaged)
    code = "import sys, betahat as bh\ntry: bh.lm('y ~ x', sys.argv[1])\nexcept bh.DataError as e: print(e)"
    assert "whole copy" in subprocess.check_output([sys.executable, "-c", code, path], text=True)


@pytest.mark.parametrize("formula", ["g ~ x", "x ~ log(g)"])
def test_labels_where_numbers_are_needed_point_to_the_codes(path, formula):
    frame = pl.DataFrame({"x": Y, "g": [1, 2, 10, 2] * 2})
    pyreadstat.write_dta(frame, path, variable_value_labels={"g": LABELS})
    with pytest.raises(bh.DataError, match="labels=False"):
        bh.lm(formula, path)
    with pytest.raises(bh.DataError, match="convert the column"):
        bh.lm(formula, bh.read(path).to_polars())
