import json
from pathlib import Path

import pytest

import betahat as bh

R = json.loads((Path(__file__).parents[1] / "oracle" / "selection.json").read_text())
PENGUINS = "example:penguins"


def parts(label):
    return set(label.split(":"))


@pytest.mark.parametrize("case", R["steps"])
def test_step_makes_the_moves_of_r(case):
    result = bh.step(case["formula"], PENGUINS, case["direction"], case["criterion"], weights=case["weights"])
    moves = [(action, parts(term)) for action, term in result.table.select("action", "term").rows()[1:]]
    assert moves == [({"-": "drop", "+": "add"}[move[0]], parts(move[2:])) for move in case["moves"]]
    for name in ("rss", "aic", "bic"):
        assert getattr(result.fit, name) == pytest.approx(case[name], rel=1e-11)
        assert result.table[name][-1] == pytest.approx(case[name], rel=1e-11)


@pytest.mark.parametrize("name", ["rss", "r2", "adj_r2", "cp"])
def test_subsets_are_those_of_leaps(name):
    table = bh.subsets(R["subsets"]["formula"], PENGUINS).table
    assert table[name].to_list() == pytest.approx(R["subsets"][name], rel=1e-9)


def test_cv_equals_refitting_in_r():
    fit = bh.lm(R["cv"]["formula"], PENGUINS)
    by_year, one_out = bh.cv(fit, "year"), bh.cv(fit, "loo")
    assert by_year.mse == pytest.approx(R["cv"]["year"], rel=1e-11)
    assert by_year.table["fold"].to_list() == [2007, 2008, 2009]
    assert by_year.table["mse"].to_list() == pytest.approx(R["cv"]["years"], rel=1e-11)
    assert (one_out.mse, one_out.se) == pytest.approx((R["cv"]["loo"], R["cv"]["loo_se"]), rel=1e-11)
    assert one_out.table["mse"].mean() == pytest.approx(one_out.mse, rel=1e-12)
