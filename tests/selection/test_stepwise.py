import json

import pytest
from oracle.searches import FORMULAS, Models, numbers, p_value, sample

import betahat as bh

PENGUINS = ("body_mass_g ~ .", "example:penguins")
RULES = [("aic", None), ("bic", None), ("adj_r2", None), ("p", None), ("p", 0.1)]


def check_steps(result, models, path, rel=1e-9):
    terms, met = set(path[0]), [path[0]]
    for term in result.table["term"][1:]:
        met.append(frozenset(terms := terms ^ {term}))
    assert met == path
    fits = [models.fit(terms) for terms in path]
    for name in ("rss", "rse", "r2", "adj_r2", "aic", "bic", "df_resid"):
        wanted = [getattr(fit, name) for fit in fits]
        assert result.table[name].to_list() == pytest.approx(wanted, rel=rel, abs=1e-12)
    wanted = list(map(p_value, fits, fits[1:]))
    assert result.table["p_value"][1:].to_list() == pytest.approx(wanted, rel=1e3 * rel, nan_ok=True)
    assert result.fit.rss == pytest.approx(fits[-1].rss, rel=1e-10)


@pytest.mark.parametrize("seed", range(len(FORMULAS)))
def test_steps_equal_fitting_every_model(seed):
    formula, data, weights = sample(seed)
    models = Models(formula, data, weights)
    rel = 1e-6 if "single" in formula else 1e-9  # a column that is aliased to within float32's rounding
    for turn, direction in enumerate(("backward", "forward", "both")):
        for rule in (RULES[(seed + turn) % 5], RULES[(seed + turn + 2) % 5]):
            result = bh.step(formula, data, direction, *rule, weights=weights)
            check_steps(result, models, models.steps(direction, *rule), rel)


def test_more_columns_than_rows():
    data = numbers(8, 9, real=2)
    models = Models("y ~ .", data)
    result = bh.step("y ~ .", data, "forward")
    check_steps(result, models, models.steps("forward", "aic"))
    assert result.fit.df_resid == 1
    assert "the rows allow no more terms" in result.notes[-1]
    with pytest.raises(bh.DataError, match="forward"):
        bh.step("y ~ .", data)
    assert bh.step("y ~ .", numbers(60, 300, real=3, shared=0), "forward", max_steps=3).terms == (
        "x0",
        "x1",
        "x2",
    )


def test_keep_pins_terms_and_their_margins():
    formula, data, _ = sample(3)
    models, keep = Models(formula, data), ("z", "b", "z:b")
    for direction in ("backward", "forward"):
        result = bh.step(formula, data, direction, "bic", keep="b : z")
        check_steps(result, models, models.steps(direction, "bic", keep=keep))


def test_the_printout_states_the_rule():
    assert "highest p-value, until adjusted R-squared stops improving" in str(
        bh.step(*PENGUINS, criterion="p")
    )
    result = bh.step(*PENGUINS, criterion="p", alpha=0.01)
    assert "while that is above 0.01" in str(result)
    assert json.loads(result.to_json())["terms"] == list(result.terms)


@pytest.mark.parametrize("errors", [{"vcov": "HC3"}, {"vcov": "HAC"}, {"cluster": "island"}])
def test_no_classical_p_value_passes_for_a_robust_one(errors):
    fit = bh.lm("body_mass_g ~ sex + year + bill_length_mm", "example:penguins", **errors)
    result = bh.step(fit, direction="forward")
    assert result.table["p_value"].is_nan().all()
    assert "no p-values" in str(result)
    assert ("counts the rows as independent" in str(result)) == (errors.get("vcov") != "HC3")
    with pytest.raises(bh.BetahatError, match="classical"):
        bh.step(fit, criterion="p")


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_best_follows_the_search_past_its_end(direction):
    data = numbers(60, 6, real=2, seed=4)
    search, names = bh.step("y ~ .", data, direction, "bic"), data.drop("y").columns
    assert 0 < len(search.terms) < 6 and search.best() is search.fit
    inside = [] if direction == "forward" else names

    def rss(terms):
        return bh.lm(f"y ~ {' + '.join(['1', *terms])}", data).rss

    for _ in names:
        moves = [n for n in names if (n in inside) != (direction == "forward")]
        inside = min(([n for n in names if (n in inside) != (n == moved)] for moved in moves), key=rss)
        assert list(search.best(len(inside)).coef)[1:] == inside
    with pytest.raises(bh.BetahatError, match="from 0 to 6, and not 7"):
        search.best(7)
