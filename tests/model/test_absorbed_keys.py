"""Keys of absorbed factors that floats cannot hold, or that are no plain numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh

RNG = np.random.default_rng(4)
FIRM = np.arange(60) % 6
DATA = pl.DataFrame(
    {"y": RNG.normal(size=60) + FIRM, "x": RNG.normal(size=60), "f": FIRM, "t": np.arange(60) % 5}
)


@pytest.mark.parametrize("first", [np.int64(2**62), np.uint64(2**63 + 5)])
def test_large_keys_find_their_own_effects_in_a_text_file(tmp_path, first):
    data = DATA.with_columns(f=FIRM.astype(first.dtype) + first)
    data.write_csv(tmp_path / "new.csv")
    fit = bh.lm("y ~ x | f", data)
    assert fit.predict(tmp_path / "new.csv") == pytest.approx(bh.lm("y ~ x + factor(f)", DATA).fitted)
    for other in (str(int(first) + 6), "0", "1.5", "word"):
        with pytest.raises(bh.DataError, match="has not estimated"):
            fit.predict({"x": [1.0], "f": [other]})
    assert np.isnan(fit.predict({"x": [1.0, 1.0], "f": [str(first), None]})).tolist() == [False, True]


@pytest.mark.parametrize("formula, cluster", [("y ~ x | f", None), ("y ~ x", "f")])
def test_keys_of_twenty_digits_are_never_merged(formula, cluster):
    data = DATA.to_dict() | {"f": [10**20 + int(firm) * 10**4 for firm in FIRM]}
    with pytest.raises(bh.BetahatError, match="as text"):
        bh.lm(formula, data, cluster=cluster)


def test_clusters_that_differ_only_in_high_bits_do_not_nest_a_factor():
    found, expected = (bh.lm("y ~ x | t", DATA.with_columns(f=f), cluster="f") for f in (FIRM << 58, FIRM))
    assert found.se["x"] == pytest.approx(expected.se["x"])


def test_periods_are_levels():
    data = DATA.to_pandas().assign(month=pd.PeriodIndex([f"2020-{t + 1}" for t in DATA["t"]], freq="M"))
    assert bh.lm("y ~ x | month", data).se["x"] == pytest.approx(bh.lm("y ~ x + factor(t)", DATA).se["x"])
