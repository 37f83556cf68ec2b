"""Which term or weights a remedy should name, judged by small regressions on a sample of rows."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from itertools import combinations, islice

import numpy as np

from betahat.arrays import Array, Floats
from betahat.data import Batch, Factor
from betahat.design import Chunk
from betahat.design.values import Matrix, floats
from betahat.formula import Node, quote
from betahat.linalg import high
from betahat.model import Fit, Residuals, lm
from betahat.model.fitted_model import FittedModel

_SAMPLE_ROWS = 5000
_FIRST_CHUNKS = 4  # that stand in for a sample with hardly a usable row
_MOST_CROSSED = 25  # variables whose products are tried
_MOST_CELLS = 100  # in an interaction that is tried
_WORTHWHILE = 4.0  # twice the gain in log likelihood that chance seldom gives
_LEAST = 1e-50  # powers of values from here to its inverse stay in range
_WEIGHTS = {"1/{}^2": -2, "1/{}": -1, "{}": 1, "{}^2": 2}


class Suggestions:
    def __init__(self, model: FittedModel) -> None:
        self._model, solution, scan = model, model.solution, model.scan
        # Where few of the table's rows are usable, more must be drawn.
        most = min(_SAMPLE_ROWS * (scan.rows.count or solution.n) // solution.n, 50 * _SAMPLE_ROWS)
        chunks = list(scan.sample(most, solution.exact))
        if 10 * sum(chunk.block.rows for chunk in chunks) < min(solution.n, _SAMPLE_ROWS):
            chunks = list(islice(scan.map(copy, solution.exact), _FIRST_CHUNKS))
        rows = [Residuals(solution, chunk) for chunk in chunks]
        self._residuals = np.concatenate([part.residuals for part in rows]) / model.statistics.rse
        self._weights = np.concatenate(
            [np.ones(len(r.residuals)) if r.weights is None else r.weights for r in rows]
        )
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
            logs = np.log(values) - np.log(values).mean()
            for form, power in _WEIGHTS.items():
                gains[form, text] = len(logs) * np.log(squares.sum() / (squares @ np.exp(power * logs)))
        best = sorted((key for key in gains if gains[key] > _WORTHWHILE), key=gains.__getitem__, reverse=True)
        found = next((form.format(text) for form, text in best if _is_positive(self._model, text)), None)
        return f"I({found})" if found in self._numbers and "`" in found else found

    def _powers(self) -> Iterator[tuple[str, float]]:
        labels = self._model.design.terms.labels
        for text, values in self._numbers.items():
            x, square, cube = _standardised(values), f"I({text}^2)", f"I({text}^3)"
            second, third = (self._gain(f"poly(a, {degree}, raw = TRUE)", x) for degree in (2, 3))
            if square not in labels:
                yield square, second - 2
            if cube not in labels:
                both = text in labels and square not in labels
                yield (f"{square} + {cube}", third - 6) if both else (cube, third - second - 6)

    def _interactions(self) -> Iterator[tuple[str, float]]:
        terms = self._model.design.terms
        present = {frozenset(node.text for node in term) for term in terms.terms}
        numbers = [(t, "{}", _standardised(x), 1) for t, x in self._numbers.items() if t in terms.labels]
        factors = [
            (t, "factor({})", x, len(np.unique(x)) - 1) for t, x in self._factors.items() if t in terms.labels
        ]
        variables: list[tuple[str, str, Array, int]]  # each one's text, form, values and degrees of freedom
        variables = [*numbers[:_MOST_CROSSED], *factors[:_MOST_CROSSED]]
        for (one, first, a, a_df), (other, second, b, b_df) in combinations(variables, 2):
            if {one, other} not in present and a_df * b_df and (a_df + 1) * (b_df + 1) <= _MOST_CELLS:
                gain = self._gain(f"{first.format('a')} * {second.format('b')}", a, b)
                yield f"{one}:{other}", gain - 2 * a_df * b_df

    def _gain(self, terms: str, *columns: Array) -> float:
        """What these terms explain of the residuals, which is at most the χ² that adding them would gain."""
        fit = self._regress(self._residuals, terms, *columns)
        return fit.tss - fit.rss

    def _regress(self, response: Floats, terms: str, *columns: Array) -> Fit:
        data = {"y": response, "w": self._weights, **dict(zip("ab", columns, strict=False))}
        return lm(f"y ~ {terms}", data, weights="w" if self._model.design.model_terms.weights else None)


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


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean()
    return np.asarray(centred / (np.abs(centred).max() or 1.0))
