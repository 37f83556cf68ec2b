"""The bytes within gzip, bzip2, xz and zip, a piece at a time."""

import bz2
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, cast

from zlib_ng import gzip_ng, zlib_ng

from betahat.errors import DataError
from betahat.io.signatures import BZIP2, GZIP, HEAD_BYTES, XZ, Format

_XZ_MEMORY = 200 << 20  # xz -9 needs 65 MB, but a file may ask for 4 GB


@contextmanager
def damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, zlib_ng.error, lzma.LZMAError, zipfile.BadZipFile, OSError) as error:
        if getattr(error, "errno", None):  # gzip and bz2 report damage as an OSError with no number
            raise
        raise _damaged(name, error) from None


def _damaged(name: str, error: Exception) -> DataError:
    return DataError(f"{name} is damaged or cut off ({error}). Get a whole copy.")


def open_zip(name: str, stream: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise _damaged(name, error) from None


@contextmanager
def decompressed(
    name: str, stream: IO[bytes], compression: Format, member: str | None
) -> Iterator[IO[bytes]]:
    with damage_reported(name), ExitStack() as stack:
        if compression == GZIP:
            content: object = gzip_ng.GzipNGFile(fileobj=stream)  # twice as fast as the standard library's
        elif compression == BZIP2:
            content = bz2.BZ2File(stream)
        elif compression == XZ:
            lzma.LZMADecompressor(memlimit=_XZ_MEMORY).decompress(stream.read(HEAD_BYTES), 1)
            stream.seek(0)
            content = lzma.LZMAFile(stream)  # noqa: SIM115
        else:
            content = _member(name, stack.enter_context(open_zip(name, stream)), str(member))
        yield stack.enter_context(cast(IO[bytes], content))


def _member(name: str, archive: zipfile.ZipFile, member: str) -> IO[bytes]:
    """zipfile unpacks only deflated members in bounded memory."""
    entry = archive.getinfo(member)
    if entry.flag_bits & 0x41:
        raise DataError(f"{name} is protected by a password. Unpack it, and give the table's own file.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DataError(f"{name} is not packed by Deflate. Unpack it, and give the table's own file.")
    try:
        return archive.open(entry)
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile(error) from None
