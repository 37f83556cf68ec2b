"""Files as people save them: CSV and its dialects, workbooks, and the files of other programs."""

import os
import sys
from collections.abc import Iterable
from typing import IO, Any

from betahat.atomic import record_read
from betahat.data.forks import check_polars_runs
from betahat.errors import DataError
from betahat.io.formats import open_files
from betahat.io.options import MISSING, Options
from betahat.io.source import FileSource
from betahat.io.storage import find_files, spool

__all__ = ["FileSource", "read"]


def read(
    path: str | os.PathLike[str] | IO[Any],
    *,
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    encoding: str | None = None,
    comment: str | None = None,
    totals: str | None = None,
) -> FileSource:
    """Open a table, to be passed as a model's `data`. The options settle what the file leaves in doubt.

    R's `read.csv`, `read.table` and `readxl::read_excel` do this job for one format each.

    Parameters
    ----------
    path : str, path or file
        A file, a folder, a glob, `"example:penguins"`, an open file, or `"-"` for standard input.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    header : int, optional
        The line that holds the column names, counted from 1.
    separator : str, optional
        The character between cells, or `"tab"`.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year.
    missing : str, number or list of them, optional
        What marks a missing value, besides an empty cell, `NA` and their like.
    encoding : str, optional
        The text's encoding, by any name that Python knows.
    comment : {"#", "none"}, optional
        Whether a row that starts with `#` is left out, or is data. Among other rows it is otherwise refused.
    totals : {"keep"}, optional
        Read a row as data even if its figures are the sums or means of other rows.

    Returns
    -------
    FileSource
        The table, with its columns in `names`. Its rows are read when a model asks for them.

    Raises
    ------
    BetahatError
        If the file cannot be opened or has no header, or an option does not apply to its format.

    Examples
    --------
    >>> import betahat as bh
    >>> table = bh.read("example:penguins", missing="Torgersen")
    >>> table.names[:2]
    ('species', 'island')
    >>> bh.lm("body_mass_g ~ island", table).n
    291
    """
    check_polars_runs()
    marks = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    marked = MISSING + tuple(str(mark).strip() for mark in marks if mark is not None)
    separator = "\t" if separator in ("tab", "\\t") else separator
    options = Options(sheet, header, separator, decimal, date_order, marked, encoding, comment, totals)
    name = os.fsdecode(path) if isinstance(path, str | os.PathLike) else None
    if name == "-":
        files = [spool("standard input", getattr(sys.stdin, "buffer", sys.stdin))]
    elif name is not None:
        files = find_files(name)
    elif hasattr(path, "read"):
        files = [spool(str(getattr(path, "name", "the stream")), path)]  # type: ignore[arg-type]
    else:
        raise DataError(f"read takes a path or an open file, not {type(path).__name__}.")
    source = open_files(files, options, name)
    source.path = name
    source.files = [file.place for file in files if isinstance(file.place, str) and not file.temporary]
    if name == "-":
        source.files = [0]
    elif name is None and isinstance(opened := getattr(path, "name", None), str):
        source.files = [os.path.abspath(opened)]
    record_read(source.files)
    given = vars(options) | {"missing": list(marked[len(MISSING) :]) or None}
    source.reading = {keyword: value for keyword, value in given.items() if value is not None}
    return source
