import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import betahat as bh

FORMS = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "part of a wider one": lambda x: np.hstack([x, x])[:, :3],
    "masked": np.ma.masked_invalid,
    "rows": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "polars": lambda x: pl.DataFrame(x, ["1", "2", "3"]),
    "arrow": lambda x: pa.table(list(x.T), ["1", "2", "3"]),
}


def sample(rows):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 3))
    x[5, 1] = np.nan
    return rng.normal(size=rows), x


@pytest.mark.parametrize("form, rows", [*((form, 20) for form in FORMS), ("row-major", 400_001)])
@pytest.mark.parametrize("formula", ["y ~ X1 + X2 + X3", "y ~ X2"])
def test_the_columns_of_a_matrix_have_names(form, rows, formula):
    y, x = sample(rows)
    fit = bh.lm(formula, {"y": y, "X": FORMS[form](x)})
    wanted = bh.lm(formula, {"y": y, "X1": x[:, 0], "X2": x[:, 1], "X3": x[:, 2]})
    assert fit.n == rows - 1 and dict(fit.coef) == pytest.approx(dict(wanted.coef))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).residuals, wanted.residuals, atol=1e-12)
    np.testing.assert_allclose(fit.predict({"X": FORMS[form](x[:5])}), wanted.fitted[:5], atol=1e-12)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, np.ndarray.tolist])
def test_a_matrix_of_one_column_is_a_column(form):
    y, x = sample(20)
    assert dict(bh.lm("y ~ X", {"y": y, "X": form(x[:, :1])}).coef) == dict(
        bh.lm("y ~ X", {"y": y, "X": x[:, 0]}).coef
    )


def test_refusals():
    y, x = sample(20)
    with pytest.raises(bh.DataError, match="More than one column is named 'X1'"):
        bh.lm("y ~ X1", {"y": y, "X": x, "X1": y})
    with pytest.raises(bh.DataError, match="differ in their index"):
        bh.lm("y ~ X1", {"y": pd.Series(y), "X": pd.DataFrame(x)[::-1]})
    with pytest.raises(bh.DataError, match="is a matrix"):
        bh.lm("y ~ X1", {"y": y, "X": x}, cluster="X")
