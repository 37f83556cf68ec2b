import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pictured import PENGUINS, dots, line, marks, model, table, words
from scipy import stats

import betahat as bh


def test_one_sample_has_its_rows_and_both_lines():
    run = bh.simulate("y ~ x", coef=[12, 0.7], sigma=2, n=30, reps=20, seed=1)
    figure, rows = bh.plot.sampling(run, show="sample", index=13), run.sample(13)
    (ax,) = figure.axes
    assert_allclose(dots(ax), [rows["x"], rows["y"]])
    assert_allclose(np.polyfit(*line(ax, "centre"), 1), [0.7, 12])
    assert_allclose(np.polyfit(*line(ax, "fit"), 1), np.polyfit(*dots(ax), 1))
    assert f"Sample 13: R² = {np.corrcoef(dots(ax))[0, 1] ** 2:.3f}" in words(figure)
    assert_allclose(dots(bh.plot.sampling(run, show="sample").axes[0])[1], run.sample(0)["y"])


def test_a_sample_of_a_larger_model_is_drawn_as_its_own_fit_would_be():
    formula = "log(body_mass_g) ~ flipper_length_mm * sex + offset(bill_depth_mm / 100)"
    run = bh.simulate(bh.lm(formula, PENGUINS, weights="bill_length_mm"), reps=5, seed=1)
    (ax,) = bh.plot.sampling(run, show="sample", index=-1).axes
    (own,) = bh.plot.fit(bh.lm(formula, run.sample(4), weights="bill_length_mm"), by=False).axes
    assert_allclose(dots(ax), dots(own))
    assert_allclose(line(ax, "fit"), line(own, "fit"))


def test_a_sample_of_many_rows_is_shaded():
    data = table(50_000, 1).with_columns(pl.when(pl.col("x0") > 1).then("x0"))
    run = bh.simulate("y ~ x0", data, coef=[0, -5], sigma=0.01, reps=2, seed=1)
    (ax,) = bh.plot.sampling(run, show="sample").axes
    x, y = dots(ax)
    assert marks(ax, "density") and np.abs(y + 5 * x).max() < 0.1


@pytest.mark.parametrize(
    ("show", "slope", "theory"),
    [
        ("t", 0.3, lambda run: stats.t(6)),
        ("f", 0, lambda run: stats.f(3, 6)),
        ("f", 0.3, lambda run: stats.ncf(3, 6, run.noncentrality)),
        ("f", 30, lambda run: stats.ncf(3, 6, run.noncentrality)),
    ],
)
def test_simulated_statistics_lie_under_their_density(show, slope, theory):
    run = bh.simulate("y ~ a + b + c", coef=[1, slope, 0, 0], n=10, reps=20_000, level=0.9, seed=1)
    figure, law = bh.plot.sampling(run, show=show), theory(run)
    x, density = line(figure.axes[0], "theory")
    assert_allclose(density, law.pdf(x), atol=0.01 * density.max())
    heights, edges, _ = marks(figure.axes[0], "histogram")[0].get_data()
    assert_allclose(heights * np.diff(edges), np.diff(law.cdf(edges)), atol=0.01)
    assert np.sum(heights * np.diff(edges)) > 0.95
    rejected = ~run.covered[:, 1] if show == "t" else run.f_p_value < 0.1
    assert f"{rejected.mean():.1%}" in words(figure) and ("power" in words(figure)) == (
        show == "f" and slope > 0
    )


def test_clustered_statistics_have_the_clusters_degrees_of_freedom():
    data = table(80, 1).with_columns(g=np.arange(80) % 8)
    run = bh.simulate("y ~ x0", data, coef=[0, 0], cluster="g", reps=200, seed=1)
    assert "t on 7 degrees" in words(bh.plot.sampling(run, show="t"))
    assert "F on 1 and 7 degrees" in words(bh.plot.sampling(run, show="f"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show": "t", "samples": 5}, "Leave out samples"),
        ({"index": 2}, 'show="sample"'),
        ({"show": "sample", "index": 20}, "from 0 to 19"),
        ({"show": "f", "term": "(Intercept)"}, "Leave out term"),
        ({"show": "f"}, "no overall F"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(bh.BetahatError, match=message):
        bh.plot.sampling(bh.simulate("y ~ 1", table(9, 1), reps=20), **options)


@pytest.mark.parametrize("show", ["sample", "t", "f"])
def test_a_bootstrap_has_no_truth(show):
    with pytest.raises(bh.BetahatError, match="not a bootstrap"):
        bh.plot.sampling(bh.bootstrap(model("one"), 20), show=show)
