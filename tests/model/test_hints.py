"""A slip is answered with the right call."""

import pickle

import numpy as np
import pytest

import betahat as bh

DATA = {"y": [3.0, 1, 4, 1, 5, 9], "x": [1, 2, 3, 5, 8, 9], "Student": ["Yes", "No"] * 3}
FIT, LINE = bh.lm("y ~ x + Student", DATA), bh.lm("y ~ x", DATA)


@pytest.mark.parametrize(
    ("slip", "answer"),
    [
        (lambda: bh.lm(DATA, "y ~ x"), 'lm("y ~ x", data)'),
        (lambda: bh.lm("my data/homes.csv", "y ~ x"), 'lm("y ~ x", data)'),
        (lambda: bh.lm("example:penguins", "y ~ x"), 'lm("y ~ x", data)'),
        (lambda: bh.lm(np.ones((6, 2)), np.ones(6)), 'lm("y ~ X", {"y": y, "X": X})'),
        (lambda: LINE.predict(50), 'predict({"x": [50]})'),
        (lambda: FIT.predict([[50, 1]]), 'predict({"x": [...], "Student": [...]})'),
        (lambda: FIT.predict({"x": 50, "StudentYes": 1}), '{"Student": "Yes"}'),
        (lambda: bh.lm("d$y ~ d$x", DATA), 'lm("y ~ x", d)'),
        (lambda: bh.lm("d['y'] ~ d['x']", DATA), 'lm("y ~ x", d)'),
        (lambda: bh.lm("y ~ splines::ns(x, 2)", DATA), "Leave out splines:: and write ns("),
        (lambda: bh.lm("y ~ lag(x)", DATA), ".shift(1)"),
        (lambda: FIT.params, "fit.coef"),
        (lambda: FIT.coef_, "fit.coef"),
        (lambda: FIT.rsquared, "fit.r2"),
        (lambda: FIT.pvalues, "fit.p_values"),
        (lambda: FIT.resid, "fit.residuals"),
        (lambda: FIT.residuls, "Did you mean 'residuals'"),
        (lambda: FIT.predict(newdata=DATA), "Write new="),
        (lambda: LINE.predict(x=50), """predict({"x": [...]})"""),
        (lambda: bh.bootstrap(FIT, R=99), "Write reps="),
        (lambda: FIT.confint(alpha=0.01), "level=0.99"),
        (lambda: bh.test(FIT, "x", alpha=0.1), "level=0.9"),
        (lambda: bh.lm("y ~ x", DATA, cov_type="HC1"), "Write vcov="),
        (lambda: FIT.update(weight="x"), "Did you mean 'weights'"),
        (lambda: FIT.tidy(level=0.05), "level=0.95"),
        (lambda: FIT.predict(DATA, level=0.95), 'interval="confidence"'),
        (lambda: FIT.coef / LINE.se, "only one has StudentYes"),
    ],
)
def test_slips(slip, answer):
    with pytest.raises(bh.BetahatError) as caught:
        slip()
    assert answer in str(caught.value)


def test_a_hint_is_no_alias_and_keeps_pythons_error():
    assert not hasattr(FIT, "params")
    with pytest.raises(TypeError):
        bh.lm("y ~ x", DATA, wieghts="x")
    assert pickle.loads(pickle.dumps(bh.lm)) is bh.lm


def test_named_numbers_have_arithmetic():
    table = FIT.tidy(0.9)
    assert FIT.coef / FIT.se == FIT.t_values == dict(zip(table["term"], table["statistic"], strict=True))
    assert list(FIT.p_values.values()) == table["p_value"].to_list()
    assert FIT.confint(0.9).equals(table.select("term", "conf_low", "conf_high"))
    assert (1 - 2 * abs(-FIT.se) ** 2)["x"] == 1 - 2 * FIT.se["x"] ** 2


@pytest.mark.parametrize(("name", "answer"), [("summary", r"fit\.summary\(\)"), ("OLS", r"bh\.lm\(")])
def test_another_librarys_function_is_answered_with_ours(name, answer):
    with pytest.raises(AttributeError, match=answer):
        getattr(bh, name)


def test_a_penalised_fit_is_advised_only_of_what_it_has():
    fit = bh.lasso("body_mass_g ~ flipper_length_mm", "example:penguins", penalty=1)
    with pytest.raises(AttributeError, match=r"Use fit\.coef\."):
        _ = fit.coef_
    for name in ("bse", "get_influence"):
        with pytest.raises(AttributeError) as caught:
            getattr(fit, name)
        assert "Use " not in str(caught.value)
    with pytest.raises(bh.BetahatError, match="new"):
        fit.predict(newdata="example:penguins")
