import numpy as np
import pytest
from effect_cases import ORACLE, fitted, reloaded, table

import betahat as bh

FIT = bh.lm("y ~ x * z + I(x^2) + g + log(w)", table())


@pytest.mark.parametrize("case", ORACLE["delta"], ids=lambda case: case["text"])
def test_estimates_and_errors_equal_those_of_car(case, tmp_path):
    for fit in (fitted(case), reloaded(fitted(case), tmp_path)):
        result = bh.test(fit, case["text"] + " = 2")
        assert [result.estimate, result.std_error] == pytest.approx(
            [case["estimate"], case["std_error"]], rel=1e-9
        )
        assert result.statistic == pytest.approx((case["estimate"] - 2) / case["std_error"])
        assert result.combination == case["text"] and "delta method" in str(result)


def test_several_constraints_get_a_wald_test():
    names, b = list(FIT.coef), FIT.coef
    jacobian = np.zeros((2, len(names)))
    jacobian[0, [names.index("gb"), names.index("gc"), names.index("z")]] = b["gc"], b["gb"], -1
    jacobian[1, names.index("x")] = 1
    distances = np.array([b["gb"] * b["gc"] - b["z"], b["x"] - 1])
    wanted = distances @ np.linalg.solve(jacobian @ np.asarray(FIT.vcov) @ jacobian.T, distances) / 2
    assert bh.test(FIT, "gb * gc = z", "x = 1").statistic == pytest.approx(wanted, rel=1e-9)


def test_functions_of_numbers_stay_linear():
    result = bh.test(FIT, "2^3 * x = log(2)")
    assert (result.combination, result.value, result.notes) == ("8*x", np.log(2), ())


def test_a_divisor_near_zero_is_noted():
    assert "divisor log(w) is only" in bh.test(FIT, "gb / log(w)").notes[-1]
    assert "divisor" not in str(bh.test(FIT, "log(w) / gb"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x * z = 0", "the coefficient x:z"),
        ("x^2", r"the coefficient I\(x\^2\)"),
        ("log(ww)", r"Did you mean 'log\(w\)'"),
        ("exp(v)", "no coefficient 'v'"),
        ("log(-gb^2)", "no finite value"),
        ("exp(exp(gb + 1000))", "no finite value"),
        ("gb / gb = 1", "does not change"),
        ("gb / (x - x)", "divides by zero"),
        ("gb / gc = 1, gc / gb = 1", "follows from"),
        ("exp(" * 200 + "gb" + ")" * 200, "nested"),
        ("__import__('os')", "no coefficient"),
        ("gb^", "Expected a coefficient"),
        ("ga = gb", r'baseline of g.*test\(fit, "gb = 0"\).*means\(fit, "g"\)'),
    ],
)
def test_refusals(text, words):
    with pytest.raises(bh.BetahatError, match=words):
        bh.test(FIT, text)


def test_brackets_ask_for_arithmetic():
    assert bh.test(FIT, "(x * z)").estimate == pytest.approx(FIT.coef["x"] * FIT.coef["z"])


def test_an_aliased_coefficient_is_refused():
    with pytest.raises(bh.BetahatError, match="aliased"):
        bh.test(bh.lm("y ~ x + I(2 * x) + z", table()), "z / x")


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("log(w)", "the slope of log(w)"),
        ("x", "the coefficient of x"),
        ("gb", "the coefficient of gb"),
        ("(Intercept)", "the intercept"),
        ("gb - gc", "gb - gc"),
    ],
)
def test_the_alternative_is_put_in_words(text, subject):
    assert f"Alternative: {subject} is not 0" in str(bh.test(FIT, text))


def test_intervals_of_a_ratio_cover():
    random, x, covered = np.random.default_rng(4), np.linspace(0, 10, 50), 0
    for _ in range(800):
        fit = bh.lm("y ~ x + I(x^2)", {"y": -0.3 * (x - 4) ** 2 + random.normal(size=50), "x": x})
        turn = bh.test(fit, "-x / (2 * I(x^2))")
        covered += turn.conf_low < 4 < turn.conf_high
    assert covered / 800 == pytest.approx(0.95, abs=0.02)
