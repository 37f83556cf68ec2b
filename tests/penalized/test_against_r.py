import json
from pathlib import Path

import numpy as np
import pytest

import betahat as bh

ANSWERS = json.loads((Path(__file__).parents[1] / "oracle" / "penalized.json").read_text())


@pytest.fixture(scope="module")
def birds():
    return bh.read("example:penguins").to_polars().drop_nulls()


@pytest.mark.parametrize("case", ANSWERS["shrunk"], ids=lambda case: f"{case['formula']}, {case['l1_ratio']}")
def test_glmnet(case, birds):
    options = {"l1_ratio": case["l1_ratio"], "weights": case["weights"], "folds": "year"}
    fit = bh.lasso(case["formula"], birds, penalty=case["penalty"][::-1], **options)
    assert fit.path.drop("penalty").to_numpy() == pytest.approx(np.array(case["path"]), rel=1e-7, abs=0)
    for name in ("penalty", "nonzero", "r2", "cv_mse", "cv_se"):
        assert fit.table[name].to_list() == pytest.approx(case[name], rel=1e-7)
    assert [fit.penalty, fit.penalty_1se] == case["chosen"]
    assert bh.lasso(case["formula"], birds, **options).table["penalty"][:4].to_list() == pytest.approx(
        case["usual"]
    )


@pytest.mark.parametrize("case", ANSWERS["components"], ids=lambda case: case["method"])
def test_pls_package(case, birds):
    fit = getattr(bh, case["method"])("body_mass_g ~ . - year", birds, folds="year")
    assert fit.table["components"].to_list() == list(range(9))
    assert fit.path.to_numpy()[1:, 2:] == pytest.approx(np.array(case["slopes"]), rel=1e-9)
    for name in ("x_variance", "cv_mse"):
        assert fit.table[name][1:].to_list() == pytest.approx(case[name], rel=1e-9)
    assert fit.components == 1 + np.argmin(case["cv_mse"])
