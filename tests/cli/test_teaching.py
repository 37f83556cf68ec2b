"""`show`, `explain`, and `evaluate` with named coefficients."""

import json

from click.testing import CliRunner

from betahat.cli.app import app


def _run(*arguments, input=None, status=0):
    result = CliRunner().invoke(app, arguments, input=input)
    assert result.exit_code == status, result.output
    return result.output


def test_show_says_what_was_skipped():
    shown = _run("show", "-", "--rows", "1", input="Marks by pupil\n\nx,y\n1,20\n2,35\n3,47\n")
    assert "3 rows, 2 columns" in shown
    assert "35" not in shown
    assert "line 3" in shown
    assert "--rows" in _run("show", "example:credit", "--rows", "0", status=2)


def test_explain_takes_a_term_and_a_level():
    found = json.loads(
        _run(
            "explain",
            "y1 ~ x1",
            "example:anscombe",
            "--term",
            "(Intercept)",
            "--level",
            "0.9",
            "--format",
            "json",
        )
    )
    assert round({step["step"]: step["value"] for step in found["steps"]}["t_critical"], 3) == 1.833
    assert found["term"] == "(Intercept)"


def test_evaluate_one_row_by_names():
    coef = ["--coef", "(Intercept)=1", "--coef", "x=2", "--coef", "gb=10"]
    assert (
        _run("evaluate", "y ~ x + g", "-", *coef, "--format", "json", input="x,g\n3,b\n").count(
            '"fitted": 17'
        )
        == 1
    )
