import pickle
import warnings
from functools import partial

import numpy as np
import polars as pl
import pytest
from oracle.searches import FORMULAS, Models, noise, sample, uneven

import betahat as bh


def with_folds(seed, count=4):
    formula, data, weights = sample(seed)
    return (
        formula,
        data.with_columns(fold=np.random.default_rng(seed).permutation(len(data)) % count),
        weights,
    )


def held_out(train, data, weights):
    """The weighted squared errors of the rows that can be predicted, a list per fold."""
    data, errors = data.filter(pl.col(weights) > 0) if weights else data, []
    for fold in data["fold"].unique().sort():
        test, fit = data.filter(fold=fold), train(data.filter(pl.col("fold") != fold))
        with warnings.catch_warnings(action="ignore", category=bh.BetahatWarning):
            squares = np.square(test["y"].to_numpy() - fit.predict(test))
        errors.append((squares * (test[weights].to_numpy() if weights else 1))[~np.isnan(squares)])
    return errors


@pytest.mark.parametrize("seed", range(len(FORMULAS)))
def test_cv_of_a_fit_equals_refitting(seed):
    formula, data, weights = with_folds(seed)
    fit = bh.lm(formula, data, weights=weights)
    result, errors = bh.cv(fit, "fold"), held_out(partial(bh.lm, formula, weights=weights), data, weights)
    assert result.table["n"].to_list() == list(map(len, errors))
    assert result.table["mse"].to_list() == pytest.approx([e.mean() for e in errors], rel=1e-6)
    assert result.mse == pytest.approx(np.concatenate(errors).mean(), rel=1e-6)
    closed, folded = bh.cv(fit, "loo"), bh.cv(fit, fit.n)
    for name in ("n", "mse", "se", "null_mse"):
        assert getattr(closed, name) == pytest.approx(getattr(folded, name), rel=1e-8)


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5, 6, 7, 9, 10, 11, 12])
@pytest.mark.parametrize("search", [bh.step, partial(bh.step, direction="forward"), bh.subsets])
def test_cv_of_a_selection_equals_searching_in_each_fold(seed, search):
    formula, data, weights = with_folds(seed)
    search = partial(search, formula, weights=weights)
    result = bh.cv(search(data), "fold")
    errors = held_out(lambda rows: search(rows).fit, data, weights)
    assert result.mse == pytest.approx(np.concatenate(errors).mean(), rel=1e-7)
    assert result.table["size"].to_list() == [
        len(search(data.filter(pl.col("fold") != fold)).terms) for fold in range(4)
    ]


def test_the_curve_and_frequencies():
    formula, data, _ = with_folds(0)
    result = bh.cv(bh.subsets(formula, data), "fold")
    assert result.curve["size"].to_list() == list(range(1, 8))
    for size, cv_mse in result.curve.select("size", "cv_mse").rows():
        errors = held_out(lambda rows, size=size: bh.subsets(formula, rows).best(size), data, None)
        assert cv_mse == pytest.approx(np.concatenate(errors).mean())
    searches = [bh.subsets(formula, data.filter(pl.col("fold") != fold)) for fold in range(4)]
    assert result.by_size.train_mse == pytest.approx(
        sum(s.table["rss"].to_numpy()[s.on_path][-7:] for s in searches) / len(data) / 3
    )
    assert result.frequency == {t: np.mean([t in s.terms for s in searches]) for t in "xzuvabt"}
    stepwise = bh.cv(bh.step(formula, data), "fold")
    assert stepwise.curve["cv_mse"][0] == pytest.approx(stepwise.null_mse)
    assert stepwise.null_mse == pytest.approx(
        np.concatenate(held_out(partial(bh.lm, "y ~ 1"), data, None)).mean()
    )


def test_selecting_among_noise_gains_nothing_on_unseen_rows():
    selections = [bh.step("y ~ .", noise(100, 20, seed)) for seed in range(12)]
    assert np.mean([selection.fit.r2 for selection in selections]) > 0.08
    assert np.mean([bh.cv(selection, seed=1).r2 for selection in selections]) < -0.05
    # Validating only the winner is the mistake: it finds a gain that is not there.
    assert np.mean([bh.cv(selection.fit, seed=1).r2 for selection in selections]) > 0


def test_forward_selection_with_more_columns_than_rows():
    data = noise(30, 60).with_columns(fold=np.arange(30) % 3, y=pl.col("y") + 3 * pl.col("x7"))
    search = partial(bh.step, "y ~ . - fold", direction="forward", max_steps=4)
    errors = held_out(lambda rows: search(rows).fit, data, None)
    assert bh.cv(search(data), "fold").mse == pytest.approx(np.concatenate(errors).mean())
    with pytest.raises(bh.DataError, match="No row can be predicted"):
        bh.cv(bh.lm("y ~ .", data))


@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e9])
@pytest.mark.parametrize("column", ["x0", "y"])
def test_a_far_outlier_is_predicted_like_any_row(outlier, column):
    data = noise(40, 3).with_columns(fold=np.arange(40) % 4, y=pl.col("y") + pl.col("x0"))
    data[3, column] = outlier
    formula = "y ~ . - fold"
    for train in (partial(bh.lm, formula), partial(bh.step, formula, direction="forward")):
        errors = held_out(lambda rows, train=train: getattr(found := train(rows), "fit", found), data, None)
        result = bh.cv(train(data), "fold")
        assert result.n == 40
        assert result.mse == pytest.approx(np.concatenate(errors).mean(), rel=1e-6)
    loo = held_out(partial(bh.lm, formula), data.with_columns(fold=np.arange(40)), None)
    assert bh.cv(bh.lm(formula, data), "loo").mse == pytest.approx(np.mean(loo), rel=1e-6)


def test_leave_one_out_of_a_selection():
    data = noise(15, 3).with_row_index("fold")
    errors = held_out(lambda rows: bh.step("y ~ . - fold", rows).fit, data, None)
    assert bh.cv(bh.step("y ~ . - fold", data), "loo").mse == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("level", ["a", "z"])
@pytest.mark.parametrize("levels", [2, 9])
def test_a_level_missing_from_training_is_reported(level, levels):
    rows = np.arange(90)
    data = noise(90, 1).with_columns(
        fold=rows % 5, g=np.where(np.isin(rows, [1, 6]), level, np.char.add("m", (rows % levels).astype(str)))
    )
    fit = bh.lm("y ~ x0 + g", data)
    result = bh.cv(fit, "fold")
    assert result.n == 88
    assert f"g is '{level}' only in fold 1" in result.notes[0]
    errors = [
        np.square(
            test["y"].to_numpy() - bh.lm("y ~ x0 + g", data.filter(pl.col("fold") != fold)).predict(test)
        )
        for (fold,), test in data.filter(pl.col("g") != level).group_by("fold")
    ]
    assert result.mse == pytest.approx(np.concatenate(errors).mean())
    assert f"g is '{level}' only in one row" in bh.cv(bh.lm("y ~ g", data[2:]), "loo").notes[0]
    assert bh.cv(bh.step(fit, keep="g"), "fold").n == 88
    with pytest.raises(bh.DataError, match="No row can be predicted"):
        bh.cv(fit, "g")


@pytest.mark.parametrize("folds", ["fold", "loo"])
def test_through_the_origin(folds):
    random = np.random.default_rng(0)
    x, w = random.normal(size=24), random.uniform(1, 3, 24)
    fold = np.arange(24) % (4 if folds == "fold" else 24)
    data = pl.DataFrame({"x": x, "w": w, "y": 5 + x + random.normal(size=24), "fold": fold})
    result = bh.cv(bh.lm("y ~ 0 + x", data, weights="w"), folds)
    for formula, mse in {"y ~ 0 + x": result.mse, "y ~ 1": result.null_mse}.items():
        errors = held_out(partial(bh.lm, formula, weights="w"), data, "w")
        assert mse == pytest.approx(np.concatenate(errors).mean())


@pytest.mark.parametrize("folds", [3, "loo"])
def test_validating_only_the_winner_is_called_optimistic(folds):
    search = bh.step("body_mass_g ~ sex + year", "example:penguins")
    assert "this error is optimistic" in str(bh.cv(search.fit, folds))
    assert "optimistic" not in str(bh.cv(search, 3))


@pytest.mark.parametrize("criterion", ["aic", "bic", "cp", "adj_r2"])
@pytest.mark.parametrize("seed", range(3))
def test_each_fold_gets_the_best_of_all_subsets(seed, criterion):
    formula, data = "y ~ x + z + a + b + poly(u, 4)", uneven(seed)
    data = data.with_columns(fold=np.arange(len(data)) % 3)
    result = bh.cv(bh.subsets(formula, data, criterion=criterion), "fold")
    for fold, terms in result.table.select("fold", "terms").rows():
        scores = Models(formula, data.filter(pl.col("fold") != fold)).scores()[criterion]
        assert set(terms.split(" + ")) - {"1"} == min(scores, key=scores.get)


@pytest.mark.parametrize("search", [lambda fit: fit, bh.step, bh.subsets])
def test_leaving_out_each_cluster_equals_refitting(search):
    data = noise(70, 3).with_columns(fold=np.random.default_rng(1).integers(9, size=70), w=pl.col("x2").abs())
    result = bh.cv(search(bh.lm("y ~ x0 + x1", data, weights="w", cluster="fold")), "loo")

    def train(rows):
        return getattr(found := search(bh.lm("y ~ x0 + x1", rows, weights="w")), "fit", found)

    errors = held_out(train, data, "w")
    means, rows = np.array([each.mean() for each in errors]), list(map(len, errors))
    assert result.table["mse"].to_numpy() == pytest.approx(means)
    assert result.se == pytest.approx(np.sqrt(np.average((means - result.mse) ** 2, weights=rows) / 8))
    assert "Leave-one-cluster-out" in str(result)


def test_what_is_constant_in_a_cluster_cannot_predict_its_noise():
    g = np.arange(1000) // 40
    frames = [
        noise(25, 8, seed)[g].with_columns(g=g, y=pl.col("y") + 0.3 * noise(1000, 0)["y"])
        for seed in range(6)
    ]
    assert np.mean([bh.cv(bh.lm("y ~ . - g", data), seed=1).r2 for data in frames]) > 0.15
    fits = [bh.lm("y ~ . - g", data, cluster="g") for data in frames]
    for search in (lambda fit: fit, bh.step, bh.subsets):
        assert np.mean([bh.cv(search(fit), seed=1).r2 for fit in fits]) < -0.15
    with pytest.raises(bh.DataError, match="without clustered errors"):
        bh.cv(bh.lm("y ~ factor(g)", frames[0], cluster="g"))


@pytest.mark.parametrize("folds", [4, "loo"])
@pytest.mark.parametrize("errors", [{}, {"cluster": "island"}, {"vcov": "HAC"}])
def test_results_pickle(folds, errors):
    fit = bh.lm("body_mass_g ~ sex + year", "example:penguins", **errors)
    for result in (search := bh.subsets(fit), bh.cv(fit, folds, 1), bh.cv(search, 3, 1)):
        copy = pickle.loads(pickle.dumps(result))
        assert str(copy) == str(result)
        assert copy.table.equals(result.table)
