"""subset=, contrasts=, update, matrices and the response's own scale."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import betahat as bh

pytestmark = pytest.mark.filterwarnings("ignore::betahat.BetahatWarning")

PENGUINS = bh.read("example:penguins").to_polars().drop_nulls("bill_depth_mm")
DATA = PENGUINS.rename({"body_mass_g": "y", "bill_depth_mm": "x", "flipper_length_mm": "z"})
CASES = json.loads((Path(__file__).parents[1] / "oracle" / "options.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_against_r(case, streaming, tmp_path):
    PENGUINS.write_csv(tmp_path / "penguins.csv")
    for data in (PENGUINS, tmp_path / "penguins.csv"):
        fit = bh.lm(case["formula"], data, **(case["options"] or {}))
        assert (list(fit.coef), fit.n) == (case["names"], case["n"])
        assert_allclose([fit.coef, fit.se], np.array([case["coef"], case["se"]], float), rtol=1e-6)
    fit.save(tmp_path / "model.json")
    rows = PENGUINS[(fit.augment()["row"] - 1).to_list()]
    loaded = bh.load(tmp_path / "model.json")
    assert str(loaded) == str(fit)
    assert_allclose(loaded.predict(rows[::9]), fit.fitted[::9], rtol=1e-10)


@pytest.mark.parametrize("coding", ["sum", "helmert", "poly"])
def test_contrasts_change_no_test_prediction_or_search(coding):
    plain = bh.lm("y ~ species * sex + x * species", DATA)
    coded = plain.update(contrasts={"species": coding, "sex": coding})
    for kind in (1, 2, 3):
        assert_allclose(*(bh.anova(fit, type=kind).table["sum_sq"] for fit in (plain, coded)), rtol=1e-9)
    assert coded.equation(by="species").count("\n") == 2
    assert bh.step(coded).fit.rss == pytest.approx(bh.step(plain).fit.rss)
    lines = (
        bh.lm("y ~ x * species", DATA, contrasts={"species": c}).equation("species")
        for c in (coding, "treatment")
    )
    assert len(set(lines)) == 1
    groups = bh.lm_by("y ~ species", DATA, "sex", contrasts={"species": coding})
    assert groups.tidy()["term"].to_list()[:3] == list(groups["male"].coef)


@pytest.mark.parametrize("formula", ["y ~ ns(x, 3) + species", "y ~ x | island + year"])
def test_a_subset_is_the_filtered_table(formula):
    data = DATA.with_columns(w=pl.col("z") - 185, x=pl.when(pl.col("z") < 180).then(np.inf).otherwise("x"))
    fit = bh.lm(formula, data, weights="w", subset='z > 190 & sex == "male"', vcov="HC1")
    filtered = data.with_row_index("row", 1).filter(pl.col("z") > 190, sex="male")
    wanted = bh.lm(formula, filtered, weights="w", vcov="HC1")
    assert_allclose([fit.coef, fit.se], [wanted.coef, wanted.se], rtol=1e-10)
    assert fit.augment()["row"].to_list() == filtered["row"].to_list()
    assert fit.notes[0] == f"Left out {len(data) - len(filtered)} rows outside the subset."
    assert 'subset = z > 190 & sex == "male"' in fit.summary()


def test_a_subset_reaches_what_is_made_from_the_fit():
    fit, filtered = bh.lm("y ~ x + z + year", DATA, subset="z > 200"), DATA.filter(pl.col("z") > 200)
    assert bh.step(fit).fit.n == len(filtered) and np.isfinite(fit.predict(DATA)).all()
    assert bh.cv(fit, seed=1).mse == pytest.approx(bh.cv(bh.lm(fit.formula, filtered), seed=1).mse)
    groups = bh.lm_by("y ~ x", DATA, "species", subset='species != "Adelie" & z > 195')
    assert list(groups) == ["Chinstrap", "Gentoo"] and not groups.failures
    assert groups.glance()["n"][0] == len(DATA.filter(pl.col("z") > 195, species="Chinstrap"))


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ x * z", ". ~ . - x:z", "y ~ x + z"),
        ("y ~ x + z", "log(.) ~ .^2", "log(y) ~ x + z + x:z"),
        (
            "y ~ 0 + x + offset(z)",
            "~ . + I(0.12345678901234567 * z)",
            "y ~ 0 + x + I(0.12345678901234567 * z) + offset(z)",
        ),
        ("y ~ x + (z > 200)", "z ~ . - 1", "z ~ 0 + x + (z > 200)"),
        ("y ~ x | island", ". ~ . + z", "y ~ x + z | island"),
        ("y ~ x | island", ". ~ . | . + sex^year", "y ~ x | island + sex:year"),
        ("y ~ x | island", ". ~ . | . - island", "y ~ x"),
        ("y ~ x", ". ~ . | island", "y ~ x | island"),
    ],
)
def test_update_formulas(old, change, new):
    assert bh.lm(old, DATA).update(change).formula == new


def test_update_keeps_and_replaces_options():
    fit = bh.lm("y ~ x + sex", DATA, weights="z", cluster="year", reference={"sex": "male"})
    wanted = bh.lm("y ~ x", DATA, weights="z", cluster="year")
    assert fit.update(". ~ . - sex").se == wanted.se
    assert (
        fit.update(vcov="HC3", weights=None).se
        == bh.lm(fit.formula, DATA, vcov="HC3", reference={"sex": "male"}).se
    )
    assert fit.update(data=DATA[:200]).n < 200


def test_a_matrix_is_one_term(tmp_path):
    random = np.random.default_rng(0)
    data = {"y": random.normal(size=40), "X": random.normal(size=(40, 3)), "g": ["a", "b"] * 20}
    data["X"][5, 2] = np.nan
    fit = bh.lm("y ~ X * g", data)
    plain = bh.lm(
        "y ~ (X1 + X2 + X3) * g", {**data, "X": None, **{f"X{k + 1}": data["X"][:, k] for k in range(3)}}
    )
    assert fit.coef == pytest.approx(dict(plain.coef)) and list(fit.coef) == list(plain.coef)
    assert bh.anova(fit).table["df"].to_list() == [3, 1, 3, 31] and "X3 is missing in 1" in fit.notes[0]
    fit.save(tmp_path / "model.json")
    assert_allclose(bh.load(tmp_path / "model.json").predict(data), plain.predict(data))
    assert fit.update(". ~ . - X:g").df_model == 4
    with pytest.raises(bh.DataError, match="4 columns here"):
        fit.predict({"X": np.ones((2, 4)), "g": "a"})


@pytest.mark.parametrize("formula", ["y ~ x + species", "y ~ 0 + x + z", "y ~ x | species"])
def test_standardised_estimates(formula):
    fit = bh.lm(formula, DATA)
    wanted = np.asarray(fit.coef) * fit.design_matrix().to_numpy().std(axis=0) / DATA["y"].to_numpy().std()
    assert_allclose(fit.tidy(standardize=True)["std_estimate"], np.where(wanted, wanted, np.nan), rtol=1e-10)
    shown = fit.summary(standardize=True)
    assert_allclose(shown.std_estimate, np.where(wanted, wanted, np.nan), rtol=1e-10)
    assert "Standardised" in shown
    assert "Standardised" not in fit.summary()


@pytest.mark.parametrize(
    ("response", "back"),
    [
        ("log(y)", np.exp),
        ("log10(y/1000 + 1)", lambda z: (10**z - 1) * 1000),
        ("I(100 * log(y, 2))", lambda z: 2 ** (z / 100)),
        ("log1p(y)", np.expm1),
        ("sqrt(7000 - y)", lambda z: 7000 - z**2),
        ("I(y^(1/3))", lambda z: z**3),
        ("I(-y/1000)", lambda z: -1000 * z),
        ("y", lambda z: z),
    ],
)
def test_the_responses_own_scale(response, back, tmp_path):
    fit, new = bh.lm(f"{response} ~ z", DATA), {"z": [180, 220]}
    fit.save(tmp_path / "model.json")
    limits = np.sort(back(fit.predict(new, "prediction").select("lower", "upper").to_numpy()))
    for model in (fit, bh.load(tmp_path / "model.json")):
        table = model.predict(new, "prediction", scale="response")
        assert_allclose(
            table["fit"], back(fit.predict(new)[:, None] + fit.residuals).mean(axis=1), rtol=1e-10
        )
        assert_allclose(table.select("lower", "upper"), limits, rtol=1e-10)


@pytest.mark.parametrize(
    "formula", ["y ~ poly(z, 3) + x", "y ~ poly(x, z, degree = 2)", "y ~ poly(log(x), 2):z"]
)
def test_an_orthogonal_polynomial_has_an_equation_for_use_by_hand(formula):
    fit = bh.lm(formula, DATA)
    text = fit.equation(digits=12).splitlines()[-1].removeprefix("y = ").replace("^", "**")
    assert "orthogonal" in fit.notes[0] and "poly" not in text
    assert eval(text, {"x": 17.5, "z": 205, "log": np.log}) == pytest.approx(
        fit.predict({"x": 17.5, "z": 205})[0]
    )


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (lambda: bh.lm("y ~ x", DATA, subset="z"), "true or false"),
        (lambda: bh.lm("y ~ x", DATA, subset="sex == male"), "quotes"),
        (lambda: bh.lm("y ~ x", DATA, subset="z > 1 and x > 1"), "Write &"),
        (lambda: bh.lm("y ~ x", DATA, subset='sex == "m"'), "No row meets"),
        (lambda: bh.lm("y ~ x", DATA, subset=DATA["z"] > 200), "filter the table"),
        (lambda: bh.lm("y ~ x", DATA, contrasts={"x": "sum"}), "factor(x)"),
        (lambda: bh.lm("y ~ sex", DATA, contrasts={"sex": "deviation"}), "'helmert'"),
        (lambda: bh.lm("y ~ factor(year, labels = c('a', 'b'))", DATA), "3 levels"),
        (lambda: bh.lm("y ~ factor(year, labels = 1:3)", DATA).predict({"year": 2010}), "'2010'"),
        (lambda: bh.lm("y ~ interaction(sex, year)", DATA).predict({"sex": "x", "year": 2007}), "'x.2007'"),
        (lambda: bh.lm("y ~ x", DATA).update(". ~ . - z"), "no such term"),
        (lambda: bh.lm("I(1/y) ~ x", DATA).predict(DATA, scale="response"), "cannot undo"),
        (lambda: bh.lm("log(y) ~ x", DATA, weights="z").predict(DATA, scale="response"), "weights"),
    ],
)
def test_refusals(job, words):
    with pytest.raises(bh.BetahatError) as caught:
        job()
    assert words in str(caught.value)


def test_update_keeps_a_power_within_an_absorbed_factor():
    rng = np.random.default_rng(4)
    data = {"y": rng.normal(size=90), "x": rng.normal(size=90)}
    data |= {name: rng.integers(-2, 3, 90) for name in ("k", "a^b", "c")}
    fit = bh.lm("y ~ x | I(k^2)", data).update(". ~ . | . + `a^b`^c")
    assert fit.formula == "y ~ x | I(k^2) + `a^b`:c"


def test_a_log_whose_base_is_null_is_undone_as_the_natural_one():
    data = {"x": [1.0, 2, 3, 4], "y": [2.0, 3, 9, 11]}
    null, plain = (
        bh.lm(f"{y} ~ x", data).predict(data, scale="response") for y in ("log(y, NULL)", "log(y)")
    )
    assert null.tolist() == plain.tolist()
