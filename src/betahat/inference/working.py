"""The sections of a fit's working. Every result is the fit's own; the arithmetic only shows how it arises."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.design import Chunk
from betahat.errors import DataError, listing
from betahat.inference.worked_steps import MOST_DIGITS, Quantity, WorkedStep, step
from betahat.linalg import Solution
from betahat.linalg.descriptive import column_moments
from betahat.model.distributions import t_critical
from betahat.model.fitted_model import FittedModel
from betahat.tables import maths, numbers
from betahat.tables.maths import Maths, sqrt, symbol

_WHOLE_SUM, _BEGUN_SUM = 4, 2  # a sum of up to so many rows is written out; a longer one shows so many terms
_DATA_DIGITS = 7
_NOISE = 1e-14  # a number this far below those that it came from is rounding, and is shown as 0

_X, _Y, _W = symbol("x"), symbol("y"), symbol("w")


class WorkedSection(NamedTuple):
    """Sentences, then steps."""

    prose: list[str]
    steps: list[WorkedStep]


class _RowCells(NamedTuple):
    x: Any
    y: Any
    fitted: Any
    weight: Any


class Working:
    def __init__(self, model: FittedModel, column: int | None, level: float, digits: int) -> None:
        """`column` is that of the coefficient to be tested, if there is any."""
        self._model, self._column, self._level, self._digits = model, column, level, digits
        solution, found = model.solution, model.statistics
        self._intercept, self._centred = solution.intercept, solution.spans_constant
        self._weights = model.design.model_terms.weights
        slopes = [at for at in np.flatnonzero(~solution.aliased).tolist() if at or not self._intercept]
        self.line = slopes[0] if len(slopes) == 1 and self._centred == self._intercept else None
        """The column of the only predictor, if the fit is a line."""
        self.only_mean = self._intercept and not slopes

        coef, loadings = solution.estimates()
        means, deviations, root_weight = column_moments(solution)
        explained = solution.explained_norm()
        self._flat = not found.r2 > _NOISE**2
        self._n, self._p = self._quantity("n", solution.n), self._quantity("p", int(found.df_model))
        self._df = self._quantity("df", int(found.df_resid))
        self._size = self._quantity(maths.total(_W), root_weight**2) if self._weights else self._n
        self._y_mean = self._quantity(maths.mean(_Y), means[-1], deviations[-1])
        self._rss, self._rse = self._squares("RSS", found.rss), self._quantity("RSE", found.rse)
        self._ess = self._squares("ESS", 0.0 if self._flat else explained * explained)
        self._b = [self._quantity(self.coefficient(at), b) for at, b in enumerate(coef.tolist())]
        # What remains of each column after the others: for a line, the root of SXX.
        self._lengths = 1 / np.hypot.reduce(loadings, axis=1, initial=0.0)
        used = self._lengths[[at for at in (column, self.line) if at is not None]]
        if any(0 < size < 1e-150 or size > 1e150 for size in (*used, solution.residual_norm, explained)):
            raise DataError("The sums of squares are too large or small to write out. Rescale the columns.")
        if (at := self.line) is not None:
            self._x_mean = self._quantity(maths.mean(_X), means[at], deviations[at])
            self._sxx = self._squares("SXX", self._lengths[at] ** 2)
            if self._flat:
                self._b[at].value = 0.0
            self._sxy = self._squares("SXY", self._b[at].value * self._sxx.value)
        if self._intercept and (self.only_mean or at is not None):
            self._b[0] = self._quantity(self._b[0].symbol, coef[0], abs(means[-1]) + deviations[-1])
        self._rows = [
            _RowCells(*(Quantity(_X, v, d) for v, d in zip(row, self._row_digits(), strict=True)))
            for row in _first_rows(model, self.line or 0)
        ]

    def coefficient(self, column: int) -> Maths:
        return maths.estimate(column + (not self._intercept))

    def legend(self) -> list[str]:
        model, terms = self._model, self._model.design.terms
        response = terms.response.text
        if terms.offsets:
            response += f" less {listing([offset.text for offset in terms.offsets])}"
        named = {"y": response}
        if self.line is not None:
            named["x"] = model.design.layout.names[self.line]
            named["x"] += self._coding(self.line)
        if self._weights:
            named["w"] = f"the weight {self._weights.text}"
        meanings = [f"{letter} is {name}" for letter, name in named.items() if letter != name]
        lines = [f"Here {listing([*meanings, f'n = {model.solution.n} counts the rows used'])}."]
        if subset := model.specification.subset:
            lines.append(f"Only the rows where {subset} take part.")
        if not self._centred:
            lines.append("There is no intercept, so squares are taken about 0, and not about the means.")
        if model.solution.rank < model.solution.p:
            lines.append("Aliased columns add nothing to the others, and are left out of every step.")
        if not model.has_rows:
            lines.append("A model file holds no rows, so the sums are given without their terms.")
        return lines

    def _coding(self, column: int) -> str:
        """The values of a column that is one factor's contrast."""
        layout = self._model.design.layout
        if len(layout.parts[column]) != 1 or not layout.contrasted(column):
            return ""
        ((node, _),) = layout.parts[column]
        values = zip(layout.level_values(column, node).tolist(), layout.coding[node].levels, strict=True)
        return f" ({listing([f'{value:.4g} for {level}' for value, level in values])})"

    def sections(self) -> Iterator[WorkedSection]:
        if self._centred:
            yield self._means()
        if self.line is not None:
            yield from self._line(self.line)
        elif self.only_mean:
            yield WorkedSection(["With no predictor, the estimate is the mean:"], [self._mean_as_estimate()])
        yield self._residuals()
        if self._column is not None:
            yield from self._inference(self._column)
        if self._p.value:
            yield from self._variation()

    def _quantity(self, name: Maths | str, value: Any, among: float = 0.0) -> Quantity:
        if not isinstance(value, int):
            value = 0.0 if abs(value) < _NOISE * among else float(value)
        return Quantity(symbol(name) if isinstance(name, str) else name, value, self._digits)

    def _squares(self, name: str, value: Any) -> Quantity:
        """Written out as in an ANOVA table, since it is mostly taken as given."""
        return Quantity(symbol(name), float(value), self._digits, whole_below=1e10)

    def _row_digits(self) -> _RowCells:
        given = max(_DATA_DIGITS, self._digits)
        return _RowCells(given, given, self._digits, given)

    def _sum(self, name: str, result: Quantity, term: Callable[..., Maths], *shared: Quantity) -> WorkedStep:
        """Σ w·term(row, *shared), with the terms of the first rows."""

        def weighted(row: _RowCells, *others: Maths) -> Maths:
            return row.weight * term(row, *others) if self._weights else term(row, *others)

        def arithmetic(*values: Maths) -> Maths:
            cells, width = values[len(shared) :], len(_RowCells._fields)
            rows = (_RowCells(*cells[at : at + width]) for at in range(0, len(cells), width))
            terms = [weighted(row, *values[: len(shared)]) for row in rows]
            return reduce(operator.add, terms if whole else [*terms, maths.ELLIPSIS])

        whole = len(self._rows) == self._n.value
        formula = maths.total(weighted(_RowCells(_X, _Y, maths.fitted(_Y), _W), *(q.symbol for q in shared)))
        inputs = [*shared, *(cell for row in self._rows for cell in row)]
        return WorkedStep(name, result, formula, arithmetic if self._rows else None, inputs, checkable=whole)

    def _about(self, value: Maths, mean: Maths) -> Maths:
        return value - mean if self._centred else value

    def _means(self) -> WorkedSection:
        steps = []
        for letter, mean in [*([(_X, self._x_mean)] if self.line is not None else []), (_Y, self._y_mean)]:
            summed = maths.total(_W * letter if self._weights else letter)
            total = Quantity(summed, mean.value * self._size.value, self._row_digits().x)
            steps.append(step(f"{letter.text}_mean", mean, operator.truediv, total, self._size))
        return WorkedSection([f"The {'weighted ' * bool(self._weights)}mean{'s' * (len(steps) > 1)}:"], steps)

    def _mean_as_estimate(self) -> WorkedStep:
        return WorkedStep("intercept", self._b[0], self._y_mean.symbol)

    def _line(self, column: int) -> Iterator[WorkedSection]:
        about, x_mean, y_mean, slope = self._about, self._x_mean, self._y_mean, self._b[column]
        yield WorkedSection(
            ["The sums of squares and of products:"],
            [
                self._sum("sxx", self._sxx, lambda row, x: about(row.x, x) ** 2, x_mean),
                self._sum(
                    "sxy", self._sxy, lambda row, x, y: about(row.x, x) * about(row.y, y), x_mean, y_mean
                ),
            ],
        )
        steps = [step("slope", slope, operator.truediv, self._sxy, self._sxx)]
        if self._intercept:
            steps.append(step("intercept", self._b[0], lambda y, b, x: y - b * x, y_mean, slope, x_mean))
        yield WorkedSection(["The slope and the intercept:" if self._intercept else "The slope:"], steps)

    def _residuals(self) -> WorkedSection:
        prose = ["The residuals, y less its fitted values, give the residual standard error:"]
        if self.line is not None or self.only_mean:
            df = step("df", self._df, lambda n: n - self._model.solution.rank, self._n)
        else:
            besides = ", besides a constant" * self._centred
            prose.append(f"p = {self._p.value} counts the coefficients estimated{besides}.")
            df = step("df", self._df, lambda n, p: n - p - 1 if self._centred else n - p, self._n, self._p)
        rss = self._sum("rss", self._rss, lambda row: (row.y - row.fitted) ** 2)
        return WorkedSection(
            prose, [rss, df, step("rse", self._rse, lambda s, d: sqrt(s / d), self._rss, self._df)]
        )

    def _standard_error(self, column: int, error: Quantity) -> WorkedSection:
        covariance, name = self._model.covariance, self._model.design.layout.names[column]
        title = f"The standard error of the coefficient of {name}:"
        if self._intercept and not column:
            title = "The standard error of the intercept:"
        if covariance.robust:
            prose = [
                title,
                f"The fit's standard errors are {covariance.description}.",
                "They come from each row's residual, and not from RSE, so this one is taken as given.",
            ]
            return WorkedSection(prose, [WorkedStep("std_error", error)])
        if self.line is not None and column != self.line:
            inputs = self._rse, self._size, self._x_mean, self._sxx
            return WorkedSection(
                [title], [step("std_error", error, lambda s, n, x, d: s * sqrt(1 / n + x**2 / d), *inputs)]
            )
        prose, steps = [title], []
        if self.line is not None or self.only_mean:
            squares = self._size if self.only_mean else self._sxx
        else:
            squares = self._squares("S", self._lengths[column] ** 2)
            prose.append(
                "S takes the place of SXX. It is the RSS of that column, regressed on all the others."
            )
            steps.append(WorkedStep("column_rss", squares))
        return WorkedSection(
            prose, [*steps, step("std_error", error, lambda s, d: s / sqrt(d), self._rse, squares)]
        )

    def _inference(self, column: int) -> Iterator[WorkedSection]:
        own = {name: values[column] for name, values in self._model.coefficient_table(self._level).items()}
        b, df = self._b[column], self._model.covariance.df
        error = self._quantity(maths.call("SE", b.symbol), own["std_error"])
        yield self._standard_error(column, error)

        t = self._quantity("t", 0.0 if not b.value and error.value > 0 else own["statistic"])
        tested = f"Its t statistic, to test that it is 0{_p_value(own['p_value'], f'{df}')}:"
        yield WorkedSection([tested], [step("t", t, operator.truediv, b, error)])

        star = self._quantity(maths.starred(symbol("t")), t_critical(df, self._level))
        low, high = self._quantity("lower", own["conf_low"]), self._quantity("upper", own["conf_high"])
        quantile = maths.call("qt", maths.number((1 + self._level) / 2, MOST_DIGITS), maths.number(int(df)))
        tail = numbers.number(50 * (1 - self._level), 10)
        yield WorkedSection(
            [
                f"Its {numbers.percent(self._level)} confidence interval, "
                f"where t* cuts off the top {tail}% of the t distribution:"
            ],
            [
                WorkedStep("t_critical", star, quantile),
                step("conf_low", low, lambda b, t, s: b - t * s, b, star, error),
                step("conf_high", high, lambda b, t, s: b + t * s, b, star, error),
            ],
        )

    def _variation(self) -> Iterator[WorkedSection]:
        found, covariance, about = self._model.statistics, self._model.covariance, self._about
        ess, rss, tss = self._ess, self._rss, self._squares("TSS", found.tss)
        r2, f = (0.0 if self._flat and not math.isnan(value) else value for value in (found.r2, found.f))
        share = self._quantity(symbol("R") ** 2, r2)
        yield WorkedSection(
            ["The total sum of squares splits into an explained part and the residual one:"],
            [
                self._sum("tss", tss, lambda row, y: about(row.y, y) ** 2, self._y_mean),
                self._sum("ess", ess, lambda row, y: about(row.fitted, y) ** 2, self._y_mean),
                step("tss", tss, operator.add, ess, rss),
                step("r2", share, operator.truediv, ess, tss),
            ],
        )
        statistic, p = self._quantity("F", f), self._p
        what = "the slope is" if self.line is not None else "all the slopes are"
        p_value = _p_value(found.f_p_value, f"{p.value} and {covariance.df}")
        prose = [f"The F statistic, to test that {what} 0{p_value}:"]
        if covariance.robust:
            prose.append(
                "With these standard errors it is a Wald statistic, and not a ratio of mean squares."
            )
            yield WorkedSection(prose, [WorkedStep("f", statistic)])
        else:
            slopes = self._quantity(maths.number(1), 1) if self.line is not None else p
            yield WorkedSection(
                prose,
                [
                    step(
                        "f",
                        statistic,
                        lambda e, p, r, d: maths.per(e, p) / maths.per(r, d),
                        ess,
                        slopes,
                        rss,
                        self._df,
                    )
                ],
            )


def _p_value(p: float, df: str) -> str:
    shown = numbers.p_value(p)
    return "" if math.isnan(p) else f" (p-value {shown} on {df} degrees of freedom)"


def _first_rows(model: FittedModel, column: int) -> list[list[float]]:
    """The cells of a `_RowCells` for each row whose term is shown in a sum."""
    if not model.has_rows:
        return []
    solution, rows = model.solution, list[list[float]]()
    wanted = solution.n if solution.n <= _WHOLE_SUM else _BEGUN_SUM
    for found in model.scan.map(partial(_of_chunk, solution, column), solution.exact):
        rows += found.tolist()
        if len(rows) >= wanted:
            break
    return rows[:wanted]


def _of_chunk(solution: Solution, column: int, chunk: Chunk) -> Floats:
    block = chunk.block.take(np.arange(min(_WHOLE_SUM, chunk.block.rows)))
    x, y = block.expanded()[[column, -1]]
    fitted = y - solution.project(block).residuals()
    fitted[np.abs(fitted) < _NOISE * np.abs(y).max()] = 0.0
    return np.column_stack([x, y, fitted, np.ones(len(y)) if block.weights is None else block.weights])
