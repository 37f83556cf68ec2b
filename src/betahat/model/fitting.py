"""Fitting a linear model."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from betahat.design import RowSummary, Scan, specify
from betahat.design.columns import select_rows
from betahat.io.opening import Data, open_source
from betahat.linalg import Solution
from betahat.model.estimate import Observed, estimate, estimate_again
from betahat.model.fit import Fit, Origin
from betahat.model.sandwich import check_options, covariance


def lm(
    formula: str,
    data: Data,
    *,
    weights: str | None = None,
    reference: Mapping[str, object] | None = None,
    vcov: str = "classical",
    cluster: str | None = None,
    lags: int | None = None,
    client: Any = None,
) -> Fit:
    """Fit a linear model by least squares, as R's `lm` does.

    Args:
        formula: The response, `~`, and the terms, as in `"y ~ x + log(z) * group"`.
        data: A path or glob, a pandas, polars or Arrow table, a LazyFrame, a mapping of columns,
            or `"example:penguins"`.
        weights: A column of precision weights, or an expression such as `"1/x^2"`.
        reference: Baseline levels, as in `{"sex": "male"}`.
        vcov: `"classical"`, `"HC0"` to `"HC3"`, or `"HAC"`. It governs every standard error and test.
        cluster: A column within whose values errors may be correlated.
        lags: How many rows apart `"HAC"` errors may be correlated.
        client: A `dask.distributed` client, over whose workers the files or partitions are spread.
    """
    check_options(vcov, cluster, lags)
    source = open_source(data, client)
    model_terms = specify(formula, source, weights, () if cluster is None else (cluster,))
    names, rows = select_rows(model_terms, source)
    scan, solution, seen = rows.first_pass(lambda: estimate(model_terms, names, rows, reference or {}))
    cluster = None if cluster is None else model_terms.required[0].value
    origin = Origin(source, scan, reference or {}, cluster, lags)
    return _fit(formula, origin, solution, seen, vcov, (*model_terms.terms.notes, *rows.notes))


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote. It can do everything that needs none of the original rows."""
    from betahat.model import storage

    return Fit(*storage.read(path))


def refit(fit: Fit, terms: Iterable[int], remarks: Iterable[str] = ()) -> Fit:
    """The fit of only these terms, given by their places, on the same rows and with the same options."""
    design, old = fit.design.keep(terms), fit.data
    scan, solution, seen = estimate_again(Scan(replace(old.scan.coder, design=design), old.scan.rows))
    vcov = "classical" if old.cluster else fit.covariance.kind
    remarks = (*fit.remarks, *remarks)
    return _fit(design.terms.written_out(), replace(old, scan=scan), solution, seen, vcov, remarks)


def _fit(
    formula: str, origin: Origin, solution: Solution, seen: RowSummary, vcov: str, remarks: tuple[str, ...]
) -> Fit:
    scan = origin.scan
    observed = Observed.of(seen, scan.design)
    errors = covariance(scan, solution, vcov, origin.cluster, origin.lags)
    if observed.constant_response and solution.spans_constant and not solution.perfect:
        errors = replace(errors, scale=math.nan)  # the residuals are rounding, and can test nothing
    return Fit(formula, scan.design, solution, errors, observed, remarks, origin, origin.source.output)
