"""The ways to code a factor's levels other than against a baseline, with R's columns and names."""

from functools import lru_cache

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.design.polynomials import recurrence
from betahat.design.values import Unusable

CONTRASTS = ("treatment", "sum", "helmert", "poly")
MOST_POLY_LEVELS = 95  # as in R


def named_contrast(text: str) -> str:
    """From R's name for it, such as `contr.sum`."""
    if (name := text.removeprefix("contr.")) not in CONTRASTS:
        raise Unusable(f"There is no contrast {text}. Choose from contr.{', contr.'.join(CONTRASTS)}.")
    return name


@lru_cache(maxsize=32)
def contrast_matrix(contrast: str, levels: int) -> Floats:
    """Row k has each level's value in the factor's column k, from 1. Row 0 stands for the constant."""
    places = np.arange(levels, dtype=np.float64)
    matrix = np.ones((levels, levels))
    if contrast == "sum":
        matrix[1:] = np.eye(levels - 1, levels) - (places == levels - 1)
    elif contrast == "helmert":
        matrix[1:] = (np.diag(places) - np.tri(levels, k=-1))[1:]
    else:
        # The three-term recurrence loses digits at high degrees, and its Jacobi matrix's eigenvectors do not.
        steps = recurrence(lambda work: [work(places)], levels - 1).steps
        vectors = np.linalg.eigh(np.diag(steps, -1))[1]
        matrix[1:] = (vectors * np.sign(vectors[0]))[1:]
    return read_only(matrix)


def contrast_suffix(contrast: str, column: int) -> str:
    if contrast != "poly":
        return str(column)
    return (".L", ".Q", ".C")[column - 1] if column <= 3 else f"^{column}"
