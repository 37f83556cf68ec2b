"""Times, identifiers and other values that float64 alone would get wrong."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import betahat as bh

Y = np.sin(np.arange(30))
DAYS = np.datetime64("2020-01-01") + np.arange(30).astype("m8[D]")


def column(term, data):
    return bh.lm(f"y ~ {term}", {"y": Y, **data}).design_matrix()[:, -1].to_numpy()


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ('I(day - as.Date("2020-01-01"))', np.arange(30)),
        ('day + pmax(day - as.Date("2020-01-11"), 0)', np.maximum(np.arange(30) - 10, 0)),
        ('I(pmin(day, as.Date("2020-01-11")) - as.Date("2020-01-01"))', np.minimum(np.arange(30), 10)),
        ('I(day + wait - as.Date("2020-01-01"))', np.arange(30) + 2),
        ('day + ifelse(day > "2020-01-15", 1, 0)', np.arange(30) > 14),
        ('I(day >= "2020-01-15T01:00+01:00")', np.arange(30) >= 14),
        ("as.Date(day)", 18262 + np.arange(30)),
    ],
)
def test_days_never_meet_seconds(term, expected, unit):
    data = {"day": DAYS.astype(f"M8[{unit}]"), "wait": np.full(30, 2, "m8[D]")}
    np.testing.assert_array_equal(column(term, data), expected)


@pytest.mark.parametrize("values", [DAYS.astype("M8[h]"), DAYS.astype("M8[W]"), DAYS - DAYS[0]])
def test_every_unit_of_time_can_be_shown(values):
    shown = bh.lm("y ~ t", {"y": Y, "t": values}).augment()["t"]
    np.testing.assert_array_equal(shown.to_numpy(), values)


IDS = 10**17 + np.arange(2000) % 8


@pytest.mark.parametrize(
    "ids",
    [
        IDS.tolist(),
        pd.array(IDS),
        pl.Series(IDS, dtype=pl.UInt64),
        pl.Series(IDS[:9]).append(pl.Series(IDS[9:])),
    ],
)
def test_identifiers_past_2_to_the_53_stay_apart(ids):
    data = {"y": np.sin(np.arange(2000)), "id": ids}
    assert len(bh.lm("y ~ factor(id)", data).coef) == 8
    assert bh.lm("y ~ 1", data, cluster="id")._model.covariance.df == 7


@pytest.mark.parametrize(("formula", "options"), [("y ~ factor(id)", {}), ("y ~ 1", {"cluster": "id"})])
def test_such_identifiers_are_refused_once_they_are_floats(formula, options):
    with pytest.raises(bh.BetahatError, match="as text"):
        bh.lm(formula, {"y": np.sin(np.arange(2000)), "id": [None, *IDS[1:].tolist()]}, **options)


def test_categories_with_one_name_are_one_level():
    g = pd.Categorical([0.3, 0.1 + 0.2, 1] * 10)
    assert list(bh.lm("y ~ g", {"y": Y, "g": g}).coef) == ["(Intercept)", "g1"]


@pytest.mark.parametrize("values", [np.ones(30, "m8[M]"), np.ones((30, 2, 2)), [10**400] * 30, Y * 1j])
def test_columns_that_cannot_be_used_are_named(values):
    with pytest.raises(bh.DataError, match="Column 'x'"):
        bh.lm("y ~ x", {"y": Y, "x": values})


def test_round_gives_what_r_gives():
    assert column("round(x, 1)", {"x": [0.15, 0.25, 0.35, 0.65, -1.75] * 6})[:5].tolist() == [
        0.1,
        0.2,
        0.3,
        0.7,
        -1.8,
    ]


def test_rounding_in_the_response_is_not_a_fit():
    fit = bh.lm("y ~ x", {"y": [0.3] * 3 + [0.1 + 0.2] * 3, "x": range(6)})
    assert np.isnan([fit.r2, fit.tidy()["p_value"][1]]).all() and "constant" in fit.notes[0]
    x = 1e4 + np.arange(10) / 10
    assert "perfect" in bh.lm("y ~ x", {"x": x, "y": (x * 0.3 + 0.1).round(6)}).notes[0]


def test_terms_that_vanish_are_noted():
    assert bh.lm("y ~ x + x**2 + y", {"y": Y, "x": np.arange(30)}).notes == (
        "In a formula x^2 is just x. For the power, write I(x^2).",
        "y is the response, so it is left out of the predictors.",
    )


def test_a_missing_offset_gives_a_missing_prediction_without_a_warning(recwarn):
    fit = bh.lm("y ~ x + offset(o)", {"y": Y, "x": np.arange(30), "o": Y[::-1]})
    assert np.isnan(fit.predict({"x": 1, "o": [None, 2]})).tolist() == [True, False] and not recwarn


def test_numbers_that_label_intervals_keep_all_their_digits():
    data = {"x": np.arange(1.0, 10), "y": np.arange(9.0)}
    fit = bh.lm("y ~ 0 + cut(x, c(0, 3, 6, 9), labels = c(2024001, 2024002, 2024003))", data)
    assert [name[-7:] for name in fit.coef] == ["2024001", "2024002", "2024003"]
    assert np.asarray(fit.coef) == pytest.approx([1, 4, 7])


def test_text_compared_with_na_is_missing_as_a_number_is():
    data = {"g": list("abab"), "x": [1.0, 2, 3, 5], "y": [1.0, 3, 2, 7]}
    for column in ("g", "x"):
        fit = bh.lm(f"y ~ 0 + as.numeric(is.na({column} != NA))", data)
        assert np.asarray(fit.design_matrix()).ravel().tolist() == [1, 1, 1, 1]
