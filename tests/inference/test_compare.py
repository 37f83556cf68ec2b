import html
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app
from betahat.tables import Table

RNG = np.random.default_rng(0)
DATA = {name: RNG.uniform(1, 5, 50) for name in ("y", "x", "z", "w", "<script>a|b")}


def row(result, label):
    return (
        next(line for line in str(result).splitlines() if line.startswith(label)).removeprefix(label).split()
    )


def test_comparable_models_are_unmarked():
    one, other = bh.lm("y ~ x", DATA), bh.lm("y ~ x + z", DATA)
    result = bh.compare(one, other, stars=False)
    assert list(map(float, row(result, "x "))) == pytest.approx([one.coef["x"], other.coef["x"]], 1e-3)
    assert row(result, "AIC") == [f"{one.aic:.1f}", f"{other.aic:.1f}"]
    assert list(result.table["std_error"]) == [*one.se.values(), *other.se.values()]
    assert not result.notes


@pytest.mark.parametrize(
    ("other", "aic_differs"),
    [
        (lambda: bh.lm("log(y) ~ x", DATA), True),
        (lambda: bh.lm("y ~ x + log(z - 2)", DATA), True),
        (lambda: bh.lm("y ~ x", DATA | {"y": DATA["z"]}), True),
        (lambda: bh.lm("y ~ x", DATA, weights="w"), False),
        (lambda: bh.lm("y ~ x + offset(z)", DATA), False),
        (lambda: bh.lm("y ~ 0 + x", DATA), False),
    ],
)
def test_what_cannot_be_compared_is_marked_in_every_format(other, aic_differs):
    result = bh.compare(bh.lm("y ~ x", DATA), other(), bh.lm("y ~ z", DATA))
    assert row(result, "R-squared")[1::2] == ["a", "b", "a"]
    assert (row(result, "AIC")[1::2] == ["a", "b", "a"]) == aic_differs
    for format in ("text", "markdown", "html", "latex", "json"):
        assert "same letter" in result.render(format)
    assert [model["r2_group"] for model in json.loads(result.to_json())["models"]] == ["a", "b", "a"]


def test_fits_through_the_origin_compare_with_each_other():
    assert bh.compare(bh.lm("y ~ 0 + x", DATA), bh.lm("y ~ 0 + x + z", DATA)).baselines == (0, 0)


def test_names_stay_text():
    result = bh.compare(
        {"50%_x": bh.lm("y ~ `<script>a|b`", DATA, vcov="HC1")}, beneath="interval", level=0.9
    )
    assert "<script>" not in result.to_html()
    assert "<script>a|b" in html.unescape(result.to_html())
    assert r"a\|b" in result.to_markdown()
    assert r"50\%\_x" in result.to_latex()
    assert "90% confidence" in str(result) and "HC1" in str(result)


def test_refusals():
    fit = bh.lm("y ~ x", DATA)
    for arguments, options in [((), {}), (("y ~ x",), {}), ((fit, fit), {"names": ["a", "a"]})]:
        with pytest.raises(bh.BetahatError):
            bh.compare(*arguments, **options)


PENGUINS = "example:penguins"


@pytest.fixture(scope="module")
def pair():
    return [bh.lm(f"body_mass_g ~ flipper_length_mm{more}", PENGUINS) for more in ("", " * sex + species")]


def stubs(result):
    table = next(block for block in result.blocks() if isinstance(block, Table))
    return [text for text in table.columns[0].values if text]


def test_keep_orders_the_rows_and_drop_takes_from_them(pair):
    result = bh.compare(pair, keep=["species", "flipper_length_mm"], drop=["speciesGentoo", "AIC", "BIC"])
    assert stubs(result) == [
        *("speciesChinstrap", "flipper_length_mm", "Std. errors"),
        *("N", "R-squared", "Adj. R-squared", "Residual SE"),
    ]
    assert set(result.table["term"]) == {"speciesChinstrap", "flipper_length_mm"}
    assert "Gentoo" not in result.to_csv()
    assert row(result, "N ") == ["342", "333"]


def test_labels_carry_into_levels_and_interactions(pair):
    labels = {"flipper_length_mm": "Flipper", "sex": "Sex", "speciesGentoo": "Gentoo", "N": "Birds"}
    assert stubs(bh.compare(pair, labels=labels | {"body_mass_g": "Mass"}))[:9] == [
        *("(Intercept)", "Flipper", "Sex: male", "speciesChinstrap", "Gentoo", "Flipper × Sex: male"),
        *("Response", "Std. errors", "Birds"),
    ]


def test_one_label_joins_rows_of_different_models():
    one, other = bh.lm("y ~ x", DATA), bh.lm("y ~ `<script>a|b`", DATA)
    result = bh.compare(one, other, labels={"x": "Dose", "<script>a|b": "Dose"}, decimals=5, stars=False)
    assert row(result, "Dose") == [f"{[*fit.coef.values()][1]:.5f}" for fit in (one, other)]


def test_stars_follow_the_levels(pair):
    p = pair[1].tidy()["p_value"][3]
    for levels, marks in [
        ([p * 2, p * 3, p / 2], ["**"]),
        ([p], []),
        (np.array([p * 1.01]), ["*"]),
        ([], []),
    ]:
        assert row(bh.compare(pair[1], stars=levels), "speciesChinstrap")[1:] == marks
    text = str(bh.compare(pair, stars=[0.01, 0.1, 0.00005]))
    assert "* p < 0.1, ** p < 0.01, *** p < 0.00005" in text and "Signif" not in text


@pytest.mark.parametrize("options", [{}, {"decimals": 3}, {"decimals": 2, "beneath": "p_value"}])
@pytest.mark.parametrize("format", ["text", "markdown"])
def test_decimal_points_line_up(pair, options, format):
    lines = bh.compare(pair[1], **options).render(format).split("\n\n")[1].splitlines()
    points = [found.start() for line in lines if (found := re.search(r"\.\d", line))]
    assert len(points) > 12 and len(set(points)) == 1


def test_too_few_decimals_are_pointed_out():
    fit = bh.lm("y ~ I(x * 1e6)", DATA)
    assert "I(x * 1e+06), a number that is not 0 shows as 0.000" in bh.compare(fit, decimals=3).notes[0]
    assert not bh.compare(fit, decimals=9).notes
    assert row(bh.compare(fit, decimals=0), "R-squared") == [f"{fit.r2:.2f}"]


def test_rows_for_absorbed_effects_and_errors():
    plain = bh.lm("body_mass_g ~ sex", PENGUINS, vcov="HC3")
    within = bh.lm("body_mass_g ~ sex | species + year", PENGUINS, cluster="island")
    result = bh.compare(plain, within, labels={"year": "Year", "island": "Island"})
    assert row(result, "species fixed effects") == row(result, "Year fixed effects") == ["No", "Yes"]
    assert row(result, "Std. errors") == ["HC3", "by", "Island"]
    assert row(result, "Within R-squared") == [f"{within.within_r2:.4f}"]
    assert result.baselines == (0, 0)


def test_groups_are_columns():
    groups = bh.lm_by("body_mass_g ~ flipper_length_mm", PENGUINS, by="species")
    result = bh.compare(groups)
    assert result.names == tuple(groups) and row(result, "N ") == ["151", "68", "123"]
    assert list(result.table["estimate"]) == pytest.approx(list(groups.tidy()["estimate"]))
    assert bh.compare({"All": groups["Adelie"], "Only": groups}).names[:2] == ("All", "Only Adelie")


def test_groups_that_failed_are_named_and_too_many_are_refused():
    data = {"y": [1, 2, 4, None], "x": [1, 2, 3, 4], "g": list("aaab")}
    assert "b could not be fitted" in str(bh.compare(bh.lm_by("y ~ x", data, by="g")))
    with pytest.raises(bh.LimitError, match="201 groups"):
        bh.compare(bh.lm_by("y ~ 1", {"y": np.arange(402.0), "g": np.arange(402) // 2}, by="g"))


def test_penalised_fits_have_estimates_alone():
    fit, lasso = bh.lm("y ~ x + z", DATA), bh.lasso("y ~ x + z", DATA, penalty=5)
    result = bh.compare(fit, lasso, bh.pcr("y ~ x + z", DATA, components=2), stars=False)
    assert row(result, "x ") == [*row(result, "x ")[:1], "0", *row(result, "x ")[:1]]
    assert (row(result, "Penalty"), row(result, "Components")) == (["5"], ["2"])
    assert row(result, "AIC") == [f"{fit.aic:.1f}"]
    assert result.baselines == (0, 0, 0) and np.isnan(result.table["p_value"].to_numpy()[3:]).all()
    assert bh.compare(lasso, bh.lm("y ~ x", DATA | {"y": DATA["w"]})).samples == (0, 1)
    with pytest.raises(bh.BetahatError, match="no standard errors"):
        bh.compare(lasso, stars=[0.05])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keep": "specis"}, "Did you mean 'species'"),
        ({"drop": ["sex", 3]}, "names 3"),
        ({"keep": 3}, "takes terms"),
        ({"keep": "sex", "drop": "sexmale"}, "no coefficient is left"),
        ({"labels": {"age": "Age"}}, "names 'age'"),
        ({"labels": ["Age"]}, "maps names"),
        ({"labels": {"sexmale": "A", "speciesGentoo": "A"}}, "one model has both"),
        ({"digits": 3, "decimals": 3}, "not both"),
        ({"decimals": -1}, "whole number"),
        *(({"stars": levels}, "levels between") for levels in ([5, 1], [0.1, 0.1], "no", {"*": 0.1})),
    ],
)
def test_wrong_options(pair, options, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.compare(pair, **options)


def test_each_option_has_its_flag():
    formula = "body_mass_g ~ I(year == 2008) + I(year >= 2009) + sex"

    def run(*words):
        return CliRunner().invoke(app, ["compare", *words, formula, PENGUINS]).stdout.removesuffix("\n")

    fit = bh.lm(formula, PENGUINS)
    flags = ["--keep", "sex", "--keep", "I(year == 2008)", "--drop", "AIC", "--decimals", "0"]
    flags += ["--label", "I(year == 2008)=t = 2", "--stars", "0.1,0.05"]
    options = {"keep": ["sex", "I(year == 2008)"], "labels": {"I(year == 2008)": "t = 2"}}
    assert run(*flags) == str(bh.compare(fit, drop="AIC", decimals=0, stars=[0.1, 0.05], **options))
    assert run("--stars") == str(bh.compare(fit))
    assert run("--no-stars") == str(bh.compare(fit, stars=False))
    assert run("--by", "species") == str(bh.compare(bh.lm_by(formula, PENGUINS, by="species")))


def test_subsets_and_contrasts_are_named():
    whole = bh.lm("body_mass_g ~ species", PENGUINS, contrasts={"species": "sum"})
    some = bh.lm("body_mass_g ~ species", PENGUINS, subset="year > 2007")
    result = bh.compare(whole, some, labels={"species": "Species"})
    assert "sum contrasts for species" in str(result) and "subset year > 2007" in str(result)
    assert stubs(result)[1:5] == [f"Species: {level}" for level in (1, 2, "Chinstrap", "Gentoo")]
    assert result.samples == (0, 1)


PANEL = DATA | {"g": list("ab") * 25, "t": np.arange(50) % 5}


@pytest.mark.parametrize("name", ["x:g", "g:x", "x:gb", "gb:x"])
def test_an_interaction_has_one_row_in_whatever_order_it_is_written(name):
    fits = [bh.lm(formula, PANEL) for formula in ("y ~ x * g", "y ~ g * x + z")]
    expected = pytest.approx([fits[0].coef["x:gb"], fits[1].coef["gb:x"]], 1e-3)
    result = bh.compare(fits, keep=name, stars=False)
    assert list(map(float, row(result, "x:gb"))) == expected
    assert list(result.table["term"]) == ["x:gb", "gb:x"]
    assert not any(":" in term for term in bh.compare(fits, drop=name).table["term"])
    labels = bh.compare(fits, keep=name, labels={name: "Both"}).table["label"]
    assert set(labels) == {"Both" if "b" in name else "Both: b"}


def test_fixed_effects_have_one_row_however_they_are_written():
    crossed = ["y ~ x | g:t", "y ~ x | t^g", "y ~ x | interaction(t, g)", "y ~ x + g:factor(t)"]
    single = ["y ~ x | t", "y ~ x | factor(t)", "y ~ x + factor(t)", "y ~ x + t"]
    fits = [bh.lm(formula, PANEL) for formula in crossed + single]
    result = bh.compare(fits, keep="x")
    assert str(result).count("fixed effects") == 2
    assert row(result, "g:t fixed effects") == ["Yes"] * 4 + ["No"] * 4
    assert row(result, "t fixed effects") == ["No"] * 4 + ["Yes"] * 3 + ["No"]
    result = bh.compare(fits, keep="x", drop="t:g", labels={"factor(t)": "Year"})
    assert str(result).count("fixed effects") == str(result).count("Year fixed effects") == 1


def test_the_command_takes_model_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, formula = "example:penguins", "body_mass_g ~ flipper_length_mm + sex"
    line, lasso = bh.lm(formula, data, vcov="HC1"), bh.lasso(formula, data, seed=1)
    line.save("line.json")
    lasso.save("lasso.json")

    def run(*arguments):
        return CliRunner().invoke(app, ["compare", *arguments])

    for words in (["line.json", "lasso.json"], [formula, "lasso.json", data, "--vcov", "HC1"]):
        for label in ("sexmale", "Method", "Std. errors", "Penalty", "N "):
            assert row(run(*words).stdout, label) == row(bh.compare(line, lasso), label)
    assert run("lasso.json").exit_code == 0
    assert "--vcov is for formulas" in run("line.json", "lasso.json", "--vcov", "HC3").stderr
    assert "--by is for formulas" in run("line.json", "--by", "sex").stderr
    assert "Cannot read 'absent.json'" in run("line.json", "absent.json").stderr
    assert "no DATA" in run("line.json", "lasso.json", "--separator", ";").stderr
    assert "Missing argument 'DATA'" in run("lasso.json", formula).stderr
    assert run("line.json", "lasso.json", "-o", "line.json").exit_code == 2
    assert bh.load("line.json").n == line.n
