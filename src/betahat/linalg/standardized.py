"""Regressions on standardised columns: a stack of them, one for each training set.

In each, the columns Z and the response y have unit variance, and the intercept and the other unpenalised
columns have been taken out of them. A solver sees only G = Z'Z and c = Z'y. These are held as such or, where
the rows are few, worked out from the rows on demand, so that G is never formed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from scipy.linalg import lapack, solve_triangular

from betahat.arrays import Floats, Indices, Mask
from betahat.linalg.cholesky import factorise
from betahat.linalg.preconditioner import Preconditioner
from betahat.linalg.solution import Solution

_UNRESOLVED = 1e-13  # a share of a sum of squares that rounding in the moments could account for
_ROUNDED = 2.0**-50  # of a mean: 0.3 and 0.1 + 0.2 are one value
_FIRM = 1e-5  # a Cholesky pivot that leaves enough digits to refine
_SMALL, _BATCH = 32, 128  # a corner that takes less time to solve than a call does, and how many to take
_FEW_VECTORS, _PIECE = 12, 96  # the largest product that OpenBLAS takes for small

Columns: TypeAlias = Indices | slice
"""Places among the penalised columns."""
ALL = slice(None)


class ColumnRoles(NamedTuple):
    """The places of the working columns, which are shifted and scaled. The response is the last."""

    penalized: Indices
    kept: Indices
    constant: int
    intercept: bool
    shifts: Floats
    """What was subtracted from each, in its own units."""


class Scales(NamedTuple):
    """Of the working columns, as training sets × size."""

    means: Floats
    deviations: Floats
    """0 for a column that is constant."""

    @staticmethod
    def of(means: Floats, squares: Floats, roles: ColumnRoles) -> "Scales":
        variances = squares - np.square(means)
        noise = _UNRESOLVED * squares + np.square(_ROUNDED * (means + roles.shifts))
        return Scales(means, np.sqrt(np.where(variances > noise, variances, 0.0)))

    def only(self, at: int) -> "Scales":
        return Scales(self.means[at : at + 1], self.deviations[at : at + 1])

    def inverses(self) -> Floats:
        return np.where(self.deviations > 0, 1 / self.deviations, 0.0)


class Spectrum(NamedTuple):
    """The principal components of one problem, the largest first, without those that have no variance."""

    variances: Floats
    directions: Floats
    """components × columns."""
    targets: Floats
    """c along each direction."""


class Problem(ABC):
    """One of a stack."""

    targets: Floats
    """c."""
    refinable: bool
    """Whether its gradients are more accurate than its cross-products."""

    @abstractmethod
    def gradient(self, active: Indices, values: Floats) -> Floats:
        """c - Gb, where b has these values in the active columns and is otherwise 0."""

    @abstractmethod
    def gram(self, active: Indices) -> Floats:
        """That corner of G, in a new array."""

    @abstractmethod
    def solver(self, active: Indices, ridge: float) -> Callable[[Floats], Floats]:
        """Divides by that corner of G + ridge·I, and a trace more, so that a singular one is no obstacle."""

    @abstractmethod
    def spectrum(self) -> Spectrum: ...

    def least_squares(self) -> Floats:
        """With 0 for a column that adds nothing to those before it, or else the shortest coefficients."""
        if self.refinable:
            variances, directions, targets = self.spectrum()
            return targets / variances @ directions
        return _least_squares(self.gram(np.arange(len(self.targets))), self.targets[:, None], 1.0)[:, 0]


@dataclass(frozen=True)
class _FromMoments(Problem):
    products: Floats
    targets: Floats
    refinable = False

    def gradient(self, active: Indices, values: Floats) -> Floats:
        return self.targets - values @ self.products.take(active, 0)

    def gram(self, active: Indices) -> Floats:
        return self.products.take(active, 0).take(active, 1)

    def solver(self, active: Indices, ridge: float) -> Callable[[Floats], Floats]:
        extra = _UNRESOLVED
        while (triangle := _cholesky(self.gram(active), max(ridge, extra))) is None:
            extra *= 100
        return partial(_divided, triangle)

    def spectrum(self) -> Spectrum:
        variances, directions = eigenpairs(self.products)
        return Spectrum(variances, directions, directions @ self.targets)


@dataclass(frozen=True)
class _FromRows(Problem):
    columns: Floats
    """Z', one column to an array row."""
    response: Floats
    targets: Floats
    refinable: bool

    def gradient(self, active: Indices, values: Floats) -> Floats:
        return self.columns @ (self.response - values @ self.columns.take(active, 0))

    def gram(self, active: Indices) -> Floats:
        columns = self.columns[active]
        return columns @ columns.T

    def solver(self, active: Indices, ridge: float) -> Callable[[Floats], Floats]:
        columns = self.columns[active]
        if len(active) > len(self.response) and ridge > _FIRM:  # Woodbury's identity
            inner = _root(columns.T, ridge)

            def roughly(vector: Floats) -> Floats:
                return (vector - columns @ _divided(inner, vector @ columns)) / ridge

            def refined(vector: Floats) -> Floats:
                first = roughly(vector)
                return first + roughly(vector - columns @ (first @ columns) - ridge * first)

            return refined
        return partial(_divided, _root(columns, ridge))

    def spectrum(self) -> Spectrum:
        if self.refinable:
            left, lengths, right = np.linalg.svd(self.columns, full_matrices=False)
            some = lengths > _UNRESOLVED * lengths.max(initial=0.0)
            return Spectrum(lengths[some] ** 2, left.T[some], lengths[some] * (right[some] @ self.response))
        variances, scores = eigenpairs(self.columns.T @ self.columns)
        lengths = np.sqrt(variances)
        directions = scores / lengths[:, None] @ self.columns.T
        return Spectrum(variances, directions, lengths * (scores @ self.response))


@dataclass(frozen=True)
class Problems(ABC):
    roles: ColumnRoles
    scales: Scales
    factors: Floats
    """What standardises each penalised column, and last the response: 0 if nothing is left of it."""
    on_kept: Floats
    """problems × kept × those: their coefficients on the kept columns, in working units."""
    refinable: Mask
    """Those in which to spend time on the digits that rows hold and their cross-products do not."""

    @property
    @abstractmethod
    def targets(self) -> Floats:
        """c, as problems × columns."""

    @property
    @abstractmethod
    def most_active(self) -> int:
        """A bound on the rank."""

    @abstractmethod
    def times(self, vectors: Floats, columns: Columns = ALL) -> Floats:
        """Those columns of G times each of problems × vectors × columns."""

    @abstractmethod
    def column(self, places: Indices) -> Floats:
        """One of each G."""

    @abstractmethod
    def needed(self, used: Mask) -> Columns:
        """The columns that some rows of a mask use, or all if picking them out would save no time."""

    @abstractmethod
    def one(self, at: int, columns: Columns = ALL) -> Problem:
        """As if those were all the penalised columns."""

    @abstractmethod
    def _joined(self, other: "Problems") -> dict[str, Any] | None: ...

    def __len__(self) -> int:
        return len(self.factors)

    def __getitem__(self, at: int) -> Problem:
        return self.one(at)

    def divided(self, owners: Indices, active: Mask, ridge: Floats, vectors: Floats) -> Floats:
        """Each vector's active part over that corner of its owner's G + ridge·I, with 0 for the rest.

        Where the corner is singular, the quotient may be anything.
        """
        quotients = np.zeros(vectors.shape)
        for owner in np.unique(owners).tolist():
            some = (owners == owner).nonzero()[0].tolist()
            columns = self.needed(active[some])
            problem, places = self.one(owner, columns), np.arange(active.shape[1])[columns]
            for one in some:
                if len(own := active[one, columns].nonzero()[0]):
                    at = places[own]
                    quotients[one][at] = problem.solver(own, ridge.item(one))(vectors[one].take(at))
        return quotients

    def joined(self, other: "Problems") -> Self | None:
        """One stack of these and then those, if they are held alike."""
        if (own := self._joined(other)) is None:
            return None
        scales = Scales(**_stacked(self.scales, other.scales, *Scales._fields))
        return replace(self, scales=scales, **_stacked(self, other, "factors", "on_kept", "refinable"), **own)

    @property
    def spreads(self) -> Floats:
        """The response's standard deviation in each, in working units. 1 if it has none."""
        return np.where(self.factors[:, -1] > 0, 1 / self.factors[:, -1], 1.0)

    def residuals(self, coef: Floats, columns: Columns = ALL, some: slice = ALL) -> Floats:
        """Some problems' standardised coefficients of those columns (problems × models × columns), as the
        combinations of the working columns that are those models' residuals."""
        roles, on_kept = self.roles, self.on_kept[some]
        slopes = coef * -(self.factors[some, None, :-1][..., columns] * self.spreads[some, None, None])
        combinations = np.zeros((*coef.shape[:2], len(roles.shifts)))
        combinations[..., -1] = 1.0
        combinations[..., _compact(roles.penalized[columns])] = slopes
        if len(roles.kept):
            combinations[..., roles.kept] = -(
                slopes @ on_kept[..., :-1][..., columns].mT + on_kept[:, None, :, -1]
            )
        centres = self.scales.means[some, :, None] if roles.intercept else -roles.shifts[:, None]
        combinations[..., roles.constant] = -(combinations @ centres)[..., 0]
        return combinations


@dataclass(frozen=True)
class MomentProblems(Problems):
    products: Floats
    """problems × columns × columns."""
    _targets: Floats
    cancellation: float
    """How many times larger the moments were than what is left of them, for the worst column."""

    @staticmethod
    def of(grams: Floats, roles: ColumnRoles) -> "MomentProblems":
        """From the working columns' moments, which are overwritten."""
        grams /= grams[:, roles.constant, roles.constant, None, None].copy()
        means, squares = grams[:, roles.constant].copy(), np.einsum("fii->fi", grams).copy()
        scales = Scales.of(means, squares, roles)
        grams -= means[:, :, None] * means[:, None, :]
        if not roles.intercept:
            grams += (raw := means + roles.shifts)[:, :, None] * raw[:, None, :]
            squares = np.maximum(squares, np.einsum("fii->fi", grams))
        others, kept = np.append(roles.penalized, -1), roles.kept
        products, between = grams.take(others, 1).take(others, 2), grams.take(kept, 1).take(others, 2)
        on_kept, cancellation = np.empty_like(between), 1.0
        for at, gram in enumerate(grams if len(kept) else ()):
            corner = gram[np.ix_(kept, kept)]
            on_kept[at] = _least_squares(corner, between[at], squares[at, kept])
            products[at] -= between[at].T @ on_kept[at]
            pivots = factorise(corner, np.zeros(len(kept)))[0].diagonal() ** 2
            cancellation = max(cancellation, _largest(squares[at, kept] / pivots))
        left, factors = np.einsum("fii->fi", products), _factors(scales, roles)
        cancellation = max(cancellation, _largest(np.abs(squares[:, others] / left) * (factors > 0)))
        factors[:, :-1] *= (left > _UNRESOLVED * squares[:, others])[:, :-1]
        products *= factors[:, :, None] * factors[:, None, :]
        square, targets = np.ascontiguousarray(products[:, :-1, :-1]), products[:, -1, :-1].copy()
        refinable = np.zeros(len(grams), bool)
        return MomentProblems(roles, scales, factors, on_kept, refinable, square, targets, cancellation)

    @property
    def targets(self) -> Floats:
        return self._targets

    @property
    def most_active(self) -> int:
        return len(self.roles.penalized)

    def times(self, vectors: Floats, columns: Columns = ALL) -> Floats:
        return vectors @ self.products[:, columns]

    def needed(self, used: Mask) -> Columns:
        return ALL

    def column(self, places: Indices) -> Floats:
        return self.products[np.arange(len(places)), places]

    def divided(self, owners: Indices, active: Mask, ridge: Floats, vectors: Floats) -> Floats:
        """Small corners go to LAPACK many at a time, each made up to the largest's size with rows of I."""
        quotients, sizes, p = np.zeros(vectors.shape), active.sum(axis=1), vectors.shape[1]
        small, large = np.split(np.argsort(sizes, kind="stable"), [np.count_nonzero(sizes <= _SMALL)])
        if len(large):
            quotients[large] = super().divided(owners[large], active[large], ridge[large], vectors[large])
        for start in range(0, len(small), _BATCH):
            some = small[start : start + _BATCH, None]
            members = np.argsort(~active[some[:, 0]], axis=1, kind="stable")[:, : sizes.item(some[-1, 0])]
            used = active[some, members]
            grams = self.products.take(((owners[some] * p + members) * p)[:, :, None] + members[:, None])
            grams *= used[:, :, None]
            np.einsum("fii->fi", grams)[...] += np.where(used, np.maximum(ridge[some], _UNRESOLVED), 1.0)
            with suppress(np.linalg.LinAlgError):  # rounding can cancel so small a ridge
                found = np.linalg.solve(grams, (vectors[some, members] * used)[..., None])
                quotients[some, members] = found[..., 0] * used
        return quotients

    def _joined(self, other: Problems) -> dict[str, Any] | None:
        return _stacked(self, other, "products", "_targets") if isinstance(other, MomentProblems) else None

    def one(self, at: int, columns: Columns = ALL) -> Problem:
        return _FromMoments(self.products[at, columns][:, columns], self._targets[at, columns])

    def loss(self) -> float:
        """By how many times rounding in the first problem's moments could grow in its coefficients."""
        variances = np.linalg.eigvalsh(self[0].gram(np.flatnonzero(self.factors[0, :-1])))
        return self.cancellation * (float(variances[-1] / abs(variances[0])) if len(variances) else 1.0)


@dataclass(frozen=True)
class RowProblems(Problems):
    """Z' is factors · columns · diag(roots) · (I - BB'), for the orthonormal B of the unpenalised columns."""

    columns: Floats
    """The penalised ones, which every problem shares, as columns × rows."""
    responses: Floats
    roots: Floats
    """problems × rows: 0 outside the training set."""
    bases: Floats
    """problems × unpenalised columns × rows."""

    @staticmethod
    def of(columns: Floats, used: Mask, roles: ColumnRoles, scales: Scales | None = None) -> "RowProblems":
        """From weighted working columns (size × rows), and the rows of each problem."""
        constant = columns[roles.constant]
        roots = used / np.sqrt(used @ np.square(constant))[:, None]
        shares = np.square(roots)
        if scales is None:
            scales = Scales.of(shares * constant @ columns.T, shares @ np.square(columns).T, roles)
        if not roles.intercept:
            columns = columns + np.outer(roles.shifts, constant)
        free = np.append(roles.constant, roles.kept) if roles.intercept else roles.kept
        others, factors = columns[np.append(roles.penalized, -1)], _factors(scales, roles)
        bases = np.zeros((len(used), len(free), len(constant)))
        on_free = np.zeros((len(used), len(free), len(others)))
        for at, root in enumerate(roots if len(free) else ()):
            some, basis, triangle = _orthonormal(columns[free] * root)
            bases[at, some] = basis
            on_free[at, some] = solve_triangular(triangle, basis * root @ others.T)
            if len(roles.kept):
                whole = others[:-1] * root
                left = np.linalg.norm(whole - whole @ basis.T @ basis, axis=1)
                factors[at, :-1] *= left > _UNRESOLVED * np.linalg.norm(whole, axis=1)
        responses = _remainders((others[-1] * roots * factors[:, -1:])[:, None], bases)[:, 0]
        on_kept, whole_table = on_free[:, int(roles.intercept) :], np.asarray(used.all(axis=1))
        return RowProblems(roles, scales, factors, on_kept, whole_table, others[:-1], responses, roots, bases)

    @cached_property
    def targets(self) -> Floats:
        return self._transposed_times(self.responses[:, None])[:, 0]

    @property
    def most_active(self) -> int:
        return min(len(self.columns), self.roots.shape[1])

    def times(self, vectors: Floats, columns: Columns = ALL) -> Floats:
        slopes = vectors * self.factors[:, None, :-1][..., columns]
        fitted = slopes.reshape(len(self) * vectors.shape[1], slopes.shape[2]) @ self.columns[columns]
        return self._back(fitted.reshape(*vectors.shape[:2], -1))

    def needed(self, used: Mask) -> Columns:
        return np.flatnonzero(used.any(axis=0))

    def column(self, places: Indices) -> Floats:
        factors = self.factors[np.arange(len(places)), places]
        return self._back(self.columns[places, None] * factors[:, None, None])[:, 0]

    def _back(self, fitted: Floats) -> Floats:
        """Z' times Z's counterparts of these combinations of the columns."""
        return self._transposed_times(_remainders(fitted * self.roots[:, None], self.bases))

    def only(self, columns: Indices) -> "RowProblems":
        """As if these were all the penalised columns."""
        others, roles = np.append(columns, -1), self.roles._replace(penalized=self.roles.penalized[columns])
        factors, on_kept = self.factors.take(others, 1), self.on_kept.take(others, 2)
        return replace(self, roles=roles, factors=factors, on_kept=on_kept, columns=self.columns[columns])

    def _joined(self, other: Problems) -> dict[str, Any] | None:
        if not (isinstance(other, RowProblems) and np.array_equal(self.columns, other.columns)):
            return None
        return _stacked(self, other, "responses", "roots", "bases")

    def one(self, at: int, columns: Columns = ALL) -> Problem:
        used = self.roots[at].nonzero()[0]
        own = self.columns[columns].take(used, 1)
        own *= self.roots[at, used]
        own = _remainders(own, self.bases[at].take(used, 1))
        own *= self.factors[at, :-1][columns, None]
        return _FromRows(own, self.responses[at, used], self.targets[at, columns], self.refinable.item(at))

    def _transposed_times(self, vectors: Floats) -> Floats:
        """Z' times vectors that the unpenalised columns have been taken out of."""
        weighted = (vectors * self.roots[:, None]).reshape(-1, self.columns.shape[1])
        products = _row_products(weighted, self.columns).reshape(*vectors.shape[:2], len(self.columns))
        products *= self.factors[:, None, :-1]
        return products


def on_axes(solution: Solution, working: Preconditioner, roles: ColumnRoles) -> Floats:
    """The working columns as size × axes, in the coordinates of a solution of the same rows. They have the
    digits that it kept."""
    rows, own = solution._r_factor()[solution._independent()], solution._preconditioner
    unit = 1.0 if working.scale is None else working.scale
    rows = rows * (unit / solution._scale)
    moved = (0.0 if own.shift is None else own.shift * unit) - roles.shifts
    return (rows + rows[:, [roles.constant]] * moved).high.T


def _factors(scales: Scales, roles: ColumnRoles) -> Floats:
    """As in glmnet, a response that is not centred is scaled by its root mean square."""
    factors = scales.inverses()[:, np.append(roles.penalized, -1)]
    if not roles.intercept:
        spread = np.hypot(scales.deviations[:, -1], scales.means[:, -1] + roles.shifts[-1])
        factors[:, -1] = np.where(spread > 0, 1 / spread, 0.0)
    return factors


def _stacked(one: object, other: object, *names: str) -> dict[str, Any]:
    return {name: np.concatenate([getattr(one, name), getattr(other, name)]) for name in names}


def _compact(places: Indices) -> slice | Indices:
    return (
        slice(places[0], places[-1] + 1) if len(places) and places[-1] - places[0] < len(places) else places
    )


def _largest(ratios: Floats) -> float:
    return float(np.fmax.reduce(ratios, axis=None, initial=1.0))


def _least_squares(gram: Floats, products: Floats, squares: Floats | float) -> Floats:
    triangle, kept = factorise(gram, np.sqrt(np.full(len(gram), _UNRESOLVED) * squares))
    coef = np.zeros(products.shape)
    if kept.any():
        coef[kept] = _divided(triangle[kept][:, kept], products[kept])
    return coef


def _cholesky(gram: Floats, ridge: float) -> Floats | None:
    gram.flat[:: len(gram) + 1] += ridge
    triangle, failed = lapack.dpotrf(gram.T, overwrite_a=1, clean=0)
    return None if failed else triangle


def _root(columns: Floats, ridge: float) -> Floats:
    """The Cholesky factor of their cross-products plus ridge·I: by QR, where those would lose too much."""
    triangle = _cholesky(columns @ columns.T, ridge)
    if triangle is None or triangle.diagonal().min() < _FIRM:
        below = np.eye(len(columns)) * max(ridge**0.5, _UNRESOLVED)
        return np.asarray(np.linalg.qr(np.vstack([columns.T, below]), mode="r"))
    return triangle


def _divided(triangle: Floats, vector: Floats) -> Floats:
    quotient: Floats = lapack.dpotrs(triangle, vector)[0]
    return quotient


def eigenpairs(gram: Floats) -> tuple[Floats, Floats]:
    """Those that stand out from rounding, the largest first, with the vectors as rows."""
    values, vectors = np.linalg.eigh(gram)
    some = np.flatnonzero(values > _UNRESOLVED * max(values[-1], 0.0))[::-1]
    return values[some], vectors.T[some]


def _orthonormal(columns: Floats) -> tuple[Indices, Floats, Floats]:
    """Those that add something to the ones before them, and their Q' and R."""
    some, lengths = np.arange(len(columns)), np.linalg.norm(columns, axis=1)
    while True:
        basis, triangle = np.linalg.qr(columns[some].T)
        left = np.pad(np.abs(triangle.diagonal()), (0, len(some) - len(triangle)))
        if not (spare := left <= _UNRESOLVED * lengths[some]).any():
            return some, basis.T, triangle
        some = np.delete(some, spare.argmax())


def _row_products(some: Floats, many: Floats) -> Floats:
    """some @ many.T. BLAS multiplies small pieces where they lie, and would first copy the whole."""
    if not 1 < len(some) <= _FEW_VECTORS:
        return some @ many.T
    products, whole = np.empty((len(some), len(many))), len(many) - len(many) % _PIECE
    pieces = products[:, :whole].reshape(len(some), -1, _PIECE).swapaxes(0, 1)
    np.matmul(some, many[:whole].reshape(-1, _PIECE, many.shape[1]).mT, out=pieces)
    np.matmul(some, many[whole:].T, out=products[:, whole:])
    return products


def _remainders(vectors: Floats, bases: Floats) -> Floats:
    along = vectors @ bases.mT
    fitted = along * bases if bases.shape[-2] == 1 else along @ bases  # the first is no job for BLAS
    return np.subtract(vectors, fitted, out=fitted)
