"""The order of a factor's levels, and the doubts that a text column can raise."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# Spaces and punctuation come before digits and letters, in this order, as in Unicode's default collation.
_PUNCTUATION = {ord(mark): rank for rank, mark in enumerate("\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$£¥€")}
_PLAIN = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ł": "l", "ı": "i"})

NUMBER = re.compile(r"\s*[-+]?[$€£]?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?\s*")


def alphabetical(label: str) -> tuple[str, str, str]:
    """A sort key that is the same on every platform: letters first, then their accents, then their case."""
    folded = letters = label.casefold()
    if not label.isascii():
        folded = unicodedata.normalize("NFKD", folded)
        letters = "".join(c for c in folded if not unicodedata.combining(c)).translate(_PLAIN)
    return letters.translate(_PUNCTUATION), folded, label.swapcase()


class Labels(NamedTuple):
    ordered: tuple[str, ...]
    alike: tuple[str, str] | None
    """Two labels that differ only in letter case."""
    numeric: bool
    """Whether any label is a number."""


@lru_cache(maxsize=64)
def examine(labels: tuple[str, ...], kind: str) -> Labels:
    if kind != "text":
        return Labels(tuple(sorted(labels, key=float)) if kind == "number" else labels, None, False)
    ordered = tuple(sorted(labels, key=alphabetical))
    first: dict[str, str] = {}
    pairs = ((first.setdefault(label.casefold(), label), label) for label in ordered)
    alike = next((pair for pair in pairs if pair[0] != pair[1]), None)
    return Labels(ordered, alike, any(map(NUMBER.fullmatch, labels)))


def with_baseline(levels: Sequence[str], baseline: str) -> tuple[str, ...]:
    return (baseline, *(level for level in levels if level != baseline))
