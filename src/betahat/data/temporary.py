"""Bytes that a fit must keep, and that may be more than memory holds."""

import mmap
import tempfile
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any, TypeAlias

from betahat.errors import DataError

HELD_BYTES = 32 << 20
"""A copy of up to this size stays in memory."""

_NEEDS_ROOM = "Set TMPDIR to a folder with room for a copy of the columns."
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

    def append(self, content: bytes) -> Span:
        try:
            with self._lock:
                start = self._file.seek(self.size)
                self._file.write(content)
                self._file.flush()
                self.size = self._file.tell()
                return start, self.size
        except OSError as error:
            raise DataError(f"Cannot write a temporary file: {error.strerror}. {_NEEDS_ROOM}") from None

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


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk fails again on what is still buffered
        file.close()
