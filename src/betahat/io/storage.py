"""Where a table's bytes are: in files, in a stream, or among the examples."""

import glob
import gzip
import io
import os
import re
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO, Any, cast

from betahat.data.source import changed
from betahat.errors import DataError, suggest

HELD_BYTES = 32 << 20
"""Text of up to this size is read into memory."""

_EXAMPLES = os.path.join(os.path.dirname(__file__), "examples")
_TABLE = re.compile(r"[^._].*\.(parquet|pq|(csv|tsv)(\.gz)?)", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    name: str
    """What messages call it."""
    place: str | bytes
    """Its absolute path, or its content."""
    size: int
    magic: bytes
    modified: int = 0
    temporary: bool = False

    @property
    def compressed(self) -> bool:
        return self.magic.startswith(b"\x1f\x8b")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        try:
            with open(self.place, "rb") if isinstance(self.place, str) else io.BytesIO(self.place) as stream:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream) if self.compressed else stream)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{self.name} is damaged or cut off ({error}). Get a whole copy.") from None
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def check_unchanged(self) -> None:
        if isinstance(self.place, str):
            try:
                status = os.stat(self.place)
            except OSError:
                raise DataError(
                    f"{self.name} has been moved or deleted since it was opened, and no copy of it was kept. "
                    "Put it back, or fit the model again."
                ) from None
            if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
                raise changed()


def find_files(name: str) -> list[File]:
    """The files that a path, a folder, a glob or `example:NAME` stands for."""
    if name.startswith("example:"):
        known = {f"example:{n[:-4]}": n for n in sorted(os.listdir(_EXAMPLES)) if n.endswith(".csv")}
        if name not in known:
            raise DataError(f"There is no {name!r}. {suggest(name, known)}")
        return [_file(name, os.path.join(_EXAMPLES, known[name]))]
    path = os.path.expanduser(name)
    if os.path.isdir(path):
        below = glob.glob(os.path.join(glob.escape(path), "**"), recursive=True)
        paths = [found for found in below if _TABLE.fullmatch(os.path.basename(found))]
    elif os.path.exists(path):
        return [_file(name, path)]
    else:
        paths = [] if "\0" in path else glob.glob(path, recursive=True)
    if files := [_file(found, found) for found in sorted(paths, key=_natural) if os.path.isfile(found)]:
        return files
    if os.path.isdir(path):
        raise DataError(f"The folder {name!r} holds no CSV or Parquet files. Name a file, or a glob.")
    if "://" in name:
        raise DataError(f"{name!r} is an address, not a file. Download it, and give the path of the copy.")
    raise DataError(f"There is no file {name!r}.{_nearest(path)}")


def _natural(path: str) -> list[str]:
    """Sorts part-2 before part-10."""
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", path)]


def _nearest(path: str) -> str:
    import difflib

    folder, name = os.path.split(path)
    beside = (
        os.listdir(folder or ".")
        if os.path.isdir(folder or ".") and os.access(folder or ".", os.R_OK)
        else []
    )
    near = difflib.get_close_matches(name, beside, n=1, cutoff=0.8)
    return f" Did you mean {os.path.join(folder, near[0])!r}?" if near else ""


def _file(name: str, path: str) -> File:
    try:
        with open(path, "rb") as stream:
            if not os.path.isfile(path):  # a pipe
                return spool(name, stream)
            status = os.fstat(stream.fileno())
            return File(name, os.path.abspath(path), status.st_size, stream.read(4), status.st_mtime_ns)
    except OSError as error:
        raise _unreadable(name, error) from None


def spool(name: str, stream: IO[Any]) -> File:
    """A stream can be read only once, so it is copied: to memory, or if it is large to a temporary file."""
    try:
        pieces = iter(lambda: _as_bytes(stream.read(1 << 20)), b"")
        head = bytearray()
        for piece in pieces:
            head += piece
            if len(head) > HELD_BYTES:
                return _spool_to_disk(name, head, pieces)
    except (OSError, ValueError) as error:
        raise _unreadable(name, error) from None
    return File(name, bytes(head), len(head), bytes(head[:4]))


def _as_bytes(piece: str | bytes) -> bytes:
    return piece.encode(errors="replace") if isinstance(piece, str) else piece


def _spool_to_disk(name: str, head: bytearray, rest: Iterator[bytes]) -> File:
    import tempfile

    handle, path = tempfile.mkstemp(prefix="betahat-")
    try:
        with open(handle, "wb") as copy:
            copy.write(head)
            copy.writelines(rest)
    except BaseException:
        os.remove(path)
        raise
    file = replace(_file(name, path), temporary=True)
    weakref.finalize(file, os.remove, path)
    return file


def held(files: Sequence[File]) -> list[File] | None:
    """The files in memory, decompressed, unless they are too large for that."""
    if sum(file.size for file in files) > HELD_BYTES:
        return None
    room, copies = HELD_BYTES, []
    for file in files:
        with file.open() as stream:
            content = stream.read(room + 1 if file.compressed else -1)
        if (room := room - len(content)) < 0:
            return None
        copies.append(File(file.name, content, len(content), content[:4]))
    return copies


def _unreadable(name: str, error: Exception) -> DataError:
    return DataError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.")
