"""Ridge regression, principal components regression and partial least squares, from a problem's spectrum.

Along the principal directions G is diagonal, so each method only chooses a coefficient for each of them.
Each function gives those as models × components. Their product with the `directions` is the coefficients.
"""

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.linalg.standardized import Spectrum

_EXHAUSTED = 1e-15  # the share of c below which what is left of it is rounding


def ridge(spectrum: Spectrum, penalties: Floats) -> Floats:
    """With a penalty of 0, the shortest coefficients that give least squares."""
    return spectrum.targets / (spectrum.variances + penalties[:, None])


def principal_components(spectrum: Spectrum, counts: Indices) -> tuple[Floats, Floats]:
    """Also the variance of the columns that each number of components accounts for."""
    used = np.arange(len(spectrum.variances)) < counts[:, None]
    return used * (spectrum.targets / spectrum.variances), used @ spectrum.variances


def partial_least_squares(spectrum: Spectrum, counts: Indices) -> tuple[Floats, Floats]:
    """The same. Each component's weights are the columns' products with the residual so far, and its scores
    are made orthogonal to the earlier ones'. Once the residual is that of least squares, more add nothing."""
    lengths, most = np.sqrt(spectrum.variances), min(int(counts.max()), len(spectrum.variances))
    response = spectrum.targets / lengths
    scores, residual = np.zeros((most + 1, len(lengths))), response.copy()
    least = _EXHAUSTED**2 * response.dot(response)
    for count in range(1, most + 1):
        if residual.dot(residual) <= least:
            break
        score, earlier, known = spectrum.variances * residual, scores[:count], scores[: count + 1]
        for _ in range(2):  # the second round removes what rounding left
            score -= earlier.dot(score).dot(earlier)
        scores[count] = score / score.dot(score) ** 0.5
        residual -= known.dot(residual).dot(known)
    fitted, at = np.cumsum(scores * (scores @ response)[:, None], axis=0), np.minimum(counts, most)
    return fitted[at] / lengths, np.cumsum(np.square(scores) @ spectrum.variances)[at]
