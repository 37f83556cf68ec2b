"""Files that are written whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from betahat.errors import BetahatError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error."""
    name = os.fspath(path)
    if not name or "\0" in name or name.endswith(("/", os.sep)):
        raise BetahatError(f"Cannot write {name!r}: it is not the name of a file.")
    target = Path(os.path.expanduser(name))
    try:
        # A pipe or a device such as /dev/null has no contents to protect, and must not be replaced.
        special = target.exists() and not target.is_file()
        with target.open("wb") if special else _replacing(Path(os.path.realpath(target))) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        missing = isinstance(error, FileNotFoundError) and not target.parent.exists()
        reason = f"the folder {str(target.parent)!r} does not exist" if missing else error.strerror or error
        raise BetahatError(f"Cannot write {name!r}: {reason}.") from error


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
