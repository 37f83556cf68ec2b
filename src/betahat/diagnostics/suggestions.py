"""Which new term would take up a curve, and which weights would even out the variance, judged on a sample."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Batch, Factor
from betahat.design import Chunk
from betahat.design.values import Matrix, floats
from betahat.formula import Node, quote
from betahat.linalg import high
from betahat.model import Fit, Residuals

_SAMPLE_ROWS = 5000
_MOST_CROSSED = 25  # variables whose products are tried
_WORTHWHILE = 4.0  # twice the gain in log likelihood that chance seldom gives
_STRAIGHTER = 0.75  # the most that a transform worth offering leaves of a curve
_LEAST = 1e-50  # powers of values from here to its inverse stay in range


class Leads:
    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    def term(self) -> str | None:
        """The power or interaction that accounts for most of the residuals, beyond what chance would."""
        labels = {frozenset(node.text for node in term) for term in self.fit._model.design.terms.terms}
        gains = {
            text: gain - 2 * df
            for text, variables, gain, df in self._candidates()
            if frozenset(variables) not in labels
        }
        return max((text for text in gains if gains[text] > 0), key=gains.__getitem__, default=None)

    def weights(self) -> str | None:
        """The power of a positive predictor that, as weights, raises the normal likelihood most."""
        squares, gains = np.square(self._z), {}
        for text, values in self._numbers.items():
            if values.min() > _LEAST:
                logs = np.log(values) - np.log(values).mean()
                for form, power in {
                    "1/{}^2": -2,
                    "1/{}": -1,
                    "I({})" if "`" in text else "{}": 1,
                    "{}^2": 2,
                }.items():
                    gains[form, text] = len(logs) * np.log(squares.sum() / (squares @ np.exp(power * logs)))
        best = sorted((key for key in gains if gains[key] > _WORTHWHILE), key=gains.__getitem__, reverse=True)
        return next((form.format(text) for form, text in best if self._is_positive(text)), None)

    def widens(self) -> bool:
        """Whether the residuals spread out as the fitted values grow."""
        return bool(np.square(self._z) @ self._fitted > 0)

    def straightens(self, transform: Callable[[Floats], Floats]) -> bool:
        """Whether this function of the response curves clearly less against the fitted values."""
        response = np.concatenate([rows.chunk.response for rows in self._rows])
        response = response / response.max()
        return self._curve(transform(response)) < _STRAIGHTER * self._curve(response)

    def _curve(self, values: Floats) -> float:
        """Of what a line in the fitted values leaves, the share that a cubic takes up."""
        powers = np.linalg.qr(np.vander(self._fitted, 4, increasing=True) * self._roots[:, None]).Q
        left = values * self._roots
        left -= powers[:, :2] @ (left @ powers[:, :2])
        return float(np.square(left @ powers[:, 2:]).sum() / (left @ left))

    def _candidates(self) -> Iterator[tuple[str, list[str], float, int]]:
        """Each term's text, its variables, a lower bound of the χ² that it would gain, and its columns."""
        labels = self.fit._model.design.terms.labels
        numbers = {text: _standardised(values) for text, values in self._numbers.items()}
        for text, x in numbers.items():
            square, cube = f"I({text}^2)", f"I({text}^3)"
            yield square, [square], self._gain(x * x, x), 1
            lower = f"{square} + " if text in labels and square not in labels else ""
            yield lower + cube, [cube], self._gain(x**3, x, x * x) + (self._gain(x * x, x) if lower else 0), 3
        alone = [text for text in numbers if text in labels][:_MOST_CROSSED]
        for one, other in combinations(alone, 2):
            x, y = numbers[one], numbers[other]
            yield f"{one}:{other}", [one, other], self._gain(x * y, x, y), 1
        factors = {text: codes for text, codes in self._factors.items() if text in labels}
        for factor, codes in list(factors.items())[:_MOST_CROSSED]:
            weights, count = np.square(self._roots), int(codes.max()) + 1
            totals = np.bincount(codes, weights).clip(1e-300)
            for text in alone:  # a slope within each level
                x = (
                    numbers[text] - (np.bincount(codes, weights * numbers[text]) / totals)[codes]
                ) * self._roots
                gain = np.square(np.bincount(codes, x * self._z)) / (np.bincount(codes, x * x) + 1e-9)
                yield f"{text}:{factor}", [text, factor], float(gain.sum()), count - 1
        for one, other in combinations(list(factors)[:_MOST_CROSSED], 2):
            sizes = int(factors[one].max()), int(factors[other].max())
            if (sizes[0] + 1) * (sizes[1] + 1) <= 100:  # a mean within each cell
                cells = factors[one] * (sizes[1] + 1) + factors[other]
                totals = np.bincount(cells, np.square(self._roots)) + 1e-9
                gain = np.square(np.bincount(cells, self._roots * self._z)) / totals
                yield f"{one}:{other}", [one, other], float(gain.sum()), sizes[0] * sizes[1]

    def _gain(self, column: Floats, *others: Floats) -> float:
        known = np.array([np.ones(len(column)), *others]) * self._roots
        column = column * self._roots
        left = column - np.linalg.lstsq(known @ known.T, known @ column)[0] @ known
        return float((left @ self._z) ** 2 / (left @ left)) if left @ left > 1e-9 * (column @ column) else 0.0

    @cached_property
    def _rows(self) -> list[Residuals]:
        fit, exact = self.fit, self.fit._model.solution.exact
        # Where few of the table's rows are usable, more must be drawn.
        most = min(_SAMPLE_ROWS * (fit._model.scan.rows.count or fit.n) // fit.n, 50 * _SAMPLE_ROWS)
        chunks = list(fit._model.scan.sample(most, exact)) or [next(fit._model.scan.map(copy, exact))]
        return [Residuals(fit._model.solution, chunk) for chunk in chunks]

    @cached_property
    def _z(self) -> Floats:
        return np.concatenate([rows.weighted_residuals() for rows in self._rows]) / self.fit.rse

    @cached_property
    def _fitted(self) -> Floats:
        return _standardised(np.concatenate([rows.fitted() for rows in self._rows]))

    @cached_property
    def _roots(self) -> Floats:
        if self.fit._model.design.model_terms.weights is None:
            return np.ones(len(self._z))
        weights = np.concatenate([rows.weights for rows in self._rows if rows.weights is not None])
        return np.asarray(np.sqrt(weights / weights.max()))

    @cached_property
    def _factors(self) -> dict[str, Indices]:
        chunks = [rows.chunk for rows in self._rows]
        return {
            node.text: np.concatenate([chunk.frame.codes[at][chunk.within] for chunk in chunks])
            for at, node in enumerate(self.fit._model.design.layout.factors)
            if node.kind in ("name", "call")
        }

    @cached_property
    def _numbers(self) -> dict[str, Floats]:
        """The numeric variables as a formula spells them. poly(x, 2) and its like stand for x."""
        found = {}
        for variable in filter(None, map(self._variable, self.fit._model.design.layout.numeric)):
            values = np.concatenate([_values(rows.chunk, variable) for rows in self._rows])
            if values.min() < values.max() and np.abs(values).max() < 1 / _LEAST:
                found[variable.text] = values
        return found

    def _variable(self, node: Node) -> Node | None:
        ranges, plain = self.fit._model.observed.ranges, self.fit._model.design.layout.plain
        names = [part for part in node.walk() if part.kind == "name" and part.value in ranges]
        if isinstance(self._rows[0].chunk.frame.evaluator.value(node), Matrix):
            return names[0] if names else None
        # A transform is a variable of its own, unless its columns are in the model as they stand.
        return None if node.kind != "name" and all(name.value in plain for name in names) else node

    def _is_positive(self, text: str) -> bool:
        """Whether this is a column that is positive in every row, since even a dropped row needs a weight."""
        fit = self.fit
        name = next((name for name in fit._model.observed.ranges if quote(name) == text), None)
        if name is None or name in fit._model.design.times or fit._model.observed.ranges[name][0] < _LEAST:
            return False
        column = fit._model.scan.coder.column_map[name]
        return not (
            fit._model.observed.dropped_rows.dropped
            and any(list(fit._model.scan.rows.map(partial(_not_positive, column))))
        )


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
    return np.asarray(centred / np.abs(centred).max())
