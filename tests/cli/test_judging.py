"""The commands that judge a model: test, anova, check, vif, cor, evaluate and compare."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app
from betahat.tables import FORMATS

DATA = "example:penguins"
SMALL, LARGE = "body_mass_g ~ bill_depth_mm", "body_mass_g ~ bill_depth_mm * species"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        (
            ["test", LARGE, DATA, "bill_depth_mm = 200", "--alternative", "less", "--vcov", "HC3"],
            lambda: bh.test(bh.lm(LARGE, DATA, vcov="HC3"), "bill_depth_mm = 200", alternative="less"),
        ),
        (["test", LARGE, DATA, "species"], lambda: bh.test(bh.lm(LARGE, DATA), "species")),
        (["anova", LARGE, DATA, "--type", "3"], lambda: bh.anova(bh.lm(LARGE, DATA), type=3)),
        (["anova", SMALL, LARGE, DATA], lambda: bh.anova(bh.lm(SMALL, DATA), bh.lm(LARGE, DATA))),
        (["boxcox", LARGE, DATA, "--level", "0.9"], lambda: bh.boxcox(bh.lm(LARGE, DATA), 0.9)),
        (["influence", LARGE, DATA], lambda: bh.influence(bh.lm(LARGE, DATA))),
        (["vif", LARGE, DATA], lambda: bh.vif(bh.lm(LARGE, DATA))),
        (["cor", LARGE, DATA], lambda: bh.cor(bh.lm(LARGE, DATA))),
        (
            ["evaluate", SMALL, DATA, "--coef", "-7000,190"],
            lambda: bh.evaluate(SMALL, DATA, coef=[-7000, 190]),
        ),
        (["evaluate", SMALL, DATA, "--test", DATA], lambda: bh.evaluate(bh.lm(SMALL, DATA), DATA)),
        (
            ["compare", SMALL, LARGE, DATA, "--reference", "species=Gentoo", "--name", "A", "--name", "B"],
            lambda: bh.compare(
                {"A": bh.lm(SMALL, DATA), "B": bh.lm(LARGE, DATA, reference={"species": "Gentoo"})}
            ),
        ),
    ],
)
def test_a_command_prints_what_the_library_gives(arguments, result):
    for format in FORMATS:
        assert run(*arguments, "--format", format) == result().render(format) + "\n"


def test_a_model_file_is_evaluated_on_data():
    run("fit", SMALL, DATA, "--save", "model.json")
    printed = json.loads(run("evaluate", "model.json", DATA, "--format", "json"))
    assert printed["rss"] == pytest.approx(bh.lm(SMALL, DATA).rss)


def test_the_remedies_are_commands_that_run_and_read_the_file_alike():
    x = np.linspace(1, 5, 120)
    y = np.exp(x + np.random.default_rng(0).normal(0, 0.3, 120))
    Path("my data.csv").write_text("x;y\n1;?\n" + "".join(f"{a};{b}\n" for a, b in zip(x, y, strict=True)))
    printed = run("check", "y ~ x", "my data.csv", "--missing", "?", "--separator", ";")
    commands = [shlex.split(line)[1:] for line in printed.splitlines() if line.startswith("  betahat")]
    assert len(commands) >= 5
    for command in commands:
        assert "(Intercept)" in run(*command)
    remedy = bh.check(bh.lm("y ~ x", bh.read("my data.csv", missing="?")))["linearity"].remedies[0]
    assert eval(remedy.call, {"bh": bh}).n == 120


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["test", SMALL, DATA, "bill_depth = 0"], "Did you mean 'bill_depth_mm'"),
        (["anova", SMALL, SMALL + " + sex", DATA], "different rows"),
        (["anova", SMALL, LARGE, DATA, "--type", "2"], "one model"),
        (["compare", SMALL, LARGE, DATA, "--reference", "isle=Dream"], "isle"),
        (["evaluate", SMALL, DATA], "--coef"),
        (["evaluate", SMALL, DATA, "--coef", "1;2"], "commas"),
        (["check", SMALL, DATA, "--alpha", "5"], "alpha"),
    ],
)
def test_mistakes(arguments, words):
    assert words in run(*arguments, status=2)


def test_influence_adds_the_dfbetas_of_every_row():
    rows = json.loads(run("influence", SMALL, DATA, "--dfbetas", "--format", "json"))["rows"]
    wanted = bh.influence(bh.lm(SMALL, DATA)).dfbetas["bill_depth_mm"]
    assert [row["dfbetas_bill_depth_mm"] for row in rows] == list(wanted)
