"""F tests between models that absorb different factors, such as a pooled model and one with fixed effects."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from betahat.errors import BetahatError
from betahat.inference.nesting import not_nested, outcome, unlike
from betahat.inference.sums_of_squares import Effect
from betahat.model import Fit


def steps_in_effects(fits: Sequence[Fit]) -> list[Effect]:
    """Each model against the one before. They are nested if one has all the other's terms and factors."""
    largest = min(reversed(fits), key=lambda fit: fit.df_resid)
    if description := largest._model.covariance.description:
        raise BetahatError(
            f"The errors are {description}, which gives none for absorbed effects, and so cannot test them. "
            "Absorb the same factors in every model, or fit them with classical errors."
        )
    steps = []
    for pair in pairwise(fits):
        small, large = sorted(pair, key=lambda fit: -fit.df_resid)
        _check_rows(small, large)
        if not _contains(large, small) or not _contains(largest, large):
            raise not_nested(*pair)
        df, squares = small.df_resid - large.df_resid, max(small.rss - large.rss, 0.0)
        steps.append(Effect(df, squares**0.5, float(np.float64(squares) / (df or np.nan) / largest.rse**2)))
    return steps


def _check_rows(small: Fit, large: Fit) -> None:
    singletons = {fit._model.observed.dropped_rows.singletons for fit in (small, large)}
    if small.n != large.n and len(singletons) > 1:
        raise BetahatError(
            f"The models were fitted on {small.n:,} and {large.n:,} rows, because absorbing a factor drops "
            "the rows that are alone at their level. Remove those rows, and fit both on the rest."
        )
    comparable = small._model.solution.spans_constant and large._model.solution.spans_constant
    if (
        small.n != large.n
        or outcome(small) != outcome(large)
        or (comparable and abs(small.tss - large.tss) > 1e-9 * large.tss)
    ):
        raise unlike(small, large)


def _contains(large: Fit, small: Fit) -> bool:
    """By their names. A factor lies within any that is crossed with it."""
    inner, outer = small._model.design, large._model.design
    factors = [{node.text for node in term} for term in outer.terms.absorbed]
    terms = {frozenset(node.text for node in term) for term in outer.terms.terms}
    if not all(
        any({node.text for node in term} <= known for known in factors) for term in inner.terms.absorbed
    ):
        return False
    for term in inner.terms.terms:
        labels = {
            name for node in term for name in (node.columns() if node.value == "factor" else [node.text])
        }
        absorbed = all(node in inner.layout.factors for node in term) and any(
            labels <= known for known in factors
        )
        if not absorbed and frozenset(node.text for node in term) not in terms:
            return False
    return True
