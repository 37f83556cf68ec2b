"""Labels for a scatter plot's points, from a column of the data. However many rows, few are kept."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data.columns import is_missing
from betahat.design.values import as_factor
from betahat.model import Fit, Residuals
from betahat.model.residuals import each
from betahat.plot.points import Measure, Points

_MOST = 60
_OUTERMOST = 15  # those that are shown, where there are more than that


class PointLabels(NamedTuple):
    """The outermost come first."""

    total: int
    texts: Array
    spots: Floats
    distances: Floats

    @property
    def remark(self) -> str:
        shown = len(self.texts)
        return f"Of {self.total:,} labels, only the outermost {shown} are shown." * (shown < self.total)

    def merge(self, other: "PointLabels") -> "PointLabels":
        total = self.total + other.total
        texts, spots, distances = (np.concatenate(pair) for pair in zip(self[1:], other[1:], strict=True))
        kept = np.argsort(-distances, kind="stable")[: _MOST if total <= _MOST else _OUTERMOST]
        return PointLabels(total, texts[kept], spots[kept], distances[kept])


def point_labels(fit: Fit, measure: Measure, points: Points, column: str) -> PointLabels:
    scan, name = fit._model.extra_column(column)
    middle = np.array([np.median(points.sample[axis]) for axis in "xy"])
    lengths = np.array([np.ptp(points.extremes[axis]) or 1.0 for axis in "xy"])
    none = PointLabels(0, np.empty(0, object), np.empty((0, 2)), np.empty(0))
    work = partial(_outermost, measure, name, middle, lengths)
    return reduce(PointLabels.merge, each(scan, fit._model.solution, work), none)


def _outermost(measure: Measure, name: str, middle: Floats, lengths: Floats, rows: Residuals) -> PointLabels:
    column, found = rows.chunk.frame.batch.columns[name][rows.chunk.within], measure(rows)
    spots = np.column_stack([found["x"], found["y"]])
    distances = np.hypot(*((spots - middle) / lengths).T)
    labelled = np.flatnonzero(~is_missing(column))
    kept = labelled[np.argsort(-distances[labelled], kind="stable")[:_MOST]]
    texts = as_factor(column[kept], rows.chunk.frame.batch.zones.get(name)).text()
    return PointLabels(len(labelled), texts, spots[kept], distances[kept])
