import csv
import inspect
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import betahat as bh
from betahat.cli.app import COMMANDS, app

PENGUINS = ["body_mass_g ~ flipper_length_mm + species", "example:penguins"]
LINE = "x,y,w\n1,2,1\n2,3,2\n3,5,1\n4,4,2\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text(LINE)


def run(*arguments, input=None):
    return CliRunner().invoke(app, arguments, input=input, catch_exceptions=False)


def estimates(*arguments, input=None):
    printed = run("fit", *arguments, "--format", "csv", input=input)
    assert printed.exit_code == 0, printed.stderr
    return {row["term"]: float(row["estimate"]) for row in csv.DictReader(io.StringIO(printed.stdout))}


def test_it_prints_the_summary():
    printed = run("fit", *PENGUINS).stdout
    assert printed == f"{bh.lm(*PENGUINS)}\n"
    assert "Residual standard error: 375.5 on 338 degrees of freedom" in printed


def test_a_file_and_standard_input():
    expected = pytest.approx({"(Intercept)": 1.5, "x": 0.8})
    assert estimates("y ~ x", "line.csv") == expected
    assert estimates("y ~ x", "-", input=LINE) == expected


def test_weights_and_reference():
    assert estimates("y ~ 1", "line.csv", "--weights", "w") == pytest.approx({"(Intercept)": 21 / 6})
    terms = list(estimates(*PENGUINS, "--reference", "species=Gentoo"))
    assert terms[2:] == ["speciesAdelie", "speciesChinstrap"]


def test_level_adds_intervals():
    assert "5 %" not in run("fit", *PENGUINS).stdout
    assert "95 %" in run("fit", *PENGUINS, "--level", "0.9").stdout
    document = json.loads(run("fit", "y ~ x", "line.csv", "--level", "0.9", "--format", "json").stdout)
    assert document["coefficients"][1]["conf_high"] == pytest.approx(0.8 + 2.9199855804 * 0.18**0.5)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--vcov", "hc3"], {"vcov": "HC3"}),
        (["--vcov", "HAC", "--lags", "2"], {"vcov": "HAC", "lags": 2}),
        (["--cluster", "island"], {"cluster": "island"}),
    ],
)
def test_covariance(flags, options):
    document = json.loads(run("fit", *PENGUINS, *flags, "--format", "json").stdout)
    assert [row["std_error"] for row in document["coefficients"]] == list(
        bh.lm(*PENGUINS, **options).se.values()
    )
    assert document["covariance"]


@pytest.mark.parametrize(
    ("name", "start"), [("a.json", "{"), ("a.CSV", "term,"), ("a.html", "<div"), ("a.txt", "Call:")]
)
def test_the_output_file_chooses_the_format(name, start):
    assert run("fit", *PENGUINS, "-o", name).stdout == ""
    assert Path(name).read_text(encoding="utf-8").startswith(start)


def test_a_failed_run_leaves_the_output_file_alone():
    Path("out.txt").write_text("old")
    assert run("fit", "y ~ z", "line.csv", "-o", "out.txt").exit_code == 2
    assert Path("out.txt").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["line.csv", "out.txt"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", "body_mass ~ species", "example:penguins"], "Did you mean 'body_mass_g'?"),
        (["fit", "y ~ x +* w", "line.csv"], "y ~ x +* w\n"),
        (["fit", "y ~ x", "absent.csv"], "absent.csv"),
        (["fit", "y ~ x"], "Missing argument 'DATA'"),
        (["fit", "line.csv", "y ~ x"], "formula comes first"),
        (["fit", "y ~ x", "line.csv", "--level", "95"], "such as 0.95"),
        (["fit", "y ~ x", "line.csv", "--level", "nan"], "such as 0.95"),
        (["fit", *PENGUINS, "--reference", "Gentoo"], "COLUMN=LEVEL"),
        (["fit", *PENGUINS, "--reference", "a=b", "--reference", "a=c"], "'a' is given twice"),
        (["fit", *PENGUINS, "-o", "no/out.txt"], "the folder 'no' does not exist"),
        (["fit", "y ~ x", "line.csv", "-o", "./line.csv"], "would replace"),
        (["fti"], "Did you mean 'fit'?"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(arguments, words):
    done = run(*arguments)
    assert (done.exit_code, done.stdout, done.stderr.count("Error:")) == (2, "", 1)
    assert words in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_examples(command):
    assert f"betahat {command} " in run(command, "--help").stdout.partition("Examples:")[2]


def test_the_options_for_reading():
    Path("odd.txt").write_text(
        "a|b\ny|größe\n2|1,000\n3|2,000\n5|3,000\n4|4,000\n?|5,000\n", encoding="cp850"
    )
    flags = ["--header", "2", "--separator", "|", "--decimal", ",", "--missing", "?", "--encoding", "cp850"]
    assert estimates("y ~ .", "odd.txt", *flags) == pytest.approx({"(Intercept)": 1.5, "größe": 0.8})


def test_every_keyword_of_read_is_an_option():
    keywords = set(inspect.signature(bh.read).parameters) - {"path"}
    flags = {flag for option in app.get_command(None, "fit").params for flag in option.opts}
    assert keywords <= {flag.removeprefix("--").removeprefix("no-").replace("-", "_") for flag in flags}


def test_csv_leaves_its_notes_on_standard_error():
    done = run("fit", *PENGUINS, "--format", "csv")
    assert len(done.stdout.splitlines()) == 5
    assert done.stderr.splitlines() == [f"Note: {note}" for note in bh.lm(*PENGUINS).notes] != []
