import csv
import io
import json

import openpyxl
import polars as pl
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, list(arguments))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    """y = 1 + 2x, and 10 more in group b."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text("y,x,g\n2,0,a\n0,0,a\n5,2,a\n13,1,b\n17,3,b\n")
    assert run("fit", "y ~ x + g", "train.csv", "--save", "model.json").exit_code == 0


def test_every_row_is_kept_in_order_and_as_typed(tmp_path):
    (tmp_path / "new.csv").write_text(
        'id,X,g,=note,fit\n007,1,a,=1+1,-5\n008,,b,@x,"-1,5"\n009,10,b,"a,""b""",\n'
    )
    result = run("predict", "model.json", "new.csv", "--interval", "confidence")
    header, *rows = csv.reader(io.StringIO(result.stdout))
    assert header == ["id", "X", "g", "'=note", "fit", "fit.1", "lower", "upper", "extrapolated"]
    assert [row[:5] for row in rows] == [
        ["007", "1", "a", "'=1+1", "-5"],
        ["008", "", "b", "'@x", "-1,5"],
        ["009", "10", "b", 'a,"b"', ""],
    ]
    assert [float(row[5] or "nan") for row in rows] == pytest.approx([3, float("nan"), 31], nan_ok=True)
    assert [row[8] for row in rows] == ["false", "false", "true"]
    assert "1 row with a missing predictor" in result.stderr


def test_parquet_in_many_batches(tmp_path):
    new = pl.select(x=pl.int_range(300_000), g=pl.lit("b"), tags=pl.lit("+a").cast(pl.Categorical))
    new.write_parquet(tmp_path / "new.parquet", row_group_size=50_000)
    assert run("predict", "model.json", "new.parquet", "-o", "out.csv").exit_code == 0
    written = pl.read_csv(tmp_path / "out.csv")
    assert written["x"].equals(new["x"]) and written["tags"].unique().to_list() == ["'+a"]
    assert (written["fit"] - 2 * written["x"] - 11).abs().max() < 1e-8


def test_other_formats():
    rows = json.loads(run("predict", "model.json", "train.csv", "--format", "json").stdout)["predictions"]
    assert [row["fit"] for row in rows] == pytest.approx([1, 1, 5, 13, 17])


def test_a_failed_run_leaves_the_old_output(tmp_path):
    (tmp_path / "new.csv").write_text("x,g\n1,a\n2,c\n")
    (tmp_path / "out.csv").write_text("old")
    result = run("predict", "model.json", "new.csv", "-o", "out.csv")
    assert result.exit_code == 2 and "'c' in line 3" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "old"


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "model.json", "train.csv", "-o", "model.json"),
        ("predict", "model.json", "train.csv", "-o", "train.csv"),
        ("fit", "y ~ x", "train.csv", "--save", "train.csv"),
    ],
)
def test_inputs_are_never_overwritten(arguments):
    result = run(*arguments)
    assert result.exit_code == 2 and "would replace" in result.stderr


@pytest.mark.parametrize(
    ("words", "weight"), [([], 1 / 36), (["--weights", "4"], 4), (["--weights", "w"], 9)]
)
def test_a_prediction_interval_takes_the_new_rows_weight(words, weight):
    fit = bh.lm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2, 5, 5, 9, 8]}, weights="1/x^2")
    fit.save("weighted.json")
    words = ["predict", "weighted.json", "-", "--interval", "prediction", *words]
    done = CliRunner().invoke(app, words, input="x,w\n6,9\n")
    expected = fit.predict({"x": [6]}, "prediction", weights=weight)["upper"].to_list()
    assert pl.read_csv(done.stdout_bytes)["upper"].to_list() == pytest.approx(expected)


def test_a_level_needs_an_interval():
    done = CliRunner().invoke(app, ["predict", "model.json", "example:penguins", "--level", "0.9"])
    assert done.exit_code == 2 and "Add --interval" in done.stderr


@pytest.mark.parametrize("separator, mark", [(",", "."), (";", ",")])
def test_a_workbook_has_numbers_as_numbers_and_codes_as_text(tmp_path, separator, mark):
    text = "zip|x|g|id|size|note\n02134|1.25|a|12345678901234567|1234567|=1+1\n10001|NA|b|2|-3.125|7\n"
    (tmp_path / "new.csv").write_text(text.replace("|", separator).replace(".", mark))
    assert run("predict", "model.json", "new.csv", "-o", "out.xlsx").exit_code == 0
    _, first, second = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert first == ("02134", 1.25, "a", "12345678901234567", 1234567, "=1+1", pytest.approx(3.5))
    assert second == ("10001", None, "b", "2", -3.125, "7", None)
