import json

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import app
from betahat.tables import FORMATS

PENGUINS = ["body_mass_g ~ .", "example:penguins"]


def run(command, options=""):
    return CliRunner().invoke(app, [command, *PENGUINS, *options.split()], catch_exceptions=False)


def printed(command, options):
    return json.loads(run(command, f"{options} --format json").stdout)


def test_select_prints_the_search_and_the_chosen_fit():
    found = printed("select", "--method forward --criterion p --alpha 0.001 --keep island")
    wanted = bh.step(*PENGUINS, "forward", "p", 0.001, keep="island")
    assert found["terms"] == list(wanted.terms)
    assert [row["rss"] for row in found["steps"]] == wanted.table["rss"].to_list()
    text = run("select").stdout
    assert "Coefficients:" in text
    assert text.count("optimistic") == 1
    assert len(run("select", "--method subsets --max-size 3 --format csv").stdout.splitlines()) == 4


def test_cv_gives_the_numbers_of_the_library():
    fit = bh.lm(*PENGUINS, weights="year")
    for folds in (5, "loo", "year"):
        assert printed("cv", f"--folds {folds} --seed 3 --weights year")["mse"] == bh.cv(fit, folds, 3).mse
    wanted = bh.cv(bh.subsets(*PENGUINS, criterion="cp"), seed=3)
    assert printed("cv", "--select subsets --criterion cp --seed 3")["mse"] == wanted.mse


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("command", "options"),
    [("select", ""), ("cv", "--select both"), ("cv", "--folds loo"), ("cv", "--folds 40")],
)
def test_every_format(command, options, format):
    result = run(command, f"{options} --format {format}")
    assert result.exit_code == 0
    assert ("rse" if command == "select" else "mse") in result.stdout.lower()


@pytest.mark.parametrize(
    ("command", "options", "words"),
    [
        ("select", "--max-size 2", "does not apply"),
        ("select", "--method subsets --alpha 0.1", "does not apply"),
        ("select", "--method subsets --criterion p", "criterion must be"),
        ("cv", "--criterion bic", "--select"),
        ("cv", "--folds -1", "from 2 up"),
        ("cv", "--folds yaer", "'year'"),
    ],
)
def test_mistakes(command, options, words):
    result = run(command, options)
    assert result.exit_code == 2
    assert words in result.stderr


def test_the_chosen_model_can_be_saved(tmp_path):
    result = CliRunner().invoke(app, ["select", *PENGUINS, "--save", str(tmp_path / "model.json")])
    assert result.exit_code == 0
    assert str(bh.load(tmp_path / "model.json")) == str(bh.step(*PENGUINS).fit)


def test_a_subset_and_contrasts_reach_the_search():
    flags, wanted = "--subset year>2007 --contrast sex=sum", bh.lm(*PENGUINS, subset="year > 2007")
    assert printed("select", flags)["n"] == printed("cv", flags)["n"] == wanted.n
    assert "sex1" in run("select", flags).stdout
