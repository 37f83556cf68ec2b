"""Every model of a path is the exact minimum, whatever the columns are like."""

import numpy as np
import polars as pl
import pytest
from oracle.shrinkage import KINDS, exact_slopes, problem, standardized, violation

import betahat as bh

FORMULA = "y ~ . - w - fold"
SEEDS = range(3)
pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")  # rows outside the range fitted


def slopes_of(fit):
    return fit.path.select("^x.*$").to_numpy()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("l1_ratio", [1, 0.999999, 0.4, 0])
@pytest.mark.parametrize("kind", KINDS)
def test_the_whole_path_meets_the_conditions(kind, l1_ratio, seed):
    data, weighted = problem(kind, seed), seed % 3 == 1
    fit = bh.lasso(FORMULA, data, l1_ratio=l1_ratio, folds="fold", weights="w" if weighted else None)
    assert len(fit.table) == 100 and np.isfinite(fit.table["cv_mse"].to_numpy()).all()
    for penalty, slopes in zip(fit.table["penalty"], slopes_of(fit), strict=True):
        assert violation(data, slopes, penalty, l1_ratio, weighted) < 1e-9
    assert fit.table["nonzero"].to_list() == np.count_nonzero(slopes_of(fit), axis=1).tolist()
    if l1_ratio:
        assert fit.table["nonzero"][0] == 0 < fit.table["nonzero"][1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("kind", KINDS)
def test_single_penalties_with_kept_terms_or_no_intercept(kind, l1_ratio, seed):
    data, intercept = problem(kind, seed), seed % 3 != 1 or kind == "units"
    kept = [0, 2] if seed % 3 else []
    formula, keep = FORMULA + " - 1" * (not intercept), [f"x{at}" for at in kept]
    fit = bh.lasso(formula, data, penalty=0.2, l1_ratio=l1_ratio, keep=keep, weights="w")
    for penalty in (0.2, 1e-3, 1e-6):
        slopes = np.asarray(fit.at(penalty).coef)[int(intercept) :]
        assert violation(data, slopes, penalty, l1_ratio, True, intercept, kept) < 1e-9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("kind", ["plain", "near", "square", "wide", "units", "constant"])
def test_validation_is_refitting_without_each_fold(kind, l1_ratio, seed):
    data, options = problem(kind, seed), {"l1_ratio": l1_ratio, "weights": "w", "keep": ["x1"][: seed % 2]}
    penalties = [1.0, 0.1, 0.01]
    fit = bh.lasso(FORMULA, data, penalty=penalties, folds="fold", **options)
    for penalty, found in zip(penalties, fit.table["cv_mse"], strict=True):
        errors = 0.0
        for held in data.partition_by("fold"):
            trained = bh.lasso(
                FORMULA, data.filter(pl.col("fold") != held["fold"][0]), penalty=penalty, **options
            )
            errors += held["w"].to_numpy() @ np.square(held["y"].to_numpy() - trained.predict(held))
        assert found == pytest.approx(errors / data["w"].sum(), rel=1e-7)


@pytest.mark.parametrize("gap", [1e-1, 1e-3, 1e-5])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("rows", [9, 60])
def test_ten_digits_where_nearly_equal_columns_are_both_used(rows, l1_ratio, gap):
    x, apart, other, noise = np.random.default_rng(rows).normal(size=(4, rows))
    data = pl.DataFrame(
        {"x0": x + 50, "x1": x + gap * apart, "x2": other, "y": x + apart + other + noise / 9}
    )
    penalty = gap**2 / 10
    slopes = np.asarray(bh.lasso("y ~ .", data, penalty=penalty, l1_ratio=l1_ratio).coef)[1:]
    assert slopes.all()
    assert slopes == pytest.approx(exact_slopes(data, np.sign(slopes), penalty, l1_ratio), rel=1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l1_ratio", [0.5, 0.99])
def test_a_tiny_penalty_on_many_correlated_columns_is_reached_from_afar(l1_ratio, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(35, 600)) + 3 * random.normal(size=(35, 1))
    data = pl.DataFrame(x, [f"x{at}" for at in range(600)]).with_columns(
        y=x[:, :5].sum(axis=1) + random.normal(size=35), w=1.0, fold=0
    )
    slopes = np.asarray(bh.lasso(FORMULA, data, penalty=1e-5, l1_ratio=l1_ratio).coef)[1:]
    assert violation(data, slopes, 1e-5, l1_ratio, False) < 1e-11


@pytest.mark.parametrize("seed", range(3))
def test_of_many_columns_that_are_equal_in_a_training_set_the_first_enters(seed):
    random = np.random.default_rng(seed)
    x = 1.0 * (random.normal(size=(45, 800)) + 3 * random.normal(size=(45, 1)) > 2.5)
    data = pl.DataFrame(x, [f"x{at}" for at in range(800)]).with_columns(
        y=x[:, :5].sum(axis=1) + random.normal(size=45), w=1.0, fold=np.arange(45) % 5
    )
    errors = 0.0
    for fold in range(5):
        held, others = data.filter(fold=fold), data.filter(pl.col("fold") != fold)
        firsts = np.sort(np.unique(x[np.arange(45) % 5 != fold], axis=1, return_index=True)[1])
        trained = bh.lasso("y ~ .", others.select("y", *(f"x{at}" for at in firsts)), penalty=0.2)
        errors += np.square(held["y"].to_numpy() - trained.predict(held)).sum()
    assert bh.lasso(FORMULA, data, penalty=[0.2], folds="fold").cv_mse == pytest.approx(errors / 45, rel=1e-9)


def test_the_first_of_equal_columns_enters_and_the_elastic_net_shares():
    data = problem("duplicated", 0)
    path = slopes_of(bh.lasso(FORMULA, data, seed=1))
    assert path[-1, 0] and not path[:, 2:5].any()
    shared = bh.lasso(FORMULA, data, penalty=0.01, l1_ratio=0.5).coef
    assert shared["x0"] != 0
    assert [shared["x2"], -3 * shared["x3"]] == pytest.approx([shared["x0"]] * 2, rel=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_components_are_what_deflating_the_rows_gives(kind):
    data = problem(kind, 5)
    x, deviations, y, _, shares = standardized(data, weighted=True)
    scales, roots = np.where(deviations > 0, deviations, np.inf), np.sqrt(shares)
    z, y = x / scales * roots[:, None], (y - shares @ y) * roots
    weights, left = [], z
    for _ in range(3):
        weights.append(left.T @ y / np.linalg.norm(left.T @ y))
        score = left @ weights[-1]
        left = left - np.outer(score, score @ left) / (score @ score)
    for method, directions in ((bh.pls, np.array(weights)), (bh.pcr, np.linalg.svd(z)[2][:3])):
        expected = np.linalg.lstsq(z @ directions.T, y)[0] @ directions
        fit = method(FORMULA, data, weights="w", folds="fold").at(3)
        assert np.asarray(fit.coef)[1:] * deviations == pytest.approx(expected, rel=1e-8, abs=1e-10)
        held = np.square(np.linalg.qr(z @ directions.T).Q.T @ z).sum() / np.square(z).sum()
        assert fit.table["x_variance"][3] == pytest.approx(held)


@pytest.mark.parametrize("kind", ["plain", "dependent", "units", "constant", "perfect"])
def test_without_shrinking_each_method_is_least_squares(kind):
    data = problem(kind, 1)
    least = bh.lm(FORMULA, data, weights="w")
    fits = [method(FORMULA, data, weights="w", penalty=0) for method in (bh.lasso, bh.ridge)]
    for method in (bh.pcr, bh.pls):
        fits.append(method(FORMULA, data, weights="w", seed=1).at(least.df_model))
        assert fits[-1].table["components"][-1] == least.df_model
    for fit in fits:
        assert fit.predict(data) == pytest.approx(least.fitted, abs=1e-9)
        assert (fit.r2, fit.rss) == pytest.approx((least.r2, least.rss), abs=1e-9)


@pytest.mark.parametrize("unit", [1e-140, 1e140])
def test_units_change_nothing(unit):
    data = problem("plain", 2)
    moved = data.with_columns(pl.col("y") * unit, pl.col("x0") / unit, pl.col("x1") + 1e6)
    one, other = (bh.lasso(FORMULA, each, l1_ratio=0.7, seed=3) for each in (data, moved))
    assert other.penalty / unit == pytest.approx(one.penalty, rel=1e-9)
    assert other.cv_mse / unit / unit == pytest.approx(one.cv_mse, rel=1e-9)
    assert other.predict(moved) / unit == pytest.approx(one.predict(data), rel=1e-9)


def test_a_far_outlier_does_not_spoil_the_training_set_without_it():
    data = problem("plain", 3).with_columns(
        pl.when(pl.int_range(pl.len()) == 0).then(1e9).otherwise("x0").alias("x0")
    )
    fit = bh.ridge(FORMULA, data, penalty=[0.1], folds="fold")
    trained = bh.ridge(FORMULA, data.filter(pl.col("fold") > 0), penalty=0.1)
    assert fit.cv_mse == pytest.approx((1e9 * trained.coef["x0"]) ** 2 / len(data), rel=1e-6)


@pytest.mark.parametrize("start", ["1", "0 + z"])
def test_raw_powers_of_years_keep_their_digits_in_the_folds(start):
    random = np.random.default_rng(0)
    year, (z, noise) = random.integers(1990, 2020, 200), random.normal(size=(2, 200))
    data = pl.DataFrame(
        {"year": year, "z": z, "y": np.sin(year / 5) + noise / 9, "rare": np.arange(200) == 7}
    )
    formula = f"y ~ {start} + poly(year, 4, raw = TRUE)"
    least = bh.lm(formula, data)
    wanted = bh.cv(least, seed=1).mse
    for fit in (
        bh.pcr(formula, data, seed=1).at(least.df_model),
        bh.lasso(formula, data, penalty=[1, 0], seed=1),
    ):
        assert (fit.cv_mse, fit.least_squares_cv_mse, fit.rss) == pytest.approx((wanted, wanted, least.rss))
    fit = bh.ridge(formula + " + rare", data, penalty=[0.1], seed=1)  # constant in one training set
    assert fit.mse < fit.cv_mse < 1.2 * fit.mse


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize(("rows", "columns"), [(30, 250), (330, 200), (40, 900)])
def test_hundreds_of_columns_meet_the_conditions_and_validate_as_refits_do(rows, columns, l1_ratio):
    random = np.random.default_rng(rows)
    x = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    data = pl.DataFrame(x, [f"x{at}" for at in range(columns)]).with_columns(
        y=x[:, -5:].sum(axis=1) + random.normal(size=rows), w=1.0, fold=np.arange(rows) % 3
    )
    fit = bh.lasso(FORMULA, data, penalty=[0.5, 0.1, 0.02], l1_ratio=l1_ratio, folds="fold")
    for penalty, slopes in zip(fit.table["penalty"], slopes_of(fit), strict=True):
        assert violation(data, slopes, penalty, l1_ratio, False) < 1e-9
    errors = 0.0
    for fold in range(3):
        held, others = data.filter(fold=fold), data.filter(pl.col("fold") != fold)
        trained = bh.lasso(FORMULA, others, penalty=0.02, l1_ratio=l1_ratio)
        errors += np.square(held["y"].to_numpy() - trained.predict(held)).sum()
    assert fit.table["cv_mse"][-1] == pytest.approx(errors / rows, rel=1e-9)
