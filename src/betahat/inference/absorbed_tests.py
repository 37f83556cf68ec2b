"""F tests between models that absorb different factors, such as a pooled model and one with fixed effects."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from betahat.errors import BetahatError
from betahat.formula import Node, quote
from betahat.inference.fixed_effects import crossed_variables, fixed_effects
from betahat.inference.nesting import not_nested, outcome, unlike
from betahat.inference.sums_of_squares import SumOfSquares
from betahat.model import Fit


def steps_in_effects(fits: Sequence[Fit], largest: Fit) -> list[SumOfSquares]:
    """Each model against the one before. They are nested if one has all the other's terms and factors."""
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
        steps.append(
            SumOfSquares(df, squares**0.5, float(np.float64(squares) / (df or np.nan) / largest.rse**2))
        )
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
    effects, terms = (
        fixed_effects(outer),
        {frozenset(node.text for node in term) for term in outer.terms.terms},
    )

    def within_effects(term: Sequence[Node]) -> bool:
        # Any function of factors is a factor within them, as factor(a > 1) is within a.
        named = crossed_variables(term), {quote(name) for node in term for name in node.columns()}
        return any(names <= known for known in effects for names in named)

    return all(map(within_effects, inner.terms.absorbed)) and all(
        frozenset(node.text for node in term) in terms
        or (set(term) <= set(inner.layout.factors) and within_effects(term))
        for term in inner.terms.terms
    )
