"""A solved least-squares problem, and what it says about any rows or combinations of coefficients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.block import Block
from betahat.linalg.cholesky import divide, remainders
from betahat.linalg.double_double import DoubleDouble, matmul
from betahat.linalg.preconditioner import Preconditioner

if TYPE_CHECKING:
    from betahat.linalg.absorbed_effects import AbsorbedEffects

_ESTIMABLE = 1e-8  # how far, relative to its terms, a row may break a dependency among the columns


@dataclass(slots=True, eq=False)
class Solution:
    """The answer to a least-squares problem of `p` columns, and what it says about other rows.

    With weights W, √W·X = Q·R where Q has orthonormal columns. The *effects* are Q'√W·y, which have variance
    σ² and no correlation. Any estimate is a row of *loadings* times the effects.

    `project` turns a block into *working columns*, which are `size` well-conditioned combinations of its
    own. Which ones is for `linalg` alone to know, as is every name here that starts with an underscore.
    Lengths stand in for sums of squares throughout, so that values near 1e±200 stay in range.
    """

    n: int
    p: int
    _preconditioner: Preconditioner
    _triangle: Floats
    """The Cholesky factor of the moments under the preconditioner, as `factorise` returns it."""
    _kept: Mask
    _tolerance: Floats
    """For each aliased column, the length up to which what remains of it is rounding."""
    perfect: bool = False
    """Whether nothing remains of the response."""
    _spans_constant: bool = True
    _absorbed: "AbsorbedEffects | None" = None
    """With absorbed effects, everything else is that of the regression through the origin of what they leave
    of the response on what they leave of the columns."""
    rank: int = field(init=False)
    _inner: Floats = field(init=False)
    """The `remainders` in terms of the working columns."""
    _outer: Floats = field(init=False)
    """The same in terms of the shifted, scaled columns."""
    _norms: Floats | None = field(init=False, default=None)
    _inverse: Floats | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.rank = int(np.count_nonzero(self._kept))
        self._inner = remainders(self._triangle, self._kept)
        self._outer = self._preconditioner.unmix(self._inner)

    @property
    def size(self) -> int:
        return len(self._kept)

    @property
    def intercept(self) -> bool:
        return self.size == self.p + 1

    @property
    def df_resid(self) -> int:
        return self.n - self.rank - self.absorbed_rank

    @property
    def spans_constant(self) -> bool:
        return self._spans_constant or self._absorbed is not None

    @property
    def absorbed_rank(self) -> int:
        """The degrees of freedom that absorbed effects use, the constant's included."""
        return 0 if self._absorbed is None else self._absorbed.rank

    def effects_rank(self, factors: Sequence[int]) -> int:
        """The degrees of freedom of some absorbed factors alone, but for the constant's."""
        return self._absorbed.rank_of(factors) - 1 if self._absorbed and factors else 0

    @property
    def exact_rank(self) -> bool:
        """False if `absorbed_rank` is only a bound from above."""
        return self._absorbed is None or self._absorbed.exact_rank

    @property
    def absorbed_norm(self) -> float:
        """The length of what absorbed effects alone explain of the response, about its mean."""
        return 0.0 if self._absorbed is None else float(self._absorbed.between[-1])

    @property
    def has_leverage(self) -> bool:
        """False where several absorbed factors have too many levels for it."""
        return self._absorbed is None or self._absorbed.has_variances

    def absorbed_effects(self, orders: list[Indices]) -> list[Floats]:
        """The effect of each level of each absorbed factor, as `AbsorbedEffects.of_combination` has them."""
        assert self._absorbed is not None
        return self._absorbed.of_combination(
            np.append(-np.nan_to_num(self.estimates()[0]), [0.0, 1.0]), orders
        )

    def absorbed_products(self, sums: list[Floats], lengths: Floats) -> Floats:
        """The weighted cross-products of what the absorbed effects explain of other columns, given about how
        long those are, and their weighted sums by the levels of each factor (columns × levels)."""
        from betahat.linalg.effects_system import EffectsSystem

        system = self._absorbed and self._absorbed.system
        assert isinstance(system, EffectsSystem)
        return system.solve([part / lengths[:, None] for part in sums]).products * np.outer(lengths, lengths)

    @property
    def aliased(self) -> Mask:
        """For each of the `p` columns, whether it adds nothing to those before it."""
        return ~self._kept[: self.p]

    @property
    def exact(self) -> bool:
        """Whether the blocks that it projects must be in extended precision."""
        return self._preconditioner.exact

    @property
    def width(self) -> int:
        """At most how many dense columns a projection adds to a block."""
        return self._preconditioner.width

    @property
    def well_conditioned(self) -> bool:
        """Whether no column is aliased, or came near enough to others to need special care."""
        return self._preconditioner.mix is None and self.rank == self.p

    @property
    def _constant(self) -> int:
        return 0 if self.intercept else self.p

    @property
    def _scale(self) -> Floats:
        return np.ones(self.size) if self._preconditioner.scale is None else self._preconditioner.scale

    @property
    def _response_scale(self) -> float:
        return 1.0 if self._preconditioner.scale is None else float(self._preconditioner.scale[-1])

    @property
    def residual_norm(self) -> float:
        """The root of the residual sum of squares."""
        return 0.0 if self.perfect else float(self._triangle[-1, -1]) / self._response_scale

    def _unshifted(self) -> Floats:
        """The `remainders` in terms of the model's own columns, as p × size."""
        preconditioner = self._preconditioner
        weights = (
            self._outer.copy("K")
            if preconditioner.scale is None
            else self._outer * preconditioner.scale[:, None]
        )
        if preconditioner.shift is not None:
            if preconditioner.mix is None:
                weights[0] -= preconditioner.shift @ weights
            else:  # the same sum, but here its terms cancel
                weights[0] = self.combine(np.eye(1, self.p)).block.times(self._inner)[:, 0]
        return weights[: self.p]

    def estimates(self) -> tuple[Floats, Floats]:
        """The coefficients, and a p × rank root of the inverse of X'WX. Both are NaN where aliased."""
        weights = self._unshifted()
        coef = weights[:, -1] / -self._response_scale
        if self.perfect:  # with no standard error to dwarf it, rounding would pass for a coefficient
            norms = self._column_norms()
            sizes = norms * np.abs(self._outer[:, -1])
            if self._preconditioner.shift is not None:
                scale = 1.0 if self._preconditioner.scale is None else self._preconditioner.scale[0]
                sizes[0] = norms[0] * abs(weights[0, -1]) / scale
            coef[(sizes <= 2.0**-70 * sizes.sum())[: self.p]] = 0.0
        root = self._unit_length(weights, overwrite=True)
        if root.shape[1] < self.p:
            coef[~self._kept[: self.p]] = root[~self._kept[: self.p]] = np.nan
        return coef, root

    def whitener(self) -> Floats:
        """The size × rank combinations of the working columns that are the columns of Q."""
        return self._unit_length(self._inner)

    def axes(self) -> Floats:
        """The same, followed by what remains of the constant and of the response, where anything does."""
        independent = self._independent()
        return self._inner[:, independent] / self._triangle.diagonal()[independent]

    def residual_combination(self) -> Floats:
        """The combination of the working columns that is the residual."""
        return self._inner[:, -1] / self._response_scale

    def predictors_and_constant(self) -> Mask:
        """The working columns that together span the model's and a constant, with none to spare."""
        independent = self._independent()
        independent[-1] = False
        return independent

    def _independent(self) -> Mask:
        independent = self._kept.copy()
        independent[self.p :] = not self._spans_constant
        independent[-1] = not self.perfect
        return independent

    def _unit_length(self, remainders: Floats, overwrite: bool = False) -> Floats:
        pivots = slice(self.p) if self.rank == self.p else self._kept
        kept = remainders[:, pivots]
        return np.divide(kept, self._triangle.diagonal()[pivots], out=kept if overwrite else None)

    def inverse(self) -> Floats:
        """The inverse of the working columns' moments, size × size, with zeros for the columns left out."""
        if self._inverse is None:
            whitener = self.whitener()
            self._inverse = whitener @ whitener.T
        return self._inverse

    def project(self, block: Block, consume: bool = False) -> "Projection":
        """With `consume`, the block's arrays may be overwritten."""
        if self._absorbed is not None:
            block, consume = self._absorbed.within(block, consume), True
        return Projection(self, block, self._preconditioner, consume, self._absorbed)

    def combine(self, combinations: Floats | DoubleDouble) -> "Projection":
        """Treats each row of a q × p matrix as a row to predict at, whatever it has for the intercept."""
        rows = DoubleDouble.of(combinations)
        shifted = DoubleDouble.of(np.zeros((self.size, len(rows.high))))
        shifted.high[: self.p], shifted.low[: self.p] = rows.high.T, rows.low.T
        if self._preconditioner.shift is not None:
            shifted -= DoubleDouble.of(self._preconditioner.shift[:, None]) * shifted[0]
        return Projection(self, Block.of(shifted), replace(self._preconditioner, shift=None, exact=True))

    def _r_factor(self) -> DoubleDouble:
        """A few rows, as size × size, whose cross-products are those of the shifted and scaled columns.

        This is the R of their QR factorisation, with zeros for what remains of aliased columns. Any
        regression among the model's columns gives the same answer on these rows as on the data. (A fit
        through the origin lacks one product: that of the response with the constant.)
        """
        triangle = self._triangle * self._independent()[:, None]
        rows = DoubleDouble.of(triangle.copy())
        replaced, mix = self._preconditioner.replaced, self._preconditioner.mix
        if mix is not None:  # solve rows @ T = triangle, by iterative refinement
            rows.high[:, replaced] = 0.0
            gap = triangle[:, replaced] - rows.high @ mix
            for remaining in reversed(range(3 if self._preconditioner.exact else 1)):
                moved = rows[:, replaced] + divide(gap, mix[replaced])
                rows.high[:, replaced], rows.low[:, replaced] = moved.high, moved.low
                if remaining:
                    gap = (triangle[:, replaced] - matmul(rows, mix)).high
        return rows

    def _column_norms(self) -> Floats:
        """The lengths of the shifted, scaled columns."""
        if self._norms is None:
            self._norms = np.linalg.norm(self._r_factor().high, axis=0)
        return self._norms

    def nearly_perfect(self) -> bool:
        """Whether the residuals are within the rounding of the values that cancel to leave them."""
        norms = self._column_norms()
        terms = self._preconditioner.raw_norms(norms) @ np.abs(self._outer[:, -1])
        return self.perfect or bool(self._triangle[-1, -1] <= 2.0**-50 * terms)

    def effects(self) -> Floats:
        """The length of what each column adds to the fitted values, after those before it."""
        rows = self._triangle if self._preconditioner.mix is None else self._r_factor().high
        return np.divide(rows[: self.p, -1], self._response_scale)

    def slope_directions(self) -> Floats:
        """Orthonormal rows that span the directions among the kept effects other than the constant's."""
        if self.intercept or not self._spans_constant:
            return np.eye(self.rank)[int(self.intercept) :]
        constant = self._r_factor().high[self._kept, self.p]
        return np.linalg.qr(constant[:, None], mode="complete").Q.T[1:]

    def explained_norm(self) -> float:
        """The length of the fitted values: about their mean, if the columns span a constant. With absorbed
        effects, it is that of what the columns add to those."""
        if self.intercept or not self._spans_constant:
            return math.hypot(*self.effects()[int(self.intercept) :].tolist())
        rows = self._r_factor()[: self.p]
        constant, fitted = rows[:, self.p], rows[:, -1]
        for _ in range(2):  # the second round removes what rounding left of the mean
            fitted -= constant * float(constant.high @ fitted.high / (constant.high @ constant.high))
        return math.hypot(*fitted.high.tolist()) / self._response_scale


class Projection:
    """Rows as a solution sees them. Nothing here is weighted but the leverage."""

    def __init__(
        self,
        solution: Solution,
        block: Block,
        preconditioner: Preconditioner,
        consume: bool = False,
        absorbed: "AbsorbedEffects | None" = None,
    ) -> None:
        self._absorbed = absorbed
        self.solution, self._original, self._basis = solution, block, preconditioner
        self.block = preconditioner.apply(block, consume and solution.rank == solution.p)  # see `inestimable`
        """The working columns."""

    def residuals(self) -> Floats:
        return self.block.times(self.solution.residual_combination()[:, None]).ravel()

    def predictions(self) -> Floats:
        """For rows whose response is 0, as in new data. NaN where the fit cannot estimate a row."""
        predictions = 0.0 - self.residuals()
        if self.may_be_inestimable:
            predictions[self.inestimable()] = np.nan
        return predictions

    @property
    def may_be_inestimable(self) -> bool:
        return self.solution.rank < self.solution.p or len(self._original.absorbed) > 1

    def variances(self) -> Floats:
        """Those of the fitted values, over σ²: x'(X'WX)⁻¹x, row by row, so that no hat matrix is formed."""
        variances = self.block.quadratic(self.solution.inverse())
        return variances if self._absorbed is None else variances + self._absorbed.variances(self._original)

    def loadings(self) -> Floats:
        """rank × rows: a prediction is these times the orthonormal effects, which have variance σ²."""
        return self.block.times(self.solution.whitener())

    def inestimable(self) -> Mask:
        """Rows that break a dependency that held among the columns of the data."""
        solution = self.solution
        aliased = np.flatnonzero(~solution._kept[: solution.p])
        shifted = replace(self._basis, exact=False).shifted(self._original)
        coded = tuple(replace(g, values=np.abs(g.scaled(np.ones(shifted.rows)))) for g in shifted.coded)
        sizes = replace(shifted, dense=np.abs(shifted.dense), coded=coded)
        broken = np.zeros(shifted.rows, bool)
        if self._absorbed is not None:
            sizes.dense += self._absorbed.sizes(sizes) * solution._scale[sizes.places, None]
            broken = self._absorbed.inestimable(self._original)
        constant = solution._constant
        # The root of the mean weight.
        weight = solution._column_norms()[constant] / solution._scale[constant] / np.sqrt(solution.n)
        for some in np.array_split(aliased, len(aliased) // 32 + 1):
            allowed = _ESTIMABLE * sizes.times(np.abs(solution._outer[:, some]))
            allowed += solution._tolerance[some, None] / weight
            broken |= (np.abs(self.block.times(solution._inner[:, some])) > allowed).any(axis=0)
        return broken
