"""Plots of a fit with absorbed effects, against those of the same model with dummies."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pictured import dots, line, marks, segments, words

import betahat as bh

RANDOM = np.random.default_rng(4)
FIRM = np.append(np.repeat(np.arange(8), 6), 99)  # the last row is a singleton
PANEL = pl.DataFrame(
    {
        "firm": FIRM,
        "year": np.arange(49) % 6,
        "x": (x := FIRM + RANDOM.normal(size=49)),
        "g": (g := RANDOM.choice(["a", "b"], 49)),
        "w": RANDOM.uniform(1, 3, 49),
        "y": 5 * FIRM - x + (g == "b") + RANDOM.normal(size=49) + 30 * (np.arange(49) == 3),
    }
)


def both(terms, weights=None):
    dummies = bh.lm(f"y ~ factor(firm) + factor(year) + {terms}", PANEL[:48], weights=weights)
    return bh.lm(f"y ~ {terms} | firm + year", PANEL, weights=weights), dummies


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_rows_lose_their_effects_and_follow_the_line(weights):
    fit, dummies = both("x", weights)
    figure, shares = bh.plot.fit(fit), PANEL["w"].to_numpy()[:48] if weights else np.ones(48)
    x, y = dots(figure.axes[0])
    along, height = line(figure.axes[0], "fit")
    assert_allclose(y - np.interp(x, along, height), dummies.residuals, atol=1e-9)
    assert np.polyfit(along, height, 1)[0] == pytest.approx(dummies.coef["x"])
    assert np.average(y, weights=shares) == pytest.approx(np.average(PANEL["y"][:48], weights=shares))
    assert "y, adjusted" in words(figure) and "effects of firm and year at their mean" in words(figure)
    at, edge = marks(figure.axes[0], "confidence")[0].get_paths()[0].vertices[50]
    variance = dummies.rse**2 / shares.sum() + ((at - np.average(x, weights=shares)) * dummies.se["x"]) ** 2
    critical = (dummies.tidy()["conf_high"][-1] - dummies.coef["x"]) / dummies.se["x"]
    assert abs(edge - np.interp(at, along, height)) == pytest.approx(critical * np.sqrt(variance))
    assert_allclose(dots(bh.plot.fit(fit, adjust=False).axes[0])[1], PANEL["y"][:48])


def test_a_factor_gets_its_lines_and_means():
    fit, dummies = both("x + g")
    a, b = (np.polyfit(*one.get_xydata().T, 1) for one in marks(bh.plot.fit(fit).axes[0], "fit"))
    assert b[1] - a[1] == pytest.approx(dummies.coef["gb"])
    assert_allclose(np.diff(line(bh.plot.fit(fit, "g").axes[0], "fit")[1]), dummies.coef["gb"])


def test_clustered_errors_give_no_confidence_band():
    fit = bh.lm("y ~ x | firm", PANEL, cluster="firm")
    figure = bh.plot.fit(fit)
    assert not marks(figure.axes[0], "confidence") and "no confidence band" in words(figure)
    with pytest.raises(bh.BetahatError, match="none for the absorbed effects"):
        bh.plot.fit(fit, bands="confidence")


@pytest.mark.parametrize(
    "draw",
    [
        bh.plot.residuals,
        bh.plot.diagnostics,
        lambda fit: bh.plot.residuals(fit, "x"),
        lambda fit: bh.plot.added_variable(fit, ["x", "g"]),
    ],
)
def test_the_picture_is_that_of_the_dummies(draw):
    one, other = map(draw, both("x + g", "w"))
    for mine, theirs in zip(one.axes, other.axes, strict=True):
        assert_allclose(dots(mine), dots(theirs), atol=1e-8)
        assert len(mine.lines) == len(theirs.lines)
        for a, b in zip(mine.lines, theirs.lines, strict=True):
            if a.get_gid() != "smoother":
                assert_allclose(a.get_xydata(), b.get_xydata(), atol=1e-8)


def test_coefficients_and_the_f_test_are_about_the_slopes():
    fit, dummies = both("x + g")
    pictures = bh.plot.coefficients(fit), bh.plot.coefficients(dummies, terms=["x", "g"])
    assert_allclose(*(segments(figure.axes[0], "intervals") for figure in pictures))
    assert "F on 2 and 33 degrees" in words(bh.plot.test(fit)) and "every slope" in words(bh.plot.test(fit))


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(bh.BetahatError, match="absorbs nothing"):
        bh.plot.scatter("y ~ x | firm", PANEL)
    with pytest.raises(bh.BetahatError, match="no coefficients"):
        bh.plot.coefficients(bh.lm("y ~ 1 | firm", PANEL))
    for draw in (lambda fit: bh.plot.fit(fit, by="firm"), lambda fit: bh.plot.residuals(fit, "firm")):
        with pytest.raises(bh.BetahatError, match="firm is absorbed"):
            draw(both("x")[0])


@pytest.mark.parametrize("formula", ["y ~ size + x | firm", "y ~ x + factor(size) | firm"])
def test_a_predictor_that_the_effects_explain_does_not_hide_the_line(formula):
    data = PANEL.with_columns(size=pl.col("firm") % 3)
    figure, plain = bh.plot.fit(bh.lm(formula, data)), bh.plot.fit(bh.lm("y ~ x | firm", data))
    assert_allclose(line(figure.axes[0], "fit"), line(plain.axes[0], "fit"))
    assert_allclose(dots(figure.axes[0]), dots(plain.axes[0]))
    assert "Aliased, and so left out" in words(figure)
    assert "cannot estimate" in words(bh.plot.fit(bh.lm(formula, data), "size"))
