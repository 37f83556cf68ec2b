"""For a name that is not a column: where the names were taken from, and where else the file has it."""

import re

from betahat.errors import option
from betahat.io.chunk import TextChunk
from betahat.io.separator import SEPARATORS
from betahat.io.shape import has_figures

_DEFAULTS = {f"V{place}" for place in range(1, 100)}


def whereabouts(name: str, first: TextChunk) -> str:
    """The rows above the table are searched, and those of the file's first chunk."""
    header, wanted = first.header, name.casefold()
    parted = ""
    if header.separator:
        parted = f", with {SEPARATORS.get(header.separator, repr(header.separator))} between cells"
    if not header.line:
        sentences = [f"It was read from {header.table}, without a header{parted}."]
    else:
        sentences = [f"The names were read from {header.unit} {header.line} of {header.table}{parted}."]
    offset = first.file_line(0)
    for line, row in [*header.above, *((offset + line, row) for line, row in first.rows())]:
        if wanted not in (text := "\n".join(row).casefold()):
            continue
        if line != header.line and wanted in (cell.strip("# ") for cell in text.split("\n")):
            is_data = header.shape.agrees(row) and line >= header.start
            advice = "as a cell" if is_data else f"and {option('header', line)} takes the names from there"
            return f"{sentences[0]} {name!r} stands on {header.unit} {line}, {advice}."
        for mark in (";", "\t", "|", ",", " ") if line == header.line and header.separator else ():
            if wanted in re.split(f"[{mark}\n]", text) and (mark != " " or len(row) == 1):
                separator = option("separator", "tab" if mark == "\t" else mark)
                return f"{sentences[0]} {name!r} is part of a name there, and {separator} would part them."
    commented = any(other.line == header.line for other in header.others)
    if header.line and (
        has_figures(header.names) or commented or header.separator == " " or name in _DEFAULTS
    ):
        sentences.append(f"If that is no header, {option('header', False)} reads it as a row or a title.")
    return " ".join(sentences)
