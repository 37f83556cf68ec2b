"""Blocks as aligned plain text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from betahat.tables.document import (
    Element,
    Equations,
    ShownColumn,
    Table,
    plain_lines,
)
from betahat.tables.numerals import Numeral

# Control characters, line separators, direction overrides and lone surrogates, and what XML forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """`text` on one line, with escapes in place of the characters that would act on a terminal."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def width(text: str) -> int:
    """The columns that `text` takes on a terminal."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(character: str) -> int:
    # The vowels and final consonants of decomposed Hangul join the syllable before them.
    if unicodedata.category(character) in ("Mn", "Me", "Cf") or "\u1160" <= character <= "\u11ff":
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def padded(texts: Sequence[str], right: bool, least: int = 0) -> list[str]:
    """The texts at one width."""
    widths = list(map(width, texts))
    full, justified = max(least, *widths), str.rjust if right else str.ljust
    return [justified(text, len(text) + full - own) for text, own in zip(texts, widths, strict=True)]


def centred(texts: Sequence[str], least: int = 0) -> list[str]:
    full = max(least, *map(width, texts))
    return padded([" " * ((full - width(text)) // 2) + text for text in texts], False, full)


def _column(column: ShownColumn) -> list[str]:
    texts = [*map(visible, [column.label, *column.texts])]
    if not column.centred:
        return padded(texts, column.numeric)
    numerals = {at: value for at, value in enumerate(column.values, 1) if isinstance(value, Numeral)}
    heads = padded([numeral.head for numeral in numerals.values()], right=True)
    tails = padded([f"{numeral.tail} {numeral.mark}".rstrip() for numeral in numerals.values()], right=False)
    for at, head, tail in zip(numerals, heads, tails, strict=True):
        texts[at] = head + tail
    return centred(texts)


def render(blocks: Iterable[Element]) -> str:
    parts = ("\n".join(visible(line).rstrip(" ") for line in _lines(block)) for block in blocks)
    return "\n\n".join(filter(None, parts))


def _lines(block: Element) -> Sequence[str]:
    if isinstance(block, Equations):
        return [f"  {line}" for line in plain_lines(block)]
    if not isinstance(block, Table):
        return plain_lines(block)
    columns = map(_column, block.cells())
    lines = [block.caption, *map((" " * block.gap).join, zip(*columns, strict=True))]
    if legend := block.legend():
        lines += ["---", legend]
    return [line for line in lines if line.strip()]
