"""The manual's tables of names and commands are complete and current."""

import ast
import inspect
import re
from operator import attrgetter
from pathlib import Path

import click

import betahat as bh
from betahat.cli.app import COMMANDS, app

DOCS = Path(__file__).parents[1] / "docs"
LISTED = dict(re.findall(r"^\| `([\w.]+)(\(.*?\))?` \|", (DOCS / "api.md").read_text("utf-8"), re.M))


def test_every_public_name_is_listed():
    public = {*bh.__all__, *(f"plot.{name}" for name in bh.plot.__all__)}
    assert {name for name in LISTED if not name.startswith("Fit.")} == public


def test_each_signature_is_the_real_one():
    for name, written in LISTED.items():
        if inspect.isfunction(function := attrgetter(name)(bh)):
            real = inspect.signature(function).parameters.values()
            bare = inspect.Signature([p.replace(annotation=p.empty) for p in real if p.name != "self"])
            assert ast.unparse(ast.parse(f"def {name.split('.')[-1]}{written}: ...")) == ast.unparse(
                ast.parse(f"def {function.__name__}{bare}: ...")
            )


def test_every_command_is_listed_with_options_that_it_has():
    rows = dict(re.findall(r"^\| \[`(\w+) (.*)", (DOCS / "command-line.md").read_text("utf-8"), re.M))
    assert list(rows) == COMMANDS
    for name, row in rows.items():
        command = app.get_command(click.Context(app), name)
        options = command.commands["fit"].params if name == "plot" else command.params
        flags = {flag for option in options for flag in option.opts + option.secondary_opts}
        assert set(re.findall(r"--[\w-]+", row)) <= flags


def test_every_option_is_listed_for_its_command_or_as_shared():
    commands, shared = (DOCS / "command-line.md").read_text("utf-8").split("## Shared options")
    rows = dict(re.findall(r"^\| \[`(\w+) (.*)", commands, re.M))
    rows["cv"] += rows["select"]
    for name, row in rows.items():
        listed = set(re.findall(r"--[\w-]+", row + shared))
        options = [o for o in app.get_command(click.Context(app), name).params if isinstance(o, click.Option)]
        assert [option.opts for option in options if listed.isdisjoint(option.opts)] == [], name
