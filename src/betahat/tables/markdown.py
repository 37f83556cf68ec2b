"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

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
from betahat.tables.maths import equality
from betahat.tables.numerals import NARROW
from betahat.tables.text import padded, visible, width

# An underscore inside a word is never emphasis, so names such as body_mass stay readable.
_INLINE = re.compile(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])")
_LINE_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=:]))")


def render(blocks: Iterable[Element]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))


def _escaped(text: str) -> str:
    return _INLINE.sub(r"\\\g<0>", visible(text).strip(" "))


def _line(text: str) -> str:
    """Escaped, and unable to start a list or underline a heading."""
    return _LINE_START.sub(r"\1\\", _escaped(text))


def _block(block: Element) -> str:
    match block:
        case Heading():
            return f"### {_escaped(block.text)}"
        case Paragraph():
            return "  \n".join(map(_line, block.lines))
        case Preformatted():
            fence = "`" * (1 + max(map(len, ["``", *re.findall("`+", block.text)])))
            return "\n".join([f"{fence}text", *map(visible, block.text.split("\n")), fence])
        case Equations():
            return "\n\n".join(f"$$\n{equality(line).tex}\n$$" for line in block.lines)
        case Notes():
            return "\n\n".join(map(_escaped, block.lines))
        case Table():
            return "\n\n".join(filter(None, [_line(block.caption), _table(block), _line(block.legend())]))


def _table(table: Table) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*map(_column, table.cells()), strict=True))


def _column(column: ShownColumn) -> list[str]:
    if column.centred:
        head, *body = padded(_centred(column), right=False, least=3)
        return [head, f":{'-' * (width(head) - 2)}:", *body]
    head, *body = padded([*map(_escaped, [column.label, *column.texts])], column.numeric, least=3)
    dashes = "-" * max(2, len(head) - 1)
    return [head, f"{dashes}:" if column.numeric else f":{dashes}", *body]


def _centred(column: ShownColumn) -> list[str]:
    """The points line up in the source, where escapes take room, as well as on the page."""
    texts = [*map(visible, [column.label, *column.texts])]
    leading = [0] * len(texts)
    for at, (numeral, before, after) in column.numerals.items():
        texts[at + 1] = _blank(before) + numeral.text + numeral.mark + _blank(after)
        leading[at + 1] = len(_escaped(numeral.head)) - len(numeral.head)
    full = max(map(width, texts))
    indents = (
        (full - width(text)) // 2 + max(leading) - own for text, own in zip(texts, leading, strict=True)
    )
    return [" " * indent + _escaped(text) for indent, text in zip(indents, texts, strict=True)]


def _blank(padding: str) -> str:
    """Spaces as wide as a digit or a point, which Markdown keeps."""
    return "".join("\N{PUNCTUATION SPACE}" if c in NARROW else "\N{FIGURE SPACE}" for c in padding)
