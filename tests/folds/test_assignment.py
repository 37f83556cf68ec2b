import numpy as np
import polars as pl
import pytest
from oracle.searches import noise

import betahat as bh
from betahat.folds import make_folds


def assigned(fit, folds, seed=None):
    made = make_folds(fit._model, folds, seed)
    return np.concatenate(list(made.scan.map(made.assign)))


def test_shuffled_folds_are_balanced_and_repeat():
    fit = bh.lm("body_mass_g ~ sex", "example:penguins")
    first = bh.cv(fit)
    assert sorted(first.table["n"]) == [33] * 7 + [34] * 3
    assert f"seed {first.seed}" in str(first)
    assert bh.cv(fit, seed=first.seed).mse == first.mse != bh.cv(fit, seed=first.seed + 1).mse


def test_folds_do_not_depend_on_how_the_rows_are_read(monkeypatch):
    data = noise(150_000, 2).with_columns(
        x0=pl.when(pl.col("x1") < 2).then("x0"),
        g=(pl.col("x1") * 3).clip(-6, 6).cast(int),
        fold=np.arange(150_000) // 40_000,
    )
    whole = bh.lm("y ~ x0 + factor(g)", data.drop_nulls())
    monkeypatch.setenv("BETAHAT_THREADS", "1")
    for source in (data, data.lazy()):
        fit = bh.lm("y ~ x0 + factor(g)", source)
        for folds in (7, "fold", "loo"):
            assert bh.cv(fit, folds, 1).mse == pytest.approx(bh.cv(whole, folds, 1).mse, rel=1e-11)
    assert np.ptp(bh.cv(whole, 7).table["n"].to_numpy()) <= 1


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_fold_column_is_never_matched_with_other_rows():
    frame = noise(40, 2).with_columns(other=np.arange(40) // 10, fold=np.arange(40) % 4).to_pandas()
    fit = bh.lm("y ~ x0", frame)
    wanted = bh.cv(fit, "fold").mse
    frame.insert(2, "added", 0)
    frame.sort_values("x1", inplace=True)
    assert bh.cv(fit, "fold").mse == pytest.approx(wanted)
    for edit in (
        lambda f: f.drop(index=3, inplace=True),
        lambda f: f.drop(columns="x0", inplace=True),
        lambda f: f.__setitem__("y", f["y"].to_numpy()[::-1]),
        lambda f: f.__setitem__("x0", "text"),
    ):
        fit = bh.lm("y ~ x0", copy := frame.copy())
        edit(copy)
        with pytest.raises(bh.DataError, match=r"changed|must be numbers"):
            bh.cv(fit, "fold")
        assert bh.cv(fit).n == 40


@pytest.mark.parametrize(
    ("folds", "words"),
    [
        (1, "from 2 up"),
        (2.5, "whole number"),
        (6, "5 rows cannot make 6 folds"),
        ([1, 2, 1, 2, 1], "as a column"),
        ("gapy", "Did you mean 'gappy'"),
        ("gappy", "missing in row 3"),
        ("one", "one value"),
    ],
)
def test_bad_folds_are_refused(folds, words):
    data = {"y": [1, 3, 2, 5, 4], "x": [1, 2, 3, 4, 6], "gappy": [1, 2, None, 2, 1], "one": ["a"] * 5}
    with pytest.raises(bh.BetahatError, match=words):
        bh.cv(bh.lm("y ~ x", data), folds)


@pytest.mark.parametrize(
    "label", [pl.col("g"), pl.col("g") / 7, pl.format("c{}", "g"), pl.col("g").cast(pl.Date)]
)
def test_clusters_are_whole_and_evenly_shared(label):
    g = np.random.default_rng(0).integers(23, size=300)
    fit = bh.lm("y ~ x0", noise(300, 1).with_columns(g=g).with_columns(g=label), cluster="g")
    folds = assigned(fit, 5, 1)
    pairs = np.unique([g, folds], axis=1)
    assert pairs[0].tolist() == list(range(23))
    assert sorted(np.bincount(pairs[1])[1:]) == [4, 4, 5, 5, 5]
    assert (folds != assigned(fit, 5, 2)).any()
    assert bh.cv(fit, 5, 1).table["n"].to_list() == np.bincount(folds)[1:].tolist()


@pytest.mark.parametrize("errors", [{"cluster": "g"}, {"cluster": "name"}, {"vcov": "HAC"}])
def test_dependent_rows_get_the_same_folds_however_they_are_read(errors, tmp_path):
    data = noise(150_000, 2).with_columns(g=np.random.default_rng(0).integers(900, size=150_000))
    data = data.with_columns(
        name=pl.format("c{}", "g"), x0=pl.when(pl.col("x1") < 2, pl.col("g") > 3).then("x0")
    )
    data.write_parquet(tmp_path / "rows.parquet")
    whole = bh.lm("y ~ x0", data.drop_nulls(), **errors)
    for source in (data, data.lazy(), pl.scan_parquet(tmp_path / "rows.parquet")):
        fit = bh.lm("y ~ x0", source, **errors)
        for folds in (7, "loo"):
            found, wanted = bh.cv(fit, folds, 1), bh.cv(whole, folds, 1)
            assert (found.folds, found.mse, found.se) == pytest.approx(
                (wanted.folds, wanted.mse, wanted.se), rel=1e-9
            )


def test_with_fewer_clusters_than_folds_each_is_a_fold():
    fit = bh.lm("body_mass_g ~ sex", "example:penguins", cluster="island")
    result = bh.cv(fit)
    assert (result.folds, result.seed, result.mse) == (3, None, bh.cv(fit, "island").mse)
    assert "cannot make 10 folds" in result.notes[-1]


def test_a_fold_column_that_splits_clusters_is_called_optimistic():
    rows = np.arange(120)
    data = noise(120, 1).with_columns(g=rows // 10, whole=rows // 30, part=rows // 25)
    fit = bh.lm("y ~ x0", data, cluster="g")
    assert not bh.cv(fit, "whole").notes
    assert "split 2 of the 12 clusters of g" in bh.cv(fit, "part").notes[0]


def test_serially_correlated_rows_are_held_out_in_runs():
    rows = np.arange(103)
    data = noise(103, 1).with_columns(run=rows * 4 // 103, turn=rows % 4)
    fit = bh.lm("y ~ x0", data, vcov="HAC")
    assert assigned(fit, 4).tolist() == (data["run"] + 1).to_list()
    assert (bh.cv(fit, 4).seed, bh.cv(fit, 4).notes, bh.cv(fit, "run").notes) == (None, (), ())
    assert "seed has no effect" in bh.cv(fit, 4, seed=1).notes[0]
    for folds in ("loo", "turn", 50):
        assert "optimistic" in bh.cv(fit, folds).notes[0]


@pytest.mark.parametrize("formula", ["y ~ x + near", "y ~ 0 + x", "y ~ x + g", "y ~ poly(x, 8, raw = TRUE)"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("edit", ["y", "x", "rows"])
def test_a_column_of_folds_is_read_only_beside_the_very_rows_fitted(tmp_path, formula, weights, edit):
    x, apart, y, w = np.random.default_rng(5).uniform(1, 2, (4, 90))
    data = pl.DataFrame({"x": x, "near": x + apart / 1e9, "y": y, "w": w, "g": ["a", "b"] * 45})
    data, path = data.with_columns(fold=np.arange(90) % 5), tmp_path / "rows.parquet"
    data.write_parquet(path)
    fit = bh.lm(formula, path, weights=weights)
    assert bh.cv(fit, "fold").n == 90
    if edit == "rows":
        data = data[1:]
    else:
        data[3, edit] += 0.01
    data.write_parquet(path)
    with pytest.raises(bh.DataError, match="has changed"):
        bh.cv(fit, "fold")
