import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pictured import PENGUINS
from scipy import optimize

import betahat as bh

CASES = json.loads((Path(__file__).parents[1] / "oracle" / "diagnostics.json").read_text())


def numbers(found):
    return [found.power, found.conf_low, found.conf_high]


def sample(n, power, noise, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(1, 3, n)
    z = 1 + x + random.normal(0, noise, n)
    return {"x": x, "y": z ** (1 / power) if power else np.exp(z)}


def by_refitting(data, bounds, weights=None):
    """The estimate and its limits, from a least-squares fit for each power."""
    logs, root = np.log(data["y"]), np.sqrt(np.ones(len(data["y"])) if weights is None else weights)
    logs, x = logs - logs.mean(), np.column_stack([root, root * data["x"]])

    def deviance(power):
        z = root * np.expm1(power * logs) / power
        return len(z) * np.log(np.square(z - x @ np.linalg.lstsq(x, z)[0]).sum())

    best = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-11})
    ends = (optimize.brentq(lambda p: deviance(p) - best.fun - 3.841458820694124, best.x, e) for e in bounds)
    return [best.x, *ends]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_it_equals_r(case):
    data = PENGUINS.head(case["rows"])
    fit = bh.lm(case["formula"], data, weights=case["weights"])
    found = bh.boxcox(fit)
    assert found.power == pytest.approx(case["power"], abs=2e-6)
    assert case["car"] is None or found.power == pytest.approx(case["car"], rel=1e-3)  # it stops early
    assert [found.conf_low, found.conf_high] == pytest.approx(case["limits"], abs=1e-8)
    table = found.table
    assert list(table.filter(pl.col("power").is_in([-1.0, 0.0, 1.0]))["loglik"]) == pytest.approx(
        case["loglik"]
    )
    assert table.filter(power=1)["loglik"].item() == pytest.approx(fit.loglik, rel=1e-12)
    assert table.sort("loglik")["power"][-1] == found.power and table["power"].is_sorted()


@pytest.mark.parametrize(
    ("n", "power", "noise", "bounds"),
    [
        (6, 1, 0.3, (-30, 30)),
        (200, -7, 0.1, (-12, -3)),
        (200, 40, 0.2, (5, 90)),
        (300, 0.02, 0.2, (0.001, 0.05)),
        (500, 0.7, 1e-4, (0.6, 0.8)),
        (70_000, 0.4, 0.2, (0.3, 0.5)),
    ],
)
def test_it_equals_a_search_by_refitting(n, power, noise, bounds):
    data = sample(n, power, noise)
    data["w"] = np.random.default_rng(1).uniform(1, 4, n)
    found, wanted = bh.boxcox(bh.lm("y ~ x", data, weights="w")), by_refitting(data, bounds, data["w"])
    assert numbers(found) == pytest.approx(wanted, abs=1e-5 * (wanted[2] - wanted[1]) + 2e-8)


@pytest.mark.parametrize("outlier", [1e-300, 1e-9, 1e9, 1e300])
def test_one_wild_value_decides_the_power_but_does_not_break_the_search(outlier):
    data = sample(400, 1, 0.2)
    data["y"][7] = outlier
    bounds = (0.1, 5) if outlier < 1 else (-5, -0.1)
    assert numbers(bh.boxcox(bh.lm("y ~ x", data))) == pytest.approx(by_refitting(data, bounds), rel=1e-6)


@pytest.mark.parametrize("unit", [1e-290, 1e290])
def test_the_units_do_not_matter(unit):
    data = sample(100, 0.5, 0.2)
    scaled = bh.lm("y ~ x", data | {"y": data["y"] * unit})
    assert numbers(bh.boxcox(scaled)) == pytest.approx(numbers(bh.boxcox(bh.lm("y ~ x", data))), rel=1e-9)


def test_a_response_that_varies_only_in_its_last_digits():
    """(1 + d/c)^λ tends to exp(λd/c), which is the same power of exp(d)."""
    data = sample(100, 0.5, 0.2)
    steps = np.round(np.log(data["y"]) * 4096)
    wanted = numbers(bh.boxcox(bh.lm("y ~ x", data | {"y": np.exp(steps / 4096)})))
    found = numbers(bh.boxcox(bh.lm("y ~ x", data | {"y": 2.0**52 + steps})))
    assert np.divide(found, 2.0**40) == pytest.approx(wanted, rel=1e-8)


@pytest.mark.parametrize(("power", "formula"), [(0, "log(y)"), (0.5, "sqrt(y)"), (1, "y"), (-1, "I(1/y)")])
def test_a_power_that_fits_exactly_is_found(power, formula):
    found = bh.boxcox(bh.lm("y ~ x", sample(50, power, 0)))
    assert numbers(found) == pytest.approx([power] * 3, abs=1e-9)
    assert found.formula == f"{formula} ~ x" and str(found)


def test_intervals_cover_the_true_power():
    fits = (bh.boxcox(bh.lm("y ~ x", sample(150, 0.5, 0.2, seed)), 0.8) for seed in range(300))
    assert 0.73 < np.mean([found.conf_low < 0.5 < found.conf_high for found in fits]) < 0.87


def test_a_streamed_table_gives_the_same(tmp_path):
    data = pl.DataFrame(sample(150_000, 0, 0.3))
    data.write_parquet(tmp_path / "d.parquet", row_group_size=20_000)
    streamed = bh.boxcox(bh.lm("y ~ x", pl.scan_parquet(tmp_path / "d.parquet")))
    assert numbers(streamed) == pytest.approx(numbers(bh.boxcox(bh.lm("y ~ x", data))), abs=1e-10)


@pytest.mark.parametrize("power", [0, 0.5, -1, 2, 1 / 3, -0.5, -2])
def test_its_formula_is_the_rounded_power(power):
    data = sample(300, power, 0.01) | {"z": np.arange(300) % 7}
    found = bh.boxcox(bh.lm("`y` ~ .", data))
    assert found.rounded == power and bh.lm(found.formula, data).coef["x"] == pytest.approx(1, abs=0.01)


def test_no_formula_is_offered_for_a_power_far_from_the_usual():
    found = bh.boxcox(bh.lm("y ~ x", sample(300, 9, 0.05)))
    assert (found.rounded, found.formula) == (None, None) and "No usual power" in str(found)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("gap ~ x", "gap is 0 in row 4"),
        ("I(-y) ~ x", "needs a positive response"),
        ("y ~ 0 + x", "Add an intercept"),
        ("y ~ offset(x)", "The offset x is in the units of y"),
        ("two ~ x", "fewer than three values"),
        ("day ~ x", "is a date"),
        ("y ~ poly(x, 10)", "two more rows"),
    ],
)
def test_refusals(formula, words):
    days = [datetime.date(2020, 1, 1 + k) for k in range(12)]
    data = sample(12, 1, 0.1) | {"gap": np.abs(np.arange(12) - 3), "two": [1, 2] * 6, "day": days}
    with pytest.raises(bh.DataError, match=words):
        bh.boxcox(bh.lm(formula, data))


def test_a_likelihood_with_no_maximum_is_refused():
    data = {"g": list("aaaaaabc"), "y": [1, 2, 1.5, 1.2, 1.1, 1.7, 900, 2000]}
    with pytest.raises(bh.DataError, match="single out no power"):
        bh.boxcox(bh.lm("y ~ g", data))
