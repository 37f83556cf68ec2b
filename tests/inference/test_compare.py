import html
import json

import numpy as np
import pytest

import betahat as bh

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
