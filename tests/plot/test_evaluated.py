import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pictured import dots, marks, table, words

import betahat as bh


def test_the_residuals_of_a_line_chosen_by_hand():
    data = {"x": [1, 2, None, 4], "y": [3, 4, 0, 11], "w": [1, 4, 1, 9]}
    guess = bh.evaluate("y ~ x", data, coef=[1, 2])
    figure = bh.plot.residuals(guess, labels=1)
    assert_allclose(dots(figure.axes[0]), [[3, 5, 9], [0, -1, 2]])
    assert [text.get_text() for text in marks(figure.axes[0], "row name")] == ["4"]
    assert "y = 1 + 2 * x" in words(figure)
    assert_allclose(dots(bh.plot.residuals(guess, "x").axes[0])[0], [1, 2, 4])
    assert_allclose(dots(bh.plot.residuals(guess, "order").axes[0])[0], [1, 2, 4])
    (ax,) = bh.plot.residuals(bh.evaluate("y ~ x", data, coef=[1, 2], weights="w")).axes
    assert_allclose(dots(ax)[1], [0, -2, 6])


def test_one_row_is_enough():
    guess = bh.evaluate(
        "y ~ x + g", {"x": [2], "g": ["b"], "y": [9]}, coef={"(Intercept)": 1, "x": 2, "gb": 3}
    )
    assert_allclose(dots(bh.plot.residuals(guess).axes[0]), [[8], [1]])


def test_test_rows_have_their_own_labels_even_for_a_loaded_model(tmp_path):
    bh.lm("y ~ x", {"x": [0, 1, 2], "y": [0, 2, 1]}).save(tmp_path / "m.json")
    new = pd.DataFrame({"x": [3, 5], "y": [2.5, 9]}, index=["Ely", "Wem"])
    (ax,) = bh.plot.residuals(bh.evaluate(bh.load(tmp_path / "m.json"), new), "x", labels=1).axes
    assert_allclose(dots(ax), [[3, 5], [0.5, 6]])
    assert [text.get_text() for text in marks(ax, "row name")] == ["Wem"]


def test_many_rows_are_shaded():
    data = table(50_000, 1)
    (ax,) = bh.plot.residuals(bh.evaluate("y ~ x0", data, coef=[-50, 1])).axes
    assert marks(ax, "density")[0].get_array().sum() == 50_000 and np.abs(dots(ax)[1] - 50).max() < 6


def test_no_response_no_residuals():
    with pytest.raises(bh.BetahatError, match="no response"):
        bh.plot.residuals(bh.evaluate("y ~ x", {"x": [1, 2]}, coef=[1, 2]))


def test_a_row_has_one_label_in_check_the_plots_and_the_report():
    data = table(30, 1).to_pandas().set_axis([f"town {i}" for i in range(30)])
    data.loc["town 7"] = 40, 9
    fit = bh.lm("y ~ x0", data)
    assert "town 7" in str(bh.check(fit)) and "town 7" in bh.report(fit).html
    assert all("town 7" in words(draw(fit)) for draw in (bh.plot.residuals, bh.plot.diagnostics))
