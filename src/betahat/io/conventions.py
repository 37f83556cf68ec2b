"""What holds for all of a file's columns: its missing values, its decimal mark and its order of dates."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from betahat.io.options import Options

# Numbers that make sense with one decimal mark only: not 1,234 or 1.234.
_TELLING = {
    mark: re.compile(
        rf"^ *-?(?:(?:0|\d{{4,}}|\d{{1,3}}(?:[{other}]\d{{3}})+)[{mark}]\d+"
        rf"|\d+[{mark}](?:\d\d?|\d{{4,}})) *$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Conventions:
    options: Options
    likely: str | None = None
    """The decimal mark that the rest of the file shows beyond doubt. It settles what 1,234 means."""
    plain: str | None = "."
    """The decimal mark that needs no proof. A point is one, except where the file may be continental."""

    @classmethod
    def of(cls, options: Options, separator: str, cells: Iterable[str]) -> "Conventions":
        """Learn from the cells of the first rows."""
        if options.decimal:
            return cls(options, options.decimal, options.decimal)
        text = "\n".join(cells)
        point, comma = (mark in text and bool(_TELLING[mark].search(text)) for mark in ".,")
        if point and not comma:
            return cls(options, None if separator == ";" else ".", ".")
        if comma and not point and separator != ",":
            return cls(options, ",", ",")
        return cls(options, None, None if separator == ";" or (comma and not point) else ".")
