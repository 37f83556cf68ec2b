"""Files as people save them: CSV and its dialects, workbooks, and the files of other programs."""

import os
import sys
from collections.abc import Iterable
from numbers import Integral
from typing import IO, Any

import numpy as np

from betahat.atomic import record_read
from betahat.data.forks import check_polars_runs
from betahat.errors import BetahatError, DataError
from betahat.io.formats import open_files
from betahat.io.options import MISSING, Options
from betahat.io.source import FileSource
from betahat.io.storage import find_files, spool

__all__ = ["FileSource", "read"]


def read(
    path: str | os.PathLike[str] | IO[Any],
    *,
    sheet: str | int | None = None,
    header: int | bool | None = None,
    names: Iterable[str] | None = None,
    skip: Iterable[int] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    as_level: str | Iterable[str] | None = None,
    encoding: str | None = None,
    comment: str | None = None,
    totals: str | None = None,
    labels: bool | None = None,
) -> FileSource:
    """Open a table, to be passed as a model's `data`. The options settle what the file leaves in doubt.

    R's `read.csv`, `read.table` and `readxl::read_excel` do this job for one format each.

    Parameters
    ----------
    path : str, path or file
        A file, a folder, a glob, a member of an archive (`"data.zip/train.csv"`), `"example:penguins"`, an
        open file, or `"-"` for standard input.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    header : int or False, optional
        The line that holds the column names, counted from 1. With False there is none, and the columns are
        `V1`, `V2` and so on.
    names : list of str, optional
        A name for each column, in place of the header's or of `V1`, `V2` and so on.
    skip : list of int, optional
        Lines to leave out, counted from 1.
    separator : str, optional
        The character between cells, or `"tab"`. A space stands for any run of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year.
    missing : str, number or list of them, optional
        What marks a missing value, besides an empty cell, `NA` and their like.
    as_level : str or list of str, optional
        Marks such as `NA` that are a level in a column of text. Among numbers they are still missing.
    encoding : str, optional
        The text's encoding, by any name that Python knows.
    comment : str, optional
        What the lines to leave out start with, or `"none"`. By default that is `#`, but such a line is
        refused if it could be a row of data.
    totals : {"keep"}, optional
        Read a row as data even if its figures are the sums or means of other rows.
    labels : bool, optional
        False keeps the codes of a Stata or SPSS column that has value labels.

    Returns
    -------
    FileSource
        The table, with its columns in `names`. Its rows are read when a model asks for them.
        Printed, it shows its first rows and their types. It has `preview`, `to_polars` and `to_pandas`.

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
    if isinstance(skip, Integral):  # which R and pandas would take for a number of lines
        raise BetahatError(
            f"skip takes a list of lines: skip=[{skip}] for that line, or skip=range(1, {skip + 1}) for all "
            "up to it."
        )
    options = Options(
        sheet=sheet,
        header=1 if header is True else header,
        separator="\t" if separator in ("tab", "\\t") else separator,
        decimal=decimal,
        date_order=date_order,
        missing=MISSING + tuple(str(mark).strip() for mark in _listed(missing) if mark is not None),
        encoding=encoding,
        comment=comment,
        totals=totals,
        labels=labels,
        names=None if names is None else _listed(names),
        skip=tuple(int(line) if isinstance(line, np.integer) else line for line in _listed(skip)) or None,
        as_level=_listed(as_level) or None,
    )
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
    given = vars(options) | {"missing": options.marks or None}
    source.reading = {k: list(v) if isinstance(v, tuple) else v for k, v in given.items() if v is not None}
    return source


def _listed(given: Any) -> tuple[Any, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(given)
    return () if given is None else (given,)
