"""Blocks as a LaTeX fragment that needs no packages."""

import re
from collections.abc import Iterable, Iterator

from betahat.tables import panels
from betahat.tables.document import (
    Element,
    Equations,
    Heading,
    Notes,
    Paragraph,
    Preformatted,
    ShownColumn,
    Table,
)
from betahat.tables.latex_text import CHARACTER_MACRO, escaped
from betahat.tables.maths import equality
from betahat.tables.numerals import padded_numerals
from betahat.tables.text import visible, width

# Widths are in digits. In small type the standard classes have room for about this much.
_NARROW = 30
_ROOM = 108
_LINES = 34

# Only TeX knows the page and the font, so it tries each size of type. pdfTeX can then shrink what is left.
_FIT_MACRO = r"""% Sets a table in the largest type in which it fits the line.
\def\betahatfit#1{\leavevmode{%
  \def\betahattry##1{\ifdim\wd0>\linewidth\setbox0\hbox{##1\tabcolsep=.4em\def\arraystretch{1.1}#1}\fi}%
  \setbox0\hbox{#1}\betahattry\small\betahattry\footnotesize\betahattry\scriptsize
  \ifdim\wd0>\linewidth\ifdefined\pdfsetmatrix
    \dimen0=\dimexpr1pt*\linewidth/\wd0\relax
    \edef\betahatscale{\csname strip@pt\endcsname\dimen0}%
    \setbox2\hbox to\linewidth{\pdfsave\pdfsetmatrix{\betahatscale\space0 0 \betahatscale}%
      \rlap{\copy0}\pdfrestore\hss}%
    \ht2=\betahatscale\ht0 \dp2=\betahatscale\dp0 \setbox0\box2
  \else\betahattry\tiny\fi\fi\box0}}%"""

_MACROS = {r"\betahatchar{": CHARACTER_MACRO, r"\betahatfit{": _FIT_MACRO}


def render(blocks: Iterable[Element]) -> str:
    body = "\n\n".join(filter(None, map(_block, blocks)))
    macros = [macro for use, macro in _MACROS.items() if use in body]
    # The group keeps the macros and the ragged margin from the rest of the document.
    return "\n".join([r"\par\begingroup\raggedright", *macros, body, r"\par\endgroup"])


def _paragraph(lines: Iterable[str]) -> str:
    body = " \\\\\n".join(filter(str.strip, lines))
    return rf"\noindent {body}\par\medskip" if body else ""


def _block(block: Element) -> str:
    match block:
        case Heading():
            return rf"\subsection*{{{escaped(block.text)}}}"
        case Paragraph() | Notes():
            return _paragraph(map(escaped, block.lines))
        case Preformatted():  # not verbatim, which the text itself could end
            lines = (escaped(line).replace(" ", r"\ ") for line in block.text.split("\n"))
            return _paragraph(rf"\mbox{{}}\texttt{{{line}}}" for line in lines)
        case Equations():  # within a line of text, a long one can break at its equals signs
            lines = (rf"\noindent$\displaystyle {equality(line).tex}$\par\medskip" for line in block.lines)
            return "\n".join([r"{\raggedright\leftskip=2em\medskip", *lines, "}"])
        case Table():
            pieces = [[tabular] for tabular in _tabulars(block)]
            pieces[0].insert(0, escaped(block.caption))
            pieces[-1].append(escaped(block.legend()))
            # A caption and a legend stay on their table's page.
            return "\n\n".join(_paragraph([" \\\\*[2pt]\n".join(filter(str.strip, p))]) for p in pieces)


def _tabulars(table: Table) -> Iterator[str]:
    """A tabular cannot break, so a wide or long table is several, each with the headings."""
    columns = table.cells()
    widths = list(map(panels.column_width, columns))
    cells = list(map(_cells, columns, widths))
    for panel in panels.side_by_side(widths, columns, _ROOM):
        shown, own = [columns[at] for at in panel], [widths[at] for at in panel]
        sides = "".join(column.side[0] for column in shown)
        head, *body = (" & ".join(row) + r" \\" for row in zip(*(cells[at] for at in panel), strict=True))
        for rows in panels.pages(own, shown, _LINES):
            lines = [rf"\begin{{tabular}}{{{sides}}}", r"\hline", head, r"\hline"]
            for at in rows:
                lines += [r"\hline", body[at]] if at in table.rules and at > rows.start else [body[at]]
            tabular = "\n".join([*lines, r"\hline", r"\end{tabular}"])
            narrow = sum(own) + panels.GAP * len(own) <= _NARROW and r"\betahatchar" not in tabular
            yield tabular if narrow else f"\\betahatfit{{%\n{tabular}}}"


def _cells(column: ShownColumn, room: int) -> list[str]:
    """The heading, and then each row's cell."""
    cells = [
        _cell(column.label, column, room, "b"),
        *(_cell(text, column, room, "t") for text in column.texts),
    ]
    numerals = padded_numerals(column.values, marks=False)
    widest = _mark(max((padded.numeral.mark for padded in numerals.values()), key=len, default=""))
    for at, (numeral, before, after) in numerals.items():
        mark = rf"\rlap{{{_mark(numeral.mark)}}}" if numeral.mark else ""
        blanks = _number(before), _number(after, signed=False) + widest
        left, right = (rf"\hphantom{{{blank}}}" if blank else "" for blank in blanks)
        cells[at + 1] = left + _number(numeral.head) + _number(numeral.tail, signed=False) + mark + right
    return cells


def _cell(text: str, column: ShownColumn, room: int, anchor: str) -> str:
    text = text.strip(" ")
    cell = escaped(text, None)
    if stand_ins := cell.count(r"\betahatchar"):  # which are wider than the characters that `room` counts
        room = max(room, 30)
    if width(visible(text)) + 4 * stand_ins > room:
        side = r"\centering" if column.centred else r"\raggedleft" if column.numeric else r"\raggedright"
        return rf"\parbox[{anchor}]{{{room / 2:g}em}}{{{side}\strut {escaped(text, room * 2 // 3)}\strut}}"
    return re.sub(r"(^|\{\[\}|, )-(?=\d)", r"\1$-$", cell) if column.numeric else cell


def _number(text: str, signed: bool = True) -> str:
    return "".join("$-$" if signed and character == "-" else escaped(character) for character in text)


def _mark(mark: str) -> str:
    return rf"$^{{\mathrm{{{mark}}}}}$" if mark.isalpha() else f"$^{{{mark}}}$" if mark else ""
