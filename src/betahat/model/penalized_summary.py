"""The printout of a penalised fit, and its notes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from betahat.errors import counted, listing, option
from betahat.model.notes import on_dropped_rows
from betahat.model.penalized_model import NO_INFERENCE, ModelPath, PenalizedModel
from betahat.tables import Column, Element, Notes, Paragraph, Table, numbers

_MOST_COEFFICIENTS, _MOST_COMPONENTS = 60, 30  # that are printed
_STYLES: dict[str, tuple[str, numbers.Format | None]] = {
    "penalty": ("Penalty", lambda values: [numbers.number(value) for value in values]),
    "components": ("Components", None),
    "nonzero": ("Columns", None),
    "x_variance": ("Variance of X", numbers.decimals(4)),
    "r2": ("R-squared", numbers.decimals(4)),
    "cv_mse": ("Cross-validated MSE", None),
    "cv_se": ("Std. error", None),
}


def path_columns(model: PenalizedModel, path: ModelPath) -> dict[str, Any]:
    """Those of the result's `table`, for these models."""
    errors = np.array([model.errors(model.place(value)) for value in path.values.tolist()])
    components = model.method.parameter == "components"
    return {
        model.method.parameter: path.values.astype(np.intp if components else np.float64),
        "nonzero": model.nonzero(path),
        "r2": path.r2.copy(),
        "cv_mse": errors[:, 0].copy(),
        "cv_se": errors[:, 1].copy(),
        **({"x_variance": path.variance.copy()} if components else {}),
    }


def blocks(model: PenalizedModel) -> Iterator[Element]:
    method, validation, names = model.method, model.validation, model.design.layout.names
    lines = [f"{method.title}, on {counted(model.n, 'row')}: {model.specification.line}"]
    if weights := model.design.model_terms.weights:
        lines.append(f"Weights: {weights.text}")
    if subset := model.specification.subset:
        lines.append(f"Subset: {subset}")
    if method.keep:
        lines.append(f"Not shrunk: {', '.join(method.keep)}")
    if validation:
        lines.append(f"{validation.scheme}.")
    yield Paragraph(*lines)
    coef, whole = model.coefficients(model.chosen)[0], path_columns(model, model.path)
    yield Table(
        [Column("term", names, shown=False), Column("estimate", coef, shown=False)], name="coefficients"
    )
    yield _choices(model)
    shown = method.parameter == "components" and 1 < len(model.path.values) <= _MOST_COMPONENTS
    yield Table(_styled(whole, shown), name="path", caption="By the number of components:" * shown, gap=2)
    yield from _coefficients(model)
    yield Notes(tuple(notes(model)))


def _styled(columns: dict[str, Any], shown: bool) -> list[Column]:
    unwanted = "nonzero" if "components" in columns else ""
    return [
        Column(name, columns[name], write, label=label, shown=shown and name != unwanted)
        for name, (label, write) in _STYLES.items()
        if name in columns
    ]


def _choices(model: PenalizedModel) -> Table:
    validation, path = model.validation, model.path
    rows: dict[str, ModelPath] = {}
    if validation:
        rows = {
            "Least error": path.only(validation.best),
            "One standard error": path.only(validation.within_se),
        }
    if not any(each.values == model.chosen.values for each in rows.values()):
        rows["As given"] = model.chosen
    found = path_columns(model, ModelPath(*map(np.concatenate, zip(*rows.values(), strict=True))))
    columns, labels = {name: values.tolist() for name, values in found.items()}, list(rows)
    if validation is None:
        del columns["cv_mse"], columns["cv_se"]
    elif not math.isnan(validation.mse[-1]):
        labels.append("Least squares")
        own = dict(zip(("cv_mse", "cv_se"), model.errors(-1), strict=True))
        columns = {name: [*values, own.get(name, math.nan)] for name, values in columns.items()}
    return Table([Column("choice", labels, label=""), *_styled(columns, True)], nan="", gap=2)


def _coefficients(model: PenalizedModel) -> Iterator[Element]:
    names, value = model.design.layout.names, model.chosen.values.item()
    coef = model.coefficients(model.chosen)[0]
    used, zero = np.flatnonzero(coef), [names[at] for at in np.flatnonzero(coef == 0)]
    components = model.method.parameter == "components"
    caption = (
        f"with {counted(int(value), 'component')}" if components else f"at penalty {numbers.number(value)}"
    )
    lines = [f"Set to 0: {listing(zero)}."] if zero else []
    if len(used) > _MOST_COEFFICIENTS:
        sizes = np.abs(coef) * model.deviations
        sizes[: int(model.design.terms.intercept)] = np.inf
        lines.insert(
            0, f"These are the {_MOST_COEFFICIENTS} largest of {len(used):,}, per standard deviation."
        )
        used = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_COEFFICIENTS])
    columns = [
        Column("term", [names[at] for at in used], label=""),
        Column("estimate", coef[used], numbers.significant(4), label="Estimate"),
    ]
    yield Table(columns, caption=f"Coefficients {caption}:", gap=2)
    if lines:
        yield Paragraph(*lines)


def notes(model: PenalizedModel) -> Iterator[str]:
    validation, values = model.validation, model.path.values
    yield from model.remarks
    yield from on_dropped_rows(model.observed.dropped_rows)
    if validation and model.method.parameter == "penalty" and len(values) > 1:
        if validation.best == len(values) - 1 and values[-1]:
            yield (
                f"The error is least at the smallest penalty tried, so a smaller one may do better. Give "
                f"{option('penalty')} a list that goes below {numbers.number(values[-1])}."
            )
        elif validation.best == 0 and model.nonzero(model.path)[0] > len(model.method.keep):
            yield "The error is least at the largest penalty tried, so a larger one may do better."
    if validation and math.isnan(validation.mse[-1]):
        yield "The training sets have too few rows for least squares, so it is not compared."
    yield from _on_factors(model)
    yield NO_INFERENCE


def _on_factors(model: PenalizedModel) -> Iterator[str]:
    layout, labels = model.design.layout, model.design.terms.labels
    starts = (
        span.start for span, label in zip(layout.spans, labels, strict=True) if label not in model.method.keep
    )
    # A term's first column lacks a factor's first level only where that factor has contrasts.
    coded = {node.text: layout.coding[node] for at in starts for node, level in layout.parts[at] if level}
    if baselines := [f"{name} ({c.levels[0]})" for name, c in coded.items() if c.contrast == "treatment"]:
        yield (
            f"A factor's dummies are shrunk towards its baseline, so another {option('reference')} level can "
            f"give another fit: {listing(baselines)}."
        )
    if others := [f"{name} ({c.contrast})" for name, c in coded.items() if c.contrast != "treatment"]:
        yield (
            f"A factor's contrasts are shrunk one by one, so the fit depends on its coding: "
            f"{listing(others)}."
        )
