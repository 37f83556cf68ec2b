"""Variance inflation factors, generalised to terms of several columns as by Fox and Monette (1992)."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg import lapack

from betahat.arrays import Floats, Indices, Mask
from betahat.data import Frame, Output
from betahat.design import Chunk
from betahat.diagnostics.absorbed import standardised_columns
from betahat.errors import listing
from betahat.linalg import Solution
from betahat.linalg.collinearity import centred_r_factor, dependencies
from betahat.linalg.descriptive import ColumnMoments, column_moments
from betahat.model import Fit, NamedVector
from betahat.model.arguments import check_fits
from betahat.model.fitted_model import FittedModel
from betahat.model.result_frames import frame
from betahat.parallel import numerics
from betahat.tables import Column, Element, Notes, Table

STRONG = 10.0
"""The VIF, per degree of freedom, above which a term counts as strongly collinear."""


class VarianceInflation(NamedVector):
    """What `vif` returns: a read-only mapping from each term to its VIF, which `np.asarray` accepts too.

    Attributes
    ----------
    collinear : dict
        The terms whose standard errors are more than √10 times what uncorrelated predictors would give,
        and their VIFs.
    notes : tuple of str
        What to know in reading them.

    Examples
    --------
    >>> import betahat as bh
    >>> found = bh.vif(bh.lm("body_mass_g ~ flipper_length_mm + I(flipper_length_mm^2)", "example:penguins"))
    >>> list(found.collinear), found.notes
    (['flipper_length_mm', 'I(flipper_length_mm^2)'], ())
    """

    def __init__(
        self, terms: Sequence[str], values: Floats, df: Indices, notes: Sequence[str], output: Output
    ) -> None:
        super().__init__(terms, values, "vif")
        self._df, self._output = df, output
        self._se_factors = values ** (0.5 / np.maximum(df, 1))
        self.notes = tuple(notes)
        self.collinear = {
            term: self[term]
            for term, factor in zip(terms, self._se_factors, strict=True)
            if factor**2 > STRONG
        }

    @property
    def table(self) -> Frame:
        """A row for each term.

        Returns
        -------
        table
            `term, vif, df, se_factor`. The last is GVIF^(1/(2·df)): how many times wider the term's
            intervals are than uncorrelated predictors would make them.

        Examples
        --------
        >>> import betahat as bh
        >>> list(bh.vif(bh.lm("body_mass_g ~ flipper_length_mm + species", "example:penguins")).table["df"])
        [1, 2]
        """
        return frame(self._output, self._columns())

    def blocks(self) -> Iterator[Element]:
        yield Table(self._columns(), name="vif", caption="Variance inflation factors:", gap=2)
        yield Notes(self.notes)

    def _columns(self) -> list[Column]:
        return [
            Column("term", tuple(self), label=""),
            Column("vif", np.array(self), label="GVIF" if (self._df > 1).any() else "VIF"),
            Column("df", self._df, label="Df"),
            Column("se_factor", self._se_factors, label="SE factor"),
        ]


@numerics()
def vif(fit: Fit) -> VarianceInflation:
    """How many times each term's variance is multiplied by its correlation with the others.

    For one column this is 1/(1 - R²) of its regression on the rest, and for several it is the generalised
    VIF, as from R's `car::vif`. It describes the predictors alone, so the fit's `vcov` does not change it.

    Parameters
    ----------
    fit : Fit
        From `lm` or `load`.

    Returns
    -------
    VarianceInflation
        A mapping from terms to VIFs. A term in an exact dependency with another has an infinite one.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm + bill_length_mm", "example:penguins")
    >>> round(bh.vif(fit)["flipper_length_mm"], 2)
    1.76
    """
    check_fits("vif", fit)
    model = fit._model
    solution, labels, spans = model.solution, model.design.terms.labels, model.design.layout.spans
    columns, triangle = centred_r_factor(solution)
    inverse = lapack.dtrtri(triangle)[0] if len(columns) else triangle
    values, df = np.full(len(labels), np.inf), np.zeros(len(labels), np.intp)
    tied = _tied(solution, spans)
    for at, span in enumerate(spans):
        own = slice(*columns.searchsorted([span.start, span.stop]))
        df[at] = own.stop - own.start
        if df[at] and at not in tied:  # det of the term's block of X'X, times that of its inverse
            values[at] = np.exp(max(_log_det(triangle[:, own]) + _log_det(inverse[own].T), 0.0))
    notes = []
    if model.design.absorbed:
        values = _with_effects(model, np.isfinite(values))
        notes.append(f"The VIFs count the effects of {listing(model.design.terms.absorbed_labels)} as terms.")
        if np.isnan(values).any():
            notes.append("A term of several columns then needs the rows, and a model file holds none.")
    if exact := [label for label, value in zip(labels, values, strict=True) if value == np.inf]:
        notes.append(f"The VIF is infinite where a term is part of an exact dependency: {listing(exact)}.")
    if not solution.spans_constant:
        notes.append("The fit goes through the origin, so these VIFs are uncentred.")
    if any(len(term) > 1 for term in model.design.terms.terms):
        notes.append(
            "An interaction inflates its own variables' VIFs, by an amount that centring them changes."
        )
    return VarianceInflation(labels, values, df, notes, model.output)


def _with_effects(model: FittedModel, finite: Mask) -> Floats:
    """The same determinants, where X'X is of the columns before absorbed effects are taken out of them."""
    solution, moments = model.solution, column_moments(model.solution)
    root = solution.estimates()[1] * moments.deviations[:-1, None] * moments.root_weight
    values, mixes = np.where(finite, np.nan, np.inf), {}
    for at in np.flatnonzero(finite).tolist():
        own = [column for column in model.design.layout.spans[at] if not solution.aliased[column]]
        if len(own) == 1:
            values[at] = np.square(root[own]).sum()
        elif model.has_rows:  # combinations of its columns for which the inverse's block is the identity
            mixes[at] = own, np.linalg.qr(root[own].T).R
    if mixes:
        parts = zip(*model.scan.map(partial(_products, moments, list(mixes.values()))), strict=True)
        values[list(mixes)] = [np.linalg.det(sum(products)) for products in parts]
    return np.maximum(values, 1.0)


def _products(moments: ColumnMoments, mixes: list[tuple[list[int], Floats]], chunk: Chunk) -> list[Floats]:
    columns = standardised_columns(chunk, moments)
    columns *= (1.0 if chunk.block.weights is None else np.sqrt(chunk.block.weights)) / moments.root_weight
    mixed = (mix @ columns[own] for own, mix in mixes)
    return [part @ part.T for part in mixed]


def _tied(solution: Solution, spans: Sequence[range]) -> set[int]:
    """The terms that share an exact dependency with another term."""
    if solution.rank == solution.p or not spans:
        return set()
    shares = dependencies(solution)[0]
    involved = np.array([shares[span].any(axis=0) for span in spans])
    return set(np.flatnonzero(involved[:, involved.sum(axis=0) > 1].any(axis=1)).tolist())


def _log_det(columns: Floats) -> float:
    """Of their cross-products."""
    lengths = lapack.dgeqrf(columns, lwork=64 * columns.shape[1])[0].diagonal()
    return 2 * float(np.log(np.abs(lengths)).sum())
