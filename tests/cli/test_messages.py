import os
import shlex

import pytest
from click.testing import CliRunner

from betahat.cli.app import app

MODEL = "'body_mass_g ~ year' example:penguins"


def run(line):
    return CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"fit {MODEL} --lags 2", "--lags is for Newey-West errors. Add --vcov HAC,"),
        (f"bootstrap {MODEL} --method clusters", "--cluster school"),
        (f"compare 'body_mass_g ~ 1' {MODEL} --name a", "--name must"),
        (f"plot fit {MODEL} --residuals line -o a.png", "--residuals line needs a line, as in --line 2,0.5"),
        ("select 'body_mass_g ~ .' example:penguins --method subsets --budget 1", "--max-size"),
        ("select 'body_mass_g ~ max_size' example:penguins", "'max_size'"),  # the user's text is left alone
        ("fit body_mass_g '~' year example:penguins", "in quotes"),
        (MODEL, "put fit before it"),
        ("anova 'y ~ x' 'y ~ x + z'", "Missing argument 'DATA'"),
        ("anova example:penguins", "Missing argument 'FORMULA...'"),
        (f"fit {MODEL} --save a.json -o ./a.json", "the same file"),
        (f"fit {MODEL} -o a.png", "cannot be written as .png"),
    ],
)
def test_a_mistake_is_told_in_the_shells_words(line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(line)
    assert (done.exit_code, os.listdir()) == (2, []) and message in done.stderr


@pytest.mark.parametrize(("command", "own"), [("fit", "--save"), ("plot fit", "--bands")])
def test_help_gives_a_commands_own_options_before_those_for_reading(command, own):
    text = run(f"{command} --help").stdout
    assert text.index(own) < text.index("--sheet")
