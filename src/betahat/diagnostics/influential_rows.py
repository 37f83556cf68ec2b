"""The rows that move a fit most: those of large Cook's distance, and those of leverage near 1.

A row of leverage 1 has a residual of 0 and a Cook's distance of 0/0. Yet no row has more influence, since
without it some coefficient could not be estimated at all.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.diagnostics.absorbed import NO_LEVERAGE, columns_leverage
from betahat.diagnostics.row_labels import row_label
from betahat.errors import counted, listing
from betahat.model import Residuals
from betahat.model.fitted_model import FittedModel
from betahat.model.influence import Influence

_MOST = 5  # rows that are listed of each kind
LARGE_COOKS_D = 0.5
_NEARLY_ALONE = 0.9  # the leverage from which a row has nine times the say of all others in its fitted value
_ROUNDING = 1e-10  # in the share of a coefficient's variance that is due to one row


class InfluentialRow(NamedTuple):
    """A row that pulls hard on a fit.

    Attributes
    ----------
    row : int
        Its number in the data, from 1.
    cooks_d, leverage, student_residual : float
        As R's `cooks.distance`, `hatvalues` and `rstudent`. At a leverage of 1 the other two are NaN.

    Examples
    --------
    >>> import betahat as bh
    >>> first = bh.check(bh.lm("body_mass_g ~ flipper_length_mm", "example:penguins")).influential[0]
    >>> first.row, round(first.cooks_d, 3), round(first.leverage, 3)
    (40, 0.039, 0.007)
    """

    row: int
    cooks_d: float
    leverage: float
    student_residual: float


@dataclass(slots=True)
class InfluenceCandidates:
    """What a pass keeps. Leverages sum to the rank, so few can be near 1."""

    by_cooks_d: list[InfluentialRow]
    large: int
    """How many rows have a large Cook's distance."""
    leverage: float
    """The largest below 1."""
    near_one: list[tuple[InfluentialRow, Floats]]
    """Each with its row of Q."""
    shift: tuple[float, int]
    """The most standard errors by which a row may move a coefficient, and that row, from 0."""

    @staticmethod
    def of(rows: Residuals, measures: Influence) -> "InfluenceCandidates":
        leverage, distances = measures.leverage, np.fmax(measures.cooks_d, -1.0)
        columns = (rows.chunk.rows + 1, measures.cooks_d, leverage, measures.student_residual)
        top = np.argpartition(distances, -min(_MOST, len(distances)))[-_MOST:]
        top, near = top[distances[top] >= 0], np.flatnonzero(leverage >= _NEARLY_ALONE)
        largest, nearest = (
            list(map(InfluentialRow, *(c[at].tolist() for c in columns))) for at in (top, near)
        )
        q = rows.projection.block.take(near).weighted().times(rows.solution.whitener()).T if len(near) else ()
        own, places = leverage[top], top
        if rows.solution.absorbed_rank:
            own, places = columns_leverage(rows), np.arange(len(leverage))
        shifts = np.fmax(np.abs(measures.std_residual[places]) * np.sqrt(own / (1 - leverage[places])), 0.0)
        return InfluenceCandidates(
            _largest(largest),
            int(np.count_nonzero(distances > LARGE_COOKS_D)),
            float((leverage[leverage < 1] if len(near) else leverage).max(initial=0.0)),
            list(zip(nearest, q, strict=True)),
            (float(shifts.max()), int(columns[0][places[shifts.argmax()]]) - 1) if len(places) else (0.0, 0),
        )

    def merge(self, other: "InfluenceCandidates") -> "InfluenceCandidates":
        return InfluenceCandidates(
            _largest(self.by_cooks_d + other.by_cooks_d),
            self.large + other.large,
            max(self.leverage, other.leverage),
            self.near_one + other.near_one,
            max(self.shift, other.shift),
        )

    @property
    def exact(self) -> int:
        """How many rows have a leverage of 1."""
        return sum(row.leverage == 1 for row, _ in self.near_one)


class InfluenceFinding(NamedTuple):
    rows: tuple[InfluentialRow, ...]
    verdict: str
    strong: str
    """The sentences of the verdict that cast doubt on the fit, if any do."""


def influential_rows(model: FittedModel, found: InfluenceCandidates) -> InfluenceFinding:
    if not model.solution.has_leverage:
        return InfluenceFinding((), f"Influence is not judged: {NO_LEVERAGE}.", "")
    slopes, levels, nearly = list[InfluentialRow](), list[InfluentialRow](), list[InfluentialRow]()
    layout, decided = model.design.layout, set[int]()
    is_slope = np.array([any(node not in layout.codes for node, _ in parts) for parts in layout.parts], bool)
    for (row, q), shares in zip(found.near_one, _variance_shares(model, found), strict=True):
        if row.leverage < 1:
            if q @ q >= _NEARLY_ALONE * (q @ q + 1 - row.leverage):  # and not for absorbed effects alone
                nearly.append(row)
        elif len(own := np.flatnonzero(is_slope & (shares > _ROUNDING))):
            slopes.append(row)
            decided.update(own.tolist())
        else:
            levels.append(row)
    nearly.sort(key=lambda row: -row.leverage)
    large = [row for row in found.by_cooks_d if row.cooks_d > LARGE_COOKS_D]

    def subject(rows: list[InfluentialRow], one: str, several: str, count: int = 0) -> str:
        return rows_that(
            [row_label(model.output, row.row - 1) for row in rows], one, several, count or len(rows)
        )

    strong, more = [], []
    if slopes:
        names = listing([layout.names[at] for at in sorted(decided)], most=_MOST)
        strong.append(
            f"{subject(slopes, 'alone sets', 'alone set')} the {'slope' if len(decided) == 1 else 'slopes'} "
            f"of {names} (leverage 1): the other rows can neither estimate nor check that."
        )
    if nearly:
        strong.append(
            f"{subject(nearly, 'has', 'each have')} a leverage of nearly 1: the fit follows such a row "
            "almost wherever it lies, so its residual says little."
        )
    if large:
        strong.append(
            f"{subject(large, 'moves', 'each move', found.large)} the fit a good deal (Cook's distance "
            f"above {LARGE_COOKS_D})."
        )
    if strong:
        more.append("Look for errors in the data, and see what changes without such rows.")
    if levels and model.design.absorbed:
        more.append(
            f"{subject(levels, 'is', 'are each')} fitted exactly (leverage 1), as the only row at a level or "
            "the only link between absorbed levels. Such a row moves no slope."
        )
    elif levels:
        more.append(
            f"{subject(levels, 'is', 'are each')} alone at a level of a factor, or in a cell of several "
            "(leverage 1). Such a row decides every comparison with its level, and nothing else."
        )
    if not large and found.by_cooks_d:
        more.append(_on_the_rest(model, found, bool(slopes or levels or nearly)))
    listed = [*(slopes + levels)[:_MOST], *_largest(nearly[:_MOST] + found.by_cooks_d, 2 * _MOST)]
    return InfluenceFinding(tuple(listed), " ".join(strong + more), " ".join(strong))


def is_exact(model: FittedModel) -> bool:
    """Whether the residuals are no more than rounding."""
    solution = model.solution
    return not solution.df_resid or solution.residual_norm <= 1e-13 * math.hypot(
        solution.explained_norm(), solution.absorbed_norm
    )


def unit_loadings(model: FittedModel) -> Floats:
    """p × rank: times a change in the effects, the change in each coefficient over its standard error."""
    root = model.solution.estimates()[1]
    return np.asarray(root / np.hypot.reduce(root, axis=1, initial=0.0)[:, None])


def _variance_shares(model: FittedModel, found: InfluenceCandidates) -> Iterator[Floats]:
    """For each row of leverage near 1, the share of each coefficient's variance that is due to its error."""
    if found.near_one:
        yield from np.square(np.array([q for _, q in found.near_one]) @ unit_loadings(model).T)


def _on_the_rest(model: FittedModel, found: InfluenceCandidates, others: bool) -> str:
    sentence = (
        f"No {'other' if others else 'single'} row moves the fit much as a whole: no Cook's distance is "
        f"above {LARGE_COOKS_D}."
    )
    # Cook's distance averages over the coefficients, and all of a row's pull may fall on one of them.
    shift, row = found.shift
    if shift > 1:
        sentence += (
            f" Row {row_label(model.output, row)} may still move one coefficient by up to {shift:.1f} "
            "classical standard errors."
        )
    return sentence


def rows_that(labels: list[str], one: str, several: str, count: int) -> str:
    """`Rows 3 and 8 each move`. `count` is how many there are, of which `labels` has the first few."""
    shown = labels[:_MOST]
    if count > len(shown):
        shown.append(counted(count - len(shown), "other"))
    return f"Row {shown[0]} {one}" if count == 1 else f"Rows {listing(shown)} {several}"


def _largest(rows: list[InfluentialRow], most: int = _MOST) -> list[InfluentialRow]:
    distinct = {row.row: row for row in rows}
    return sorted(distinct.values(), key=lambda row: (-row.cooks_d, row.row))[:most]
