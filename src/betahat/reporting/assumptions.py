"""The verdicts of `check`, each beside the plot that shows what it tests."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from matplotlib import dates
from matplotlib.axes import Axes

from betahat.design.values import floats
from betahat.diagnostics.assumption import Assumption, on_chance
from betahat.diagnostics.check import Check, check_in_order
from betahat.diagnostics.row_order import RowOrder, order_values
from betahat.errors import listing, naming_flags
from betahat.model import Fit, Residuals
from betahat.plot import figure, marks, residual
from betahat.plot.number_format import figures, p_text
from betahat.plot.points import Points, Quantities, collect
from betahat.plot.predictors import ORDER, AxisVariable
from betahat.reporting.pictures import Picture, picture
from betahat.reporting.variables import named
from betahat.tables import visible

_ALPHA = 0.05
_LABELS = 3
_FLAGS = {name: f"--{name}" for name in ("order", "cluster", "vcov", "lags")}
_BADGES = {
    "ok": "no sign of trouble",
    "slight": "slight departure",
    "violated": "in doubt",
    "unclear": "depends on the order of the rows",
    "untested": "not tested",
}


class _Topic(NamedTuple):
    claim: str
    draw: Callable[[Axes, Fit, Points, int], None]
    description: str
    look_for: str


_TOPICS = {
    "linearity": _Topic(
        "The fit assumes that its equation has the right shape.",
        residual.draw_fitted,
        "Residuals against fitted values",
        "The orange smoother should stay close to 0.",
    ),
    "independence": _Topic(
        "The fit assumes that one row's error says nothing about another's.",
        residual.draw_order,
        "Residuals in the order of the rows",
        "There should be no runs, waves or drift.",
    ),
    "constant variance": _Topic(
        "The fit assumes that the errors are equally spread everywhere, once any weights are allowed for.",
        residual.draw_spread,
        "The size of the residuals against fitted values",
        "The orange smoother should be level.",
    ),
    "normality": _Topic(
        "The fit assumes that the errors follow a bell curve.",
        residual.draw_quantiles,
        "Residuals against the quantiles of the normal distribution",
        "The rows should follow the line.",
    ),
}
_INFLUENCE = _Topic(
    "A few unusual rows, or predictors that move together, can decide the coefficients.",
    residual.draw_leverage,
    "Residuals against leverage",
    "A row pulls hardest if it is far to the right and far from 0, or has a leverage near 1.",
)


class Finding(NamedTuple):
    name: str
    claim: str
    picture: Picture | None
    verdicts: Sequence[str]
    status: str = ""
    badge: str = ""
    test: str = ""
    remedies: Sequence[tuple[str, str]] = ()


class Findings(NamedTuple):
    assumptions: Sequence[Finding] = ()
    influence: Finding | None = None
    """With collinearity."""
    strong_influence: str = ""
    notes: Sequence[str] = ()
    """On the tests."""
    hints: Sequence[str] = ()
    chance: str = ""


def findings(fit: Fit, order: RowOrder | None) -> Findings:
    # Verdicts name options as the remedies beside them do: as flags if the data is a file.
    with naming_flags(_FLAGS if fit._model.source.path else None):
        checked = check_in_order(fit, _ALPHA, order)
    has_leverage, topics = fit._model.solution.has_leverage, dict(_TOPICS)
    if has_leverage:
        points = residual.diagnostic_points(fit, _LABELS)
    else:
        points = collect(fit, _plain, [("fitted", "residual"), ("order", "residual")], _LABELS)
    if order:
        topics["independence"] = _TOPICS["independence"]._replace(
            draw=partial(_draw_in_order, order), description=f"Residuals against {visible(order.column)}"
        )

    def shown(topic: _Topic) -> Picture | None:
        if not has_leverage and topic not in (topics["linearity"], topics["independence"]):
            return None
        caption = f"{topic.description}. {topic.look_for} "
        if topic is _TOPICS["linearity"]:
            caption += f"The most extreme rows are labelled. {marks.density_note(points)}"
        return picture(
            lambda sheet: topic.draw(figure.panels(sheet)[0], fit, points, _LABELS),
            (4.2, 3.0),
            topic.description,
            caption.strip(),
        )

    verdicts = [visible(checked.influence_verdict), _collinearity(checked)]
    return Findings(
        [_finding(part, shown(topics[part.name])) for part in checked.assumptions],
        Finding("Influence and collinearity", _INFLUENCE.claim, shown(_INFLUENCE), verdicts),
        visible(checked.strong_influence),
        [visible(note) for note in checked.notes[len(fit.notes) :]],
        [visible(hint) for hint in checked.hints],
        on_chance(checked, _ALPHA),
    )


def _plain(rows: Residuals) -> Quantities:
    return {"order": ORDER.values(rows.chunk), "fitted": rows.fitted(), "residual": rows.weighted_residuals()}


def _draw_in_order(order: RowOrder, ax: Axes, fit: Fit, _: Points, labels: int) -> None:
    axis = AxisVariable(order.column, (order.column,), time="date" if order.dated else None)
    points = collect(Fit(order.model), partial(_in_order, order.column), [("x", "residual")], labels)
    residual.draw_residuals(ax, fit, points, labels, "x", axis)


def _in_order(column: str, rows: Residuals) -> Quantities:
    values = order_values(column, rows.chunk)
    x = dates.date2num(values) if values.dtype.kind == "M" else floats(values)  # type: ignore[no-untyped-call]
    return {"x": x, "residual": rows.weighted_residuals()}


def _finding(part: Assumption, shown: Picture | None) -> Finding:
    test = f"{part.test} test: statistic {figures(part.statistic, 3)}, {p_text(part.p_value)}."
    return Finding(
        name=part.name.capitalize(),
        claim=_TOPICS[part.name].claim,
        picture=shown,
        verdicts=[visible(part.verdict)],
        status=part.status,
        badge=_BADGES[part.status],
        test="" if part.status == "untested" else test,
        remedies=[(visible(r.advice), visible(r.command if r.path else r.call)) for r in part.remedies],
    )


def _collinearity(checked: Check) -> str:
    terms = [f"{named(term)} ({figures(vif, 3)})" for term, vif in checked.collinear.items()]
    opening = (
        f"These terms are strongly collinear, by their variance inflation factors: {listing(terms, most=8)}. "
    )
    return opening * bool(terms) + checked.collinearity_verdict
