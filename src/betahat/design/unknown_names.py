"""What to say of a name in a formula that is no column."""

import re

from betahat.data import Source
from betahat.design.functions import advice_on_shift
from betahat.errors import FormulaError, suggest
from betahat.formula import quote


def no_column(name: str, source: Source) -> str:
    offer = suggest(name, source.names)
    for other in source.names:  # as a formula must spell them
        offer = offer if quote(other) == other else offer.replace(repr(other), quote(other))
    return source.no_column(name, _other_spelling(name, source) or offer)


def _other_spelling(name: str, source: Source) -> str | None:
    """For a column as Stata, pandas or a textbook would write something made from it."""
    prefix, _, column = name.partition(".")
    if column in source.names:
        if prefix == "i":
            return f"For categories, write factor({quote(column)})."
        if prefix in ("L", "l"):
            return advice_on_shift("lag", column)
        return f"Name a column alone: write {quote(column)}."
    if name[:-1] in source.names and (power := {"\u00b2": 2, "\u00b3": 3}.get(name[-1])):
        return f"For the power, write I({quote(name[:-1])}^{power})."
    if re.fullmatch(r"(b|beta|\u03b2)_?[0\u2080]", name):
        return "Leave the coefficients out of the formula, as in y ~ x. The fit finds them."
    return None


def with_backticks(error: FormulaError, text: str, source: Source) -> FormulaError:
    """An error in a formula that has a name such as NO2(GT), without its backticks, offers the cure."""
    odd = [n for n in source.names if n in text and quote(n) != n and any(map(str.isalpha, n))]
    names = "|".join(map(re.escape, sorted(odd, key=len, reverse=True))) or "(?!)"
    pattern = re.compile(rf'`[^`]*`|"[^"]*"|(?<![\w.])({names})(?![\w.])')
    if not (bare := next(filter(None, pattern.findall(text)), None)):
        return error
    mended = pattern.sub(lambda found: quote(found[1]) if found[1] else found[0], text)
    problem, _, underlined = str(error).partition("\n")
    advice = f"A name such as {quote(bare)} needs its backticks, so write: {mended}"
    return FormulaError(f"{problem} {advice}\n{underlined}".rstrip())
