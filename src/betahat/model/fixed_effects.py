"""The estimated effects of a fit's absorbed factors, by name."""

import numpy as np

from betahat.arrays import Indices
from betahat.data import Factor
from betahat.design.absorbed import AbsorbedFactor
from betahat.design.levels import examine
from betahat.errors import BetahatError, listing, suggest
from betahat.model.fitted_model import FittedModel
from betahat.model.named_vector import NamedVector


def absorbed_effects(model: FittedModel, name: str | None) -> NamedVector:
    factors = model.design.absorbed
    if not factors:
        raise BetahatError('The model absorbs no factor. Put one after a |, as in "y ~ x | firm".')
    labels = [factor.label for factor in factors]
    if name is None and len(factors) > 1:
        raise BetahatError(f"Name the factor: {listing(list(map(repr, labels)), 'or')}.")
    spellings = [
        (factor.label, ":".join(c for node in factor.variables for c in node.columns())) for factor in factors
    ]
    wanted = labels[0] if name is None else str(name).replace("^", ":")
    if (
        place := next((at for at, known in enumerate(spellings) if wanted in known or name in known), None)
    ) is None:
        raise BetahatError(f"The model absorbs no factor {name!r}. {suggest(str(name), labels)}")
    orders = list(map(_level_order, factors))
    effects, names = model.solution.absorbed_effects(orders)[place], factors[place].level_names()
    return NamedVector([names[at] for at in orders[place]], effects[orders[place]], "effect")


def _level_order(factor: AbsorbedFactor) -> Indices:
    """The places of its levels in the order that they would have as an ordinary factor's."""
    ranks = []
    for key in factor.index.keys:
        if isinstance(key, Factor):
            places = {label: at for at, label in enumerate(examine(tuple(key.labels), key.kind).ordered)}
            key = key.recode(map(places.__getitem__, key.labels))
        ranks.append(key)
    return np.lexsort(ranks[::-1])
