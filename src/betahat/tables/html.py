"""Blocks as an HTML fragment."""

from collections.abc import Iterable, Sequence
from html import escape

from betahat.tables.document import Element, Equations, Heading, Notes, Paragraph, Preformatted, Table
from betahat.tables.maths import Maths
from betahat.tables.text import visible


def render(blocks: Iterable[Element]) -> str:
    # The last two classes stop a notebook's MathJax from typesetting a name such as $x$.
    parts = ['<div class="betahat tex2jax_ignore mathjax_ignore">', *map(_block, blocks), "</div>"]
    return "\n".join(filter(None, parts))


def _escaped(text: str) -> str:
    """In ASCII, because a fragment cannot declare its encoding."""
    return escape(visible(text)).encode("ascii", "xmlcharrefreplace").decode()


def _block(block: Element) -> str:
    match block:
        case Heading():
            return f"<h4>{_escaped(block.text)}</h4>"
        case Paragraph():
            return f"<p>{'<br>'.join(map(_escaped, block.lines))}</p>"
        case Preformatted():
            return "<pre>" + "\n".join(map(_escaped, block.text.split("\n"))) + "</pre>"
        case Equations():
            return "\n".join(map(_equation, block.lines))
        case Notes():
            return "\n".join(f'<p class="note">Note: {_escaped(note)}</p>' for note in block.sentences)
        case Table():
            return _table(block)


def _equation(sides: Sequence[Maths]) -> str:
    """MathML, which browsers typeset by themselves. A narrow page can break the line between the sides."""
    first, *others = (side.mathml for side in sides)
    pieces = [first, *(f'<mo form="infix">=</mo>{other}' for other in others)]
    line = "<wbr>".join(f'<math displaystyle="true" style="margin-block:.3em">{p}</math>' for p in pieces)
    return f'<div style="margin:.3em 0 .3em 2em">{line}</div>'


def _table(table: Table) -> str:
    columns = table.cells()
    sides = ["right" if column.numeric else "left" for column in columns]

    def row(tag: str, texts: Iterable[str]) -> str:
        cells = (
            f'<{tag} style="text-align:{side};padding:.2em .6em">{_escaped(text.strip(" "))}</{tag}>'
            for side, text in zip(sides, texts, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    lines = ['<table style="margin-block:1em">']
    if table.caption:
        lines.append(f'<caption style="text-align:left;caption-side:top">{_escaped(table.caption)}</caption>')
    lines.append(f"<thead>{row('th', [column.label for column in columns])}</thead>")
    rows = zip(*(column.texts for column in columns), strict=True)
    lines += ["<tbody>", *(row("td", texts) for texts in rows), "</tbody>", "</table>"]
    if legend := table.legend():
        lines.append(f'<p class="legend"><small>{_escaped(legend)}</small></p>')
    return "\n".join(lines)
