"""Predictions for new rows, with their intervals."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from betahat.arrays import Array, Mask
from betahat.data import POLARS, Batch, Factor
from betahat.design import Chunk, Coder, Scan
from betahat.design.dropped_rows import weights_of
from betahat.design.values import floats
from betahat.errors import BetahatError, BetahatWarning, check_choice, check_level, counted, listing, option
from betahat.formula.matrices import is_matrix
from betahat.io.opening import Data, open_source
from betahat.linalg import Projection, Solution
from betahat.model.covariance import Covariance, RowVariances
from betahat.model.distributions import t_critical
from betahat.model.fitted_model import FittedModel
from betahat.model.penalized_model import NO_INFERENCE, PenalizedModel
from betahat.model.prediction_weights import NewWeights, new_weights, weight_columns
from betahat.model.retransformation import Retransformation
from betahat.parallel import numerics

INTERVALS = (None, "confidence", "prediction")

SCALES = ("model", "response")
_FAR = 0.5  # how far beyond a column's range, as a share of it, a new value is worth a warning


@dataclass(frozen=True, slots=True)
class Cautions:
    inestimable: int = 0
    far: frozenset[str] = frozenset()
    """The columns that went far beyond the range fitted, where no `extrapolated` column says so."""
    unweighted: int = 0

    def __add__(self, other: "Cautions") -> "Cautions":
        return Cautions(
            self.inestimable + other.inestimable, self.far | other.far, self.unweighted + other.unweighted
        )


@dataclass(slots=True)
class Predicted:
    columns: dict[str, Array]
    """`fit`, and with an interval `lower`, `upper` and `extrapolated`. One value per row of the batch."""
    cautions: Cautions


class Predictor:
    """Predicts a batch at a time. It holds no data. The `coder` must map the columns of any `weights`."""

    def __init__(
        self,
        model: FittedModel | PenalizedModel,
        coder: Coder,
        interval: str | None = None,
        level: float = 0.95,
        weights: NewWeights = 1.0,
        scale: str = "model",
    ) -> None:
        check_choice("scale", scale, SCALES)
        self._back = _retransformation(model) if scale == "response" else None
        check_choice("interval", interval, INTERVALS)
        check_level(level)
        self.coder, self.solution, self.ranges = coder, model.solution, model.observed.ranges
        self.interval, self.weights = interval, weights
        self._notes: list[str] = []
        if interval is None:
            return
        if isinstance(model, PenalizedModel):
            raise BetahatError(f"{NO_INFERENCE} Leave out {option('interval')}.")
        covariance = model.covariance
        if interval == "prediction" and covariance.robust:
            self._notes.append(
                "A prediction interval needs one error variance for every row, so it uses the classical "
                f"covariance, not {covariance.description}."
            )
            covariance = Covariance.classical(model.solution)
        self._margin = t_critical(covariance.df, level) * covariance.scale
        self._variances = RowVariances(covariance, model.solution)

    @numerics()
    def __call__(self, batch: Batch) -> Predicted:
        fit, inestimable, far = np.full(batch.size, np.nan), 0, set[str]()
        variances = np.full(batch.size if self.interval else 0, np.nan)
        outside = np.zeros(len(variances), bool)
        frame = self.coder.frame(batch, self.solution.exact)
        for chunk in frame.chunks(self.solution.width):
            if not self.interval:
                far.update(self._far(chunk))  # before the projection uses up the block
            projection = self.solution.project(chunk.block, consume=True)
            values = projection.predictions()
            fit[chunk.within] = values + chunk.offset
            inestimable += int(np.count_nonzero(np.isnan(values)))
            if self.interval:
                assert isinstance(projection, Projection)
                variances[chunk.within] = self._variances(projection)
                outside[chunk.within] = self._outside(chunk) | np.isnan(values)
        if not self.interval:
            return Predicted(self._on_scale({"fit": fit}), Cautions(inestimable, frozenset(far)))
        unweighted = 0
        if self.interval == "prediction":
            weights = (
                self.weights if isinstance(self.weights, float) else weights_of(self.weights, frame.evaluator)
            )
            variances += 1 / weights
            unweighted = int(np.count_nonzero(np.isnan(weights) & ~np.isnan(fit)))
        margin = self._margin * np.sqrt(variances)
        columns = {"fit": fit, "lower": fit - margin, "upper": fit + margin, "extrapolated": outside}
        return Predicted(self._on_scale(columns), Cautions(inestimable, unweighted=unweighted))

    def notes(self, cautions: Cautions) -> Iterator[str]:
        yield from self._notes
        if cautions.unweighted:
            yield f"No interval for {counted(cautions.unweighted, 'row')} whose weight is missing."
        if cautions.inestimable:
            yield (
                f"The fit cannot estimate {counted(cautions.inestimable, 'row')}: such a row has a "
                "combination of values that the data never had, so its prediction would need an aliased "
                "coefficient or effect, and is left missing."
            )
        if far := [
            f"{name} ({a:g} to {b:g})" for name, (a, b) in self.ranges.items() if name in cautions.far
        ]:
            yield (
                f"Some rows lie far outside the range fitted of {listing(far)}, where the model may not "
                f"hold.{' Ask for an interval to see which.' * isinstance(self.solution, Solution)}"
            )

    def _on_scale(self, columns: dict[str, Array]) -> dict[str, Array]:
        if self._back is None:
            return columns
        back, smearing = self._back
        mean = partial(back.mean, smearing=smearing)
        if self.interval:
            one, other = map(
                back.back if self.interval == "prediction" else mean, (columns["lower"], columns["upper"])
            )
            columns |= {"lower": np.minimum(one, other), "upper": np.maximum(one, other)}
        return columns | {"fit": mean(columns["fit"])}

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


def _retransformation(model: FittedModel | PenalizedModel) -> tuple[Retransformation, list[float]]:
    response, asked = model.design.terms.response.text, option("scale", "response")
    if (back := Retransformation.of(model.design)) is None or isinstance(model, PenalizedModel):
        raise BetahatError(
            f"{asked} undoes a log or a root of one column in a least-squares fit, and cannot undo "
            f"{response} here. Leave it out, and transform the limits of a prediction interval back yourself."
        )
    if model.smearing is not None:
        return back, model.smearing
    if model.design.model_terms.weights:
        raise BetahatError(
            f"{asked} takes the errors of {response} to have one spread in every row, which the weights "
            "deny. Leave it out, and transform the limits of a prediction interval back yourself."
        )
    raise BetahatError(f"{asked} needs a model file of format version 2. Fit the model again and save it.")


class _DefaultLevel(float):
    """Tells a level that was not given from the same one given."""


DEFAULT_LEVEL = _DefaultLevel(0.95)


def _check_new(model: FittedModel | PenalizedModel, new: Data) -> None:
    unnamed = isinstance(new, np.ndarray) and not new.dtype.names
    if (
        unnamed
        or isinstance(new, Number | list | tuple | range)
        or (getattr(new, "ndim", 2) == 1 and not isinstance(new, np.ndarray))
    ):
        terms = model.design.model_terms
        names = [
            n
            for v in terms.variables
            for n in ([v.text] if is_matrix(v) else v.columns())
            if n not in model.design.learned
        ]
        value = repr(new) if isinstance(new, Number) and len(set(names)) == 1 else "..."
        example = ", ".join(f'"{name}": [{value}]' for name in list(dict.fromkeys(names))[:6])
        raise BetahatError(
            f"Name the new rows' columns, as in predict({{{example}}}), or give a table that has them."
        )


def predict(
    model: FittedModel | PenalizedModel,
    new: Data,
    interval: str | None,
    level: float,
    weights: str | float | None,
    scale: str = "model",
) -> Any:
    """What a result's `predict` returns."""
    _check_new(model, new)
    source = open_source(new)
    weighting = new_weights(model.design, source, interval, weights)
    scan = Scan.of_new(model.design, source, True, weight_columns(model.design, weighting))
    with numerics():
        predictor = Predictor(model, scan.coder, interval, level, weighting, scale)
        batches = scan.rows.first_pass(lambda: list(scan.rows.map(predictor)))
    for note in predictor.notes(sum((batch.cautions for batch in batches), Cautions())):
        warnings.warn(note, BetahatWarning, stacklevel=3 + isinstance(model, FittedModel))
    columns = {name: np.concatenate([b.columns[name] for b in batches]) for name in batches[0].columns}
    if interval is None:
        return columns["fit"]
    output = model.output if source.output is POLARS and isinstance(new, Mapping) else source.output
    return output.table(columns, np.arange(len(columns["fit"])) if output is source.output else None)
