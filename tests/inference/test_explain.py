"""The working, redone from its printed digits and checked against NumPy."""

import ast
import decimal
import json
import math
import operator
import pickle
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

import betahat as bh

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def _calculated(node):
    match node:
        case ast.BinOp():
            return _OPERATORS[type(node.op)](_calculated(node.left), _calculated(node.right))
        case ast.UnaryOp():
            return -_calculated(node.operand)
        case ast.Call():
            return math.sqrt(_calculated(node.args[0]))
    return node.value


def _redone(working):
    """Works out each line that has all its numbers, and gives the names of those lines."""
    names = []
    for line in str(working).splitlines():
        name, *sides = line.strip().split(" = ")
        if line.startswith("  ") and len(sides) == 3 and "..." not in line:
            found = _calculated(ast.parse(sides[1].replace("^", "**"), mode="eval").body)
            last = 10.0 ** decimal.Decimal(sides[2]).as_tuple().exponent
            assert abs(found - float(sides[2])) <= min(0.5001 * last, 5.1e-4 * abs(found)), line
            names.append(name)
    return names


def _data(seed, n=30):
    random = np.random.default_rng(seed)
    x = random.normal(random.choice([0, 3, 2000]), 1, n) * 10.0 ** random.integers(-6, 7)
    y = (x / x.std() * random.normal() + random.normal(size=n)) * 10.0 ** random.integers(-6, 7)
    others = {"z": random.normal(size=n), "w": random.uniform(1, 5, n), "g": np.resize(["a", "b"], n)}
    return pl.DataFrame({"x": x, "y": y, **others})


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(("n", "weights"), [(4, None), (4, "w"), (30, None), (30, "w")])
def test_a_line_can_be_redone_from_its_digits(seed, n, weights):
    data = _data(seed, n)
    working = bh.explain(bh.lm("y ~ x", data, weights=weights), ["x", "(Intercept)"][seed % 2])
    assert len(_redone(working)) == (18 if n == 4 else 13)
    x, y, w = data["x"].to_numpy(), data["y"].to_numpy(), data["w"].to_numpy() if weights else np.ones(n)
    dx, dy = x - np.average(x, weights=w), y - np.average(y, weights=w)
    assert (working.sxx, working.sxy) == pytest.approx((w @ dx**2, w @ (dx * dy)), rel=1e-9, abs=0)
    assert working.values["t_critical"] == pytest.approx(stats.t.ppf(0.975, n - 2))


@pytest.mark.parametrize(
    "terms",
    ["0 + x", "x + z + g", "0 + x + z", "0 + g + x", "g", "x + I(2 * x)", "x + offset(z)", "poly(x, 2)"],
)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("seed", range(3))
def test_other_models_add_up(terms, weights, seed):
    fit = bh.lm(f"y ~ {terms}", _data(seed, 4 if terms.count("+") < 2 else 30), weights=weights)
    working = bh.explain(fit, level=0.9)
    done = _redone(working)
    assert {"df", "RSE", "t", "lower", "upper", "TSS", "R^2", "F"} <= set(done)
    assert any(name.startswith("SE(") for name in done)
    assert fit.n > 4 or {"RSS", "ESS"} <= set(done)
    row = fit.tidy(0.9).filter(pl.col("term") == working.term)
    assert (working.values["conf_low"], working.values["f"]) == (row["conf_low"][0], fit.f)


@pytest.mark.parametrize("options", [{"vcov": "HC3"}, {"vcov": "HAC"}, {"cluster": "c"}])
def test_robust_errors_are_the_fits_own_and_said_to_be(options):
    fit = bh.lm("y ~ x + z", _data(1).with_columns(c=np.arange(30) // 5), **options)
    working = bh.explain(fit, "z")
    assert {"t", "lower", "upper"} <= set(_redone(working))
    assert (working.values["std_error"], working.values["f"]) == (fit.se["z"], fit.f)
    assert f"qt(0.975, {5 if 'cluster' in options else 27})" in str(working)
    assert "not from RSE" in str(working)
    assert "Wald" in str(working)
    assert math.isnan(working.sxx)


def test_a_model_file_gives_the_same_values(tmp_path):
    fit = bh.lm("y ~ x", _data(2), weights="w")
    fit.save(tmp_path / "model.json")
    loaded = bh.explain(bh.load(tmp_path / "model.json"))
    assert dict(loaded.values) == pytest.approx(dict(bh.explain(fit).values), rel=1e-13)
    assert len(_redone(loaded)) == 13


def test_a_streamed_table_gives_the_same_working():
    data = _data(3, 5000)
    assert str(bh.explain(bh.lm("y ~ x", data.lazy()))) == str(bh.explain(bh.lm("y ~ x", data)))


@pytest.mark.parametrize(
    ("formula", "x", "y", "line"),
    [
        ("y ~ x", [1, 2], [3, 5], "RSE = sqrt(RSS / df) = undefined"),
        ("y ~ x", [1, 2, 3], [2, 4, 6], "b0 = ybar - b1 * xbar = 4 - 2 * 2 = 0"),
        ("y ~ x", [-0.1, 0.3, -0.2], [1, 5, 2], "xbar = sum(x) / n = 0 / 3 = 0"),
        ("y ~ x", [0.1, 0.2, 0.3], [1.1, 5, 1.1], "b1 = SXY / SXX = 0 / 0.02 = 0"),
        ("y ~ x", [1, 2, 3], [7, 7, 7], "R^2 = ESS / TSS = undefined"),
        ("y ~ 1", [1, 2, 3], [1, 2, 6], "SE(b0) = RSE / sqrt(n) = "),
        ("y ~ x", [5, 5, 5], [1, 2, 6], "b0 = ybar = 3"),
        ("y ~ 0", [1, 2, 3], [1, 2, 6], "= 41"),
    ],
)
def test_degenerate_fits(formula, x, y, line):
    working = bh.explain(bh.lm(formula, {"x": x, "y": y}))
    assert line in str(working)
    _redone(working)


def test_every_format_keeps_names_as_text():
    name = r"$a_1 & <b>\input{x}%"
    fit = bh.lm("y ~ .", _data(4).select("y", pl.col("x").alias(name)))
    working = pickle.loads(pickle.dumps(bh.explain(fit)))
    formulas = re.findall("<math.*?</math>", working.to_html())
    assert {"mfrac", "msqrt", "mover"} <= {e.tag for f in formulas for e in ElementTree.fromstring(f).iter()}
    assert "<b>" not in working.to_html()
    assert r"\input" not in working.to_latex()
    assert r"\hat{\beta}_{1} = \frac{\mathrm{SXY}}{\mathrm{SXX}}" in working.to_latex()
    steps = json.loads(working.to_json())["steps"]
    assert steps == working.table.to_dicts()


def test_mistakes():
    fit = bh.lm("y ~ x + I(2 * x)", _data(5))
    for arguments, words in [
        ({"term": "X"}, "no coefficient 'X'"),
        ({"term": "I(2 * x)"}, "is aliased"),
        ({"digits": 16}, "at most 15"),
        ({"level": 95}, "level"),
    ]:
        with pytest.raises(bh.BetahatError, match=words):
            bh.explain(fit, **arguments)
    with pytest.raises(bh.BetahatError, match="are absorbed"):
        bh.explain(bh.lm("y ~ x | g", _data(5)))
    with pytest.raises(bh.DataError, match="Rescale"):
        bh.explain(bh.lm("y ~ x", {"x": [1e200, 2e200, 4e200], "y": [1, 3, 2]}))
