"""Bytes that a fit must keep, and that may be more than memory holds."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import IO, Any, TypeAlias

from betahat.errors import DataError

HELD_BYTES = 32 << 20
"""A copy of up to this size stays in memory."""

NEEDS_ROOM = "Set TMPDIR to a folder with room for a copy of the columns."
_PIECE = 1 << 24

Span: TypeAlias = tuple[int, int]


class TemporaryCopy:
    """It is written once and then read, by any number of threads. A pickle of it carries the bytes.

    Its file has no name, so the system removes it with the last reference, however the process ends.
    """

    def __init__(self) -> None:
        self._file: Any = tempfile.SpooledTemporaryFile(HELD_BYTES, prefix="betahat-")  # noqa: SIM115
        self._lock, self.size = threading.Lock(), 0
        weakref.finalize(self, _discard, self._file)

    def __reduce__(self) -> tuple[Any, ...]:
        starts = range(0, self.size, _PIECE)
        return TemporaryCopy, (), None, (self.read((start, start + _PIECE)) for start in starts)

    def write_with(self, write: Callable[[IO[bytes]], object]) -> Span:
        """Add whatever `write` writes to the file that it is given, and say where that lies."""
        with self._lock:
            start = self._file.seek(self.size)
            write(self._file)
            self._file.flush()
            self.size = self._file.tell()
            return start, self.size

    def append(self, content: bytes) -> Span:
        try:
            return self.write_with(lambda file: file.write(content))
        except OSError as error:
            raise DataError(f"Cannot write a temporary file: {error.strerror}. {NEEDS_ROOM}") from None

    def extend(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            self.append(piece)

    @property
    def on_disk(self) -> bool:
        return self._file.name is not None

    def read(self, span: Span) -> bytes:
        start, stop = span
        if self.on_disk:  # mapped, since forked processes share the file's position
            with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                return mapped[start:stop]
        with self._lock:
            self._file.seek(start)
            return bytes(self._file.read(stop - start))

    def for_polars(self) -> bytes | str | IO[bytes]:
        """What polars can scan without reading it whole. On Windows that is a path."""
        if not self.on_disk:
            return self.read((0, self.size))
        if isinstance(name := self._file.name, str):
            return name
        file = open(name, "rb", buffering=0, closefd=False)  # noqa: SIM115
        file.seek(0)
        return file


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk fails again on what is still buffered
        file.close()
