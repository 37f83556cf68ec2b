"""What holds for all of one file's columns: its missing values, its decimal mark and its order of dates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from betahat.io.options import Options

# Numbers that make sense with one decimal mark only: not 1,234 or 1.234.
_TELLING = {
    mark: rf"^ *-?(?:(?:0|\d{{4,}}|\d{{1,3}}(?:[{other}]\d{{3}})+)[{mark}]\d+"
    rf"|\d+[{mark}](?:\d\d?|\d{{4,}})) *$"
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Conventions:
    options: Options
    separator: str = ""
    """Empty for a workbook."""
    likely: str | None = None
    """The decimal mark that the rest of the file shows beyond doubt. It settles what 1,234 means."""
    plain: str | None = "."
    """The decimal mark that needs no proof. A point is one, except where the file may be continental."""
    undecided: bool = False
    """Whether the first rows show no decimal mark, so that the others have to."""

    @classmethod
    def of(cls, options: Options, separator: str, cells: Iterable[str]) -> "Conventions":
        """Learn from the cells of a delimited file's first rows, or from all of a workbook's."""
        if options.decimal:
            return cls(options, separator, options.decimal, options.decimal)
        text = "\n".join(cells)
        marks = {mark for mark in ".," if mark in text and re.search(_TELLING[mark], text, re.MULTILINE)}
        if separator and not marks:
            return cls(options, separator, None, None, undecided=True)
        return cls(options, separator).showing(marks)

    def showing(self, marks: set[str]) -> "Conventions":
        """Those of a file that shows these decimal marks."""
        options, separator = self.options, self.separator
        if marks == {"."}:
            return Conventions(options, separator, None if separator == ";" else ".", ".")
        if marks == {","}:
            mark = None if separator == "," else ","
            return Conventions(options, separator, mark, mark)
        point = separator in (",", "") if marks else separator != ";"
        return Conventions(options, separator, None, "." if point else None)


def shows_mark(cells: pl.Series, mark: str) -> bool:
    """Whether any of these cells is a number with this decimal mark, and could not be with the other."""
    return bool(cells.str.contains(_TELLING[mark]).any())
