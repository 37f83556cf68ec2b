"""The errors that a user's input can cause, and the pieces their messages share."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real

_CONTEXT = 60  # characters shown on either side of an underlined place
_FLAGS: ContextVar[Mapping[str, str] | None] = ContextVar("flags", default=None)


class BetahatError(Exception):
    """The base of every error that a user's input can cause.

    Its message names the cause and the way out. The command line prints it and ends with status 2.

    Examples
    --------
    >>> import betahat as bh
    >>> try:
    ...     bh.lm("body_mass_g ~ sex", "example:penguins").summary(level=95)
    ... except bh.BetahatError as error:
    ...     print(error)
    level must lie between 0 and 1, as in 0.95, not be 95.
    """


class FormulaError(BetahatError):
    """A formula or constraint that cannot be understood.

    Its message shows the text, with the place underlined.

    Examples
    --------
    >>> import betahat as bh
    >>> try:
    ...     bh.lm("body_mass_g ~ (sex", "example:penguins")
    ... except bh.BetahatError as error:
    ...     print(type(error).__name__)
    FormulaError
    """

    @classmethod
    def at(cls, problem: str, text: str, span: tuple[int, int]) -> "FormulaError":
        """Say `problem`, then show `text` with `span` underlined.

        Parameters
        ----------
        problem : str
            A sentence.
        text : str
            The formula or constraint. A long one is cut short on either side.
        span : (int, int)
            Where the fault starts and ends in `text`, as in a slice.

        Returns
        -------
        FormulaError

        Examples
        --------
        >>> import betahat as bh
        >>> print(bh.FormulaError.at("This is not closed.", "y ~ (x", (4, 5)))
        This is not closed.
            y ~ (x
                ^
        """
        start, end = span[0], min(span[1], span[0] + _CONTEXT)
        before = ("..." if start > _CONTEXT else "") + text[max(0, start - _CONTEXT) : start]
        after = text[end : end + _CONTEXT] + ("..." if len(text) > end + _CONTEXT else "")
        line = "".join(c if c.isprintable() else " " for c in before + text[start:end] + after)
        return cls(f"{problem}\n    {line}\n    {' ' * len(before)}{'^' * max(1, end - start)}")


class DataError(BetahatError):
    """Data that cannot be read, or cannot be used as the model asks.

    Its message names the file, column or cell.

    Examples
    --------
    >>> import betahat as bh
    >>> try:
    ...     bh.lm("y ~ x", {"x": [1, 2, 3], "y": [1, 2]})
    ... except bh.BetahatError as error:
    ...     print(type(error).__name__)
    DataError
    """


class LimitError(BetahatError):
    """Input past one of the stated limits.

    Its message gives the limit, and how to stay within it.

    Examples
    --------
    >>> import betahat as bh
    >>> try:
    ...     bh.lm("body_mass_g ~ " + "(" * 1000 + "sex" + ")" * 1000, "example:penguins")
    ... except bh.BetahatError as error:
    ...     print(type(error).__name__)
    LimitError
    """


class BetahatWarning(UserWarning):
    """Something to know about a result that is a bare array or table, and so has no notes.

    Examples
    --------
    To make every such warning an error:

    >>> import betahat as bh
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", bh.BetahatWarning)
    ...     fitted = bh.lm("body_mass_g ~ sex", "example:penguins").predict({"sex": ["male"]})
    """


def option(name: str, value: object = None) -> str:
    """An option as the reader of a message would type it: a keyword in Python, and a flag in a command.

    A list is a repeated flag, a tuple is one value with commas, and a mapping is `KEY=VALUE`.

    >>> option("date_order"), option("cluster", "school id"), option("line", (2, 0.5))
    ('date_order', 'cluster="school id"', 'line=(2, 0.5)')
    >>> with naming_flags({"date_order": "--date-order", "cluster": "--cluster", "line": "--line"}):
    ...     print(option("date_order"), option("cluster", "school"), option("line", (2, 0.5)))
    --date-order --cluster school --line 2,0.5
    """
    flag = (command_flags() or {}).get(name)
    if value is None:
        return flag or name
    if flag is None:
        return f"{name}={literal(value)}"
    return " ".join(word if word == flag else _word(word) for word in flag_words(flag, value))


def flag_words(flag: str, value: object) -> list[str]:
    """The same as a command's arguments, not yet quoted."""
    if isinstance(value, bool):
        return [flag if value else f"--no-{flag.removeprefix('--')}"]
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    if isinstance(value, tuple):
        value = ",".join(map(str, value))
    return [word for each in (value if isinstance(value, list) else [value]) for word in (flag, str(each))]


def command_flags() -> Mapping[str, str] | None:
    """The flag for each keyword of the command that is running. In Python it is None."""
    return _FLAGS.get()


@contextmanager
def naming_flags(flags: Mapping[str, str] | None) -> Iterator[None]:
    """Within the block, and in this thread, `option` writes these flags for their keywords."""
    token = _FLAGS.set(flags)
    try:
        yield
    finally:
        _FLAGS.reset(token)


def literal(value: object) -> str:
    """Python's own spelling, but with the double quotes of the manual."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(key)}: {literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return '"' + '\\"'.join(repr(piece)[1:-1] for piece in value.split('"')) + '"'
    return repr(value)


def _word(text: str) -> str:
    quoted = shlex.quote(text)
    # Single quotes are ordinary characters to cmd.exe.
    return '"' + text.replace('"', '""') + '"' if os.name == "nt" and quoted != text else quoted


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
        raise BetahatError(
            f"{option(name)} must be {listing([repr(c) for c in choices], 'or')}, not {value!r}."
        )


def check_level(level: object, name: str = "level") -> None:
    if not isinstance(level, float | Real) or not 0 < float(level) < 1:
        example = 0.95 if name == "level" else 0.05
        raise BetahatError(f"{option(name)} must lie between 0 and 1, as in {example}, not be {level!r}.")
    if name == "level" and float(level) <= 0.2:
        raise BetahatError(
            f"{option(name)} is the confidence, not the chance of an error. For that, give "
            f"{option(name, round(1 - float(level), 12))}."
        )


def check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise BetahatError(f"{option(name)} must be a whole number from {least} up, not {value!r}.")
