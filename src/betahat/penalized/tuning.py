"""What the four methods share: read the rows once, fit a path of models, and cross-validate it."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data import Source
from betahat.design import Chunk, RowSummary, Scan
from betahat.design.columns import select_rows
from betahat.design.learn import sample_rows
from betahat.errors import BetahatError, DataError, listing, option
from betahat.folds import Folds, pooled
from betahat.folds.assignment import RowsUsed, assign_folds, names_column
from betahat.folds.training_sets import TrainingSets, refined, training_sets
from betahat.linalg import Preconditioner
from betahat.linalg.coefficients import rough_centring
from betahat.linalg.standardized import ColumnRoles, Problems
from betahat.model.estimate import Observed, check_levels, with_design
from betahat.model.fitting import model_terms_of
from betahat.model.kept_terms import kept_terms
from betahat.model.penalized_fit import PenalizedFit
from betahat.model.penalized_model import Method, ModelPath, PenalizedModel, Validation
from betahat.model.specification import Specification
from betahat.parallel import numerics
from betahat.penalized.methods import WholeProblem, fit_stack
from betahat.progress import progress

FOLDS = 10
_CELLS = 500_000  # coefficients to validate at a time


class _Read(NamedTuple):
    scan: Scan
    working: Preconditioner
    folds: Folds | None
    sets: TrainingSets
    seen: RowSummary


@numerics()
def tune(
    method: Method,
    specification: Specification,
    source: Source,
    given: Any,
    folds: int | str,
    seed: int | None,
) -> PenalizedFit:
    """`given` is the user's value of the method's parameter: one, several, or None."""
    values = None if given is None else method.checked(given)
    model_terms, validating = model_terms_of(specification, source), given is None or np.ndim(given) > 0
    terms = model_terms.terms
    if labels := terms.absorbed_labels:
        raise BetahatError(
            f"{method.name} cannot absorb effects: they would have to be estimated afresh without each fold. "
            f"Move {listing(labels)} among the other terms, with factor(), and exempt such terms from the "
            f"penalty with {option('keep')}."
        )
    kept = kept_terms(method.keep, terms)
    method = method._replace(
        keep=tuple(label for label, keep in zip(terms.labels, kept, strict=True) if keep)
    )
    if kept.all():
        raise BetahatError(f"{specification.line} leaves no term to shrink. Offer some, or fit it with lm.")
    name = source.find(folds) if validating and names_column(folds) else None
    names, rows = select_rows(model_terms, source, [name] if name else [])
    work = partial(_read, specification, validating, folds, seed, name)
    read = rows.first_pass(lambda: with_design(model_terms, names, rows, specification.reference or {}, work))

    design, working, sets = read.scan.design, read.working, read.sets
    observed, problems = Observed.of(read.seen, design), _whole(read, kept)
    if not problems.factors[0, -1] or (observed.constant_response and terms.intercept):
        raise DataError(
            f"{terms.response.text} is constant in the rows used, so there is nothing to predict."
        )
    if (sets := refined(sets, problems, read.scan, read.folds, working)) is not read.sets:
        problems = sets.whole(problems.roles)
    scale = np.ones(design.layout.size) if working.scale is None else working.scale
    whole = WholeProblem.of(method, problems, sets, scale.item(-1))
    values = whole.usual_values() if values is None else values
    path, validation = _validated(whole, read.folds, sets, values) if read.folds else (whole(values), None)
    remarks = [*terms.notes, *rows.notes, *_on_columns(design.layout.names, problems)]
    if read.folds:
        remarks += read.folds.notes
    elif unused := [option("folds")] * (not np.array_equal(folds, FOLDS)) + [option("seed")] * (
        seed is not None
    ):
        remarks.append(
            f"One value of {option(method.parameter)} is not cross-validated, so nothing came of "
            f"{listing(unused)}. Give a list, or leave it out."
        )
    model = PenalizedModel(
        specification,
        design,
        observed,
        tuple(remarks),
        method,
        int(sets.n.sum()),
        working,
        (problems.scales.deviations[0] / scale)[: design.layout.p],
        path,
        validation,
        path.only(validation.best if validation else 0),
        whole,
        source.output,
        tuple(source.files),
    )
    return PenalizedFit(model)


def _read(
    specification: Specification,
    validating: bool,
    folds: int | str,
    seed: int | None,
    name: str | None,
    scan: Scan,
    guessed: bool,
) -> _Read:
    def read(used: RowsUsed | None) -> _Read:
        made = assign_folds(scan, used, specification.estimator, folds, seed, name) if validating else None
        sets, seen = training_sets(scan, made, working)
        if guessed:
            check_levels(scan.design, seen)
        return _Read(scan, working, made, sets, seen)

    working, rows = _working_columns(scan), scan.rows
    if name or not validating:
        return read(None)
    # A shuffle needs the number of rows used. A table in memory usually uses them all.
    hopeful = rows.count and not (
        rows.streamed or rows.whole or scan.coder.drops_rows or specification.subset
    )
    if hopeful and (found := read(RowsUsed(rows.count or 0))).sets.n.sum() == rows.count:
        return found
    used = RowsUsed.of(scan)
    if not used.n:
        training_sets(scan, None, working)  # says why
    return read(used)


def _working_columns(scan: Scan) -> Preconditioner:
    try:
        chunk = scan.first_look(sample_rows(scan.design.model_terms, scan.rows))
    except DataError:  # the pass will meet this row too, and knows where it is
        chunk = None
    if chunk:
        return rough_centring(chunk.block)
    found = list(scan.map(_centring))  # the sample has no usable row
    return found[0] if found else Preconditioner(np.zeros(scan.design.layout.size))


def _centring(chunk: Chunk) -> Preconditioner:
    return rough_centring(chunk.block)


def _whole(read: _Read, kept: Mask) -> Problems:
    design, working = read.scan.design, read.working
    layout, free = design.layout, np.zeros(design.layout.p, bool)
    for span, keep in zip(layout.spans, kept, strict=True):
        free[span] = keep
    assert working.shift is not None
    shifts, columns = working.shift * (1.0 if working.scale is None else working.scale), np.arange(layout.p)

    def standardized() -> Problems:
        penalized = columns[~free][int(design.terms.intercept) :]
        if not len(penalized):
            raise DataError("Every column that is to be shrunk is constant in the rows used.")
        return read.sets.whole(
            ColumnRoles(penalized, columns[free], layout.dense.item(0), design.terms.intercept, shifts)
        )

    problems = standardized()
    if (
        not design.terms.intercept
        and (constant := ~free & (problems.scales.deviations[0, : layout.p] == 0)).any()
    ):
        free |= constant  # with no spread it bears no penalty, and so it serves as an intercept
        problems = standardized()
    return problems


def _validated(
    whole: WholeProblem, folds: Folds, sets: TrainingSets, values: Floats
) -> tuple[ModelPath, Validation]:
    roles, errors = whole.problems.roles, np.full((len(sets.n), len(values) + 1), np.nan)
    step = max(_CELLS // (len(values) * len(roles.shifts)), 1)
    comparable = sets.n.sum() - sets.n.max() >= len(roles.penalized) + len(roles.kept) + roles.intercept
    with progress("Cross-validating", len(sets.n), "folds") as advance:
        for some, problems in sets.training(roles, len(values)):
            if some.start:
                fitted = fit_stack(whole.method, problems, whole.in_working_units(values))
            else:
                path, fitted = whole.beside(problems, values)
            for start in range(0, len(problems), step):
                own = slice(start, min(start + step, len(problems)))
                held = slice(some.start + own.start, some.start + own.stop)
                errors[held, :-1] = sets.errors(
                    held, problems.residuals(fitted.coef[own], fitted.columns, own)
                )
            if comparable:
                coef = np.array([[problems[at].least_squares()] for at in range(len(problems))])
                errors[some, -1:] = sets.errors(some, problems.residuals(coef))
            advance(len(problems))
    mse, se = pooled(errors, sets.weights)
    best = int((mse[:-1] <= mse[:-1].min() * (1 + 1e-12)).argmax())  # of equally good models, the simplest
    within_se, scheme = int((mse <= mse[best] + se[best]).argmax()), f"{folds.scheme} ({len(sets.n):,} folds)"
    return path, Validation(
        scheme, folds.seed, mse / whole.unit / whole.unit, se / whole.unit / whole.unit, best, within_se
    )


def _on_columns(names: tuple[str, ...], problems: Problems) -> Iterator[str]:
    penalized = problems.roles.penalized
    unused, constant = problems.factors[0, :-1] == 0, problems.scales.deviations[0, penalized] == 0
    for columns, cause in (
        (constant, "Constant in the rows used"),
        (unused & ~constant, "A combination of the terms that are not shrunk"),
    ):
        if columns.any():
            yield f"{cause}, and so left at 0: {listing([names[at] for at in penalized[columns]])}."
