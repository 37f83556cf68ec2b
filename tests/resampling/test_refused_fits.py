"""Fits that a refit of the design's columns would not repeat."""

import pytest

import betahat as bh


def test_absorbed_effects():
    formula = "Balance ~ Income | Cards"
    fit = bh.lm(formula, "example:credit")
    for call in (
        lambda: bh.simulate(fit),
        lambda: bh.bootstrap(fit),
        lambda: bh.simulate(formula, "example:credit"),
        lambda: bh.simulate("y ~ x | g", coef=[1], predictors={"g": ["a", "b"]}),
    ):
        with pytest.raises(bh.BetahatError, match="cannot be simulated or resampled"):
            call()


def test_two_way_clusters():
    fit = bh.lm("Balance ~ Income", "example:credit", cluster=["Age", "Education"])
    with pytest.raises(bh.BetahatError, match="Two-way"):
        bh.simulate(fit)
    with pytest.raises(bh.BetahatError, match="two ways"):
        bh.bootstrap(fit)
    assert bh.bootstrap(fit, reps=20, cluster="Age").cluster == "Age"
