"""Docstrings' examples run in an empty folder, since some write files, and leave no figure open."""

import sys

import pytest


@pytest.fixture(autouse=True)
def _doctests_apart(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
