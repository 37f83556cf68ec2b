"""The errors that a user's input can cause, and the pieces their messages share."""

from collections.abc import Iterable, Sequence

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
