"""Blocks as an HTML fragment."""

from collections.abc import Collection, Iterable, Sequence
from html import escape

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
from betahat.tables.maths import Maths
from betahat.tables.numerals import digit_widths, padded_numerals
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
            return "\n".join(f'<p class="note">{_escaped(line)}</p>' for line in block.lines)
        case Table():
            return _table(block)


def _equation(sides: Sequence[Maths]) -> str:
    """MathML, which browsers typeset by themselves. A narrow page can break the line between the sides."""
    first, *others = (side.mathml for side in sides)
    pieces = [first, *(f'<mo form="infix">=</mo>{other}' for other in others)]
    line = "<wbr>".join(f'<math displaystyle="true" style="margin-block:.3em">{p}</math>' for p in pieces)
    return f'<div style="margin:.3em 0 .3em 2em">{line}</div>'


def _cells(column: ShownColumn, rules: Collection[int]) -> list[str]:
    """The heading, and then each row's cell."""
    texts = [_escaped(text.strip(" ")) for text in [column.label, *column.texts]]
    styles = [f"text-align:{column.side};padding:.2em .6em"] * len(texts)
    numerals = padded_numerals(column.values, marks=False)
    # A mark has no width, and hangs in the room that every numeral leaves for the longest.
    room = 1 + 0.8 * max((len(padded.numeral.mark) for padded in numerals.values()), default=0)
    for at, (numeral, before, after) in numerals.items():
        sides = f".2em {room + digit_widths(after):.3g}ch .2em {1 + digit_widths(before):.3g}ch"
        styles[at + 1] = (
            f"text-align:center;padding:{sides};white-space:nowrap;font-variant-numeric:tabular-nums"
        )
        if numeral.mark:
            texts[at + 1] += f'<sup style="display:inline-block;width:0">{_escaped(numeral.mark)}</sup>'
    for at in rules:
        styles[at + 1] += ";border-top:1px solid"
    tags = ["th", *["td"] * len(column.texts)]
    return [f'<{tag} style="{s}">{text}</{tag}>' for tag, s, text in zip(tags, styles, texts, strict=True)]


def _table(table: Table) -> str:
    columns = (_cells(column, table.rules) for column in table.cells())
    head, *body = (f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    lines = ['<table style="margin-block:1em;border-collapse:collapse">']
    if table.caption:
        lines.append(f'<caption style="text-align:left;caption-side:top">{_escaped(table.caption)}</caption>')
    lines += [f"<thead>{head}</thead>", "<tbody>", *body, "</tbody>", "</table>"]
    if legend := table.legend():
        lines.append(f'<p class="legend"><small>{_escaped(legend)}</small></p>')
    return "\n".join(lines)
