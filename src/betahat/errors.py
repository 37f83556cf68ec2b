"""The errors that a user's input can cause, and the pieces their messages share."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real

_CONTEXT = 60  # characters shown on either side of an underlined place


class BetahatError(Exception):
    """The base of every error that a user's input can cause."""


class FormulaError(BetahatError):
    """A formula or constraint that cannot be understood."""

    @classmethod
    def at(cls, problem: str, text: str, span: tuple[int, int]) -> "FormulaError":
        """Say `problem`, then show `text` with `span` underlined."""
        start, end = span[0], min(span[1], span[0] + _CONTEXT)
        before = ("..." if start > _CONTEXT else "") + text[max(0, start - _CONTEXT) : start]
        after = text[end : end + _CONTEXT] + ("..." if len(text) > end + _CONTEXT else "")
        line = "".join(c if c.isprintable() else " " for c in before + text[start:end] + after)
        return cls(f"{problem}\n    {line}\n    {' ' * len(before)}{'^' * max(1, end - start)}")


class DataError(BetahatError):
    """Data that cannot be read, or cannot be used as the model asks."""


class LimitError(BetahatError):
    """Input past one of the stated limits."""


class BetahatWarning(UserWarning):
    """Something to know about a result that is a bare array or table, and so has no notes."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known word, or else listing some of them."""
    import difflib

    words = list(known)
    folded = {other.casefold(): other for other in words}
    if near := difflib.get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    return f"Choose from {listing([repr(other) for other in words], 'or')}." if words else ""


def listing(items: Sequence[str], conjunction: str = "and", most: int = 12) -> str:
    """`a, b and c`, cut short after `most` items."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not isinstance(value, str | int | None) or value not in choices:
        raise BetahatError(f"{name} must be {listing([repr(c) for c in choices], 'or')}, not {value!r}.")


def check_level(level: object, name: str = "level") -> None:
    if not isinstance(level, float | Real) or not 0 < float(level) < 1:
        example = 0.95 if name == "level" else 0.05
        raise BetahatError(f"{name} must lie between 0 and 1, as in {example}, not be {level!r}.")


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BetahatError(f"{name} must be a whole number from {least} up, not {value!r}.")
