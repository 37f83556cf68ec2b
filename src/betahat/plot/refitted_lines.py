"""The numbers behind the lines of `plot.sampling`: a model's heights under other coefficients."""

from functools import partial

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Batch
from betahat.design import Chunk, Coder
from betahat.design.values import floats
from betahat.linalg import Solution
from betahat.model import Fit, Residuals
from betahat.parallel import numerics
from betahat.plot import grouped_rows
from betahat.plot.points import Points, Quantities, collect
from betahat.plot.predictions import coder, defined_rows, sweep, take_rows
from betahat.plot.predictors import PredictorSample
from betahat.plot.roles import Roles, choose_roles


def lines_along(fit: Fit, column: int, coef: Floats) -> tuple[Roles, Floats, Floats]:
    """Places along the predictor of the model's `column`, and the heights there for each row of `coef`."""
    predictors = PredictorSample(fit)
    own = {name for node, _ in fit._model.design.layout.parts[column] for name in node.columns()}
    usable = (a for a in predictors.axes() if own.intersection(a.columns) and predictors.can_sweep(a))
    roles = choose_roles(predictors, next((axis.label for axis in usable), None), False, {})
    numeric = roles.x.columns and not roles.x.levels
    x, batch = sweep(
        predictors,
        roles,
        floats(predictors.sample[roles.x.columns[0]]) if numeric else np.array([1.0, fit.n]),
    )
    return roles, x, _heights(coder(fit), fit._model.solution, coef, batch)


def sample_points(fit: Fit, roles: Roles, response: Floats, coef: Floats) -> Points:
    """The rows with another `response`, each moved to the held values as `coef`, its own fit, says."""
    used = np.concatenate(list(fit._model.scan.map(_row_numbers)))
    return collect(fit, partial(_measure, roles, coder(fit), coef[None], used, response), [("x", "y")])


@numerics()
def _heights(coder: Coder, solution: Solution, coef: Floats, batch: Batch) -> Floats:
    heights, rows = np.full((len(coef), batch.size), np.nan), defined_rows(coder, batch)
    for chunk in coder.frame(take_rows(batch, rows)).chunks():
        padded = np.pad(np.nan_to_num(coef.T), ((0, chunk.block.size - coef.shape[1]), (0, 0)))
        heights[:, rows[chunk.within]] = chunk.block.times(padded) + chunk.offset
        heights[:, rows[chunk.within][solution.project(chunk.block).inestimable()]] = np.nan
    return heights


def _row_numbers(chunk: Chunk) -> Indices:
    return chunk.rows


def _measure(
    roles: Roles, coder: Coder, coef: Floats, used: Indices, response: Floats, rows: Residuals
) -> Quantities:
    chunk, y = rows.chunk, response[np.searchsorted(used, rows.chunk.rows)]
    if roles.held:
        batches = (
            roles.batch({name: chunk.column(name) for name in own}, len(y))
            for own in (roles.free, (*roles.free, *roles.held))
        )
        there, here = (_heights(coder, rows.solution, coef, batch)[0] for batch in batches)
        y = y - here + there
    return {"x": grouped_rows.placed(roles, None, rows)["x"], "y": y}
