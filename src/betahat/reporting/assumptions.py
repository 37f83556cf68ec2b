"""The verdicts of `check`, each beside the plot that shows what it tests."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from betahat.diagnostics.assumptions import Assumption
from betahat.diagnostics.check import Check, check
from betahat.errors import listing
from betahat.model import Fit
from betahat.plot import figure, residual, scatter
from betahat.plot.number_format import figures, p_text
from betahat.plot.points import Points
from betahat.reporting.phrases import named
from betahat.reporting.pictures import Picture, picture
from betahat.tables import visible

_LABELS = 3
_BADGES = {
    "ok": "no sign of trouble",
    "slight": "slight departure",
    "violated": "in doubt",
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
        "The fit assumes that the errors are equally spread everywhere.",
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
    "A row that is both far to the right and far from 0 pulls hardest on the fit.",
)


class Finding(NamedTuple):
    name: str
    claim: str
    picture: Picture
    verdicts: Sequence[str]
    status: str = ""
    badge: str = ""
    test: str = ""
    remedies: Sequence[tuple[str, str]] = ()


def findings(fit: Fit) -> list[Finding]:
    """The four assumptions, and then influence and collinearity."""
    checked, points = check(fit), residual.diagnostic_points(fit, _LABELS)

    def shown(topic: _Topic) -> Picture:
        caption = f"{topic.description}. {topic.look_for} "
        if topic is _TOPICS["linearity"]:
            caption += f"The most extreme rows are labelled. {scatter.density_note(points)}"
        return picture(
            lambda sheet: topic.draw(figure.panels(sheet)[0], fit, points, _LABELS),
            (4.2, 3.0),
            topic.description,
            caption.strip(),
        )

    found = [_finding(part, shown(_TOPICS[part.name])) for part in checked.assumptions]
    verdicts = [checked.influence_verdict, _collinearity(checked)]
    return [*found, Finding("Influence and collinearity", _INFLUENCE.claim, shown(_INFLUENCE), verdicts)]


def _finding(part: Assumption, shown: Picture) -> Finding:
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
