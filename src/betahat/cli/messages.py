"""The library's messages, in the words of the command that is running."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import click

from betahat.errors import BetahatError

# Quoted text is the user's, and is matched only so that it is passed over whole.
_KEYWORD = re.compile(
    r"""(?<!\w)'[^']*'
    | \w+=\S+\ \((?P<spelt>--[^)]+)\)                                          # sheet=2 (--sheet 2)
    | (?<!\S)(?<!,\ )(?P<set>\w+)=(?P<value>"\w+"|'\w+'|\d+|\([-\d., ]+\))     # cluster="school"
    | ^(?P<subject>\w+)(?=\ (?:must|names|is\ for|is\ a\ threshold)\b)         # reps must be
    | (?<=[Gg]ive\ )(?P<wanted>coef)\b | \b(?P<limit>max_s(?:ize|teps))\b""",
    re.VERBOSE,
)


@contextmanager
def rewording(command: click.Command) -> Iterator[None]:
    """Where an error names a keyword that this command has a flag for, it names the flag instead."""
    flags = {o.name: max(o.opts, key=len) for o in command.params if isinstance(o, click.Option)}

    def flag(found: re.Match[str]) -> str:
        name = found["set"] or found["subject"] or found["wanted"] or found["limit"]
        if name not in flags:
            return found["spelt"] or found[0]
        value = re.sub(r"""["'() ]""", "", found["value"] or "")
        return f"{flags[name]} {value}".rstrip()

    try:
        yield
    except BetahatError as error:
        problem, *underlined = str(error).split("\n")
        raise BetahatError("\n".join([_KEYWORD.sub(flag, problem), *underlined])) from error
