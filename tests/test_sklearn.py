import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import ElasticNet, LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import betahat as bh
from betahat.sklearn import LassoRegressor, LinearRegressor, RidgeRegressor

KINDS = [LinearRegressor, LassoRegressor, RidgeRegressor]


def sample(rows=200, columns=4):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)) + 3
    return x, x[:, 0] - 2 * x[:, 1] + random.normal(size=rows), random.uniform(0.5, 2, rows)


@parametrize_with_checks([kind() for kind in KINDS])
def test_check_estimator(estimator, check):
    check(estimator)


def test_the_answers_are_those_of_scikit_learn():
    x, y, w = sample()
    x, y = StandardScaler().fit(x, sample_weight=w).transform(x), y / np.cov(y, aweights=w, ddof=0) ** 0.5
    for ours, theirs in [
        (LinearRegressor(), LinearRegression()),
        (LassoRegressor(penalty=0.1, l1_ratio=0.6), ElasticNet(0.1, l1_ratio=0.6, tol=1e-14)),
    ]:
        ours.fit(x, y, w), theirs.fit(x, y, w)
        assert [ours.intercept_, *ours.coef_] == pytest.approx([theirs.intercept_, *theirs.coef_])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("formula", [None, ". + I(y^2)", "log(fold + 9) * g"])
def test_frames_and_formulas(frame, formula):
    x, y, w = sample()
    columns = {"y": x[:, 0], "fold": x[:, 1], "sample_weight": x[:, 2], "g": np.array(list("abcd") * 50)}
    right = (formula or ".").replace(".", ". - w")
    wanted = bh.lm(f"target ~ {right}", {**columns, "target": y, "w": w}, weights="w", vcov="HC3")
    model = LinearRegressor(formula, vcov="HC3").fit(frame(columns), y, w)
    assert dict(model.fit_.se) == pytest.approx(dict(wanted.se))
    assert model.predict(frame(columns)) == pytest.approx(wanted.fitted)
    assert bh.anova(model.fit_).table["term"].to_list() == bh.anova(wanted).table["term"].to_list()
    assert "Coefficients" in str(model.fit_)


def test_searches_and_pipelines_in_several_processes():
    x, y, _ = sample()
    grid = {"lassoregressor__penalty": [5, 0.01]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LassoRegressor()), grid, n_jobs=2).fit(x, y)
    assert search.best_estimator_[-1].penalty_ == 0.01
    ours, theirs = (cross_val_score(each, x, y, n_jobs=2) for each in (LinearRegressor(), LinearRegression()))
    assert ours == pytest.approx(theirs)


def test_a_full_set_of_dummies_predicts():
    x, y, _ = sample()
    groups = (x[:, :2] > 3).astype(int)
    ours, theirs = (
        make_pipeline(OneHotEncoder(sparse_output=False), each).fit(groups, y).predict(groups)
        for each in (LinearRegressor(), LinearRegression())
    )
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(200, 4), (20, 15)])
def test_a_fitted_one_holds_no_rows(kind, shape):
    few, many = (len(pickle.dumps(kind().fit(*sample(rows, shape[1])))) for rows in (shape[0], 20_000))
    assert abs(many - few) < 500


def test_folds_from_a_splitter():
    x, y, _ = sample()
    data = pl.DataFrame(x).with_columns(y=y, fold=np.arange(200) // 40)
    found = RidgeRegressor(cv=KFold(5)).fit(x, y).fit_.table["cv_mse"].to_list()
    assert found == pytest.approx(bh.ridge("y ~ . - fold", data, folds="fold").table["cv_mse"].to_list())
    with pytest.raises(ValueError, match="each row once"):
        RidgeRegressor(cv=TimeSeriesSplit()).fit(x, y)


def test_no_row_is_dropped_in_silence():
    frame = pd.DataFrame({"a": [1, 2, None, 4, 6], "g": list("uvuvu"), "unused": None})
    with pytest.raises(ValueError, match="a is missing in 1"):
        LinearRegressor("a + g").fit(frame, [1, 2, 3, 4, 4])
    with pytest.raises(ValueError, match="right-hand side"):
        LinearRegressor("y ~ g").fit(frame, [1, 2, 3, 4, 4])
