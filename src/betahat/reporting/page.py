"""`report`: gathers each section's facts, and fills in the page."""

import html
import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import metadata
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from betahat import plot
from betahat.atomic import atomic_write
from betahat.errors import BetahatError, DataError, check_level, counted, listing
from betahat.model import Fit
from betahat.plot.number_format import alike, figures, p_text, percent
from betahat.plot.points import check_fit
from betahat.plot.predictors import name_of
from betahat.reporting.accuracy import measures
from betahat.reporting.assumptions import Finding, findings
from betahat.reporting.phrases import CLOSE, OPEN, Response, named, was_selected
from betahat.reporting.pictures import Picture, picture
from betahat.reporting.reading import readings
from betahat.reporting.recipe import recipe
from betahat.tables import visible

_MOST_IN_EQUATION = 100


@dataclass(frozen=True)
class Report:
    """What `report` returns. A notebook shows the page."""

    html: str = field(repr=False)
    path: str | None

    def _repr_html_(self) -> str:
        frame = 'sandbox title="Regression report" style="width:100%;height:48rem;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


class _Coefficient(NamedTuple):
    term: str
    estimate: str
    error: str
    interval: str
    p_value: str
    reading: str


def report(
    fit: Fit, path: str | os.PathLike[str] | None = None, *, title: str | None = None, level: float = 0.95
) -> Report:
    """Explain a fit in one HTML file, which needs no network and runs no scripts.

    Args:
        path: Where to write it. Without one, the page is only returned, as `.html`.
        title: Its heading.
        level: The confidence level of its intervals and bands.
    """
    if path is None:
        return Report(page(fit, "report.html", title, level), None)
    if not isinstance(path, str | os.PathLike):
        raise BetahatError(f'path must name a file, as in "report.html", not be {type(path).__name__}.')
    check_suffix(name := os.fspath(path))
    with atomic_write(name) as file:
        text = page(fit, name, title, level)
        file.write(text.encode())
    return Report(text, name)


def check_suffix(path: str) -> None:
    if (suffix := os.path.splitext(path)[1]).lower() not in ("", ".html", ".htm"):
        raise BetahatError(
            f"A report is an HTML file, so name it .html, not {suffix}. For a PDF, print it from a browser."
        )


def page(fit: Fit, path: str, title: str | None, level: float) -> str:
    check_fit(fit)
    check_level(level)
    if not isinstance(title, str | None):
        raise BetahatError(f"title must be text, not {title!r}.")
    has_rows = fit._model.has_rows
    response = Response.of(fit, has_rows)
    checked = findings(fit) if has_rows and fit.df_resid and not fit._model.solution.perfect else []
    fitted, unpictured = _fitted(fit, level) if has_rows else (None, "")
    facts: dict[str, Any] = {
        "title": visible(title or f"Regression of {name_of(response.node)}"),
        "formula": visible(fit._model.specification.line),
        "overview": _overview(fit, response, checked),
        "rows": _rows(fit, has_rows),
        "notes": [visible(note) for note in fit.notes],
        "variables": list(_variables(fit)),
        "equation": _equation(fit),
        "fitted": fitted,
        "unpictured": unpictured,
        "level": percent(level),
        "intervals": _on_intervals(fit, response, level),
        "coefficients": list(_coefficients(fit, response, level)),
        "measures": list(measures(fit, response, level)),
        "assumptions": checked[:-1],
        "robust": fit._model.covariance.robust,
        "influence": checked[-1] if checked else None,
        "unchecked": "They cannot be checked, since "
        + ("the fit passes through every row." if has_rows else "a saved model holds none of its rows."),
        "recipe": recipe(fit, has_rows, os.path.basename(path), level, title),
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


def _overview(fit: Fit, response: Response, checked: list[Finding]) -> str:
    columns = [name for node in fit._model.design.layout.coding for name in node.columns()]
    names = [named(name) for name in dict.fromkeys(columns) if name not in fit._model.design.learned]
    on = (
        listing(names) if 1 <= len(names) <= 4 else f"{len(names):,} predictors" if names else "no predictors"
    )
    text = f"A least-squares fit of {named(response.node)} on {on}, from {counted(fit.n, 'row')}."
    if was_selected(fit):
        text += " A search of the same rows chose its terms, so it looks better here than it is."
    if doubted := [part.name.lower() for part in checked if part.status == "violated"]:
        return f"{text} The checks below raise doubts about {listing(doubted)}."
    return text


def _rows(fit: Fit, has_rows: bool) -> str:
    gaps, path = fit._model.observed.dropped_rows, fit._model.source.path if has_rows else None
    total = fit.n + gaps.dropped + gaps.weightless
    used = f"all {counted(total, 'row')}" if total == fit.n else f"{fit.n:,} of the {total:,} rows"
    text = f"The fit uses {used} of {named(path) if path and path != '-' else 'the data'}."
    return (
        f"{text} They are weighted by {named(weights)}."
        if (weights := fit._model.design.model_terms.weights)
        else text
    )


def _variables(fit: Fit) -> Iterator[tuple[str, str]]:
    """What each predictor covers, in the rows used."""
    layout = fit._model.design.layout
    for name, ends in fit._model.observed.ranges.items():
        unit = {"date": "D", "date-time": "s"}.get(fit._model.design.times.get(name, ""))
        texts = [str(np.array(int(end), f"datetime64[{unit}]")) if unit else figures(end) for end in ends]
        yield named(name), "From {} to {}".format(*texts)
    for node, counts in zip(layout.factors, fit._model.observed.counts, strict=True):
        levels = zip(layout.coding[node].levels, counts, strict=True)
        yield named(node), listing([f"{visible(level)} ({count:,})" for level, count in levels], most=8)


def _equation(fit: Fit) -> list[list[str]]:
    """Its lines, each in the pieces that should not be broken."""
    if len(fit.coef) > _MOST_IN_EQUATION:
        return [[f"It has {len(fit.coef):,} coefficients, which are listed below."]]
    return [re.split(r" (?=[-+] \d)", visible(line)) for line in fit.equation().split("\n") if line]


def _fitted(fit: Fit, level: float) -> tuple[Picture | None, str]:
    """The picture of the fit, or else why there is none."""
    caption = "The rows and the fit."
    if fit.df_resid:
        caption += (
            " Confidence limits show how well the mean is known. Prediction limits, where drawn, show where "
            f"about {percent(level)} of single rows should fall."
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


def _on_intervals(fit: Fit, response: Response, level: float) -> str:
    sentences = []
    if fit.df_resid and was_selected(fit):
        sentences.append(
            "The intervals and p-values take no account of the search that chose the terms, so the intervals "
            "miss more often than their level says, and the p-values are too small."
        )
    elif fit.df_resid:
        sentences += [
            f"Intervals like these hold the true coefficient in {percent(level)} of samples.",
            "A p-value is the chance of an estimate at least this far from 0, if the true value were 0.",
        ]
    if fit._model.covariance.description:
        sentences.append(f"Standard errors: {visible(fit._model.covariance.description)}.")
    if response.log:
        sentences.append(
            f"“Typical” refers to the geometric mean of {response.log.of}, since its log is modelled."
        )
    return " ".join(sentences)


def _coefficients(fit: Fit, response: Response, level: float) -> Iterator[_Coefficient]:
    table = fit.tidy(level)
    columns = [
        np.asarray(table[name]) for name in ("estimate", "std_error", "conf_low", "conf_high", "p_value")
    ]
    said = readings(fit, response, (columns[2] < 0) & (columns[3] > 0))
    for term, reading, *numbers, p in zip(fit.coef, said, *columns, strict=True):
        estimate, error, low, high = alike(numbers, numbers[1])
        tested = not math.isnan(numbers[1])
        yield _Coefficient(
            term=visible(term),
            estimate="–" if math.isnan(numbers[0]) else estimate,
            error=error if tested else "–",
            interval=f"{low} to {high}" if tested else "–",
            p_value="–" if math.isnan(p) else p_text(p, "").replace("below", "<"),
            reading=reading,
        )
