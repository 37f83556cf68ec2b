"""The order of a factor's levels, and which labels mean the same level."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from betahat.data.columns import Factor
from betahat.data.convert import label_of
from betahat.errors import DataError, listing

# Spaces and punctuation come before digits and letters, in this order, as in Unicode's default collation.
_PUNCTUATION = {ord(mark): rank for rank, mark in enumerate("\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$£¥€")}
_PLAIN = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "ł": "l", "ı": "i"})

NUMBER = re.compile(r"\s*[-+]?[$€£]?(?:\d[\d,]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?%?\s*")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_WHOLE = re.compile(r"^(-?\d+)\.0+$")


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
    """Two labels that differ only in letter case, in a last full stop, or in their Unicode form."""
    numeric: bool
    """Whether any label is a number."""


@lru_cache(maxsize=64)
def examine(labels: tuple[str, ...], kind: str) -> Labels:
    if kind != "text":
        return Labels(tuple(sorted(labels, key=float)) if kind == "number" else labels, None, False)
    ordered = tuple(sorted(labels, key=alphabetical))
    first: dict[str, str] = {}
    pairs = ((first.setdefault(_plain(label), label), label) for label in ordered)
    alike = next((pair for pair in pairs if pair[0] != pair[1]), None)
    return Labels(ordered, alike, any(map(NUMBER.fullmatch, labels)))


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def number_label(label: str) -> str | None:
    """The label of the number that some text spells, if it spells one: `2134` for `02134`."""
    if label.isascii() and label.isdigit():
        return label.lstrip("0") or "0"  # with every digit, however many
    if not NUMBER.fullmatch(label):
        return None
    try:
        number = float(re.sub(r"[\s$€£%]", "", _THOUSANDS.sub("", label)).replace(",", "."))
    except ValueError:
        return None
    return label_of(number / 100 if "%" in label else number)


def are_numbers(labels: Sequence[str]) -> bool:
    """Whether these are the labels that a column of numbers would have."""
    return all(number_label(label) == label for label in labels)


@lru_cache(maxsize=64)
def spellings(labels: tuple[str, ...]) -> dict[str, list[str]]:
    """The labels that spell each number."""
    found: dict[str, list[str]] = {}
    for label in dict.fromkeys(labels):
        if (number := number_label(label)) is not None:
            found.setdefault(number, []).append(label)
    return found


def same_number(label: str, known: tuple[str, ...]) -> str:
    """The one known label that spells the same number, if there is one, and otherwise `label`."""
    same = spellings(known).get(number_label(label) or "", [])
    return same[0] if len(same) == 1 else label


def match_levels(name: str, factor: Factor, levels: tuple[str, ...], logical: bool) -> Sequence[str]:
    """A factor's labels as a model spells its levels. Numbers go by their value, and text by its letters."""
    if factor.kind == "number":
        known = spellings(levels)
        matches = [known.get(label, [label]) for label in factor.labels]
        if several := next((same for same in matches if len(same) > 1), None):
            raise DataError(
                f"{name} holds numbers here, which cannot tell the model's levels "
                f"{listing(list(map(repr, several)))} apart. Give the column as text."
            )
        return [same[0] for same in matches]
    if factor.kind != "text" or (named := set(levels)).issuperset(factor.labels):
        return factor.labels
    if logical:  # new data with T alone, or F alone
        return [{"T": "TRUE", "F": "FALSE"}.get(label, label) for label in factor.labels]
    # pandas writes 1 as 1.0 once a column has a gap.
    wholes = ((label, _WHOLE.sub(r"\1", label)) for label in factor.labels)
    return [whole if label not in named and whole in named else label for label, whole in wholes]


def with_baseline(levels: Sequence[str], baseline: str) -> tuple[str, ...]:
    return (baseline, *(level for level in levels if level != baseline))
