"""The ordinary fit of some of a model's terms."""

from dataclasses import replace

from betahat.design import Scan
from betahat.linalg import submodel
from betahat.model import Fit, refit
from betahat.model.sandwich import covariance

_FEW_CELLS = 50_000  # so few that `lm` takes them to extra digits, and that a pass costs next to nothing


def narrowed(full: Fit, terms: list[int], remark: str, same_coding: bool) -> Fit:
    """Where the terms keep their columns and the full model was easy to solve, no rows are read."""
    solution, layout = full.solution, full.design.layout
    easy = solution.preconditioner.mix is None and solution.intercept and solution.rank == solution.p
    if (
        not (same_coding and easy and full.covariance.kind == "classical")
        or full.n * solution.size < _FEW_CELLS
    ):
        return refit(full, terms, [remark])
    design = full.design.keep(terms)
    solution = submodel(solution, [0, *(column for term in terms for column in layout.spans[term])])
    scan = Scan(replace(full.scan.coder, design=design), full.scan.rows)
    used, counts = {*design.layout.plain, *design.layout.transformed}, full.observed.counts
    observed = replace(
        full.observed,
        ranges={name: ends for name, ends in full.observed.ranges.items() if name in used},
        counts=tuple(counts[layout.factors.index(node)] for node in design.layout.factors),
    )
    return replace(
        full,
        formula=design.terms.written_out(),
        design=design,
        solution=solution,
        covariance=covariance(scan, solution, "classical", None, None),
        observed=observed,
        remarks=(*full.remarks, remark),
        origin=replace(full.data, scan=scan),
    )
