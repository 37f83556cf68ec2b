"""Blocks as a LaTeX fragment that needs no packages."""

import re
from collections.abc import Iterable

from betahat.tables.document import Element, Equations, Heading, Notes, Paragraph, Preformatted, Table
from betahat.tables.maths import equality
from betahat.tables.text import visible

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After a line break, a bare [ or * would be read as the break's option.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def render(blocks: Iterable[Element]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _escaped(text: str) -> str:
    return re.sub("-(?=-)", "-{}", visible(text).translate(_ESCAPES))


def _paragraph(lines: Iterable[str]) -> str:
    body = " \\\\\n".join(filter(str.strip, lines))
    return rf"\noindent {body}" if body else ""


def _block(block: Element) -> str:
    match block:
        case Heading():
            return rf"\subsection*{{{_escaped(block.text)}}}"
        case Paragraph():
            return _paragraph(map(_escaped, block.lines))
        case Preformatted():  # not verbatim, which the text itself could end
            lines = (_escaped(line).replace(" ", "~") for line in block.text.split("\n"))
            return _paragraph(rf"\mbox{{\texttt{{{line}}}}}" for line in lines)
        case Equations():  # within a line of text, a long one can break at its equals signs
            lines = (rf"\noindent$\displaystyle {equality(line).tex}$\par\medskip" for line in block.lines)
            return "\n".join([r"{\raggedright\leftskip=2em\medskip", *lines, "}"])
        case Notes():
            return _paragraph(f"Note: {_escaped(sentence)}" for sentence in block.sentences)
        case Table():
            return _paragraph([_escaped(block.caption), _table(block), _escaped(block.legend())])


def _table(table: Table) -> str:
    columns = table.cells()
    sides = "".join("r" if column.numeric else "l" for column in columns)
    cells = ([_cell(text, c.numeric) for text in [c.label, *c.texts]] for c in columns)
    head, *body = (" & ".join(row) + r" \\" for row in zip(*cells, strict=True))
    rule = r"\hline"
    return "\n".join([rf"\begin{{tabular}}{{{sides}}}", rule, head, rule, *body, rule, r"\end{tabular}"])


def _cell(text: str, numeric: bool) -> str:
    cell = _escaped(text.strip(" "))
    return re.sub(r"^-(?=\d)", "$-$", cell) if numeric else cell
