"""Blocks as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable

from betahat.tables.document import Element, Equations, Heading, Notes, Paragraph, Preformatted, Table
from betahat.tables.maths import equality
from betahat.tables.text import padded, visible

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
            return "\n\n".join(f"Note: {_escaped(sentence)}" for sentence in block.sentences)
        case Table():
            return "\n\n".join(filter(None, [_line(block.caption), _table(block), _line(block.legend())]))


def _table(table: Table) -> str:
    columns = []
    for label, texts, numeric in table.cells():
        head, *body = padded([*map(_escaped, [label, *texts])], numeric, least=3)
        dashes = "-" * max(2, len(head) - 1)
        columns.append([head, f"{dashes}:" if numeric else f":{dashes}", *body])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
