"""The data before any fit: its points, their labels, and a line chosen by hand."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from betahat.errors import BetahatError, check_choice, listing, option
from betahat.io.opening import Data
from betahat.model import Fit, lm
from betahat.model.notes import on_dropped_rows
from betahat.plot import figure, grouped_rows, marks
from betahat.plot.chosen_line import check_line, check_segments, draw_line
from betahat.plot.figure import Target
from betahat.plot.number_format import figures
from betahat.plot.point_labels import point_labels
from betahat.plot.points import MOST_POINTS, collect
from betahat.plot.predictors import PredictorSample, name_of
from betahat.plot.roles import Roles


def scatter(
    formula: str,
    data: Data = None,
    line: Sequence[float] | None = None,
    label: str | None = None,
    *,
    subset: str | None = None,
    residuals: bool = False,
    ax: Target = None,
) -> Figure:
    """The response against one predictor, and a line chosen by hand, without the least-squares answer.

    It is R's `plot(y ~ x)`, with `abline` and `text`.

    Parameters
    ----------
    formula : str
        `"y ~ x"`, where either may be an expression. `"y ~ x + g"` colours the points by a factor or a 0/1
        column.
    data : path, table or mapping
        As for `lm`.
    line : (float, float), optional
        The intercept and slope of a line to draw. For up to 20,000 rows, the legend gives its RSS.
    label : str, optional
        The column whose values label the points. If over 60 rows have a label, only the 15 that lie farthest
        from the middle get theirs.
    subset : str, optional
        Draw only the rows that meet this condition, as for `lm`.
    residuals : bool
        Draw the line's residuals as vertical segments.
    ax : Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    BetahatError
        If the formula has more than one predictor and one grouping.

    Examples
    --------
    >>> import betahat as bh
    >>> data = {"x": [1, 2, 3], "y": [3, 5, 8], "name": ["Ann", "Bo", "Cy"]}
    >>> figure = bh.plot.scatter("y ~ x", data, line=(1, 2), label="name")
    >>> figure.legends[0].get_texts()[0].get_text()
    'y = 1 + 2 × x, RSS 1'
    """
    if isinstance(formula, Fit):
        raise BetahatError(
            'This takes a formula and data, as in plot.scatter("y ~ x", data). For a fit, use plot.fit.'
        )
    if hasattr(formula, "shape") and np.ndim(formula) == 1:
        raise BetahatError('The formula comes first, as in plot.scatter("y ~ x", {"x": x, "y": y}).')
    check_choice("residuals", residuals, (False, True))
    if not isinstance(label, str | None):
        raise BetahatError(
            f"{option('label')} must name a column, as in {option('label', 'state')}. Add one to the data."
        )
    fit = lm(formula, data, subset=subset)  # for its reading of the rows; none of its estimates is drawn
    roles, response = _roles(fit), name_of(fit._model.design.terms.response)
    if line is not None:
        check_line(roles, line)
    elif residuals:
        raise BetahatError(f"{option('residuals')} needs a line, as in {option('line', (2, 0.5))}.")
    if residuals:
        check_segments(fit.n)
    measure = partial(grouped_rows.placed, roles, None)
    points = collect(fit, measure, [("x", "y")])
    labels = None if label is None else point_labels(fit, measure, points, label)

    (ax,) = figure.panels(ax)
    grouped_rows.draw(ax, roles, points)
    entries = _groups(roles)
    if line is not None:
        handle, score = draw_line(ax, roles, points, line, residuals)
        entries.append((handle, _equation(response, roles.x.label, line) + score))
    figure.label(ax, roles.x.label, response)
    roles.x.mark(ax, points.sample["x"])
    figure.legend(ax, entries)
    figure.note(
        ax,
        *on_dropped_rows(fit._model.observed.dropped_rows),
        labels.remark if labels else "",
        marks.density_note(points),
    )
    if labels:
        marks.label_rows(ax, points, "x", "y", zip(labels.texts, labels.spots, strict=True))
    return figure.figure_of(ax)


def _roles(fit: Fit) -> Roles:
    predictors, terms = PredictorSample(fit), fit._model.design.terms
    if terms.absorbed:
        raise BetahatError(
            "A scatter plot shows the rows as they are, so it absorbs nothing. To colour them by a factor, "
            "write + in place of |. To take its effects out, fit the model and use plot.fit."
        )
    groupings = predictors.groupings()
    layout, indicators = predictors.layout, [g.label for g in groupings if g.numbers]
    nodes = sorted(layout.coding, key=lambda node: node in layout.factors or name_of(node) in indicators)
    others = [g for g in groupings for node in nodes[1:] if node is g.variable or name_of(node) == g.label]
    if (
        not nodes
        or len(others) != len(nodes) - 1
        or len(others) > 1
        or layout.coding[nodes[0]].width > 1
        or terms.offsets
    ):
        given = listing([node.text for node in (*nodes, *terms.offsets)]) or "none"
        raise BetahatError(
            'A scatter plot takes one column, as in "y ~ x", and perhaps a factor to colour by, as in '
            f'"y ~ x + g". This formula has {given}. To draw a larger model, fit it and use plot.fit.'
        )
    roles = Roles(
        predictors.find("formula", nodes[0].text if nodes[0].kind != "name" else name_of(nodes[0])),
        others[0] if others else None,
        {},
    )
    if roles.by and (roles.groups > grouped_rows.MOST_NAMED or fit.n > MOST_POINTS):
        raise BetahatError(
            f"Points are coloured for up to {grouped_rows.MOST_NAMED} groups and {MOST_POINTS:,} rows, "
            f"and there are {roles.groups:,} and {fit.n:,}. Leave {roles.by.label} out of the formula."
        )
    return roles


def _groups(roles: Roles) -> list[tuple[Any, str]]:
    return [
        (
            Line2D([], [], color=grouped_rows.colour(group), marker=grouped_rows.marker(group), ms=5, ls=""),
            grouped_rows.name(roles.by, group),
        )
        for group in range(roles.groups)
        if roles.by
    ]


def _equation(y: str, x: str, line: Sequence[float]) -> str:
    intercept, slope = np.asarray(line, np.float64)
    return f"{y} = {figures(intercept, 7)} {'−' if slope < 0 else '+'} {figures(abs(slope), 7)} × {x}"
