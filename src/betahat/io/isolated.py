"""Some damage to a file makes a library end the whole process. So it first gets a process of its own."""

import io
import marshal
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from betahat.errors import DataError
from betahat.io import isolated_script
from betahat.io.storage import File

T = TypeVar("T")
_Job = tuple[File, tuple[Any, ...]]


def isolated(function: Callable[..., T], jobs: Sequence[_Job]) -> list[T]:
    """What a function of `isolated_script` gives for each file's place and further arguments."""
    lasting = all(isinstance(file.place, str) and not file.temporary for file, _ in jobs)
    return (_remembered if lasting else _run)(function, tuple(jobs))


def _run(function: Callable[..., Any], jobs: Sequence[_Job]) -> list[Any]:
    calls = [(file.place, *more) for file, more in jobs]
    if getattr(sys, "frozen", False) or not sys.executable:  # an application, with no Python to start
        return [function(*call) for call in calls]
    request = marshal.dumps((list(map(str, sys.path)), function.__name__, calls))
    done = subprocess.run(
        [sys.executable, "-I", isolated_script.__file__], input=request, capture_output=True
    )
    answers, found = io.BytesIO(done.stdout), []
    for file, _ in jobs:
        if answers.tell() == len(done.stdout):
            reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "its reader crashed"
            raise DataError(
                f"Cannot read {file.name} as {file.format}: it seems damaged ({reason}). Get a whole copy."
            )
        found.append(marshal.load(answers))
    return found


_remembered = lru_cache(maxsize=8)(_run)  # a File holds its size and the time of its last change
