"""What polars drops of Parquet and Feather: the dictionaries in which pandas and R keep categories in order.

arro3 reads them, but some damage to a file makes it end the whole process. So it gets a process of its own.
"""

import io
import marshal
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from betahat.errors import DataError
from betahat.io import arrow_metadata_script as script
from betahat.io.signatures import ARROW_STREAM, FEATHER, PARQUET
from betahat.io.storage import File

_READERS = {PARQUET: "read_parquet", FEATHER: "read_ipc", ARROW_STREAM: "read_ipc_stream"}


class Metadata(NamedTuple):
    pandas: str | None
    """The record that pandas leaves of its index and types."""
    orders: dict[str, list[str]]


def arrow_metadata(files: Sequence[File]) -> list[Metadata]:
    lasting = all(isinstance(file.place, str) and not file.temporary for file in files)
    return (_remembered if lasting else _read)(tuple(files))


def _read(files: Sequence[File]) -> list[Metadata]:
    jobs = [(_READERS[file.format], file.place) for file in files]
    if getattr(sys, "frozen", False) or not sys.executable:  # an application, with no Python to start
        return [Metadata(*script.describe(*job)) for job in jobs]
    request = marshal.dumps((list(map(str, sys.path)), jobs))
    done = subprocess.run([sys.executable, "-I", script.__file__], input=request, capture_output=True)
    answers, found = io.BytesIO(done.stdout), []
    for file in files:
        if answers.tell() == len(done.stdout):
            reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise DataError(
                f"Cannot read {file.name} as {file.format}: it seems damaged ({reason}). Get a whole copy."
            )
        found.append(Metadata(*marshal.load(answers)))
    return found


_remembered = lru_cache(maxsize=8)(_read)  # a File holds its size and the time of its last change
