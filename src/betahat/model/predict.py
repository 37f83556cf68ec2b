"""Predictions for new rows, with their intervals."""

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Array, Floats, Mask
from betahat.data import Batch, Factor
from betahat.design import Chunk, Coder
from betahat.design.values import floats
from betahat.errors import check_choice, check_level, counted
from betahat.linalg import Block, Solution
from betahat.model.covariance import Covariance
from betahat.model.distributions import t_critical
from betahat.model.estimate import Observed

INTERVALS = (None, "confidence", "prediction")


@dataclass(slots=True)
class Predicted:
    columns: dict[str, Array]
    """`fit`, and with an interval `lower`, `upper` and `extrapolated`. One value per row of the batch."""
    inestimable: int


class Predictor:
    """Predicts a batch at a time. It holds no data."""

    def __init__(
        self,
        coder: Coder,
        solution: Solution,
        covariance: Covariance,
        observed: Observed,
        interval: str | None,
        level: float,
    ) -> None:
        check_choice("interval", interval, INTERVALS)
        check_level(level)
        self.coder, self.solution, self.ranges, self.interval = coder, solution, observed.ranges, interval
        self.notes: list[str] = []
        if interval == "prediction" and covariance.root is not None:
            self.notes.append(
                "A prediction interval needs one error variance for every row, so it uses the classical "
                f"covariance, not {covariance.description}."
            )
            covariance = Covariance.classical(solution)
        if interval:
            self.margin = t_critical(covariance.df, level) * covariance.scale
            root, blind = covariance.root, covariance.blind
            self.variance = solution.inverse() if root is None else _outer(solution.whitener() @ root)
            self.blind = None if blind is None else _outer(solution.whitener() @ blind)

    def __call__(self, batch: Batch) -> Predicted:
        fit, inestimable = np.full(batch.size, np.nan), 0
        margin = np.full(batch.size if self.interval else 0, np.nan)
        outside = np.zeros(len(margin), bool)
        with np.errstate(all="ignore"):
            for chunk in self.coder.frame(batch, self.solution.basis.exact).chunks(self.solution.basis.width):
                projection = self.solution.project(chunk.block)
                values = projection.predictions()
                fit[chunk.within] = values + chunk.offset
                inestimable += int(np.count_nonzero(np.isnan(values)))
                if self.interval:
                    margin[chunk.within] = self._margins(projection.block)
                    outside[chunk.within] = self._outside(chunk) | np.isnan(values)
        if not self.interval:
            return Predicted({"fit": fit}, inestimable)
        columns = {"fit": fit, "lower": fit - margin, "upper": fit + margin, "extrapolated": outside}
        return Predicted(columns, inestimable)

    def _margins(self, block: Block) -> Floats:
        variances = np.maximum(block.quadratic(self.variance), 0.0) + (self.interval == "prediction")
        if self.blind is not None:
            variances[block.quadratic(self.blind) > 1e-12 * block.quadratic(self.solution.inverse())] = np.nan
        margins: Floats = self.margin * np.sqrt(variances)
        return margins

    def _outside(self, chunk: Chunk) -> Mask:
        outside = np.zeros(chunk.block.rows, bool)
        for name, (least, most) in self.ranges.items():
            if not isinstance(column := chunk.column(name), Factor):
                values = floats(column)
                outside |= (values < least) | (values > most)
        return outside


def _outer(root: Floats) -> Floats:
    return root @ root.T


def inestimable_note(count: int) -> str:
    return (
        f"The fit cannot estimate {counted(count, 'row')}: such a row has a combination of values that the "
        "data never had, so its prediction would need an aliased coefficient, and is left missing."
    )
