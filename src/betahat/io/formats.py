"""Which reader a file goes to, and which options of `read` it takes.

Each reader is imported when it is needed.
"""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, NamedTuple

from betahat.errors import BetahatError, DataError, option
from betahat.io import signatures as kinds
from betahat.io.archives import unpacked
from betahat.io.options import Options
from betahat.io.source import FileSource
from betahat.io.storage import File

if TYPE_CHECKING:
    from betahat.io.typed import TypedFile


def open_files(files: Sequence[File], options: Options, name: str | None) -> FileSource:
    """`name` is the path, folder or glob that found the files."""
    root = _root(name) if name and name not in (files[0].name, "-") else None
    files = [found for file in files for found in unpacked(file)]
    for file in files:
        if file.format.way_out:
            raise DataError(f"{file.name} is {file.format}, which betahat cannot read. {file.format.way_out}")
    formats = {file.format: file.name for file in files}
    if len(formats) > 1:
        found = " and ".join(f"{file} is {kind}" for kind, file in formats.items())
        raise DataError(f"The files of one table must have one format, but {found}. Use a narrower glob.")
    (kind,) = formats
    reader = _READERS[kind]
    for each in fields(Options):
        if each.name not in reader.options and getattr(options, each.name) != each.default:
            raise BetahatError(
                f"The option {option(each.name)} does not apply to {files[0].name}, which is {kind}."
            )
    return reader.open(files, options, root)


def _delimited(files: Sequence[File], options: Options, root: str | None) -> FileSource:
    from betahat.io.delimited import Delimited

    return Delimited(files, options)


def _workbook(files: Sequence[File], options: Options, root: str | None) -> FileSource:
    from betahat.io.excel import Workbook

    return Workbook(files, options)


def _parquet(files: Sequence[File], options: Options, root: str | None) -> FileSource:
    from betahat.io.parquet import parquet_files

    return _typed(parquet_files(files, root), options)


def _feather(files: Sequence[File], options: Options, root: str | None) -> FileSource:
    from betahat.io.feather import feather_files

    return _typed(feather_files(files), options)


def _json(files: Sequence[File], options: Options, root: str | None) -> FileSource:
    from betahat.io.json_tables import JsonFile

    return _typed([JsonFile(file, options) for file in files], options)


def _readstat(files: Sequence[File], options: Options, root: str | None) -> FileSource:
    from betahat.io.readstat import readstat_files

    return _typed(readstat_files(files, options.encoding), options)


def _typed(files: Sequence["TypedFile"], options: Options) -> FileSource:
    from betahat.io.typed import TypedTable

    # In a typed file, the text NA is missing only if the user says so.
    return TypedTable(files, options.marks, labels=options.labels is not False)


class _Reader(NamedTuple):
    open: Callable[[Sequence[File], Options, str | None], FileSource]
    options: Collection[str]


_OF_CELLS = {each.name for each in fields(Options)} - {"labels"}
_READERS = {
    kinds.TEXT: _Reader(_delimited, _OF_CELLS - {"sheet"}),
    kinds.WORKBOOK: _Reader(_workbook, _OF_CELLS - {"separator", "encoding"}),
    kinds.PARQUET: _Reader(_parquet, {"missing"}),
    kinds.FEATHER: _Reader(_feather, {"missing"}),
    kinds.ARROW_STREAM: _Reader(_feather, {"missing"}),
    kinds.JSON: _Reader(_json, {"missing", "encoding"}),
    kinds.STATA: _Reader(_readstat, {"missing", "encoding", "labels"}),
    kinds.SPSS: _Reader(_readstat, {"missing", "encoding", "labels"}),
    kinds.SPSS_PORTABLE: _Reader(_readstat, {"missing", "labels"}),
    kinds.SAS: _Reader(_readstat, {"missing", "encoding"}),
    kinds.SAS_TRANSPORT: _Reader(_readstat, {"missing", "encoding"}),
}


def _root(pattern: str) -> str:
    """The deepest folder that a glob, or a folder's own name, spells out."""
    path = os.path.expanduser(pattern)
    while path and not os.path.isdir(path):
        path = os.path.dirname(path)
    return path or "."
