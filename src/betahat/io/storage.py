"""Where a table's bytes are: in files, in a stream, or among the examples."""

import glob
import io
import os
import re
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import PurePath
from typing import IO, Any

from betahat.data.source import changed
from betahat.errors import DataError, suggest
from betahat.io.compression import decompressed
from betahat.io.signatures import HEAD_BYTES, TEXT, ZIP, Format, format_of

HELD_BYTES = 32 << 20
"""Text of up to this size is read into memory."""

LONGEST_ROW = 16 << 20
"""In bytes. A row has to be held whole, and a file that is not a table may have no line breaks."""

_EXAMPLES = os.path.join(os.path.dirname(__file__), "examples")
# A folder's table is its files of the first of these kinds that it has, since JSON may only describe them.
_TABLES = [
    re.compile(rf"[^._].*\.({endings})(\.(gz|bz2|xz))?", re.IGNORECASE)
    for endings in ("parquet|pq|csv|tsv", "feather|arrow|jsonl|ndjson|dta|z?sav|sas7bdat|xpt", "json")
]
# What Spark, Hadoop and Excel leave beside a table. A folder such as _year=2025 is a partition.
_LEFTOVER_FOLDER = re.compile(r"_[^=]*")
_LEFTOVER_FILE = re.compile(r"_[^.]*|~\$.*|.*\.(crc|_COPYING_)|Thumbs\.db|desktop\.ini")


@dataclass(frozen=True)
class File:
    name: str
    """What messages call it."""
    place: str | bytes
    """Its absolute path, or its content."""
    size: int
    format: Format
    """Of its content, once `archives.unpacked` has looked inside any compression."""
    modified: int = 0
    temporary: bool = False
    compression: Format | None = None
    member: str | None = None
    """Its name within a zip archive."""

    @property
    def compressed(self) -> bool:
        return self.compression is not None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed."""
        try:
            with open(self.place, "rb") if isinstance(self.place, str) else io.BytesIO(self.place) as stream:
                if self.compression is None:
                    yield stream
                else:
                    with decompressed(self.name, stream, self.compression, self.member) as content:
                        yield content
        except OSError as error:
            raise _unreadable(self.name, error) from None

    def inside(self, **changes: Any) -> "File":
        """The same bytes, described anew. A temporary file lasts as long as any description of it."""
        file = replace(self, **changes)
        if self.temporary:
            weakref.finalize(file, id, self)
        return file

    def __reduce__(self) -> tuple[Any, ...]:
        """A temporary file is gone with its process, so its bytes travel in its stead."""
        if self.temporary and isinstance(self.place, str):
            with open(self.place, "rb") as stream:
                return _spool_again, (self.name, stream.read(), self.format, self.compression, self.member)
        return File, tuple(vars(self).values())

    def __deepcopy__(self, memo: object) -> "File":
        return self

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
        below = _matches(os.path.join(glob.escape(path), "**"))
        kinds = ([found for found in below if kind.fullmatch(os.path.basename(found))] for kind in _TABLES)
        paths = next(filter(None, kinds), [])
    elif os.path.exists(path):
        return [_file(name, path)]
    else:
        paths = [] if "\0" in path else _matches(path)
    if files := [_file(found, found) for found in sorted(paths, key=natural) if os.path.isfile(found)]:
        return files
    for folder in PurePath(path).parents:
        if os.path.isfile(folder) and (archive := _file(str(folder), str(folder))).format == ZIP:
            return [archive.inside(member=PurePath(path).relative_to(folder).as_posix())]
    if os.path.isdir(path):
        raise DataError(
            f"The folder {name!r} holds no CSV, Parquet or other data files. Name a file, or a glob."
        )
    if "://" in name:
        raise DataError(f"{name!r} is an address, not a file. Download it, and give the path of the copy.")
    raise DataError(f"There is no file {name!r}.{_nearest(path)}")


def _matches(pattern: str) -> list[str]:
    """The matches of a glob, less the leftovers that only a wildcard stands for. It skips hidden files."""
    spelled = [part for part in PurePath(pattern).parts if part.startswith(("_", "~$"))]
    paths = []
    for path in glob.glob(pattern, recursive=True):
        *folders, name = PurePath(path).parts
        leftovers = [*filter(_LEFTOVER_FOLDER.fullmatch, folders), *filter(_LEFTOVER_FILE.fullmatch, [name])]
        if all(any(fnmatch(leftover, part) for part in spelled) for leftover in leftovers):
            paths.append(path)
        elif "_delta_log" in leftovers:
            raise DataError(
                f"{path} belongs to a Delta table, whose folder also holds deleted rows. "
                "Pass polars.scan_delta(folder) as the data, or export the table."
            )
    return paths


def natural(path: str) -> list[str]:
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
            return File(
                name,
                os.path.abspath(path),
                status.st_size,
                format_of(stream.read(HEAD_BYTES)),
                status.st_mtime_ns,
            )
    except OSError as error:
        raise _unreadable(name, error) from None


def spool(name: str, stream: IO[Any]) -> File:
    """A stream can be read only once, so it is copied: to memory, or if it is large to a temporary file."""
    try:
        pieces = _pieces(name, stream)
        head = bytearray()
        for piece in pieces:
            head += piece
            if len(head) > HELD_BYTES:
                return _spool_to_disk(name, head, pieces)
    except DataError:
        raise
    except (OSError, ValueError) as error:
        raise _unreadable(name, error) from None
    return File(name, bytes(head), len(head), format_of(bytes(head[:HEAD_BYTES])))


def read_bytes(stream: IO[Any], size: int) -> bytes:
    """Text comes as UTF-8."""
    piece: str | bytes = stream.read(size)
    return piece.encode(errors="replace") if isinstance(piece, str) else piece


def check_row_length(name: str, length: int) -> None:
    if length > LONGEST_ROW:
        raise DataError(
            f"{name} has a row of over {LONGEST_ROW >> 20} MB, which is the limit. "
            "Look for a quote that is never closed, or for missing line breaks."
        )


def _pieces(name: str, stream: IO[Any]) -> Iterator[bytes]:
    """Stops at a line of text that has no end, which would otherwise fill the disk."""
    piece, unbroken = read_bytes(stream, 1 << 20), 0
    text = format_of(piece[:HEAD_BYTES]) == TEXT
    while piece:
        unbroken = unbroken + len(piece) if text and b"\n" not in piece and b"\r" not in piece else 0
        check_row_length(name, unbroken)
        yield piece
        piece = read_bytes(stream, 1 << 20)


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
    weakref.finalize(file, _remove, path, os.getpid())
    return file


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child has the same finalizers
        os.remove(path)


def _spool_again(
    name: str, content: bytes, kind: Format, compression: Format | None, member: str | None
) -> File:
    file = _spool_to_disk(name, bytearray(), iter([content]))
    return file.inside(format=kind, compression=compression, member=member)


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
        copies.append(File(file.name, content, len(content), file.format))
    return copies


def _unreadable(name: str, error: Exception) -> DataError:
    return DataError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.")
