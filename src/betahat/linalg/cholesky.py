"""Cholesky factorisation in the columns' own order, passing over those that add nothing."""

import numpy as np
from scipy.linalg import blas, lapack

from betahat.arrays import Floats, Mask


def factorise(gram: Floats, floor: Floats) -> tuple[Floats, Mask]:
    """The upper triangle R, and which columns are pivots: those whose R[j, j] exceeds `floor[j]`.

    R[j, j] is the length of what remains of column j after the pivots before it. The row of a column
    that is passed over holds nothing else.
    """
    triangle, failed = lapack.dpotrf(gram.T)  # the same matrix, in the order that LAPACK stores it
    kept = triangle.diagonal() > floor
    if not failed and kept[:-1].all():
        return triangle, kept
    if len(gram) == 1:
        return np.zeros((1, 1)), np.zeros(1, bool)
    half = len(gram) // 2
    triangle = np.zeros(gram.shape, order="F")
    triangle[:half, :half], first = factorise(gram[:half, :half], floor[:half])
    rest = gram[half:, half:]
    if len(pivots := np.flatnonzero(first)):
        corner = triangle[np.ix_(pivots, pivots)]
        explained = divide(gram[half:, pivots], corner).T
        triangle[pivots, half:] = explained
        rest = rest - explained.T @ explained
    triangle[half:, half:], second = factorise(rest, floor[half:])
    return triangle, np.concatenate([first, second])


def remainders(triangle: Floats, kept: Mask) -> Floats:
    """Column j is the combination of columns that leaves what remains of column j: 1 at j, and minus
    its coefficients on the earlier pivots."""
    unit = triangle / np.where(kept, triangle.diagonal(), 1.0)[:, None]
    unit.flat[:: len(unit) + 1] = 1.0
    inverse: Floats = lapack.dtrtri(unit, unitdiag=1, overwrite_c=1)[0]
    return inverse


def divide(rows: Floats, triangle: Floats) -> Floats:
    """`rows` times the inverse of an upper triangle. LAPACK's solver always starts threads."""
    quotient: Floats = blas.dtrsm(1.0, triangle, rows, side=1)
    return quotient
