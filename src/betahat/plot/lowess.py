"""Cleveland's (1979) robust locally weighted regression, with the settings of R's `lowess`."""

import numpy as np

from betahat.arrays import Floats
from betahat.parallel import numerics

_SPAN = 2 / 3
_ROBUST_ROUNDS = 3
_GAP = 0.01  # of the range of x: between fits this close, the curve is interpolated


@numerics()  # its threads take many times longer over these thin products
def lowess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The corners of the smooth curve. It is empty where x does not vary."""
    order = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    order = order[np.argsort(x[order], kind="stable")]
    x, y = x[order], y[order]
    if len(x) < 3 or x[-1] - x[0] <= 1e-10 * abs(x[-1]):
        return np.empty(0), np.empty(0)
    unit = (x - x[0]) / (x[-1] - x[0])
    anchors = _anchors(unit)
    at, kernel = unit[anchors], _kernel(unit, unit[anchors])
    smooth, robustness = y[anchors], np.ones(len(x))
    powers = np.array([np.ones(len(x)), unit, unit * unit, y, unit * y])
    for _ in range(_ROBUST_ROUNDS + 1):
        total, *sums = (powers * robustness) @ kernel.T
        mean_x, mean_xx, mean_y, mean_xy = sums / total
        variance = mean_xx - mean_x**2
        slope = np.where(variance > 1e-6, (mean_xy - mean_x * mean_y) / variance, 0.0)
        smooth = np.where(total > 0, mean_y + slope * (at - mean_x), y[anchors])
        misses = np.abs(y - np.interp(unit, at, smooth))
        if (limit := 6 * np.median(misses)) <= 1e-7 * misses.mean():
            break
        robustness = np.square(1 - np.square(np.minimum(misses / limit, 1)))
    return x[anchors], smooth


def _anchors(unit: Floats) -> list[int]:
    places = [0]
    while unit[places[-1]] < 1:
        different, too_far = np.searchsorted(unit, unit[places[-1]] + np.array([0, _GAP]), "right")
        places.append(int(max(different, too_far - 1)))
    return places


def _kernel(unit: Floats, at: Floats) -> Floats:
    """Tricube weights, anchors × rows, that reach as far as the nearest two thirds of the rows."""
    near = max(2, int(_SPAN * len(unit) + 1e-7))
    first = np.searchsorted((unit[:-near] + unit[near:]) / 2, at)
    reach = np.maximum(at - unit[first], unit[first + near - 1] - at).clip(1e-12)
    weights = np.abs(unit - at[:, None])
    weights /= reach[:, None]
    np.minimum(weights, 1, out=weights)
    weights *= weights * weights
    np.subtract(1, weights, out=weights)
    weights *= weights * weights
    return weights
