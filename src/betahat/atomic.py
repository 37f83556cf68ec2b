"""Files that are written whole or not at all, and never over an input."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from betahat.errors import BetahatError

Place: TypeAlias = str | os.PathLike[str] | int
"""A path, or an open file's descriptor."""

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>[0-9]+)(?:/task/[0-9]+)?)/fd/(?P<number>[0-9]{1,9})")
_MOST_LINKS = 40
_FILES_READ: set[str] = set()


@contextmanager
def atomic_write(path: str | os.PathLike[str], inputs: Iterable[Place] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    A `path` that is one of the `inputs` is refused. A stream, such as /dev/stdout, is appended to.
    """
    name = os.fspath(path)
    if not name or "\0" in name or name.endswith(("/", os.sep)):
        raise BetahatError(f"Cannot write {name!r}: it is not the name of a file.")
    check_not_input(name, inputs)
    target = Path(os.path.expanduser(name))
    try:
        with _stream(target) or _replacing(Path(os.path.realpath(target))) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) and not target.parent.exists()
        reason = f"the folder {str(target.parent)!r} does not exist" if missing else error.strerror or error
        raise BetahatError(f"Cannot write {name!r}: {reason}.") from error


def record_read(files: Iterable[Place]) -> None:
    """Most results hold numbers and not their source, so `files_read` stands for their inputs."""
    _FILES_READ.update(os.path.realpath(file) for file in files if not isinstance(file, int))


def files_read() -> list[str]:
    """Every file that data has been read from."""
    return list(_FILES_READ)


def check_not_input(output: Place, inputs: Iterable[Place], what: str = "data") -> None:
    """Refuses an output that is one of these files, under any of its names."""
    if any(same_file(output, place) for place in inputs):
        name = "standard output" if isinstance(output, int) else repr(os.fspath(output))
        raise BetahatError(f"Writing to {name} would replace the {what}. Choose another file.")


def same_file(one: Place, other: Place) -> bool:
    """Whether both are, or will be, one ordinary file. A terminal or /dev/null can serve any number."""
    identity = _identity(one)
    return identity is not None and identity == _identity(other)


def _identity(place: Place) -> tuple[int, int] | str | None:
    place = place if isinstance(place, int) else os.path.expanduser(place)
    try:
        status = os.stat(place)
    except FileNotFoundError:
        return None if isinstance(place, int) else os.path.normcase(os.path.realpath(place))
    except (OSError, ValueError):  # reported by whatever opens it
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _stream(target: Path) -> BinaryIO | None:
    """A descriptor, a pipe or a device, opened. These must not be replaced."""
    if found := _descriptor(target):
        if found["process"] not in (None, str(os.getpid())):
            return target.open("ab")
        for stream in (sys.stdout, sys.stderr):
            if stream is not None and not stream.closed:
                stream.flush()
        # Opened again by name, it would have a position of its own, and later output would overwrite ours.
        return open(int(found["number"]), "ab", closefd=False)
    return target.open("wb") if target.exists() and not target.is_file() else None


def _descriptor(target: Path) -> re.Match[str] | None:
    """Follows links one at a time, because the last leads from the descriptor to the file behind it."""
    for _ in range(_MOST_LINKS):
        target = Path(os.path.realpath(target.parent), target.name)
        if (found := _DESCRIPTOR.fullmatch(str(target))) or not target.is_symlink():
            return found
        target = target.parent / target.readlink()
    return None


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".betahat-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
