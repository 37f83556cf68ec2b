import ast
import os
import shlex

import pytest

from betahat.errors import command_flags, naming_flags, option

FLAGS = {"by": "--by", "adjust": "--adjust", "line": "--line", "at": "--at"}


@pytest.mark.parametrize(
    ("name", "value", "python", "shell"),
    [
        ("by", None, "by", "--by"),
        ("by", ["a", "b"], 'by=["a", "b"]', "--by a --by b"),
        ("line", (0, 0.5), "line=(0, 0.5)", "--line 0,0.5"),
        ("at", {"sex": "male"}, 'at={"sex": "male"}', "--at sex=male"),
        ("adjust", True, "adjust=True", "--adjust"),
        ("adjust", False, "adjust=False", "--no-adjust"),
        ("ax", 0, "ax=0", "ax=0"),
    ],
)
def test_an_option_in_python_and_in_a_command(name, value, python, shell):
    with naming_flags(FLAGS):
        assert option(name, value) == shell
    assert option(name, value) == python and command_flags() is None


@pytest.mark.skipif(os.name != "posix", reason="splits as a POSIX shell does")
@pytest.mark.parametrize("text", ["a b", "it's", 'say "x"', "1/x^2", "`a`; $HOME", "", "\t", "a\\b", "é"])
def test_a_value_can_be_pasted(text):
    assert ast.literal_eval(option("by", text).removeprefix("by=")) == text
    with naming_flags(FLAGS):
        assert shlex.split(option("by", text)) == ["--by", text]
