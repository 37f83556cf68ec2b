"""The argument `keep`: terms that a search may not drop, or that go unpenalised."""

from collections.abc import Iterable

import numpy as np

from betahat.arrays import Mask
from betahat.errors import BetahatError, option, suggest
from betahat.formula import Terms


def term_names(keep: str | Iterable[str] | None) -> list[str]:
    if keep is None:
        return []
    names = [*keep] if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    if not all(isinstance(name, str) for name in names):
        raise BetahatError(
            f"{option('keep')} names terms, as in {option('keep', ['age', 'dose'])}, not {keep!r}."
        )
    return list(dict.fromkeys(names))


def kept_terms(keep: Iterable[str], terms: Terms) -> Mask:
    named = np.zeros(len(terms.terms), bool)
    for name in keep:
        places = {_plain(label): place for place, label in enumerate(terms.labels)}
        place = terms.labels.index(name) if name in terms.labels else places.get(_plain(name))
        if place is None:
            advice = suggest(name, terms.labels)
            raise BetahatError(
                f"{option('keep')} names {name!r}, which is not a term of the formula. {advice}".strip()
            )
        named[place] = True
    return named


def _plain(label: str) -> tuple[str, ...]:
    """The same for `a:b` and `b : a`, and with or without backticks."""
    return tuple(sorted("".join(label.replace("`", "").split()).split(":")))
