"""Rules of the design that the import linter cannot hold."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

import betahat as bh
from betahat.linalg import Solution

SOURCE = Path(bh.__file__).parent
TREES = {path.relative_to(SOURCE): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
FIT = bh.lm("body_mass_g ~ sex", "example:penguins")


def test_only_linalg_knows_how_a_solution_is_held():
    hidden = {name for name in dir(Solution) if re.match("_[a-z]", name)}
    assert "_triangle" in hidden
    uses = [
        f"{path}:{node.lineno}"
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if path.parts[0] != "linalg" and isinstance(node, ast.Attribute) and node.attr in hidden
        if ast.unparse(node.value) != "self"
    ]
    assert not uses


def test_a_class_name_has_one_meaning():
    names = Counter(
        node.name.lstrip("_")
        for tree in TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    )
    assert not [name for name, count in names.items() if count > 1]


def test_a_fit_shows_only_what_the_manual_lists():
    manual = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    assert not [name for name in dir(FIT) if name[0] != "_" and not re.search(rf"[`.]{name}[`(]", manual)]


def public_functions():
    for owner in (bh, bh.plot, bh.Fit):
        for name in getattr(owner, "__all__", sorted(vars(owner).keys() - {"blocks", "facts"})):
            if name[0] != "_" and inspect.isfunction(function := getattr(owner, name)):
                yield pytest.param(function, id=f"{owner.__name__}.{name}")


@pytest.mark.parametrize("function", list(public_functions()))
def test_a_public_function_documents_its_parameters_result_and_use(function):
    text, signature = inspect.getdoc(function) or "", inspect.signature(function)
    described = {
        name.lstrip("*") for line in re.findall(r"^(\S.*?) : ", text, re.M) for name in line.split(", ")
    }
    assert set(signature.parameters) - {"self"} <= described
    assert "\nReturns\n" in text or signature.return_annotation is None
    assert "\nExamples\n" in text and ">>> " in text
