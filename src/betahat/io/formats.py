"""Which reader a file goes to, and which options of `read` it takes."""

import os
from collections.abc import Sequence
from dataclasses import fields

from betahat.errors import BetahatError, DataError, option
from betahat.io.options import Options
from betahat.io.source import FileSource
from betahat.io.storage import PARQUET, TEXT, WORKBOOK, File

_UNUSED = {
    TEXT: ("sheet",),
    WORKBOOK: ("separator", "encoding", "comment"),
    PARQUET: [f.name for f in fields(Options)],
}


def open_files(files: Sequence[File], options: Options, name: str | None) -> FileSource:
    """A file's first bytes tell its format; its name may not. Each reader is imported when it is needed."""
    formats = {file.format: file.name for file in files}
    if len(formats) > 1:
        found = " and ".join(f"{file} is {kind}" for kind, file in formats.items())
        raise DataError(f"The files of one table must have one format, but {found}. Use a narrower glob.")
    (kind,) = formats
    for unused in _UNUSED[kind]:
        if getattr(options, unused) != getattr(Options, unused):
            raise BetahatError(
                f"The option {option(unused)} does not apply to {files[0].name}, which is {kind}."
            )
    if kind == PARQUET:
        from betahat.io.parquet import Parquet

        return Parquet(files, _root(name) if name and name != files[0].name and name != "-" else None)
    if kind == WORKBOOK:
        from betahat.io.excel import Workbook

        return Workbook(files, options)
    from betahat.io.delimited import Delimited

    return Delimited(files, options)


def _root(pattern: str) -> str:
    """The deepest folder that a glob, or a folder's own name, spells out."""
    path = os.path.expanduser(pattern)
    while path and not os.path.isdir(path):
        path = os.path.dirname(path)
    return path or "."
