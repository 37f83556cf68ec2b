"""The table within a compressed file or a zip archive."""

import re
from fnmatch import fnmatchcase
from typing import IO

from betahat.errors import DataError, LimitError, listing, suggest
from betahat.io.compression import open_zip
from betahat.io.signatures import BZIP2, GZIP, HEAD_BYTES, JSON, TEXT, XZ, ZIP, format_in_zip, format_of
from betahat.io.storage import File, natural, spool

MOST_UNPACKED_BYTES = 256 << 20
"""A file that has to be unpacked whole may grow to this size, or to `MOST_GROWTH` times its own."""
MOST_GROWTH = 500
_DEEPEST = 3

_LEFTOVER = re.compile(r"(.*/)?(__MACOSX/.*|\.[^/]*[^./](/.*)?|~\$.*|Thumbs\.db|desktop\.ini|_SUCCESS)|.*/")
_TABLE = re.compile(
    r"(?!(.*/)?[^/]*(read.?me|licen[cs]e|codebook)[^/]*$).*\.(csv|tsv|tab|txt|dat|data|xls[xmb]?|ods|parquet|pq"
    r"|feather|arrow|(nd)?json|jsonl|dta|z?sav|por|sas7bdat|xpt|zip)(\.(gz|bz2|xz))?",
    re.IGNORECASE,
)


def unpacked(file: File) -> list[File]:
    """Text is decompressed as it is read. Other formats are not read in order, and so are copied out."""
    return _unpacked(file, _Room(file), _DEEPEST)


class _Room:
    """A stream that ends in a refusal once all that it has given is too much for the outermost file."""

    stream: IO[bytes]

    def __init__(self, file: File) -> None:
        self._name, self._used = file.name, 0
        self._most = max(MOST_UNPACKED_BYTES, MOST_GROWTH * file.size)

    def read(self, size: int) -> bytes:
        piece = self.stream.read(size)
        self._used += len(piece)
        if self._used > self._most:
            raise LimitError(
                f"{self._name} unpacks to over {self._most >> 20:,} MB, which is the limit for a file of its "
                "size. If you trust it, unpack it yourself and give the table's own file."
            )
        return piece


def _unpacked(file: File, room: _Room, depth: int) -> list[File]:
    if file.format == ZIP:
        with file.open() as stream, open_zip(file.name, stream) as archive:
            names = archive.namelist()
        if file.member is None and (kind := format_in_zip(names)) != ZIP:
            return [file.inside(format=kind)]
        packed = [
            file.inside(name=f"{file.name}/{name}", compression=ZIP, member=name)
            for name in _members(file, names)
        ]
    elif file.format in (GZIP, BZIP2, XZ):
        packed = [file.inside(compression=file.format)]
    else:
        return [file]
    if not depth:
        raise LimitError(f"{file.name} is packed over {_DEEPEST} times, which is the limit. Unpack it.")
    return [found for each in packed for found in _content(each, room, depth)]


def _content(file: File, room: _Room, depth: int) -> list[File]:
    with file.open() as stream:
        kind = format_of(stream.read(HEAD_BYTES))
    if kind in (TEXT, JSON) or kind.way_out:
        return [file.inside(format=kind)]
    with file.open() as room.stream:
        copy = spool(file.name, room)  # type: ignore[arg-type]
    return _unpacked(copy, room, depth - 1)


def _members(archive: File, names: list[str]) -> list[str]:
    """Those that the path asks for, or else the only table. Several are never pooled unasked."""
    present = sorted((name for name in names if not _LEFTOVER.fullmatch(name)), key=natural)
    if (asked := archive.member) is not None:
        if found := [asked] if asked in names else [name for name in present if fnmatchcase(name, asked)]:
            return found
        raise DataError(f"{archive.name} holds no file {asked!r}. {suggest(asked, present)}".strip())
    tables = list(filter(_TABLE.fullmatch, present)) or present
    if not tables:
        raise DataError(f"{archive.name} is an empty archive.")
    if len(tables) > 1:
        raise DataError(
            f"{archive.name} holds {listing(list(map(repr, tables)))}. Name one after the archive's path, as "
            f"in {f'{archive.name}/{tables[0]}'!r}, or several by a glob."
        )
    return tables
