import contextlib
import json

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import betahat as bh


def sample(n=200, seed=0):
    rng = np.random.default_rng(seed)
    numbers = {name: rng.uniform(1, 5, n) for name in ("y", "x", "z", "w")}
    factors = {
        name: rng.choice([*"abcdefghijkl"[:count]], n) for name, count in {"a": 3, "b": 2, "g": 12}.items()
    }
    return pl.DataFrame(numbers | factors)


DATA = sample()


def between(*formulas, data=DATA, **options):
    return bh.anova(*(bh.lm(formula, data, **options) for formula in formulas))


def squares(columns, y):
    return np.square(y - columns @ np.linalg.lstsq(columns, y, rcond=1e-10)[0]).sum()


@pytest.mark.parametrize(
    "terms", ["x + z + I(x + z) + a", "x * a + I(2 * x)", "a * g + x", "a * b + I(0 * x) + z"]
)
def test_type_2_with_aliased_columns_is_a_difference_of_fits(terms):
    data = DATA.filter(~((pl.col("a") == "a") & pl.col("g").is_in(["a", "c"])))
    fit = bh.lm(f"y ~ {terms}", data)
    table = bh.anova(fit, type=2).table[:-1]
    for term, df, sum_sq in table.select("term", "df", "sum_sq").rows():
        others = ["1", *(t for t in table["term"] if not set(term.split(":")) <= set(t.split(":")))]
        small, large = (bh.lm("y ~ " + " + ".join(kept), data) for kept in (others, [*others, term]))
        assert (df, sum_sq) == pytest.approx(
            (small.df_resid - large.df_resid, small.rss - large.rss), abs=1e-9
        )


def test_type_3_with_an_empty_cell_drops_sum_coded_columns():
    data = DATA.filter((pl.col("a") != "c") | (pl.col("b") != "a"))
    a = np.array([(data["a"] == level).to_numpy() * 1.0 - (data["a"] == "c").to_numpy() for level in "ab"])
    b = np.where(data["b"] == "a", 1.0, -1.0)[None]
    parts, y = [a, b, data["x"].to_numpy()[None], a * b, np.ones_like(b)], data["y"].to_numpy()
    wanted = [
        squares(np.vstack(parts[:at] + parts[at + 1 :]).T, y) - squares(np.vstack(parts).T, y)
        for at in range(4)
    ]
    got = bh.anova(bh.lm("y ~ a * b + x", data), type=3).table["sum_sq"][:-1]
    np.testing.assert_allclose(got, wanted, atol=1e-9)


def test_type_3_does_not_depend_on_the_baseline():
    tables = [bh.anova(bh.lm("y ~ x * a * b", DATA, reference={"a": level}), type=3).table for level in "ac"]
    np.testing.assert_allclose(tables[0]["sum_sq"], tables[1]["sum_sq"], rtol=1e-9)


def test_sequential_tests_say_that_they_are_classical():
    robust = bh.anova(bh.lm("y ~ x + a", DATA, vcov="HC3"))
    assert robust.table.equals(bh.anova(bh.lm("y ~ x + a", DATA)).table)
    assert "classical covariance, not HC3" in str(robust)


@pytest.mark.parametrize("n", [200, 90_000])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "vcov": "HC1"}])
def test_nesting_is_by_span(n, options):
    data = sample(n)
    by_span = between("y ~ x + I(x^2) + g", "y ~ 0 + g + poly(x, 4) + z", data=data, **options)
    by_name = between("y ~ poly(x, 2) + g", "y ~ poly(x, 2) + g + I(x^3) + I(x^4) + z", data=data, **options)
    np.testing.assert_allclose(by_span.table.to_numpy(), by_name.table.to_numpy(), rtol=1e-7)


def test_the_same_rows_may_come_from_different_tables():
    gaps = DATA.with_columns(x=pl.when(pl.col("z") > 2).then("x"))
    result = bh.anova(bh.lm("y ~ x", gaps), bh.lm("y ~ poly(x, 2)", gaps.drop_nulls().to_pandas()))
    assert list(result.table["df"])[1] == 1


@pytest.mark.parametrize(
    ("formulas", "words"),
    [
        (["y ~ x", "y ~ z + w"], "not nested"),
        (["y ~ x", "y ~ z"], "not nested"),
        (["y ~ log(x)", "y ~ poly(x, 4)"], "not nested"),
        (["y ~ x", "y ~ 0 + x + z + w"], "not nested"),
        (["y ~ x + offset(w)", "y ~ x + z"], "not nested"),
        (["y ~ x", "y ~ z + w", "y ~ x + z + w"], "not nested"),
        (["y ~ offset(x)", "y ~ z", "y ~ x + z"], "not nested"),
        (["y ~ x", "log(y) ~ x + z"], "different responses"),
        (["y ~ x", "y ~ x + log(z - 2)"], r"different rows.*log\(z - 2\)"),
    ],
)
def test_refusals(formulas, words):
    with pytest.raises(bh.BetahatError, match=words):
        between(*formulas)


def test_the_same_names_on_other_data_are_refused():
    large = bh.lm("y ~ x + z", DATA)
    for small, words in [
        (bh.lm("y ~ x", sample(seed=1)), "different rows"),
        (bh.lm("y ~ x", DATA, weights="w"), "different weights"),
        (bh.lm("y ~ x", DATA.with_columns(x="w")), "not nested"),
    ]:
        with pytest.raises(bh.BetahatError, match=words):
            bh.anova(small, large)


def test_model_files_need_no_rows(tmp_path):
    fits = [bh.lm(formula, DATA, vcov="HC3") for formula in ("y ~ x + a", "y ~ x * a + g")]
    for at, fit in enumerate(fits):
        fit.save(tmp_path / f"{at}.json")
    loaded = [bh.load(tmp_path / f"{at}.json") for at in range(2)]
    for job in (
        bh.anova,
        bh.compare,
        lambda small, large: bh.anova(large, type=3),
        lambda small, large: bh.test(large, "g"),
        lambda small, large: bh.vif(large),
        lambda small, large: bh.cor(large),
        lambda small, large: bh.evaluate(large, DATA),
    ):
        assert str(job(*loaded)) == str(job(*fits))
    with pytest.raises(bh.BetahatError, match="model file"):
        bh.check(loaded[0])


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_statistics_do_not_depend_on_units(scale):
    scaled = DATA.with_columns(pl.col("y", "x") * scale)
    for job in (
        lambda data: bh.anova(bh.lm("y ~ x * a + z + I(2 * x)", data), type=3).table["statistic"],
        lambda data: between("y ~ x", "y ~ x + a", data=data).table["statistic"],
        lambda data: between("y ~ I(2 * x)", "y ~ x + a", data=data).table["statistic"],
        lambda data: bh.check(bh.lm("y ~ x + g", data)).table["statistic"],
        lambda data: bh.vif(bh.lm("y ~ x + g", data)),
        lambda data: bh.cor(bh.lm("y ~ x + z", data)),
        lambda data: bh.evaluate(bh.lm("y ~ x + z", data), data[:50]).r2,
    ):
        np.testing.assert_allclose(np.asarray(job(scaled)), np.asarray(job(DATA)), rtol=1e-8)


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 12])
@pytest.mark.parametrize("options", [{}, {"vcov": "HC3"}, {"weights": "w"}])
@pytest.mark.parametrize(
    "formula",
    ["y ~ 0", "y ~ 1", "y ~ x + z", "y ~ 0 + x", "I(2 * x) ~ x", "I(0 * y) ~ x", "y ~ 0 + I(0 * x)"],
)
def test_degenerate_fits_print_or_are_refused(formula, options, rows):
    fit = bh.lm(formula, DATA[:rows], **options)
    results = [bh.anova(fit, type=type) for type in (1, 2, 3)]
    results += [bh.vif(fit), bh.cor(fit), bh.check(fit), bh.compare(fit, fit), bh.anova(fit, fit)]
    for job in (
        lambda: bh.test(fit, *fit.coef),
        lambda: bh.evaluate(fit, DATA),
        lambda: bh.anova(fit, bh.lm(f"{formula} + w", DATA[:rows], **options)),
        lambda: bh.anova(fit, bh.lm(f"{formula} + 1 + w", DATA[:rows], **options)),
    ):
        with contextlib.suppress(bh.BetahatError):
            results.append(job())
    for result in results:
        assert str(result) and json.loads(result.to_json()) and result.table is not None


def test_a_cubic_in_years_keeps_its_digits():
    data = DATA.with_columns(t=(pl.col("x") * 8).round()).with_columns(year=pl.col("t") + 1990)
    raw, centred = (bh.lm(f"y ~ poly({x}, 3, raw = TRUE) + g", data, vcov="HC3") for x in ("year", "t"))
    for job in (
        lambda fit: bh.anova(fit, type=2).table["statistic"],
        lambda fit: bh.anova(bh.lm("y ~ year", data), fit).table["statistic"],
        lambda fit: bh.check(fit).table["p_value"],
        bh.vif,
    ):
        np.testing.assert_allclose(np.asarray(job(raw)), np.asarray(job(centred)), rtol=1e-8)


def test_streamed_rows_give_the_same_answers():
    data = sample(9000).with_columns(pl.col("y") + pl.col("x") ** 2, z=pl.when(pl.col("w") > 1.1).then("z"))

    def judged(table):
        small, large = (bh.lm(f"y ~ z + {terms}", table, weights="w") for terms in ("I(2 * x)", "x + g"))
        assert large._model.scan.rows.streamed == (table is not data)
        found = bh.check(large)
        assert found["linearity"].remedies[0].formula.endswith("I(x^2)")
        tables = [found.table["statistic"], bh.anova(small, large).table["statistic"]]
        return [
            *np.concatenate(tables),
            bh.evaluate(large, table).r2,
            *(row.row for row in found.influential),
        ]

    np.testing.assert_allclose(
        judged(dd.from_pandas(data.to_pandas(), npartitions=3)), judged(data), rtol=1e-8
    )
