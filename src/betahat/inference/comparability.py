"""Which models' R², AIC and BIC can be compared."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import xxhash

from betahat.arrays import Floats
from betahat.linalg.descriptive import response_moments
from betahat.model import Fit, Residuals
from betahat.model.penalized_fit import PenalizedFit

Model: TypeAlias = Fit | PenalizedFit


def comparable(fits: Sequence[Model]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A number for each model that those with its rows and response share, and one for its baseline too."""
    samples = _groups(fits, _Samples().same)
    sample = dict(zip(fits, samples, strict=True))
    return samples, _groups(fits, lambda a, b: sample[a] == sample[b] and _same_baseline(a, b))


def _groups(fits: Sequence[Model], same: Callable[[Model, Model], bool]) -> tuple[int, ...]:
    firsts: list[Model] = []
    groups = []
    for fit in fits:
        groups.append(next((at for at, first in enumerate(firsts) if same(first, fit)), len(firsts)))
        if groups[-1] == len(firsts):
            firsts.append(fit)
    return tuple(groups)


def _same_moments(one: Fit, other: Fit) -> bool:
    ours, theirs = (np.array(response_moments(fit._model.solution)) for fit in (one, other))
    if not (one._model.solution.spans_constant and other._model.solution.spans_constant):
        ours[:2], theirs[:2] = np.hypot(*ours[:2]), np.hypot(*theirs[:2])
    same_mean = abs(ours[0] - theirs[0]) <= 1e-9 * ours[1] + 1e-14 * abs(ours[0])
    return bool(same_mean and np.allclose(ours[1:], theirs[1:], 1e-9, 0))


def _same_total(one: Model, other: Model) -> bool:
    """Whether RSS / (1 - R²) agrees, which is all that a penalised fit keeps of its response."""
    return abs(one.rss * (1 - other.r2) - other.rss * (1 - one.r2)) <= 1e-9 * (one.rss + other.rss)


def _total_terms(fit: Model) -> tuple[object, ...]:
    """What decides the total sum of squares, besides the response."""
    design = fit._model.design
    weights = design.model_terms.weights
    return weights and weights.text, [node.text for node in design.terms.offsets], design.terms.has_constant


def response(fit: Model) -> str:
    return fit._model.design.terms.response.text


def _same_baseline(one: Model, other: Model) -> bool:
    if not (isinstance(one, Fit) and isinstance(other, Fit)):
        return _same_total(one, other)
    return one._model.solution.spans_constant == other._model.solution.spans_constant and _same_moments(
        one, other
    )


class _Samples:
    def __init__(self) -> None:
        self._digests: dict[Fit, int] = {}

    def same(self, one: Model, other: Model) -> bool:
        """Whether the responses hold the same values. Model files and long reads go by their moments."""
        if one.n != other.n:
            return False
        named_alike = response(one) == response(other)
        if not (isinstance(one, Fit) and isinstance(other, Fit)):
            return named_alike and (_same_total(one, other) or _total_terms(one) != _total_terms(other))
        alike = named_alike and _same_moments(one, other)
        if not (one._model.has_rows and other._model.has_rows) or (alike and one._model.scan.rows.streamed):
            return alike
        return self._digest(one) == self._digest(other)

    def _digest(self, fit: Fit) -> int:
        if fit not in self._digests:
            digest = xxhash.xxh3_64()
            for values in fit._model.each(_response_values):
                digest.update(values.data)
            self._digests[fit] = digest.intdigest()
        return self._digests[fit]


def _response_values(rows: Residuals) -> Floats:
    return np.add(rows.chunk.response, 0.0, dtype=np.float64)  # contiguous, and without negative zeros
