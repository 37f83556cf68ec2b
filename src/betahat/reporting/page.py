"""`report`: gathers each section's facts, and fills in the page."""

import html
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import metadata
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

from betahat import plot
from betahat.atomic import atomic_write
from betahat.diagnostics.breusch_pagan import has_few_clusters
from betahat.diagnostics.row_order import RowOrder
from betahat.errors import BetahatError, DataError, check_level, counted, listing, option
from betahat.model import Fit
from betahat.model.arguments import check_fits
from betahat.model.covariance import Covariance
from betahat.model.fitted_model import FittedModel
from betahat.parallel import numerics
from betahat.plot.number_format import figures
from betahat.plot.predictors import name_of
from betahat.reporting.assumptions import Findings, findings
from betahat.reporting.estimate_rows import EstimateRow, estimate_rows
from betahat.reporting.goodness_of_fit import measures
from betahat.reporting.interpretation import interpretations
from betahat.reporting.means_and_slopes import MeansAndSlopes
from betahat.reporting.pictures import Picture, picture
from betahat.reporting.reproduction import reproduction
from betahat.reporting.variables import CLOSE, OPEN, ResponseWording, named, was_selected
from betahat.tables import visible
from betahat.tables.numbers import percent

_MOST_IN_EQUATION = 100


@dataclass(frozen=True)
class Report:
    """What `report` returns. A notebook shows the page.

    Attributes
    ----------
    html : str
        The whole page.
    path : str or None
        Where it was written, if it was.

    Examples
    --------
    >>> import betahat as bh
    >>> made = bh.report(bh.lm("body_mass_g ~ sex", "example:penguins"))
    >>> made.html.splitlines()[0], made.path
    ('<!DOCTYPE html>', None)
    """

    html: str = field(repr=False)
    path: str | None

    def _repr_html_(self) -> str:
        frame = 'sandbox title="Regression report" style="width:100%;height:48rem;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    fit: Fit,
    path: str | os.PathLike[str] | None = None,
    *,
    title: str | None = None,
    level: float = 0.95,
    order: str | None = None,
) -> Report:
    """Explain a fit in one HTML file, which needs no network and runs no scripts.

    Parameters
    ----------
    fit : Fit
        From `lm` or `load`. The report of a loaded model has neither pictures nor checks.
    path : path, optional
        Where to write it, whole or not at all. Without one, the page is only returned, as `.html`.
    title : str, optional
        Its heading.
    level : float, default 0.95
        The confidence level of its intervals and bands.
    order : str, optional
        The column of numbers or dates that orders the rows, as in `check`.

    Returns
    -------
    Report

    Raises
    ------
    BetahatError
        If `path` is the fit's own data, is named as another kind of file, or cannot be written.

    Examples
    --------
    >>> import betahat as bh
    >>> fit = bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")
    >>> bh.report(fit, "penguins.html", title="Body mass").path
    'penguins.html'
    """
    check_fits("report", fit)
    if path is None:
        return Report(page(fit, "report.html", title, level, order), None)
    if not isinstance(path, str | os.PathLike):
        raise BetahatError(f'path must name a file, as in "report.html", not be {type(path).__name__}.')
    check_suffix(name := os.fspath(path))
    with atomic_write(name, fit._model.source.files if fit._model.has_rows else ()) as file:
        text = page(fit, name, title, level, order)
        file.write(text.encode())
    return Report(text, name)


def check_suffix(path: str) -> None:
    if (suffix := os.path.splitext(path)[1]).lower() not in ("", ".html", ".htm"):
        raise BetahatError(
            f"A report is an HTML file, so name it .html, not {suffix}. For a PDF, print it from a browser."
        )


def page(fit: Fit, path: str, title: str | None, level: float, order: str | None = None) -> str:
    check_fits("report", fit)
    check_level(level)
    if not isinstance(title, str | None):
        raise BetahatError(f"{option('title')} must be text, not {title!r}.")
    model = fit._model
    has_rows, response = model.has_rows, ResponseWording.of(model)
    with numerics():
        row_order = None if order is None else RowOrder.of(model, order)
    checkable = has_rows and model.solution.df_resid and not model.solution.perfect
    checked = findings(fit, row_order) if checkable else Findings()
    fitted, unpictured = _fitted(fit, level) if has_rows else (None, "")
    summaries = MeansAndSlopes(fit, response, level)
    facts: dict[str, Any] = {
        "title": visible(title or f"Regression of {name_of(response.node)}"),
        "formula": visible(model.specification.line),
        "overview": _overview(model, response, checked),
        "hints": checked.hints,
        "rows": _rows(model),
        "notes": [visible(note) for note in fit.notes],
        "variables": list(_variables(model)),
        "equation": _equation(fit),
        "fitted": fitted,
        "unpictured": unpictured,
        "level": percent(level),
        "intervals": " ".join(_on_intervals(model, response, level)),
        "coefficients": list(_coefficients(fit, response, level)),
        "summaries": list(summaries.tables()),
        "omitted": listing(list(map(named, summaries.omitted)), most=8) if summaries.omitted else "",
        "measures": list(measures(fit, response, level)),
        "assumptions": checked.assumptions,
        "chance": checked.chance,
        "test_notes": checked.notes,
        "robust": model.covariance.robust,
        "influence": checked.influence,
        "unchecked": "They cannot be checked, since "
        + ("the fit passes through every row." if has_rows else "a saved model holds none of its rows."),
        "reproduction": reproduction(model, os.path.basename(path), level, title, order),
        "version": metadata.version("betahat"),
    }
    # A lone surrogate, as in a file name that is not UTF-8, could not be written.
    return _template().render(facts).encode(errors="backslashreplace").decode()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("betahat.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["marked"] = _marked
    return environment.get_template("report.html")


def _marked(sentence: str) -> Markup:
    """Escapes a sentence, and then sets its names as code."""
    return escape(sentence).replace(OPEN, Markup("<code>")).replace(CLOSE, Markup("</code>"))


def _overview(model: FittedModel, response: ResponseWording, checked: Findings) -> str:
    columns = [name for node in model.design.layout.coding for name in node.columns()]
    names = [named(name) for name in dict.fromkeys(columns) if name not in model.design.learned]
    on = (
        listing(names) if 1 <= len(names) <= 4 else f"{len(names):,} predictors" if names else "no predictors"
    )
    text = f"A least-squares fit of {named(response.node)} on {on}, from {counted(model.solution.n, 'row')}."
    if absorbed := model.design.terms.absorbed_labels:
        text += (
            f" Each level of {listing(list(map(named, absorbed)))} has an effect of its own, not shown here."
        )
    if was_selected(model):
        text += " A search of the same rows chose its terms, so it looks better here than it is."
    if doubted := [part.name.lower() for part in checked.assumptions if part.status == "violated"]:
        text += f" The checks below raise doubts about {listing(doubted)}."
    return f"{text} {checked.strong_influence}".rstrip()


def _rows(model: FittedModel) -> str:
    n = model.solution.n
    gaps, path = model.observed.dropped_rows, model.source.path if model.has_rows else None
    total = n + gaps.dropped + gaps.weightless + gaps.singletons
    used = f"all {counted(total, 'row')}" if total == n else f"{n:,} of the {total:,} rows"
    used += " in the subset" * (model.specification.subset is not None)
    text = f"The fit uses {used} of {named(path) if path and path != '-' else 'the data'}."
    return (
        f"{text} They are weighted by {named(weights)}."
        if (weights := model.design.model_terms.weights)
        else text
    )


def _variables(model: FittedModel) -> Iterator[tuple[str, str]]:
    """What each predictor covers, in the rows used."""
    layout = model.design.layout
    for name, ends in model.observed.ranges.items():
        unit = {"date": "D", "date-time": "s"}.get(model.design.times.get(name, ""))
        texts = [str(np.array(int(end), f"datetime64[{unit}]")) if unit else figures(end) for end in ends]
        yield named(name), "From {} to {}".format(*texts)
    for node, counts in zip(layout.factors, model.observed.counts, strict=True):
        levels = zip(layout.coding[node].levels, counts, strict=True)
        yield named(node), listing([f"{visible(level)} ({count:,})" for level, count in levels], most=8)
    for factor in model.design.absorbed:
        yield named(factor.label), f"{counted(len(factor.index), 'level')}, absorbed"


def _equation(fit: Fit) -> list[list[str]]:
    """Its lines, each in the pieces that should not be broken."""
    if len(fit.coef) > _MOST_IN_EQUATION:
        return [[f"It has {len(fit.coef):,} coefficients, which are listed below."]]
    return [re.split(r" (?=[-+] \d)", visible(line)) for line in fit.equation().split("\n") if line]


def _fitted(fit: Fit, level: float) -> tuple[Picture | None, str]:
    """The picture of the fit, or else why there is none."""
    caption = "The rows and the fit."
    if fit.df_resid:
        caption += " Confidence limits, where drawn, show how well the mean is known."
        rows = "rows that have the weight stated" if fit._model.design.model_terms.weights else "single rows"
        caption += (
            f" Prediction limits should hold about {percent(level)} of {rows}, if the "
            "assumptions below are met."
        )
    # With other predictors in play, the rows as they stand would not scatter about the line that is drawn.
    draw = partial(plot.fit, fit, level=level, adjust=True)
    try:
        return picture(lambda sheet: draw(ax=sheet), (4.8, 3.4), "The data and the fit", caption), ""
    except DataError:  # a term such as log(end - start) may have no value where one of its columns is held
        return None, (
            "The fit is not drawn, since a term has no value when one predictor varies and the others are "
            "held at typical values."
        )


def _on_intervals(model: FittedModel, response: ResponseWording, level: float) -> Iterator[str]:
    covariance, (coef, errors), df_resid = model.covariance, model.estimates, model.solution.df_resid
    unit = "cluster" if covariance.estimator.clusters else "row"
    if df_resid and was_selected(model):
        yield (
            "The intervals and p-values take no account of the search that chose the terms, so the intervals "
            "miss more often than their level says, and the p-values are too small."
        )
    elif df_resid:
        yield _on_coverage(covariance, unit, percent(level))
        yield "A p-value is the chance of an estimate at least this far from 0, if the true value were 0."
    if covariance.description:
        yield f"Standard errors: {visible(covariance.description)}."
    if covariance.robust and df_resid and (np.isnan(errors) & ~np.isnan(coef)).any():
        yield (
            f"A dash beside an estimate means that it has no standard error: it rests on {unit}s that the "
            f"model fits exactly, as when a group is a single {unit}."
        )
    if response.log:
        yield f"“Typical” refers to the geometric mean of {response.log.of}, since its log is modelled."


def _on_coverage(covariance: Covariance, unit: str, level: str) -> str:
    claim = "intervals like these hold the true coefficient in"
    if not covariance.robust:
        return f"If the assumptions below are met, {claim} {level} of samples."
    if has_few_clusters(covariance):
        return f"With so few clusters, {claim} less than {level} of samples, as a rule."
    strong = " or strongly correlated" * covariance.estimator.serial
    return (
        f"Robust {claim} about {level} of large samples, and less often where the {unit}s are few{strong}, "
        "or a few of them carry much of the fit."
    )


def _coefficients(fit: Fit, response: ResponseWording, level: float) -> Iterator[EstimateRow]:
    table = fit.tidy(level)
    doubtful = (np.asarray(table["conf_low"]) < 0) & (np.asarray(table["conf_high"]) > 0)
    said, (coef, errors) = interpretations(fit._model, response, doubtful), fit._model.estimates
    for at in np.flatnonzero(np.isnan(errors) & ~np.isnan(coef)):
        said[at] += " With no standard error, the data cannot say how far this is from the truth." * bool(
            said[at]
        )
    return estimate_rows(table, list(map(named, fit.coef)), said)
