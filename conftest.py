"""Docstrings' examples run in an empty folder, since some write files."""

import pytest


@pytest.fixture(autouse=True)
def _doctests_in_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
