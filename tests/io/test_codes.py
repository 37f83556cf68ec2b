"""Cells such as 01 and 1.10 keep their text wherever a model uses them as labels."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import betahat as bh
from betahat.design.columns import as_fitted


@pytest.fixture(autouse=True, params=["held", "streamed"])
def either_size(request):
    if request.param == "streamed":
        request.getfixturevalue("streaming")


def table(cells, copies=40):
    """The mean of y at each cell is ten times the cell's place."""
    rows = [(cell, 10 * at + noise) for at, cell in enumerate(cells) for noise in (-1, 1) * copies]
    return bh.read(io.BytesIO(("k,y\n" + "".join(f'"{cell}",{y}\n' for cell, y in rows)).encode()))


def new(*cells):
    return io.BytesIO(("k,other\n" + "".join(f'"{cell}",0\n' for cell in cells)).encode())


def means(fit):
    return {name.rpartition(")")[2]: round(value, 6) for name, value in fit.coef.items()}


CODES = [
    ["01", "02", "1", "12"],
    ["7.1", "7.10", "7.2"],
    ["7.9", "7.10", "8.1"],
    ["0.1", "0.10"],
    ["7,1", "7,10"],
    ["12345678901234567890", "12345678901234567891"],
    ["1E2", "100"],
    ["2", "2-", "3"],
]


@pytest.mark.parametrize("cells", CODES, ids=" ".join)
@pytest.mark.parametrize("term", ["factor(k)", "C(k)", "as.character(k)"])
def test_each_code_is_a_level(cells, term):
    fit = bh.lm(f"y ~ 0 + {term}", table(cells))
    assert means(fit) == {cell: 10 * at for at, cell in enumerate(cells)}
    for at, cell in enumerate(cells):
        assert fit.predict(new(cell)) == pytest.approx([10 * at], abs=1e-9)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["10", "4", "6"], {"4": 10, "6": 20, "10": 0}),
        (["0.25", "0.50", "1.00", "10.00"], {"0.25": 0, "0.5": 10, "1": 20, "10": 30}),
        (["0.1", "0.50", "2.5"], {"0.1": 0, "0.5": 10, "2.5": 20}),
        (["1", "1.0", "2"], {"1": 5, "2": 20}),
        (["-1", "+1", "0"], {"-1": 0, "0": 20, "1": 10}),
    ],
)
def test_ordinary_numbers_have_the_levels_that_r_gives(cells, levels):
    assert list(means(bh.lm("y ~ 0 + factor(k)", table(cells))).items()) == list(levels.items())


def test_codes_that_meet_only_in_late_batches():
    fit = bh.lm("y ~ 0 + factor(k)", table(["5", "7.1", "6", "7.10"], copies=900))
    assert means(fit) == {"5": 0, "7.1": 10, "6": 20, "7.10": 30}
    assert "7.10 is not 7.1 " in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("cells", "term", "chosen"),
    [
        (["007", "7", "8"], 'k == "007"', [True, False, False]),
        (["007", "7", "8"], '"7" != k', [True, False, True]),
        (["7.1", "7.10", "8"], 'k %in% c("7.1", "8")', [True, False, True]),
        (["7.1", "7.10", "x", "z"], 'k == "7.1"', [True, False, False, False]),
        (["0.50", "0.25", "1.00"], 'k == "0.5"', [True, False, False]),
        (["0.50", "0.25", "1.00"], 'k %in% c("0.50", "1.00")', [True, False, True]),
        (["5%", "10%", "15%"], 'k == "5%"', [True, False, False]),
        (["01", "02", "03"], "k == 1", [True, False, False]),
        (["01", "02", "03"], 'k == "01" | k > 2', [True, False, True]),
    ],
)
def test_comparisons(cells, term, chosen):
    fit = bh.lm(f"y ~ I({term})", table(cells))
    y, chosen = 10 * np.arange(len(cells)), np.array(chosen)
    expected = np.where(chosen, y[chosen].mean(), y[~chosen].mean())
    assert [fit.predict(new(cell))[0] for cell in cells] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("term", "options"),
    [
        ('relevel(factor(k), ref = "03")', {}),
        ("relevel(factor(k), ref = 3)", {}),
        ('factor(k, levels = c("03", "01", "02"))', {}),
        ("factor(k, levels = c(3, 1, 2))", {}),
        ("factor(k)", {"reference": {"k": 3}}),
        ("factor(k)", {"reference": {"k": "03"}}),
    ],
)
def test_a_baseline_is_named_by_its_text_or_its_number(term, options):
    fit = bh.lm(f"y ~ {term}", table(["01", "02", "03"]), **options)
    assert np.asarray(fit.coef) == pytest.approx([20, -20, -10])


def test_a_column_that_is_also_a_number():
    fit = bh.lm("y ~ k + factor(k)", table(["01", "02", "03"]))
    assert fit.coef["k"] == pytest.approx(10)
    assert fit.predict(new("3", "02")) == pytest.approx([20, 10])


def test_new_numbers_find_their_level():
    doses = bh.lm("y ~ factor(k)", table(["0.5", "1", "2"]))
    assert doses.predict(new("1.0", "2.00", "0.50")) == pytest.approx([10, 20, 0], abs=1e-9)
    months = bh.lm("y ~ factor(k)", table(["01", "02", "12"]))
    assert months.predict({"k": [2, 12]}) == pytest.approx([10, 20])
    assert months.predict(new("12.0")) == pytest.approx([20])
    declared = pl.DataFrame({"k": pl.Series(["4", "6"] * 2, dtype=pl.Enum(["6", "4"])), "y": [1, 5, 3, 7]})
    assert bh.lm("y ~ k", declared).predict(new("4.0")) == pytest.approx([2])


def test_new_data_that_cannot_be_matched_is_refused():
    fit = bh.lm("y ~ factor(k)", table(["7.1", "7.10", "7.2"]))
    with pytest.raises(bh.DataError, match=r"'7\.1' and '7\.10' apart"):
        fit.predict({"k": [7.1]})
    with pytest.raises(bh.DataError, match=r"'7\.20' in line 2"):
        fit.predict(new("7.20"))
    from_frame = bh.lm("y ~ factor(k)", {"k": ["7.1", "7.2"] * 2, "y": [1, 2, 3, 5]})
    with pytest.raises(bh.DataError, match=r"'7\.10' in line 2"):
        from_frame.predict(new("7.10"))


@pytest.mark.parametrize("cells", [["01/02/2025", "true", "b"], ["1,234", "T", "b"]])
def test_new_text_stays_text(cells):
    fit = bh.lm("y ~ k", table(cells))
    assert [fit.predict(new(cell))[0] for cell in cells] == pytest.approx([0, 10, 20], abs=1e-9)


def test_a_saved_model_reads_new_data_as_it_read_its_own(tmp_path):
    bh.lm('y ~ I(k == "7.1")', table(["7.1", "7.10"])).save(tmp_path / "m.json")
    assert bh.load(tmp_path / "m.json").predict(new("7.10")) == pytest.approx([10])


@pytest.mark.parametrize(
    ("term", "cells", "text"),
    [
        ("k", ["1.1", "a", "b"], True),
        ("factor(k)", ["1.1", "1.10"], True),
        ('I(k == "007")', ["007", "a"], True),
        ("factor(k)", ["0.5", "1"], False),
        ("cut(k, 2)", ["1", "2"], False),
    ],
)
def test_a_model_file_that_does_not_list_its_text(term, cells, text):
    design = replace(bh.lm(f"y ~ {term}", table(cells))._model.design, text_columns=None)
    column = as_fitted(design, bh.read(new("1.10"))).select(["k"]).sample(1).columns["k"]
    assert (column.labels if text else column.tolist()) == (["1.10"] if text else [1.1])


def test_a_workbooks_text_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([("k", "n", "y"), *[("08", 10, 1), ("8", 9, 5), ("08", 9, 3)] * 2]):
            sheet.write_row(row, 0, cells)
    assert means(bh.lm("y ~ 0 + factor(k)", tmp_path / "a.xlsx")) == {"08": 2, "8": 5}
    assert list(means(bh.lm("y ~ 0 + factor(n)", tmp_path / "a.xlsx"))) == ["9", "10"]


def test_the_shell_predicts_for_codes(tmp_path):
    bh.lm("y ~ k", table(["7.1", "7.10", "x", "z"])).save(tmp_path / "m.json")
    (tmp_path / "new.csv").write_bytes(new("7.10", "7.1").getvalue())
    words = [sys.executable, "-m", "betahat", "predict", "m.json", "new.csv"]
    written = subprocess.run(words, cwd=tmp_path, capture_output=True, check=True).stdout
    assert pl.read_csv(written)["fit"].to_list() == pytest.approx([10, 0], abs=1e-9)


@pytest.mark.parametrize("cells", [["7.1", "7.10", "7.2", "7.20"], [10**19 + step for step in range(4)]])
def test_clusters_groups_and_folds(cells):
    letters = table(["a", "b", "c", "d"])
    assert bh.lm("y ~ 1", table(cells), cluster="k").se == pytest.approx(
        bh.lm("y ~ 1", letters, cluster="k").se
    )
    groups = bh.lm_by("y ~ 1", table(cells), by="k")
    assert groups.tidy()["k"].to_list() == list(map(str, cells))
    assert groups[str(cells[1])].coef["(Intercept)"] == pytest.approx(10)
    scores = [bh.cv(bh.lm("y ~ 1", data), folds="k").mse for data in (table(cells), letters)]
    assert scores[0] == pytest.approx(scores[1])


def test_folds_after_a_search_has_dropped_the_number():
    rows = (f"0{1 + i % 3},{i % 4},{9 * (i % 3 == 1) + i % 5}\n" for i in range(60))
    fit = bh.step("y ~ factor(k) + k", io.BytesIO(("k,fold,y\n" + "".join(rows)).encode())).fit
    assert list(fit.coef) == ["(Intercept)", "factor(k)2", "factor(k)3"]
    assert bh.cv(fit, folds="fold").r2 > 0.8
