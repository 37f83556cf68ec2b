"""The weights of new rows. A prediction interval needs them, since a row's error variance is σ²/w."""

import math
from contextlib import suppress
from numbers import Real
from typing import Any, TypeAlias

from betahat.data import Source
from betahat.design import Design
from betahat.design.evaluate import FALLBACKS, resolve
from betahat.design.model_terms import cached_terms, column_or_expression
from betahat.design.transforms import TRANSFORMS
from betahat.errors import BetahatError, DataError, listing, option
from betahat.formula import Node

NewWeights: TypeAlias = Node | float
"""An expression in the new rows' columns, or one weight for them all."""


def new_weights(
    design: Design, source: Source, interval: str | None, weights: str | float | None
) -> NewWeights:
    """Those that the user gave or, by default, the fit's own."""
    if interval != "prediction":
        if weights is not None:
            raise BetahatError(
                f"{option('weights')} affect only a prediction interval. Add "
                f"{option('interval', 'prediction')}, or leave them out."
            )
        return 1.0
    if isinstance(weights, Real) and not isinstance(weights, bool):
        if not 0 < weights < math.inf:
            raise BetahatError(f"{option('weights')} must be positive and finite, not {weights!r}.")
        return float(weights)
    if weights is not None:
        return _given(design, source, weights)
    if (own := design.model_terms.weights) is None:
        return 1.0
    if absent := [repr(name) for name in weight_columns(design, own) if source.lookup(name) is None]:
        raise DataError(
            f"The fit is weighted by {own.text}, so a prediction interval needs each new row's weight, and "
            f"the new data has no column {listing(absent, 'or')}. Add it, or give {option('weights')} a "
            "number, a column or an expression."
        )
    return own


def weight_columns(design: Design, weights: NewWeights) -> list[str]:
    return [] if isinstance(weights, float) else [n for n in weights.columns() if n not in design.learned]


def _given(design: Design, source: Source, text: Any) -> NewWeights:
    if isinstance(text, str) and source.lookup(text) is None and text[:1] in tuple("0123456789.+-"):
        with suppress(ValueError):  # the command line gives a number as text
            return new_weights(design, source, "prediction", float(text))
    node = column_or_expression("weights", text, source)
    cached_terms(design.terms, node, ())  # refuses an unknown function
    for part in node.walk():
        learns = part.kind == "call" and resolve(part).function in TRANSFORMS
        constant = part.kind == "name" and part.value in FALLBACKS and source.lookup(part.value) is None
        if (learns or constant) and part.text not in design.learned:
            raise part.place.error(
                "The weights of new rows cannot use this. Add them to the data as a column."
            )
    return node
