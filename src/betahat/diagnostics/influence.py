"""What leaving out each row would change: its own fitted value, the whole fit, and each coefficient."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Array, Floats, Indices
from betahat.data import Frame
from betahat.design.layout import distinct
from betahat.diagnostics.influential_rows import LARGE_COOKS_D, is_exact, rows_that, unit_loadings
from betahat.diagnostics.row_labels import row_label
from betahat.errors import BetahatError, LimitError, counted, listing
from betahat.model import Fit, Residuals
from betahat.model.arguments import check_fits
from betahat.model.augment import gather
from betahat.model.distributions import t_critical, t_p_value
from betahat.model.fitted_model import FittedModel
from betahat.model.influence import influence as row_influence
from betahat.parallel import numerics
from betahat.tables import Column, Element, Heading, Notes, Paragraph, Result, Table, numbers

MOST_DFBETAS = 500_000_000
OUTLYING = 0.05
"""The Bonferroni p-value below which a row is called an outlier."""

_SHOWN = 10


class Measures(NamedTuple):
    row: Indices
    """From 1."""
    leverage: Floats
    student_residual: Floats
    cooks_d: Floats
    dffits: Floats
    p_value: Floats


@dataclass(frozen=True, eq=False)
class RowInfluence(Result):
    """What `influence` returns. It prints the most influential rows, and its tables hold every row used.

    Attributes
    ----------
    with_dfbetas : bool
        Whether the printout, CSV and JSON include the DFBETAS.

    Examples
    --------
    >>> import betahat as bh
    >>> found = bh.influence(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"))
    >>> len(found.table), found.notes, found.with_dfbetas
    (342, ('Dropped 2 rows: body_mass_g is missing in 2 and flipper_length_mm is missing in 2.',), False)
    """

    _measures: Measures
    _fit: Fit
    with_dfbetas: bool = False

    @property
    def _model(self) -> FittedModel:
        return self._fit._model

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What to know in reading it."""
        return (*self._fit.notes, *_notes(self._model, self._measures))

    @property
    def table(self) -> Frame:
        """A row for each row used.

        Returns
        -------
        table
            `row` (from 1), `leverage, student_residual, cooks_d, dffits`, as R's `hatvalues`, `rstudent`,
            `cooks.distance` and `dffits`; and `p_value`, the Bonferroni test of `car::outlierTest`. At a
            leverage of 1 the last four are NaN.

        Examples
        --------
        >>> import betahat as bh
        >>> table = bh.influence(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")).table
        >>> round(table["dffits"].max(), 3), round(table["p_value"].min(), 2)
        (0.283, 0.33)
        """
        columns = {name: values.copy() for name, values in self._measures._asdict().items()}
        return self._model.output.table(columns, self._measures.row - 1)

    @cached_property
    def dfbetas(self) -> Frame:
        """How far each row moves each coefficient, in standard errors, as R's `dfbetas`. It takes a pass.

        Returns
        -------
        table
            A column for each coefficient, and the rows of `table`. It is NaN for an aliased coefficient,
            and for a row of leverage 1.

        Raises
        ------
        LimitError
            If it would hold over 500 million numbers.

        Examples
        --------
        >>> import betahat as bh
        >>> found = bh.influence(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins"))
        >>> round(found.dfbetas["flipper_length_mm"].min(), 3)
        -0.218
        """
        return self._model.output.table(_dfbetas(self._model), self._measures.row - 1)

    def blocks(self) -> Iterator[Element]:
        measures, top = self._measures, self._largest()
        labels = ["Row", "Leverage", "Studentised residual", "Cook's D", "DFFITS", "Bonferroni p"]
        columns: dict[str, Array] = measures._asdict()
        if self.with_dfbetas:
            names = self._model.design.layout.names
            keys = distinct([*columns, *(f"dfbetas_{name}" for name in names)])[len(columns) :]
            columns |= {key: np.asarray(self.dfbetas[name]) for key, name in zip(keys, names, strict=True)}
            labels += [f"DFBETAS {name}" for name in names]
        shown = [
            Column(name, values[top], numbers.p_values() if name == "p_value" else None, label=label)
            for (name, values), label in zip(columns.items(), labels, strict=True)
        ]
        shown[0] = replace(shown[0], values=self._labels(top))
        yield Heading(f"Influence on {self._model.specification.line}")
        yield Table([Column(*column, shown=False) for column in columns.items()], name="rows")
        caption = f"The {len(top)} most influential of {len(measures.row):,} rows:"
        yield Table(shown, caption=caption if len(top) < len(measures.row) else "", nan="", gap=2)
        yield Paragraph(*self._verdicts())
        yield Notes(self.notes)

    def facts(self) -> Mapping[str, Any]:
        return {"formula": self._model.specification.line}

    def _labels(self, places: Indices) -> list[str]:
        return [
            row_label(self._model.output, row - 1) for row in self._measures.row[places[:_SHOWN]].tolist()
        ]

    def _largest(self) -> Indices:
        """By Cook's distance, after a few rows of leverage 1."""
        sizes = np.fmax(self._measures.cooks_d, -1.0)
        sizes[np.flatnonzero(self._measures.leverage == 1)[: _SHOWN // 2]] = np.inf
        top = np.sort(np.argpartition(-sizes, min(_SHOWN, len(sizes)) - 1)[:_SHOWN])
        return top[np.argsort(-sizes[top], kind="stable")]

    def _verdicts(self) -> Iterator[str]:
        measures = self._measures
        if len(large := np.flatnonzero(measures.cooks_d > LARGE_COOKS_D)):
            labels = self._labels(large[np.argsort(-measures.cooks_d[large])])
            subject = rows_that(labels, "moves", "each move", len(large))
            yield f"{subject} the fit a good deal (Cook's distance above {LARGE_COOKS_D})."
        else:
            yield f"No Cook's distance is above {LARGE_COOKS_D}."
        test = f"(Bonferroni p below {OUTLYING})"
        if len(far := np.flatnonzero(measures.p_value < OUTLYING)):
            labels = self._labels(far[np.argsort(-np.abs(measures.student_residual[far]))])
            subject = rows_that(labels, "lies", "lie", len(far))
            yield f"{subject} further from the fit than normal errors would explain {test}."
        elif not np.isnan(measures.p_value).all():
            yield f"No row lies further from the fit than normal errors would explain {test}."


@numerics()
def influence(fit: Fit) -> RowInfluence:
    """Each row's leverage, studentised residual, Cook's distance, DFFITS and outlier test, and its DFBETAS.

    They equal R's `hatvalues`, `rstudent`, `cooks.distance`, `dffits`, `car::outlierTest` and `dfbetas`. No
    model is refitted, and the DFBETAS are computed only if they are asked for.

    Parameters
    ----------
    fit : Fit
        From `lm`. A loaded model has no rows.

    Returns
    -------
    RowInfluence

    Raises
    ------
    BetahatError
        If the fit passes through every row.

    Examples
    --------
    >>> import betahat as bh
    >>> table = bh.influence(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")).table
    >>> table.sort("cooks_d")["row"][-1]
    40
    """
    check_fits("influence", fit)
    model = fit._model
    check_errors(model)
    rows, leverage, student, cooks_d, dffits = gather(model.scan, model.solution, _of_chunk)
    measures = Measures(rows, leverage, student, cooks_d, dffits, _bonferroni(student, fit.df_resid - 1))
    return RowInfluence(measures, fit)


def check_errors(model: FittedModel) -> None:
    if is_exact(model):
        raise BetahatError("The fit passes through every row, so it has no errors to judge influence by.")


def _of_chunk(rows: Residuals) -> list[Array]:
    found = row_influence(rows)
    dffits = found.student_residual * np.sqrt(found.leverage / (1 - found.leverage))
    return [rows.chunk.rows + 1, found.leverage, found.student_residual, found.cooks_d, dffits]


def outlier_limit(tests: int, df: int, p_value: float = OUTLYING) -> float:
    """The studentised residual that has this Bonferroni p-value."""
    return float(t_critical(df, 1 - p_value / tests))


def _bonferroni(student: Floats, df: int) -> Floats:
    undefined = np.isnan(student)
    p_values = np.where(undefined, np.nan, 1.0)
    if tests := len(student) - int(np.count_nonzero(undefined)):
        far = np.flatnonzero(np.abs(student) > (0.999 * outlier_limit(tests, df, 1) if tests > 1 else 0))
        p_values[far] = np.minimum(tests * t_p_value(student[far], df), 1.0)
    return p_values


@numerics()
def _dfbetas(model: FittedModel) -> dict[str, Floats]:
    solution = model.solution
    if not solution.p:
        return {}
    if solution.n * solution.p > MOST_DFBETAS:
        raise LimitError(
            f"The DFBETAS of {solution.n:,} rows and {solution.p:,} coefficients would be over "
            f"{MOST_DFBETAS:,} numbers. No row's DFBETAS are larger than its DFFITS, so look at those."
        )
    directions = solution.whitener() @ unit_loadings(model).T
    columns = gather(model.scan, solution, partial(_dfbetas_of_chunk, directions))
    return dict(zip(model.design.layout.names, columns, strict=True))


def _dfbetas_of_chunk(directions: Floats, rows: Residuals) -> Floats:
    # Leaving a row out moves the effects by its row of Q, times e/(1 - h).
    found = row_influence(rows)
    moves = rows.projection.block.weighted().times(directions)
    moves *= found.student_residual / np.sqrt(1 - found.leverage)
    return moves


def _notes(model: FittedModel, measures: Measures) -> Iterator[str]:
    if len(alone := measures.row[measures.leverage == 1]):
        some = listing([row_label(model.output, row - 1) for row in alone.tolist()], most=5)
        yield (
            f"The fit passes exactly through {counted(len(alone), 'row')} of leverage 1 ({some}). Some "
            "coefficient cannot be estimated without such a row, so its other measures are undefined."
        )
    if model.solution.df_resid < 2:
        yield "Without any one row the fit would be exact, so there are no studentised residuals."
    if model.covariance.description:
        yield f"These measures use the classical covariance, not {model.covariance.description}."
