import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pictured import PENGUINS

import betahat as bh

CASES = json.loads((Path(__file__).parents[1] / "oracle" / "diagnostics.json").read_text())


def sample(n, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    columns = {"x": x, "g": random.choice(list("abcdefghi"), n), "w": random.uniform(1, 3, n)}
    return pl.DataFrame(columns | {"y": x + random.normal(size=n)})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_it_equals_r(case):
    data = PENGUINS.head(case["rows"])
    fit = bh.lm(case["formula"], data, weights=case["weights"])
    found = bh.influence(fit)
    table = found.table
    assert table.columns == ["row", "leverage", "student_residual", "cooks_d", "dffits", "p_value"]
    for name in table.columns[:-1]:
        assert list(table[name][:12]) == pytest.approx(case[name], rel=1e-9)
    p_values = dict(zip(table["row"], table["p_value"], strict=True))
    assert [p_values[row] for row in case["outliers"]] == pytest.approx(case["p_value"], rel=1e-8)
    assert found.dfbetas.columns == list(fit.coef)
    for name, b in fit.coef.items():
        wanted = [np.nan] * 12 if np.isnan(b) else case["dfbetas"][name]
        assert list(found.dfbetas[name][:12]) == pytest.approx(wanted, rel=1e-8, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("formula", ["y ~ x * g + offset(w)", "y ~ 0 + x", "y ~ I(x + 1e7) + I((x + 50)^2)"])
def test_the_measures_are_what_leaving_the_row_out_does(formula):
    data = sample(90)
    fit = bh.lm(formula, data, weights="w")
    found = bh.influence(fit)
    for row in (0, 41, 89):
        without = bh.lm(formula, data.filter(pl.int_range(90) != row), weights="w")
        errors = np.array(fit.se) / fit.rse * without.rse
        moves = (np.array(fit.coef) - np.array(without.coef)) / errors
        assert found.dfbetas.row(row) == pytest.approx(moves, abs=1e-8)
        shift = (fit.fitted[row] - without.predict(data[row])[0]) * data["w"][row] ** 0.5
        assert found.table["dffits"][row] == pytest.approx(
            shift / without.rse / found.table["leverage"][row] ** 0.5, abs=1e-7
        )


def test_a_row_of_leverage_1_is_listed_first_and_is_not_counted_among_the_tests():
    data = sample(40).with_columns(alone=pl.int_range(40) == 17, y=pl.col("y") + 5 * (pl.int_range(40) == 3))
    found = bh.influence(bh.lm("y ~ x + alone", data))
    assert np.isnan(found.table.row(17)[2:]).all() and np.isnan(found.dfbetas.row(17)).all()
    rest = bh.influence(bh.lm("y ~ x", data.filter(~pl.col("alone"))))
    assert (
        found.table["p_value"][3] == pytest.approx(rest.table["p_value"][3])
        and rest.table["p_value"][3] < 0.05
    )
    assert str(found).splitlines()[4].startswith("18 ") and "Row 4 lies further" in str(found)


def test_rows_have_one_label_everywhere():
    data = sample(30).to_pandas().set_axis([f"town {k}" for k in range(30)])
    data.loc["town 11", ["x", "y"]] = 6, -9
    fit = bh.lm("y ~ x", data)
    found = bh.influence(fit)
    for said in (str(found), str(bh.check(fit)), bh.report(fit).html):
        assert "Row town 11 moves the fit" in said and "Row 12" not in said
    for draw in (bh.plot.influence, bh.plot.diagnostics):
        assert "town 11" in [text.get_text() for text in draw(fit).axes[-1].texts]
    assert isinstance(found.dfbetas, pd.DataFrame) and found.dfbetas["x"].idxmin() == "town 11"
    assert found.table.loc["town 11", "row"] == 12


def test_a_streamed_table_gives_the_same(tmp_path):
    data = sample(100_000).with_columns(x=pl.when(pl.int_range(100_000) % 11 > 0).then("x"))
    data.write_parquet(tmp_path / "d.parquet", row_group_size=20_000)
    streamed, held = (
        bh.influence(bh.lm("y ~ x + g", d)) for d in (pl.scan_parquet(tmp_path / "d.parquet"), data)
    )
    np.testing.assert_allclose(streamed.table.to_numpy(), held.table.to_numpy(), atol=1e-10)
    np.testing.assert_allclose(streamed.dfbetas.to_numpy(), held.dfbetas.to_numpy(), atol=1e-10)


def test_no_matrix_of_rows_by_coefficients_is_made_unless_asked_for():
    fit = bh.lm("y ~ x + factor(k)", sample(50_000).with_columns(k=pl.int_range(50_000) % 400))
    tracemalloc.start()
    try:
        assert str(bh.influence(fit))
        assert tracemalloc.get_traced_memory()[1] < 8 * 50_000 * 400 / 5
    finally:
        tracemalloc.stop()


def test_csv_holds_every_row():
    assert len(bh.influence(bh.lm("y ~ x", sample(50))).to_csv().splitlines()) == 51


def test_few_rows():
    with pytest.raises(bh.BetahatError, match="passes through every row"):
        bh.influence(bh.lm("y ~ x", sample(2)))
    found = bh.influence(bh.lm("y ~ x", sample(3)))
    assert found.table["p_value"].is_nan().all() and "no studentised residuals" in str(found)
