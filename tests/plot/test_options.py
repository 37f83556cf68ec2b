"""Pictures of fits with a subset, other contrasts, matrices and functions of several columns."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle.features import table
from pictured import dots, words

import betahat as bh

DATA = table(0)
MATRIX = {"y": DATA["y"], "X": DATA.select("x", "z").to_numpy()}
ALIKE = {
    "subset": lambda: (
        bh.lm("y ~ x * a", DATA, subset='a != "mid"'),
        bh.lm("y ~ x * a", DATA.filter(pl.col("a") != "mid")),
    ),
    "contrasts": lambda: (bh.lm("y ~ x * a", DATA, contrasts={"a": "helmert"}), bh.lm("y ~ x * a", DATA)),
    "ordered": lambda: (bh.lm("y ~ ordered(k) + x", DATA), bh.lm("y ~ factor(k) + x", DATA)),
    "matrix": lambda: (bh.lm("y ~ X", MATRIX), bh.lm("y ~ x + z", DATA)),
    "surface": lambda: (
        bh.lm("y ~ poly(x, z, degree = 2)", DATA),
        bh.lm("y ~ x * z + I(x^2) + I(z^2)", DATA),
    ),
}


def simulated(fit):
    return bh.plot.sampling(bh.simulate(fit, reps=5, seed=1), show="sample")


@pytest.mark.parametrize("draw", [bh.plot.fit, bh.plot.residuals, simulated])
@pytest.mark.parametrize("case", ALIKE)
def test_the_same_model_has_the_same_picture(case, draw):
    one, other = (draw(fit).axes[0] for fit in ALIKE[case]())
    assert_allclose(dots(one), dots(other), atol=1e-9)
    for mine, theirs in zip(one.lines, other.lines, strict=True):
        assert_allclose(mine.get_xydata(), theirs.get_xydata(), atol=1e-9)


def test_numbers_in_an_interaction_are_categories():
    figure = bh.plot.fit(bh.lm("y ~ interaction(k, b)", DATA))
    assert "4.yes" in words(figure) and "Holding" not in words(figure)


def test_a_scatter_plot_takes_a_subset():
    x, _ = dots(bh.plot.scatter("y ~ x", DATA, subset="x > 5").axes[0])
    assert_allclose(np.sort(x), DATA.filter(pl.col("x") > 5)["x"].sort())


@pytest.mark.parametrize("name", bh.plot.__all__)
def test_an_unknown_keyword_is_answered(name):
    with pytest.raises(bh.BetahatError, match="no keyword 'axes'"):
        getattr(bh.plot, name)(None, axes=1)
    assert pickle.loads(pickle.dumps(getattr(bh.plot, name))) is getattr(bh.plot, name)


@pytest.mark.parametrize(("at", "held"), [(None, "g = b and h = u"), ({"g": "a"}, "g = a and h = v")])
def test_an_interaction_is_held_at_a_cell_that_occurs(at, held):
    cells = {"g": list("aaaaaaaabbbbbbccc"), "h": list("vvvvvwwwuuuuuuuuu")}  # there is no a with u
    fit = bh.lm("y ~ x + interaction(g, h)", DATA[:17].with_columns(pl.DataFrame(cells)))
    assert f"Holding {held}." in words(bh.plot.fit(fit, by=False, at=at))
