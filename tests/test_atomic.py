import os
from pathlib import Path

import pytest

from betahat.atomic import atomic_write
from betahat.errors import BetahatError


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "out") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
def test_links_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(tmp_path / "pipe") as file:
            file.write(b"new")
        assert reader.read() == b"new"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("no/out", "the folder 'no' does not exist"),
        (".", "Cannot write '.'"),
        ("new/", "not the name of a file"),
    ],
)
def test_an_impossible_path_is_explained(tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BetahatError, match=words), atomic_write(name):
        pass
    assert not list(Path().iterdir())


def test_an_input_is_refused_under_any_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Path("data").write_text("old")
    os.link("data", "twin")
    with open("data") as stream:
        for output, source in [
            ("./data", "data"),
            ("~/data", "data"),
            ("twin", "~/data"),
            ("data", stream.fileno()),
        ]:
            with pytest.raises(BetahatError, match="would replace the data"), atomic_write(output, [source]):
                pass
    assert Path("data").read_text() == "old"


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_a_descriptor_is_appended_to_and_stays_open(tmp_path, mode):
    with open(tmp_path / "log", mode, buffering=0) as log:
        (tmp_path / "link").symlink_to(f"/dev/fd/{log.fileno()}")
        log.write(b"before ")
        with atomic_write(tmp_path / "link") as file:
            file.write(b"result")
        log.write(b" after")
    assert (tmp_path / "log").read_text() == "before result after"
