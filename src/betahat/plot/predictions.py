"""The numbers behind `plot.fit`: predictions along one predictor, with the others held."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Batch, Column
from betahat.design import Coder
from betahat.design.values import floats
from betahat.errors import DataError, listing, option
from betahat.inference.reference_grid import like
from betahat.linalg import high
from betahat.model import Fit, Residuals
from betahat.model.fitted_model import FittedModel
from betahat.model.predict import Predictor
from betahat.model.prediction_weights import NewWeights, new_weights, weight_columns
from betahat.parallel import numerics
from betahat.plot.points import Points, Quantities
from betahat.plot.predictors import AxisVariable, PredictorSample
from betahat.plot.roles import Roles

_STEPS = 200


class FittedLine(NamedTuple):
    group: int
    x: Floats
    y: Floats
    bands: dict[str, list[Floats]]
    """The lower and upper limits of each kind of interval."""


def coder(fit: Fit, weights: NewWeights = 1.0) -> Coder:
    """For batches whose columns are named as in the formula. Absorbed effects are at their mean."""
    model = fit._model
    names = {name: name for name in _formula_names(model).values()}
    return Coder(model.design.averaged(), names | _weight_names(model, weights), predicting=True)


def _formula_names(model: FittedModel) -> dict[str, str]:
    """The formula's name for each of the table's columns that is a predictor."""
    columns = model.scan.coder.column_map
    return {columns[name]: name for name in model.design.model_terms.predictors if name in columns}


def _weight_names(model: FittedModel, weights: NewWeights) -> dict[str, str]:
    """The predictor that each name in the weights means, leaving out those that mean none."""
    known = _formula_names(model)
    columns = {name: model.source.lookup(name) for name in weight_columns(model.design, weights)}
    return {name: known[column] for name, column in columns.items() if column in known}


def weights_follow(fit: Fit, roles: Roles) -> bool:
    """Whether the fit's weights, if it has any, follow from a row's place in the picture."""
    model = fit._model
    weights = model.design.model_terms.weights or 1.0
    names, shown = _weight_names(model, weights), roles.x.columns if roles.nearest else roles.free
    return all(names.get(name) in shown for name in weight_columns(model.design, weights))


def band_weights(fit: Fit, given: str | float | None) -> NewWeights:
    """Those of the new rows that a prediction band is for. Such rows have predictors and nothing else."""
    model = fit._model
    weights = new_weights(model.design, model.source, "prediction", given)
    known = _weight_names(model, weights)
    if others := [repr(name) for name in weight_columns(model.design, weights) if name not in known]:
        raise DataError(
            f"A prediction band needs the weight of a new row at each place along the line, and the model's "
            f"predictors do not give {listing(others, 'or')}. Give {option('weights')} a number or an "
            f"expression in the predictors, or choose {option('bands', 'confidence')}."
        )
    return weights


def predictor(
    fit: Fit, interval: str | None = None, level: float = 0.95, weights: NewWeights = 1.0
) -> Predictor:
    return Predictor(fit._model, coder(fit, weights), interval, level, weights)


@numerics()
def defined_rows(coder: Coder, batch: Batch, weights: NewWeights = 1.0) -> Indices:
    """Those whose terms and weights are finite. The rows are made up, so it is no mistake if some are not."""
    frame, defined = coder.frame(batch), np.ones(batch.size, bool)
    for values in frame.numbers if frame.offset is None else (*frame.numbers, frame.offset):
        defined &= np.isfinite(high(values))
    if not isinstance(weights, float):
        values = floats(frame.evaluator.single(weights))
        defined &= (values > 0) & (values < np.inf)
    return np.flatnonzero(defined)


def take_rows(batch: Batch, rows: Indices) -> Batch:
    return Batch({name: column[rows] for name, column in batch.columns.items()}, len(rows))


@numerics()
def _predicted(predictor: Predictor, batch: Batch, *names: str) -> list[Floats]:
    rows = defined_rows(predictor.coder, batch, predictor.weights)
    table, found = predictor(take_rows(batch, rows)).columns, np.full((len(names), batch.size), np.nan)
    found[:, rows] = [table[name] for name in names]
    return list(found)


def measure(roles: Roles, adjuster: Predictor | None, rows: Residuals) -> Quantities:
    """With an `adjuster`, each row keeps its residual but takes the held values: a partial residual."""
    chunk = rows.chunk
    x = roles.x.values(chunk)
    found = {"x": x, "y": chunk.response.astype(np.float64), "residual": rows.residuals}
    if roles.by:
        found["group"] = roles.by.values(chunk)
    if adjuster is not None:
        free = {name: chunk.column(name) for name in roles.free}
        if roles.by and roles.nearest:
            free |= roles.by.at(found["group"].astype(np.intp))
        found["y"] = _predicted(adjuster, roles.batch(free, len(x)), "fit")[0] + rows.residuals
    if roles.x.columns and not roles.x.levels:
        found["column"] = floats(chunk.column(roles.x.columns[0]))
    if rows.weights is not None:
        found["weight"] = rows.weights
    return found


def fitted_lines(
    predictors: PredictorSample, roles: Roles, points: Points, bands: Mapping[str, Predictor]
) -> list[FittedLine]:
    """One for each level of `by`, over the range that the level's rows cover."""
    mean = predictor(predictors.fit)
    groups, examples = predictors.examples(roles.by) if roles.by else (np.zeros(1, np.intp), {})
    along = "column" if "column" in points.sample else "x"
    every = np.append(points.sample[along], points.extremes[along])
    owners = np.append(points.sample["group"], points.extremes["group"]) if roles.by else np.zeros(len(every))
    found, defined = [], 0
    for place, group in enumerate(groups.tolist()):
        own = every[owners == group]
        example = {name: column[place : place + 1] for name, column in examples.items()}
        x, batch = sweep(predictors, roles, own if len(np.unique(own)) > 1 else every, example)
        limits = {kind: _predicted(band, batch, "lower", "upper") for kind, band in bands.items()}
        found.append(FittedLine(group, x, _predicted(mean, batch, "fit")[0], limits))
        defined += len(defined_rows(mean.coder, batch))
    if not defined:
        raise DataError(
            f"A term has no value anywhere along {roles.x.label}. {roles.holding()} Choose other values with "
            f"{option('at')}."
        )
    return found


def sweep(
    predictors: PredictorSample, roles: Roles, values: Floats, level: Mapping[str, Column] = {}
) -> tuple[Floats, Batch]:
    """Places along the x axis, and the rows that lie there: each level, or the range of `values`."""
    if roles.x.levels:
        codes, columns = predictors.examples(roles.x)
        return codes.astype(np.float64), roles.batch(columns, len(codes), level)
    steps = _steps(values, roles.x)
    if any(set(roles.x.columns) & set(node.columns()) for node in predictors.layout.factors):
        # Between the values that occur, a factor such as cut(x, 9) may have a level that was never fitted.
        seen = np.unique(values[np.isfinite(values)])
        steps = seen[np.searchsorted(seen, steps).clip(0, len(seen) - 1)]
    times = predictors.scan.design.times
    batch = roles.batch({n: like(times.get(n), steps) for n in roles.x.columns}, _STEPS, level)
    if not roles.x.columns:
        return steps, batch
    x = np.full(_STEPS, np.nan)
    with numerics():
        rows = defined_rows(coder(predictors.fit), batch)
        for chunk in coder(predictors.fit).frame(take_rows(batch, rows)).chunks():
            x[rows[chunk.within]] = roles.x.values(chunk)
    return x, batch


def _steps(values: Floats, x: AxisVariable) -> Floats:
    least, most = np.nanmin(values), np.nanmax(values)
    steps: Floats = (np.geomspace if x.variable and least > 0 else np.linspace)(least, most, _STEPS)
    return steps
