"""The estimates of a stack of groups, and how far each group's can be trusted.

The tests follow `linalg.precision` and `linalg.rank`, but settle no doubt: that is left to `lm`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.by_group.moments import Mixing
from betahat.by_group.numbers import Numbers, classical_statistics
from betahat.by_group.shared import MILD
from betahat.data import Factor
from betahat.design import Design
from betahat.linalg.batched import Stack
from betahat.linalg.precision import SMALL_CELLS, SMALL_TOLERANCE, TOLERANCE
from betahat.linalg.rank import ROUNDING

_NEARLY_PERFECT = 1e13  # cancellation in the response, past which what remains of it may be nothing


@dataclass(frozen=True)
class Groups:
    """What the first pass showed. The groups lie along the last axis."""

    members: Indices
    n: Floats
    log_weights: Floats
    shift: Floats
    squares: Floats
    """Of the shifted columns."""
    present: Mask
    judged: Mask
    """The columns whose remainders must be accurate. The response is not one if the fit must be perfect."""

    def take(self, some: Indices) -> "Groups":
        return replace(self, **{name: values[..., some] for name, values in vars(self).items()})

    @property
    def raw_norms(self) -> Floats:
        """Bounds on the lengths of the columns before the shift."""
        norms: Floats = np.sqrt(self.squares) + np.abs(self.shift) * np.sqrt(self.squares[0])
        return norms

    @property
    def tolerance(self) -> Floats:
        return np.where(self.n * len(self.squares) <= SMALL_CELLS, SMALL_TOLERANCE, TOLERANCE)


@dataclass(frozen=True)
class Estimates:
    design: Design
    groups: Groups
    stack: Stack
    """Of the shifted columns."""
    rss: Floats
    coef: Floats
    errors: Floats

    @staticmethod
    def of(design: Design, groups: Groups, stack: Stack, mixing: Mixing | None = None) -> "Estimates":
        if mixing is None:
            constants = stack.remainders[0] - np.einsum("ic,ijc->jc", groups.shift, stack.remainders)
        else:
            constants = np.einsum("ic,ijc->jc", mixing.constants(), stack.remainders)
            stack = stack.unmixed(mixing.mix, mixing.exact)
        p = design.layout.p
        weights = np.concatenate([constants[None], stack.remainders[1:p]])
        variances = np.einsum("ijc,jc->ic", np.square(weights), np.where(stack.kept, stack.lengths**-2, 0.0))
        rss = np.square(stack.lengths[-1]) * groups.judged[-1]
        errors = np.sqrt(rss / (groups.n - stack.kept.sum(axis=0))) * np.sqrt(variances)
        coef, errors = np.where(stack.kept[:p], [0.0 - weights[:, -1], errors], np.nan)
        return Estimates(design, groups, stack, rss, coef, errors)

    def accurate(self) -> Mask:
        """Whether the rounding in the moments leaves enough digits."""
        groups, stack = self.groups, self.stack
        # Sums by group are taken one row after another, so their rounding grows with the rows.
        allowed = groups.tolerance / (ROUNDING * np.maximum(4, 0.4 * np.sqrt(groups.n)))
        slope_loss = np.sqrt(groups.n * stack.worst_loss * np.where(groups.judged[-1], stack.loss[-1], 1.0))
        least_statistic = np.fmax(1, np.fmin.reduce(np.abs(self.coef / self.errors)))
        enough: Mask = (self._worst(stack.loss) <= allowed / 2) & (slope_loss <= allowed * least_statistic)
        if self.design.layout.spans_constant and not self.design.terms.intercept:
            # Nothing was shifted, so the response's mean cancels in the total sum of squares.
            enough &= groups.squares[-1] <= np.square(allowed) * (self._explained + self.rss)
        return enough

    def well_formed(self) -> Mask:
        """Whether float64 is enough to form the remainders from the columns."""
        groups, stack = self.groups, self.stack
        sizes = groups.squares + self.design.layout.rounded[:, None] * np.square(groups.raw_norms)
        forming = np.sqrt(np.einsum("ic,ijc->jc", sizes, np.square(stack.remainders))) / stack.lengths
        forming[-1] *= groups.n**0.25
        return self._worst(forming) * 4 * ROUNDING <= groups.tolerance

    def mild(self) -> Mask:
        return self._worst(self._cancellation) < MILD

    def clear_of_aliasing(self, limit: float) -> Mask:
        clear: Mask = (self._cancellation[:-1].max(axis=0) < limit) & (
            self._cancellation[-1] < _NEARLY_PERFECT
        )
        return clear

    def numbers(self, chosen: Mask) -> Numbers:
        layout, groups = self.design.layout, self.groups
        statistics = classical_statistics(
            groups.n[chosen].astype(np.intp),
            self.stack.kept.sum(axis=0)[chosen],
            layout.spans_constant,
            self.rss[chosen],
            self._explained[chosen],
            groups.log_weights[chosen],
        )
        cells = (groups.present & chosen).T
        return Numbers(
            groups.members[chosen],
            statistics["df_resid"],
            statistics,
            groups.present.sum(axis=0)[chosen],
            Factor(np.nonzero(cells)[1], layout.names),
            self.coef.T[cells],
            self.errors.T[cells],
        )

    @cached_property
    def _explained(self) -> Floats:
        """The fitted values' sum of squares: about their mean, if the columns span a constant."""
        p, centred = self.design.layout.p, self.design.layout.spans_constant
        effects = self.stack.triangle[:p, -1]
        if self.design.terms.intercept:
            effects = effects[1:]
        elif centred:
            constant = self.stack.triangle[:p, p]
            effects = effects - constant * (constant * effects).sum(axis=0) / np.square(constant).sum(axis=0)
        explained: Floats = np.square(effects).sum(axis=0) * (self.stack.kept.sum(axis=0) > centred)
        return explained

    @cached_property
    def _cancellation(self) -> Floats:
        """How many times longer than each remainder are the terms, before the shift, that cancel in it."""
        terms = np.einsum("ic,ijc->jc", self.groups.raw_norms, np.abs(self.stack.remainders))
        return np.where(self.groups.judged, terms / self.stack.lengths, 1.0)

    def _worst(self, by_column: Floats) -> Floats:
        worst: Floats = by_column.max(axis=0, where=self.groups.judged, initial=1.0)
        return worst
