"""Which term or weights a remedy should name, judged by small regressions on a sample of rows."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Batch, Factor
from betahat.design import Chunk
from betahat.design.values import Matrix, floats
from betahat.formula import Node, quote
from betahat.linalg import Block, Coded, accumulate, high
from betahat.linalg.cholesky import factorise
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel

_SAMPLE_ROWS = 5000
_FIRST_CHUNKS = 4  # that stand in for a sample with hardly a usable row
_MOST_CROSSED = 25  # variables whose products are tried
_MOST_CELLS = 100  # in an interaction that is tried
_WORTHWHILE = 4.0  # twice the gain in log likelihood that chance seldom gives
_LEAST = 1e-50  # powers of values from here to its inverse stay in range
_WEIGHTS = {"1/{}^2": -2, "1/{}": -1, "{}": 1, "{}^2": 2}
_ROUNDING = 1e-6  # the share of a column's length that may remain of it through rounding in the moments


class _Variable(NamedTuple):
    """It spans each of its `columns` within each of its levels."""

    text: str
    columns: Floats
    """The first is constant."""
    codes: Indices | int = 0
    levels: int = 1

    @property
    def size(self) -> int:
        return len(self.columns) * self.levels

    def crossed(self, other: "_Variable") -> "_Variable":
        columns = (self.columns[:, None] * other.columns).reshape(-1, self.columns.shape[1])
        codes = self.codes * other.levels + other.codes
        return _Variable(f"{self.text}:{other.text}", columns, codes, self.levels * other.levels)


class Suggestions:
    def __init__(self, model: FittedModel) -> None:
        self._model, solution, scan = model, model.solution, model.scan
        # Where few of the table's rows are usable, more must be drawn.
        most = min(_SAMPLE_ROWS * (scan.rows.count or solution.n) // solution.n, 50 * _SAMPLE_ROWS)
        chunks = list(scan.sample(most, solution.exact))
        if 10 * sum(chunk.block.rows for chunk in chunks) < min(solution.n, _SAMPLE_ROWS):
            chunks = list(islice(scan.map(copy, solution.exact), _FIRST_CHUNKS))
        rows = [Residuals(solution, chunk) for chunk in chunks]
        self._residuals = np.concatenate([part.residuals for part in rows]) / model.classical_statistics.rse
        weights = [part.weights for part in rows if part.weights is not None]
        self._weights = np.concatenate(weights) if weights else None
        if self._weights is not None:  # so that a residual times the root of its weight is near 1
            self._residuals *= np.sqrt(unit := self._weights.max())
            self._weights /= unit
        self._of_mean = np.average(self._residuals, weights=self._weights) ** 2
        self._of_mean *= len(self._residuals) if self._weights is None else self._weights.sum()
        self._numbers = dict(_numeric_variables(model, chunks))
        self._factors = {
            node.text: np.concatenate([chunk.frame.codes[at][chunk.within] for chunk in chunks])
            for at, node in enumerate(model.design.layout.factors)
            if node.kind in ("name", "call")
        }

    def term(self) -> str | None:
        """The power or interaction that would lower the AIC most, if any would."""
        gains = dict(self._powers()) | dict(self._interactions())
        return max((text for text in gains if gains[text] > 0), key=gains.__getitem__, default=None)

    def weights(self) -> str | None:
        """The power of a positive column that, as weights, raises the normal likelihood most."""
        squares, gains = np.square(self._residuals), {}
        for text, values in self._numbers.items():
            logs = np.log(values)
            logs -= logs.mean()
            for form, power in _WEIGHTS.items():
                gains[form, text] = len(logs) * np.log(squares.sum() / (squares @ np.exp(power * logs)))
        best = sorted((key for key in gains if gains[key] > _WORTHWHILE), key=gains.__getitem__, reverse=True)
        found = next((form.format(text) for form, text in best if _is_positive(self._model, text)), None)
        return f"I({found})" if found in self._numbers and "`" in found else found

    def _powers(self) -> Iterator[tuple[str, float]]:
        labels = set(self._model.design.terms.labels)
        for text, values in self._numbers.items():
            square, cube = f"I({text}^2)", f"I({text}^3)"
            second, third = self._gains(_polynomial(text, values, 3))[2:].tolist()
            if square not in labels:
                yield square, second - 2
            if cube not in labels:
                both = text in labels and square not in labels
                yield (f"{square} + {cube}", third - 6) if both else (cube, third - second - 6)

    def _interactions(self) -> Iterator[tuple[str, float]]:
        terms = self._model.design.terms
        present = {frozenset(node.text for node in term) for term in terms.terms}
        labels = set(terms.labels)
        numbers = (_polynomial(text, x, 1) for text, x in self._numbers.items() if text in labels)
        factors = (_factor(text, codes) for text, codes in self._factors.items() if text in labels)
        for one, other in combinations([*islice(numbers, _MOST_CROSSED), *islice(factors, _MOST_CROSSED)], 2):
            df = (one.size - 1) * (other.size - 1)
            if {one.text, other.text} not in present and df and one.size * other.size <= _MOST_CELLS:
                both = one.crossed(other)
                yield both.text, self._gains(both).item(-1) - 2 * df

    def _gains(self, variable: _Variable) -> Floats:
        """What the columns up to each explain of the residuals: at most the χ² that they would gain."""
        size, (_, columns, codes, levels) = variable.size, variable
        places = np.arange(size + 1)
        if isinstance(codes, int):
            block = Block(size + 1, np.vstack([columns, self._residuals]), places, (), self._weights)
        else:
            coded = tuple(map(partial(Coded, codes), places[:-1].reshape(-1, levels), columns))
            block = Block(size + 1, self._residuals[None], places[-1:], coded, self._weights)
        gram = accumulate(block).gram()
        triangle, kept = factorise(gram, _ROUNDING * np.sqrt(gram.diagonal()))
        gains: Floats = np.square(triangle[:-1, -1] * kept[:-1]).cumsum() - self._of_mean
        return gains


def _numeric_variables(model: FittedModel, chunks: list[Chunk]) -> Iterator[tuple[str, Floats]]:
    """As a formula spells them. poly(x, 2) and its like stand for x."""
    layout = model.design.layout
    for node in layout.numeric:
        names = [part for part in node.walk() if part.kind == "name" and part.value in model.observed.ranges]
        if isinstance(chunks[0].frame.evaluator.value(node), Matrix):
            variables = names[:1]
        else:  # a transform is a variable of its own, unless its columns are in the model as they stand
            variables = (
                [] if node.kind != "name" and all(name.value in layout.plain for name in names) else [node]
            )
        for variable in variables:
            values = np.concatenate([_values(chunk, variable) for chunk in chunks])
            if values.min() < values.max() and np.abs(values).max() < 1 / _LEAST:
                yield variable.text, values


def _is_positive(model: FittedModel, text: str) -> bool:
    """Whether this is a column that is positive in every row, since even a dropped row needs a weight."""
    ranges = model.observed.ranges
    name = next((name for name in ranges if quote(name) == text), None)
    if name is None or name in model.design.times or ranges[name][0] < _LEAST:
        return False
    faulty = partial(_not_positive, model.scan.coder.column_map[name])
    return not (model.observed.dropped_rows.dropped and any(list(model.scan.rows.map(faulty))))


def _not_positive(column: str, batch: Batch) -> bool:
    values = batch.columns[column]
    return isinstance(values, Factor) or bool((floats(values) < _LEAST).any())


def _values(chunk: Chunk, node: Node) -> Floats:
    if node.kind != "name":
        return high(chunk.frame.evaluator.single(node)[chunk.within])
    column = chunk.column(node.value)
    return np.full(chunk.block.rows, np.nan) if isinstance(column, Factor) else floats(column)


def _polynomial(text: str, values: Floats, degree: int) -> _Variable:
    # About the median, since a far outlier would drag the mean, and leave the powers collinear.
    centred = values - np.partition(values, len(values) // 2)[len(values) // 2]
    centred /= np.abs(centred).max()
    columns = np.ones((degree + 1, len(values)))
    for power in range(degree):
        columns[power + 1] = columns[power] * centred
    return _Variable(text, columns)


def _factor(text: str, codes: Indices) -> _Variable:
    levels, places = np.unique(codes, return_inverse=True)
    return _Variable(text, np.ones((1, len(codes))), places, len(levels))
