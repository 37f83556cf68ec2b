"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

BETAHAT = [sys.executable, "-m", "betahat"]
PENGUINS = [*BETAHAT, "fit", "body_mass_g ~ species", "example:penguins"]

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


@pytest.fixture(autouse=True)
def buffered(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


def run(command, **variables):
    return subprocess.run(command, capture_output=True, env=os.environ | variables, timeout=60)


def test_version():
    assert run([*BETAHAT, "--version"]).stdout.split() == [b"betahat", version("betahat").encode()]


def test_help_imports_no_heavy_library():
    done = run([*BETAHAT, "--help"], PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "polars", "scipy", "matplotlib"}


def test_a_fit_imports_only_what_it_needs():
    done = run(PENGUINS, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert done.returncode == 0
    assert not imported & {"pandas", "pyarrow", "scipy.stats", "matplotlib", "jinja2", "distributed"}
    assert not imported & {"unittest", "numpy.f2py.f2py2e", "betahat.linalg.effects_system"}


@pytest.mark.parametrize(
    ("words", "offer"),
    [
        ("fi", "plain,fit"),
        ("fit --wei", "plain,--weights"),
        ("fit y~x ", "file,"),
        ("anova y~x y~z ", "file,"),
        ("plot add", "plain,added-variable"),
    ],
)
def test_completion(words, offer):
    position = str(len(words.split(" ")))
    done = run(BETAHAT, _BETAHAT_COMPLETE="bash_complete", COMP_WORDS=f"betahat {words}", COMP_CWORD=position)
    assert done.stdout.decode().split() == [offer]


def test_a_terminal_that_is_not_utf8(tmp_path):
    (tmp_path / "a.csv").write_text("y,体\n1,1\n3,2\n2,3\n", encoding="utf-8")
    fit = [*BETAHAT, "fit", "y ~ .", str(tmp_path / "a.csv")]
    assert rb"\u4f53" in run(fit, PYTHONIOENCODING="ascii").stdout
    assert "体".encode() in run([*fit, "--format", "csv"], PYTHONIOENCODING="ascii").stdout
    assert b"--weights" in run([*fit, "--help"], PYTHONIOENCODING="latin-1").stdout


@posix_only
def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen(PENGUINS, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 1


@posix_only
def test_closed_streams():
    done = run(["sh", "-c", '"$@" <&- >&-', "sh", *BETAHAT, "fit", "y ~ x", "-"])
    assert (done.returncode, done.stderr[:6]) == (2, b"Error:")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_reported_once():
    with open("/dev/full", "wb") as full:
        done = subprocess.run(PENGUINS, stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)
    assert done.stderr.startswith(b"Error: Cannot write to standard output")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_help_on_a_full_disk():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*BETAHAT, "--help"], stdout=full, stderr=subprocess.PIPE, timeout=60)
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


@posix_only
@pytest.mark.parametrize(("number", "message"), [(signal.SIGINT, b"Interrupted."), (signal.SIGTERM, b"")])
def test_an_interrupted_run_leaves_nothing(tmp_path, number, message):
    with subprocess.Popen(
        [*BETAHAT, "fit", "y ~ x", "-", "-o", str(tmp_path / "out.txt")],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        process.stdin.write(b"x,y\n" + b"1,2\n" * 100_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        process.send_signal(number)
        assert process.communicate(timeout=60)[1].strip() == message
    assert process.returncode == 128 + number
    assert not list(tmp_path.iterdir())


@posix_only
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_stream_named_as_a_file_is_appended_to(stream, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with open(tmp_path / "log", "a") as log:
        subprocess.run([*PENGUINS, "-o", f"/dev/{stream}"], check=True, **{stream: log})
    text = (tmp_path / "log").read_text()
    assert text.startswith("earlier\n") and "speciesGentoo" in text


def test_globs_are_not_expanded_on_windows(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("x,y\n1,2\n2,3\n3,5\n")
    code = "import click.core, os, types; from betahat.cli import main\n"
    code += "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'}); main()"
    done = run([sys.executable, "-c", code, "fit", "y ~ x", str(tmp_path / "*.csv")])
    assert b"on 4 degrees of freedom" in done.stdout


def test_a_fit_leaves_unused_libraries_unloaded_but_usable():
    script = """
import atexit, sys

@atexit.register
def report():
    print(sorted({"numpy.f2py", "numpy.testing", "unittest", "email", "scipy.stats"} & set(sys.modules)))
    import importlib.metadata, numpy
    numpy.testing.assert_equal(numpy.polynomial.Polynomial([1, 2])(3), 7)
    print(importlib.metadata.version("numpy") == numpy.__version__)

from betahat.cli import main
main()
"""
    command = [sys.executable, "-c", script, "fit", "y1 ~ x1", "example:anscombe"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-2:] == ["[]", "True"]
