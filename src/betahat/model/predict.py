"""Predictions for new rows, with their intervals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Array, Floats, Mask
from betahat.data import Batch, Factor
from betahat.design import Chunk, Coder
from betahat.design.values import floats
from betahat.errors import check_choice, check_level, counted, listing
from betahat.linalg import Block, Solution
from betahat.model.covariance import Covariance
from betahat.model.distributions import t_critical
from betahat.model.estimate import Observed

INTERVALS = (None, "confidence", "prediction")


_FAR = 0.5  # how far beyond a column's range, as a share of it, a new value is worth a warning


@dataclass(frozen=True, slots=True)
class Doubts:
    inestimable: int = 0
    far: frozenset[str] = frozenset()
    """The columns that went far beyond the range fitted, where no `extrapolated` column says so."""

    def __add__(self, other: "Doubts") -> "Doubts":
        return Doubts(self.inestimable + other.inestimable, self.far | other.far)


@dataclass(slots=True)
class Predicted:
    columns: dict[str, Array]
    """`fit`, and with an interval `lower`, `upper` and `extrapolated`. One value per row of the batch."""
    doubts: Doubts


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
        self._notes: list[str] = []
        if interval == "prediction" and covariance.root is not None:
            self._notes.append(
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
        fit, inestimable, far = np.full(batch.size, np.nan), 0, set[str]()
        margin = np.full(batch.size if self.interval else 0, np.nan)
        outside = np.zeros(len(margin), bool)
        with np.errstate(all="ignore"):
            for chunk in self.coder.frame(batch, self.solution.preconditioner.exact).chunks(
                self.solution.preconditioner.width
            ):
                if not self.interval:
                    far.update(self._far(chunk))  # before the projection uses up the block
                projection = self.solution.project(chunk.block, consume=True)
                values = projection.predictions()
                fit[chunk.within] = values + chunk.offset
                inestimable += int(np.count_nonzero(np.isnan(values)))
                if self.interval:
                    margin[chunk.within] = self._margins(projection.block)
                    outside[chunk.within] = self._outside(chunk) | np.isnan(values)
        doubts = Doubts(inestimable, frozenset(far))
        if not self.interval:
            return Predicted({"fit": fit}, doubts)
        columns = {"fit": fit, "lower": fit - margin, "upper": fit + margin, "extrapolated": outside}
        return Predicted(columns, doubts)

    def notes(self, doubts: Doubts) -> Iterator[str]:
        yield from self._notes
        if doubts.inestimable:
            yield (
                f"The fit cannot estimate {counted(doubts.inestimable, 'row')}: such a row has a "
                "combination of values that the data never had, so its prediction would need an aliased "
                "coefficient, and is left missing."
            )
        if far := [f"{name} ({a:g} to {b:g})" for name, (a, b) in self.ranges.items() if name in doubts.far]:
            yield (
                f"Some rows lie far outside the range fitted of {listing(far)}, where the model may not "
                "hold. Ask for an interval to see which."
            )

    def _margins(self, block: Block) -> Floats:
        variances = np.maximum(block.quadratic(self.variance), 0.0) + (self.interval == "prediction")
        if self.blind is not None:
            variances[block.quadratic(self.blind) > 1e-12 * block.quadratic(self.solution.inverse())] = np.nan
        margins: Floats = self.margin * np.sqrt(variances)
        return margins

    def _far(self, chunk: Chunk) -> Iterator[str]:
        for name, (low, top) in chunk.extent().ranges(self.coder.design.layout).items():
            least, most = self.ranges.get(name, (low, top))
            if max(least - low, top - most) > _FAR * (most - least):
                yield name

    def _outside(self, chunk: Chunk) -> Mask:
        outside = np.zeros(chunk.block.rows, bool)
        for name, (least, most) in self.ranges.items():
            if not isinstance(column := chunk.column(name), Factor):
                values = floats(column)
                outside |= (values < least) | (values > most)
        return outside


def _outer(root: Floats) -> Floats:
    return root @ root.T
