import tracemalloc

import numpy as np
import polars as pl
import pytest
from oracle.searches import noise

import betahat as bh
from betahat.folds import fold_moments, make_folds


@pytest.mark.parametrize("without", [None, np.arange(0, 60, 3)])
def test_the_moments_are_each_folds_cross_products(without):
    rows = np.arange(60)
    data = noise(60, 2).with_columns(fold=2 - rows % 3, w=pl.col("x1").abs(), g=rows % 7)
    fit = bh.lm("y ~ x0 + factor(g)", data, weights="w")
    moments = fold_moments(make_folds(fit._model, "fold", None), fit._model.solution, without)
    columns = (
        np.column_stack([fit.design_matrix().to_numpy(), data["y"]]) * np.sqrt(data["w"].to_numpy())[:, None]
    )
    orthonormal, triangle = np.linalg.qr(columns)
    orthonormal *= np.sign(triangle.diagonal())
    assert (moments.labels, moments.n.tolist()) == ([0, 1, 2], [20, 20, 20 * (without is None)])
    for fold in moments.labels:
        used = ~np.isin(rows, [] if without is None else without)
        inside, outside = (orthonormal[used & ((2 - rows % 3 == fold) == side)] for side in (True, False))
        assert moments.held_out[fold] == pytest.approx(inside.T @ inside, abs=1e-12)
        assert moments.training(fold) == pytest.approx(outside.T @ outside, abs=1e-12)


@pytest.mark.parametrize("folds", [20_000, "pair"])
@pytest.mark.parametrize("validate", [lambda f, d, folds: bh.cv(bh.lm(f, d), folds), bh.lasso])
def test_too_many_wide_folds_are_refused_before_their_memory_is_taken(validate, folds):
    data = noise(40_000, 0).with_columns(g=np.arange(40_000) % 100, pair=np.arange(40_000) // 2)
    tracemalloc.start()
    try:
        with pytest.raises(bh.LimitError, match="smaller count"):
            validate("y ~ factor(g)", data, folds=folds)
        assert tracemalloc.get_traced_memory()[1] < 1e8
    finally:
        tracemalloc.stop()


def test_a_gap_among_a_files_folds_is_placed_by_its_line(tmp_path):
    noise(12, 1).with_columns(g=pl.Series([1, 2] * 6).scatter(5, None)).write_csv(tmp_path / "s.csv")
    with pytest.raises(bh.DataError, match=r"missing in line 7 of .*s\.csv"):
        bh.cv(bh.lm("y ~ x0", tmp_path / "s.csv"), "g")
