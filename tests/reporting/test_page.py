import html
import json
import os
import re
import shutil
import subprocess
from functools import cache

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from pictured import AWKWARD, LONG, PENGUINS, model, table

import betahat as bh

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@cache
def page(case):
    return bh.report(model(case)).html


def text(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.S)).split())


def test_it_holds_the_numbers_the_verdicts_and_the_notes():
    said = text(page("one"))
    for wanted in [
        "342 of the 344 rows",
        "Dropped 2 rows",
        "body_mass_g = -5781 + 49.69 * flipper_length_mm",
        "46.70 to 52.67",
        "body_mass_g is on average 49.7 higher where flipper_length_mm is 1 higher",
        "None shows that changing a predictor would change the response",
        "394.3",
        "75.9% of the variation",
        "on 1 and 340 degrees of freedom",
        "raise doubts about linearity",
        *(assumption.verdict for assumption in bh.check(model("one"))),
    ]:
        assert wanted in said


def test_its_python_makes_the_same_file_whatever_the_style(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = bh.lm("log(body_mass_g) ~ sex", PENGUINS, weights="1/year", reference={"sex": "male"}, vcov="HC1")
    open_before = pyplot.get_fignums()
    with matplotlib.rc_context({"text.color": "red", "svg.fonttype": "none"}):
        made = bh.report(fit, "r.html", title='A "title" {}', level=0.9)
        assert matplotlib.rcParams["text.color"] == "red"
    assert pyplot.get_fignums() == open_before
    os.remove("r.html")
    exec(html.unescape(re.findall(r"<pre>(.*?)</pre>", made.html, re.S)[-1]), {"data": PENGUINS})
    assert (tmp_path / "r.html").read_text(encoding="utf-8") == made.html


def test_a_selected_fit_says_which_rows_it_kept_to():
    data = table(40, 2).with_columns(noise=pl.Series([None, *([1.0, -1.0, 0.0] * 13)]))
    said = text(bh.report(bh.step("y ~ .", data, criterion="bic").fit).html)
    assert "optimistic" in said and "once the rows that lack noise are removed" in said


def test_selected_noise_is_not_said_to_beat_chance():
    noise = np.random.default_rng(3).normal(size=(21, 100))
    fit = bh.step("x0 ~ .", {f"x{k}": column for k, column in enumerate(noise)}).fit
    assert fit.f_p_value < 0.05
    said = text(bh.report(fit).html)
    assert "even for pure noise" in said and "take no account of the search" in said
    assert "So the model" not in said and "hold the true coefficient" not in said


def test_a_fit_that_cannot_be_drawn_says_so():
    data = {"a": [1, 2, 3, 4, 5], "b": [2, 1, 5, 3, 4], "x": [1, 4, 2, 8, 5], "y": [3, 1, 4, 1, 6]}
    assert "The fit is not drawn" in text(bh.report(bh.lm("y ~ x + I(1 / (a - b))", data)).html)


def test_a_saved_model_is_reported_without_its_rows(tmp_path):
    model("interactions").save(tmp_path / "model.json")
    made = bh.report(bh.load(tmp_path / "model.json")).html
    assert "<img" not in made and "a saved model holds none of its rows" in text(made)
    coefficients = re.compile(r"<table>.*?</table>", re.S)
    assert coefficients.search(made)[0] == coefficients.search(page("interactions"))[0]


@pytest.mark.parametrize(
    ("formula", "rows", "wanted"),
    [
        ("y ~ 1", 9, "Over all the rows, the fitted average of y"),
        ("y ~ 0 + x0", 9, "about 0 and not the mean"),
        ("y ~ x0 + x1", 3, "the fit passes through every row"),
        ("I(0 * y) ~ x0", 9, "The response is constant"),
    ],
)
def test_degenerate_fits(formula, rows, wanted):
    said = text(bh.report(bh.lm(formula, table(rows, 2))).html)
    assert wanted in said and not re.search(r"\bnan\b", said, re.I)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("y ~ x",), "takes a fitted model"),
        ((model("one"), "r.pdf"), "print it"),
        ((model("one"), "no/r.html"), "not exist"),
    ],
)
def test_mistakes_leave_no_file(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bh.BetahatError, match=message):
        bh.report(*arguments)
    assert os.listdir() == []


# Each report gets a frame of a phone's width and one of a desktop's, measured once they have loaded.
HARNESS = """<!DOCTYPE html><meta charset="utf-8"><body>%s<script>
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, inside = [...page.body.querySelectorAll("*")];
    return {
      text: page.body.innerText,
      images: [...page.images].map(image => image.naturalWidth > 0 && image.src.startsWith("data:")),
      active: page.querySelectorAll("script, iframe, a, [onerror]").length,
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
      outside: inside.filter(e => e.getBoundingClientRect().right > frame.clientWidth).map(e => e.tagName),
      touching: [...page.querySelectorAll("td + td")].filter(cell => {
        const [before, own] = [cell.previousElementSibling, cell].map(e => {
          const range = page.createRange();
          range.selectNodeContents(e);
          return range.getBoundingClientRect();
        });
        return own.top < before.bottom && own.left - before.right < 12;
      }).map(e => e.innerText),
      spilt: inside.filter(e => e.clientWidth && e.scrollWidth > e.clientWidth + 1).map(e => e.innerText),
    };
  });
  document.body.innerHTML = "<pre></pre>";
  document.body.firstChild.textContent = JSON.stringify(found);
};
</script>"""


@pytest.mark.skipif(BROWSER is None, reason="no Chromium on the PATH")
def test_in_a_browser(tmp_path):
    frames = [(case, width) for case in ("names", "interactions", "forty", "large") for width in (360, 1200)]
    tags = (f'<iframe width="{width}" srcdoc="{html.escape(page(case))}"></iframe>' for case, width in frames)
    (tmp_path / "harness.html").write_text(HARNESS % "".join(tags), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync hide-scrollbars dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run([*command, (tmp_path / "harness.html").as_uri()], capture_output=True, timeout=180)
    found = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", done.stdout.decode(), re.S)[1]))
    for (case, width), seen in zip(frames, found, strict=True):
        shown = seen.pop("text")
        assert not seen.pop("touching"), (case, width)
        assert seen == {"images": [True] * 6, "active": 0, "fetched": 0, "outside": [], "spilt": []}, (
            case,
            width,
        )
        if case == "names":
            assert all(f"{name} is " in shown for name in (*AWKWARD, LONG, "Доход $x^$"))
            assert "</code>&amp;" in shown


def opening(page):
    return text(re.search(r'<p class="lead">.*?</p>', page, re.S)[0])


def test_strong_influence_is_in_the_opening():
    data = {"x": [8, 8, 8, 19, 8, 8], "y": [6.6, 5.8, 7.7, 12.5, 8.8, 8.5]}
    made = bh.report(bh.lm("y ~ x", data)).html
    assert "Row 4 alone sets the slope of x" in opening(made) and "No single row" not in made


def test_independence_is_in_the_opening_only_in_an_order_that_was_declared():
    days = np.datetime64("2020-01-01") + np.arange(200)
    fit = bh.lm("y ~ 1", {"day": days, "y": np.sin(np.arange(200) / 3)})
    plain, ordered = bh.report(fit).html, bh.report(fit, order="day").html
    assert "independence" not in opening(plain) and "Newey" not in text(plain)
    assert "independence" in opening(ordered)
    assert "Residuals against day" in text(ordered) and 'order="day")' in text(ordered)


def test_a_missing_standard_error_is_explained():
    data = {"g": np.repeat([0, 1], 20), "y": np.random.default_rng(0).normal(size=40)}
    said = text(bh.report(bh.lm("y ~ g", data, cluster="g")).html)
    assert "a group is a single cluster" in said and "With no standard error" in said
    assert "less than 95% of samples" in said and "better than chance" not in said
    assert not re.search(r"\bnan\b", said, re.I)


def test_a_weighted_fit_promises_no_one_band_for_its_rows():
    said = text(bh.report(bh.lm("body_mass_g ~ flipper_length_mm", PENGUINS, weights="1/year")).html)
    assert "95% of rows that have the weight stated" in said and "95% of single rows" not in said


def test_it_never_replaces_the_data(tmp_path):
    (path := tmp_path / "data").write_text(rows := "x,y\n1,3\n2,1\n3,4\n4,9\n")
    with pytest.raises(bh.BetahatError, match="replace the data"):
        bh.report(bh.lm("y ~ x", path), path)
    assert path.read_text() == rows


def test_a_robust_f_from_few_clusters_for_each_slope_is_not_trusted():
    random, g = np.random.default_rng(1), np.arange(32).repeat(5)
    data = {name: random.normal(size=32)[g] for name in ["y", *(f"x{k}" for k in range(20))]}
    fit = bh.lm("y ~ . - g", data | {"g": g}, cluster="g")
    assert fit.f_p_value < 0.05
    said = text(bh.report(fit).html)
    assert "can be large by chance" in said and "does better than chance" not in said
