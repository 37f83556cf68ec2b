import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pictured import PENGUINS, dots, line, marks, model, segments, table, words
from scipy import stats

import betahat as bh

SOME = pl.concat([PENGUINS[:20], PENGUINS[152:172], PENGUINS[276:296]])
CASES = json.loads((Path(__file__).parents[1] / "oracle" / "plots.json").read_text())
each_case = pytest.mark.parametrize("r", CASES, ids=lambda case: case["formula"])


def named(ax):
    return [label.get_text() for label in marks(ax, "row name")]


@each_case
def test_the_four_panels_are_rs(r):
    axes = bh.plot.diagnostics(bh.lm(r["formula"], SOME, weights=r["weights"])).axes
    wanted = [
        [r["fitted"], r["residual"]],
        [r["normal"], sorted(r["standardised"])],
        [r["fitted"], np.sqrt(np.abs(r["standardised"]))],
        [r["leverage"], r["standardised"]],
    ]
    for ax, points, rows in zip(axes, wanted, r["named"], strict=True):
        assert_allclose(dots(ax), points, rtol=1e-7, atol=1e-12)
        assert named(ax) == rows
    for ax, smooth in zip([axes[0], *axes[2:]], r["smooth"], strict=True):
        assert_allclose(np.interp(smooth["x"], *line(ax, "smoother")), smooth["y"], rtol=1e-4, atol=1e-6)
    assert_allclose(np.interp(stats.norm.ppf([0.25, 0.75]), *line(axes[1], "normal")), r["quartiles"])


@each_case
def test_added_variables_are_the_residuals_on_the_other_columns(r):
    fit = bh.lm(r["formula"], SOME, weights=r["weights"])
    (ax,) = bh.plot.added_variable(fit, "bill_length_mm").axes
    assert_allclose(dots(ax), [r["added_x"], r["added_y"]], rtol=1e-7, atol=1e-10)
    assert_allclose(np.polyfit(*line(ax, "fit"), 1), [fit.coef["bill_length_mm"], 0], atol=1e-9)


def test_added_variables_with_aliased_columns_and_a_wide_factor():
    data = table(300, 2).with_columns(g=pl.Series([f"g{i % 10}" for i in range(300)]))
    fit = bh.lm("y ~ x0 + I(2 * x0) + x1 + g", data)
    found = [np.polyfit(*dots(ax), 1)[0] for ax in bh.plot.added_variable(fit).axes]
    assert_allclose(found, [b for b in list(fit.coef.values())[1:] if not np.isnan(b)])


def test_cooks_contours_join_points_of_equal_distance():
    ax = bh.plot.diagnostics(bh.lm("y ~ x", {"x": [1, 2, 3, 4, 5, 20], "y": [1, 3, 2, 5, 4, 2]})).axes[3]
    for distance in (0.5, 1):
        upper, lower = (contour.get_xydata().T for contour in marks(ax, f"cook {distance}"))
        h, r = upper[:, upper[0] < 1]
        assert_allclose(r * r * h / (2 * (1 - h)), distance)
        assert_allclose(lower[1], -upper[1])


def test_residuals_against_a_predictor_or_the_order():
    fit, used = model("interactions"), PENGUINS.with_row_index(offset=1).drop_nulls()
    for x, column in [("order", "index"), ("flipper_length_mm", "flipper_length_mm")]:
        assert_allclose(dots(bh.plot.residuals(fit, x).axes[0]), [used[column], fit.residuals])
    assert (
        dots(bh.plot.residuals(fit, "sex").axes[0])[0].round() == (used["sex"] == "male").to_numpy()
    ).all()


def test_rows_are_labelled_by_a_pandas_index_of_names():
    data = table(8, 1).to_pandas().set_axis(list("abcdefgh"))
    data.loc["c", "y"] += 50
    assert named(bh.plot.residuals(bh.lm("y ~ x0", data), labels=1).axes[0]) == ["c"]


@pytest.mark.parametrize("streamed", [False, True])
def test_density_counts_every_row_and_keeps_the_outliers(streamed):
    data = table(70_000, 1)
    y = data["y"].to_numpy().copy()
    y[[10, 40_000, 69_999]] += [30, -25, 20]
    y[50_000:50_100:10] += 12
    data = data.with_columns(y=y)
    fit = bh.lm("y ~ x0", data.lazy() if streamed else data)
    first, quantiles, *_ = bh.plot.diagnostics(fit).axes
    (mesh,) = marks(first, "density")
    counts = np.histogram2d(fit.residuals, fit.fitted, mesh.get_array().shape)[0]
    assert mesh.get_array().sum() == fit.n
    assert np.abs(mesh.get_array().filled(0) - counts).sum() <= 4
    assert named(first) == ["11", "40001", "70000"]
    shown = dots(first)[1]
    assert len(shown) < 3000
    assert all(np.abs(shown - residual).min() < 0.5 for residual in fit.residuals[np.abs(fit.residuals) > 6])

    ordered = np.sort(fit.augment()["std_residual"].to_numpy())
    normal = stats.norm.ppf((np.arange(fit.n) + 0.5) / fit.n)
    assert_allclose(dots(quantiles), np.delete([normal, ordered], np.s_[400:-400], axis=1))
    along, height = line(quantiles, "quantiles")
    assert_allclose(height, np.interp(along, normal, ordered), atol=0.005)


def test_coefficients_of_several_fits_share_their_rows():
    small, large = model("one"), model("interactions")
    (ax,) = bh.plot.coefficients(small, large, terms=["flipper_length_mm", "species"], level=0.9).axes
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["flipper_length_mm", "speciesChinstrap", "speciesGentoo"]
    for fit, estimates, intervals in zip(
        (small, large), marks(ax, "estimates"), marks(ax, "intervals"), strict=True
    ):
        own = [name for name in names if name in fit.coef]
        b, se = (np.array([numbers[name] for name in own]) for numbers in (fit.coef, fit.se))
        assert_allclose(estimates.get_xdata(), b)
        assert_allclose(
            np.array(intervals.get_segments())[:, :, 0].T, stats.t.interval(0.9, fit.df_resid, b, se)
        )
        assert_allclose(estimates.get_ydata(), ax.get_yticks()[: len(own)], atol=5)


def test_a_saved_model_has_coefficients_but_no_rows(tmp_path):
    model("one").save(tmp_path / "model.json")
    loaded = bh.load(tmp_path / "model.json")
    assert_allclose(
        segments(bh.plot.coefficients(loaded).axes[0], "intervals")[0, :, 0], [46.699, 52.672], atol=1e-3
    )
    for draw in (bh.plot.fit, bh.plot.residuals, bh.plot.diagnostics, bh.plot.added_variable):
        with pytest.raises(bh.BetahatError, match="holds none"):
            draw(loaded)


@pytest.mark.parametrize("rows", [12, 30_000])
def test_a_row_of_leverage_1_is_drawn_and_named(rows):
    x = np.where(np.arange(rows) == 6, 19.0, 8.0)
    figure = bh.plot.diagnostics(bh.lm("y ~ x", {"x": x, "y": np.sin(np.arange(rows))}), labels=1)
    assert line(figure.axes[3], "leverage 1").tolist() == [[1], [0]]
    assert [(name.get_text(), name.xy) for name in marks(figure.axes[3], "row name")] == [("7", (1, 0))]
    assert "Every Cook's" not in words(figure)
