"""Correlations among a fit's response, fitted values and predictors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, read_only
from betahat.data import Frame, Output
from betahat.design.layout import distinct
from betahat.errors import BetahatError, listing, suggest
from betahat.linalg.descriptive import correlations
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Notes, Paragraph, Result, Table, numbers

_REDUNDANT = 0.9
_MOST_COLUMNS = 12  # that a reader is shown
_MOST_PAIRS = 10


@dataclass(frozen=True, eq=False)
class Correlations(Result):
    """What `cor` returns. `result["a", "b"]` is one correlation, and `np.asarray(result)` all of them.

    Attributes
    ----------
    names : tuple of str
        The response, `fitted`, then the model's columns but the intercept.
    matrix : ndarray
        The correlations, in that order. They are NaN for what is constant.
    notes : tuple of str
        What to know in reading them.

    Examples
    --------
    >>> import betahat as bh
    >>> found = bh.cor(bh.lm("body_mass_g ~ sex", "example:penguins"))
    >>> found.names, found.matrix.shape, found.notes
    (('body_mass_g', 'fitted', 'sexmale'), (3, 3), ())
    """

    names: tuple[str, ...]
    matrix: Floats
    notes: tuple[str, ...]
    _explanation: str
    _output: Output

    def __getitem__(self, pair: tuple[str, str]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise BetahatError(f"Name two columns, as in [{self.names[0]!r}, {self.names[1]!r}].")
        for name in pair:
            if name not in self.names:
                raise BetahatError(f"There is no column {name!r}. {suggest(str(name), self.names)}")
        return float(self.matrix[self.names.index(pair[0]), self.names.index(pair[1])])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.matrix, dtype, copy=copy)

    @property
    def table(self) -> Frame:
        """The matrix, with its names.

        Returns
        -------
        table
            `term`, and then a column for each of the `names`.

        Examples
        --------
        >>> import betahat as bh
        >>> list(bh.cor(bh.lm("body_mass_g ~ sex", "example:penguins")).table.columns)
        ['term', 'body_mass_g', 'fitted', 'sexmale']
        """
        return frame(self._output, self._columns())

    @property
    def redundant(self) -> list[tuple[str, str, float]]:
        """The pairs of predictors correlated beyond ±0.9, strongest first.

        Returns
        -------
        list of (str, str, float)
            Two names and their correlation.

        Examples
        --------
        >>> import betahat as bh
        >>> fit = bh.lm("body_mass_g ~ bill_depth_mm + log(bill_depth_mm)", "example:penguins")
        >>> [(one, other, round(r, 3)) for one, other, r in bh.cor(fit).redundant]
        [('bill_depth_mm', 'log(bill_depth_mm)', 0.998)]
        """
        pairs = np.argwhere(np.triu(np.abs(self.matrix[2:, 2:]) > _REDUNDANT, 1)) + 2
        found = [(self.names[a], self.names[b], float(self.matrix[a, b])) for a, b in pairs]
        return sorted(found, key=lambda pair: -abs(pair[2]))

    def blocks(self) -> Iterator[Element]:
        yield Table(self._columns(), name="correlations", caption="Correlations:", gap=2)
        lines = [self._explanation]
        if pairs := [f"{a} and {b} ({r:.3f})" for a, b, r in self.redundant]:
            lines.append(f"Largely redundant: {listing(pairs, 'also', _MOST_PAIRS)}.")
        if len(self.names) > _MOST_COLUMNS:
            lines.append("The correlations among the predictors are in .table, and in CSV and JSON.")
        yield Paragraph(*filter(None, lines))
        yield Notes(self.notes)

    def _columns(self) -> list[Column]:
        *keys, heading = distinct([*self.names, "term"])
        shown = len(keys) if len(keys) <= _MOST_COLUMNS else 2
        columns = (
            Column(k, self.matrix[at], numbers.decimals(3), shown=at < shown) for at, k in enumerate(keys)
        )
        return [Column(heading, self.names, label=""), *columns]


@numerics()
def cor(fit: Fit) -> Correlations:
    """The correlations among the response, the fitted values and the model's columns, in the rows used.

    They equal R's `cor`, or for a weighted fit `cov.wt(cor = TRUE)`.

    Parameters
    ----------
    fit : Fit
        From `lm` or `load`.

    Returns
    -------
    Correlations

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + bill_length_mm", "example:penguins")
    >>> round(bh.cor(fit)["body_mass_g", "fitted"] ** 2, 3), round(fit.r2, 3)
    (0.76, 0.76)
    """
    check_fits("cor", fit)
    model = fit._model
    solution, terms = model.solution, model.design.terms
    # Residuals through the origin do not sum to zero, and the solution does not hold their sum.
    unknown = not (solution.spans_constant or model.has_rows)
    total = np.nan if unknown else model.residual_sum
    matrix, first = correlations(solution, total), int(solution.intercept)

    name = " - ".join([terms.response.text, *(node.text for node in terms.offsets)])
    name, *predictors, label = distinct([name, *model.design.layout.names[first:], "fitted"])
    names = (name, label, *predictors)
    notes, explanation = [], ""
    if not solution.spans_constant:
        notes.append("The fit goes through the origin, so its R-squared is not a squared correlation.")
    elif not np.isnan(r := matrix[0, 1]):
        explanation = "The within " * bool(terms.absorbed)
        explanation += f"R-squared is the squared correlation of {name} with the fitted values: "
        explanation += f"{numbers.number(r)}^2 = {numbers.number(r * r)}."
    if terms.absorbed:
        absorbed = listing(terms.absorbed_labels)
        notes.append(
            f"These are partial correlations: the effects of {absorbed} are taken out of everything."
        )
    if model.design.model_terms.weights:
        notes.append(f"The correlations are weighted by {model.design.model_terms.weights.text}.")
    if unknown:
        notes.append(
            "Its model file does not hold the response's mean, which the response's correlations need."
        )
    if flat := [names[at] for at in np.flatnonzero(np.isnan(matrix.diagonal())) if at or not unknown]:
        notes.append(f"What is constant has no correlations: {listing(flat)}.")
    return Correlations(names, read_only(matrix), tuple(notes), explanation, model.output)
