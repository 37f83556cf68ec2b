"""Whatever fits a formula takes every option that shapes the model."""

import click
import pytest

from betahat.cli.app import app


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")
        elif {"--weights", "--reference"} <= (flags := {flag for p in command.params for flag in p.opts}):
            yield pytest.param(flags, id=prefix + name)


@pytest.mark.parametrize("flags", list(commands(app)))
def test_a_command_with_weights_has_a_subset_and_contrasts(flags):
    assert {"--subset", "--contrast"} <= flags
