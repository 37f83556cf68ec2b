"""Fitting a linear model."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from betahat.data import Source
from betahat.design import ModelTerms, Scan, specify
from betahat.design.columns import select_rows
from betahat.formula import Node, expand, parse
from betahat.formula.update import updated
from betahat.io.opening import Data, open_source
from betahat.keywords import unknown_keyword
from betahat.linalg import submodel
from betahat.model.estimate import Estimate, estimate, solve_design
from betahat.model.fit import Fit
from betahat.model.fitted_model import FittedModel, TrainingData
from betahat.model.hints import check_formula
from betahat.model.specification import Specification
from betahat.parallel import numerics

_FEW_CELLS = 50_000  # so few that `lm` takes them to extra digits, and that a pass costs next to nothing


def lm(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    subset: str | None = None,
    reference: Mapping[str, object] | None = None,
    contrasts: Mapping[str, str] | None = None,
    vcov: str = "classical",
    cluster: str | Sequence[str] | None = None,
    lags: int | None = None,
    client: Any = None,
) -> Fit:
    """Fit a linear model by least squares, as R's `lm` does.

    Parameters
    ----------
    formula : str
        The response, `~`, and the terms, as in `"y ~ x + log(z) * group"`. Factors after a `|`, as in
        `"y ~ x | firm + year"`, are absorbed: they are in the model, but have no coefficients.
    data : path, table or mapping
        A path or glob, a pandas, polars or Arrow table, a LazyFrame, a mapping of columns, or
        `"example:penguins"`.
    weights : str, optional
        A column of precision weights, or an expression such as `"1/x^2"`.
    subset : str, optional
        A condition, such as `"age > 40"`. The fit is that of the rows where it is true.
    contrasts : mapping, optional
        A factor's coding, as in `{"diet": "sum"}`: `"treatment"`, `"sum"`, `"helmert"` or `"poly"`.
    reference : mapping, optional
        Baseline levels, as in `{"sex": "male"}`.
    vcov : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}
        The covariance that governs every standard error, interval and test.
    cluster : str or list of str, optional
        A column, or two, within whose values errors may be correlated.
    lags : int, optional
        How many rows apart `"HAC"` errors may be correlated.
    client : distributed.Client, optional
        Its workers read the files or partitions.

    Returns
    -------
    Fit

    Raises
    ------
    FormulaError
        If the formula cannot be understood, or names no column.
    DataError
        If the data cannot be read, or used as the model asks.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> round(fit.coef["flipper_length_mm"], 2), round(fit.r2, 3)
    (49.69, 0.759)
    """
    specification = Specification(formula, weights, reference, vcov, cluster, lags, subset, contrasts)
    return fit_specification(specification, open_source(data, client))


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model file.

    Parameters
    ----------
    path : path
        A file that a result's `save` wrote, in this release or an earlier one.

    Returns
    -------
    Fit or PenalizedFit
        It can do everything that needs none of the original rows.

    Examples
    --------
    >>> import betahat as bh
    >>> bh.lm("body_mass_g ~ sex", "example:penguins").save("model.json")
    >>> bh.load("model.json").n
    333
    """
    from betahat.model import storage
    from betahat.model.penalized_fit import PenalizedFit

    model = storage.read(path)
    return Fit(model) if isinstance(model, FittedModel) else PenalizedFit(model)


def model_terms_of(specification: Specification, source: Source) -> ModelTerms:
    return specify(
        specification.formula,
        source,
        specification.weights,
        specification.estimator.clusters,
        specification.subset,
        specification.contrasts,
    )


@numerics()
def fit_specification(specification: Specification, source: Source) -> Fit:
    model_terms = model_terms_of(specification, source)
    specification = specification.spelt_as(source)
    names, rows = select_rows(model_terms, source)
    solved = rows.first_pass(lambda: estimate(model_terms, names, rows, specification.reference or {}))
    return _fit(specification, source, solved, (*model_terms.terms.notes, *rows.notes))


@numerics()
def refit(fit: Fit, terms: Iterable[int], selected_by: str) -> Fit:
    """The fit of only these terms, given by their places, on the same rows and with the same options."""
    full = fit._model
    design = full.design.keep(terms)
    scan = Scan(replace(full.scan.coder, design=design), full.scan.rows)
    specification = replace(
        _for_factors(full.specification, design.layout.factors),
        formula=design.terms.written_out(),
        selected_by=selected_by,
    )
    return _fit(specification, full.source, _from_solution(full, scan) or solve_design(scan), full.remarks)


def update(model: FittedModel, change: str | None, data: Data, options: Mapping[str, Any]) -> Fit:
    old, known = model.specification, ["formula", "data", *Specification.keywords()]
    for name in options.keys() - known:
        raise unknown_keyword("update", name, options[name], known)
    source = model.source.reopened() if data is None else open_source(data)
    if change is not None:
        check_formula(change)
        text = updated(model.design.terms, change)
        old = replace(_for_factors(old, expand(parse(text)).variables), formula=text)
    if change is not None or data is not None:
        old = replace(old, selected_by=None)
    # A new covariance takes the old one's place.
    if options.get("cluster") is not None or "vcov" in options:
        old = replace(old, vcov="classical", cluster=None, lags=None)
    return fit_specification(replace(old, **options), source)


def _for_factors(specification: Specification, nodes: Iterable[Node]) -> Specification:
    """Without the baselines and contrasts of any others."""
    names = {name for node in nodes for name in (node.text, *node.columns())}
    reference, contrasts = specification.reference or {}, specification.contrasts or {}
    return replace(
        specification,
        reference={name: level for name, level in reference.items() if name in names},
        contrasts={name: coding for name, coding in contrasts.items() if name in names},
    )


def _from_solution(full: FittedModel, scan: Scan) -> Estimate | None:
    """Where the terms keep their columns and the full model was easy to solve, no rows need be read."""
    solution, whole, layout = full.solution, full.design.layout, scan.design.layout
    if (
        not (solution.well_conditioned and full.design.terms.has_constant)
        or solution.n * solution.size < _FEW_CELLS
    ):
        return None
    if not whole.has_dummies_only:
        return None
    places = {frozenset(parts): place for place, parts in enumerate(whole.parts)}
    if -1 in (columns := [places.get(frozenset(parts), -1) for parts in layout.parts]):
        return None
    used, counts = {*layout.plain, *layout.transformed}, full.observed.counts
    observed = replace(
        full.observed,
        ranges={name: ends for name, ends in full.observed.ranges.items() if name in used},
        counts=tuple(counts[whole.factors.index(node)] for node in layout.factors),
    )
    return Estimate(scan, submodel(solution, columns), observed)


def _fit(specification: Specification, source: Source, solved: Estimate, remarks: tuple[str, ...]) -> Fit:
    scan, solution, observed = solved
    covariance = specification.estimator.estimate(scan, solution)
    if observed.constant_response and solution.spans_constant and not solution.perfect:
        covariance = replace(covariance, scale=math.nan)  # the residuals are rounding, and can test nothing
    data = TrainingData(source, scan)
    return Fit(
        FittedModel(specification, scan.design, solution, covariance, observed, remarks, data, source.output)
    )
