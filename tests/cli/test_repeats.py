import click
import pytest
from click.testing import CliRunner

from betahat.cli.app import COMMANDS, app

MODEL = ["body_mass_g ~ year + sex", "example:penguins"]


def commands():
    for name in COMMANDS:
        command = app.get_command(click.Context(app), name)
        if isinstance(command, click.Group):
            yield from (([name, kind], each) for kind, each in command.commands.items())
        else:
            yield [name], command


def written(option):
    if option.is_flag:
        return [option.opts[0]]
    samples = {"dpi": "72", "level": "0.9"}
    return [option.opts[0], str(getattr(option.type, "choices", [samples.get(option.name, "2")])[0])]


@pytest.mark.parametrize(
    ("words", "command"), list(commands()), ids=lambda v: " ".join(v) if type(v) is list else ""
)
def test_no_option_of_any_command_is_dropped_for_a_later_one(words, command):
    options = [p for p in command.params if isinstance(p, click.Option) and not p.multiple]
    assert options
    for option in options:
        output = [] if option.name == "output" else ["-o", "-"]
        constraint = ["year = 0"] if words == ["test"] else []
        done = CliRunner().invoke(app, [*words, *MODEL, *constraint, *output, *written(option) * 2])
        assert done.exit_code == 2 and "is given twice" in done.stderr and option.opts[0] in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["select", "--method", "forward", "--direction=both"],
        ["compare", "--stars", "--no-stars"],
        ["fit", "-o-", "--output", "-"],
        ["fit", "--reference", "sex=male", "--reference", "sex=male"],
        ["simulate", "--coef", "year=1", "--coef", "year=2"],
        ["plot", "fit", "--at", "year=2007", "--at", "year=2008", "-o", "-"],
    ],
)
def test_other_ways_to_say_a_thing_twice(words):
    done = CliRunner().invoke(app, [*words, *MODEL])
    assert done.exit_code == 2 and "is given twice" in done.stderr


def test_a_value_that_looks_like_its_flag_is_no_repeat():
    done = CliRunner().invoke(
        app, ["fit", *MODEL, "--missing", "--level", "--missing", "?", "--level", "0.9"]
    )
    assert done.exit_code == 0
