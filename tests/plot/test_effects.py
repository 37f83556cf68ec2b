import numpy as np
import pytest
from effect_cases import column, table
from pictured import marks, words

import betahat as bh
from betahat.plot.figure import PlotFigure

DATA = table()
FIT = bh.lm("y ~ g * (h + x) + I(x^2) + x:z + z + day:w", DATA)


def limits(ax, axis):
    return np.concatenate([np.array(m.get_segments())[:, :, axis] for m in marks(ax, "intervals")])


def test_means_are_drawn_with_their_intervals():
    means = bh.means(FIT, "g", by="h")
    drawn = bh.plot.means(means, ax=PlotFigure())
    (ax,) = drawn.axes
    np.testing.assert_array_equal(
        np.concatenate([m.get_ydata() for m in marks(ax, "estimates")]), column(means)
    )
    np.testing.assert_array_equal(limits(ax, 1).T, [column(means, "conf_low"), column(means, "conf_high")])
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c"]
    assert "h = q" in words(drawn)


def test_pairs_are_hollow_where_they_include_zero():
    pairs = bh.means(FIT, "g").pairs()
    (ax,) = bh.plot.pairs(pairs, ax=PlotFigure()).axes
    np.testing.assert_array_equal(limits(ax, 0).T, [column(pairs, "conf_low"), column(pairs, "conf_high")])
    alike = column(pairs)[column(pairs, "p_value") > 0.05]
    assert len(alike) == 1
    np.testing.assert_array_equal(marks(ax, "alike")[0].get_xdata(), alike)


def test_a_slope_is_drawn_along_what_changes_it():
    (ax,) = bh.plot.slopes(FIT, "x", by="g", ax=PlotFigure()).axes
    assert ax.get_xlabel() == "z"
    lines = marks(ax, "slope")
    for level, line in zip("abc", lines, strict=True):
        z, b = line.get_xdata(), FIT.coef
        wanted = (
            b["x"]
            + b.get(f"g{level}:x", 0)
            + 2 * b["I(x^2)"] * DATA.filter(g=level)["x"].mean()
            + b["x:z"] * z
        )
        np.testing.assert_allclose(line.get_ydata(), wanted, rtol=1e-10)
        assert (z[0], z[-1]) == (DATA["z"].min(), DATA["z"].max())


def test_slopes_along_a_factor_and_a_date():
    (ax,) = bh.plot.slopes(FIT, "h", ax=PlotFigure()).axes
    np.testing.assert_array_equal(marks(ax, "estimates")[0].get_ydata(), column(bh.slopes(FIT, "h", by="g")))
    assert b"2021" in bh.plot.slopes(FIT, "w", ax=PlotFigure()).picture("svg")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: bh.plot.means(FIT), "takes adjusted means"),
        (lambda: bh.plot.pairs(bh.means(FIT, "g")), "takes differences"),
        (lambda: bh.plot.slopes(bh.lm("y ~ x", DATA), "x"), "changes with no predictor"),
        (lambda: bh.plot.slopes(FIT, "x", "g", by="g"), "only one of"),
        (lambda: bh.plot.slopes(FIT, "x", by="site"), "colours"),
        (lambda: bh.plot.pairs(bh.means(FIT, "x", at={"x": range(30)}).pairs()), "room for 300"),
    ],
)
def test_refusals(draw, message):
    with pytest.raises(bh.BetahatError, match=message):
        draw()
