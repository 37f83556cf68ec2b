"""Rows whose figures are the sums or means of other rows.

Honest data has sums too: 1, 2, 3. So each match is weighed by how seldom chance would give it, in digits:
evidence of 3 is one chance in a thousand. A figure of 240 that is a sum of whole numbers gives log10(240).
The columns' evidence adds up, and columns that are not summed, such as years and rates, cost a little.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from betahat.arrays import Array, Floats, Mask
from betahat.io.running_sums import (
    FIRST_ROWS,
    LAST_ROWS,
    Figures,
    local_subtotals,
    rounding_units,
    worth_keeping,
)

SURE, LIKELY, POSSIBLE = 3.0, 2.0, 1.5
"""Evidence that leaves out a last row, that makes it too doubtful to fit, and that is worth a note."""

_LEVELS = 3  # of totals above one another: the world, a continent, a region
_GROUPS = 5  # whose subtotals are followed, to see whether a sum comes again


@dataclass(frozen=True)
class SumMatch:
    """A row of `Figures` that may be a sum, and the row before which its terms end."""

    at: int = 0
    stop: int = 0
    evidence: float = 0.0
    columns: int = 0
    """How many columns bear it out, counting those that are multiples of each other as one."""
    terms: int = 0
    whole: bool = False
    """Whether every figure in the row is a sum."""
    exact: bool = False
    """Whether no sum has been rounded."""
    sums: Mapping[int, float] = field(default_factory=dict)
    """The figures that are sums, by column."""


def has_sums(values: Floats) -> bool:
    """Whether any row comes near enough to a sum or mean of others to be worth weighing. Few tables do.

    It tries every run of rows that `closing_summary` and `inner_total` would start from, all at once.
    """
    present = np.isfinite(values)
    plain = np.where(present, values, 0)
    sizes = np.abs(plain)
    if len(plain) > FIRST_ROWS and local_subtotals(plain.T):
        return True
    kept = worth_keeping(sizes, 0)
    edges = np.append(kept, len(plain))
    above = np.zeros((len(plain) + 1, plain.shape[1]), order="F")
    plain.cumsum(axis=0, out=above[1:])
    rows, sums = np.ascontiguousarray(plain[kept]), np.ascontiguousarray(above[edges])
    largest = int((np.abs(rows) @ ((sizes > 0).sum(axis=0) / (sizes.sum(axis=0) + 1e-300))).argmax())
    ats, starts, stops = _runs(len(kept), largest)
    runs, figures = sums.take(stops, 0) - sums.take(starts, 0), rows.take(ats, 0)
    runs[:2] /= 2
    gaps, size = np.abs(runs - figures), np.abs(figures)
    if len(near := np.flatnonzero(gaps < 0.03 * size)):
        run, column = np.divmod(near, plain.shape[1])
        first, stop, size = edges[starts[run]], edges[stops[run]], size.ravel()[near]
        summed = gaps.ravel()[near] <= rounding_units(size) * (np.sqrt(stop - first) + 1) + 1e-3 * size
        spans = zip(first[summed], stop[summed], column[summed], strict=True)
        if any(np.count_nonzero(plain[top:end, at]) > 1 for top, end, at in spans):
            return True
    last = values[-LAST_ROWS:]
    counts = present.sum(axis=0) - present[: -LAST_ROWS - 1 : -1].cumsum(axis=0)[::-1]
    means = (above[-len(last) - 1 : -1] / counts)[:, None]
    close = (~(np.abs(last - means) > 0.51 + 1e-8 * np.abs(last))).all(axis=-1)
    if not close.any():
        return False
    close &= (counts > 1).any(axis=1)[:, None] & np.isfinite(last).any(axis=1)
    return bool(np.triu(close & (_agrees(last, means) | np.isnan(last)).all(axis=-1)).any())


@lru_cache(maxsize=8)
def _runs(count: int, largest: int) -> Array:
    """Rows, and the starts and stops of the runs that they might sum. The first two would be half."""
    every, last = np.arange(count + 1), np.arange(max(count - LAST_ROWS, 0), count)
    runs: list[tuple[Any, Any, Any]] = [
        (count - 1, 0, count - 1),
        (0, 1, count),
        (largest, every[: max(largest - 1, 0) + (count > FIRST_ROWS)], largest),
    ]
    runs += [(row, 0, last[(last > 1) & (last <= row)]) for row in last]
    for start in range(min(_LEVELS, count)):
        runs += [
            (every[start + 2 : -1], start, every[start + 2 : -1]),
            (start, start + 1, every[start + 3 :]),
        ]
    return np.hstack([np.broadcast_arrays(*map(np.atleast_1d, run)) for run in runs])


def closing_summary(figures: Figures) -> tuple[int, float]:
    """The row from which the table holds only its own totals, means and the like; and the evidence."""
    count, best = len(figures.rows), (0, 0.0)
    for start in _summary_starts(figures):
        run, evidence = figures.above[:, start : start + 1], []
        for at in reversed(range(start, count)):
            match = _best_match(figures, np.array([at]), np.array([start]), run)
            evidence.append(max(_as_last_total(figures, match), _as_mean(figures, at, start)))
            if evidence[-1] < POSSIBLE and not _is_statistic(figures, at, start):
                # Below a row of means, this is neither surely data nor surely a summary.
                evidence = [LIKELY if _as_mean(figures, start, start) >= SURE else 0.0]
                break
        best = max(best, (int(figures.rows[start]), max(evidence)), key=lambda found: found[1])
    return best


def inner_total(figures: Figures) -> int | None:
    """A row that is the total of the rows just above it, or just below it, if there surely is one."""
    count = len(figures.rows)
    for find in (partial(_total_below, figures), partial(_total_above, figures)):
        for start in range(min(_LEVELS, count - 2)):
            if (at := _follow(figures, find, start)) is not None:
                return int(figures.rows[at])
    # A subtotal of some later group alone would be the largest row.
    sizes = np.abs(figures.values) * figures.above[2, -1] / figures.above[1, -1]
    largest = int(np.nansum(sizes, axis=1).argmax())
    if largest > _LEVELS:
        ats = np.full(largest, largest)
        match = _best_match(figures, ats, ats, figures.above[:, [largest]] - figures.above[:, :largest])
        if _is_sure_anywhere(match):
            return int(figures.rows[largest])
    for at, start, stop in figures.subtotals:
        run = figures.above[:, [stop]] - figures.above[:, [start]]
        match = _best_match(figures, np.array([at]), np.array([stop]), run)
        # Each of a long file's chunks gives chance another try.
        if _is_sure_anywhere(replace(match, evidence=match.evidence - 2)):
            return int(figures.rows[at])
    # Beside subtotals, a grand total is half the sum of all the other rows.
    for at, others in ((count - 1, figures.above[:, -2]), (0, figures.above[:, -1] - figures.above[:, 1])):
        half = _best_match(figures, np.array([at]), np.array([at or count]), others[:, None] / 2)
        if half.evidence >= 2 * SURE and half.terms > 2:
            return int(figures.rows[at])
    return figures.repeated


def outweighs(row: Floats, others: Floats) -> bool:
    """Whether a row is large enough, beside its neighbours, to be the total of a long table."""
    sizes, others = np.abs(row), np.nan_to_num(np.abs(others))
    varied = (others > 0).sum(axis=0) >= 5
    far = varied & (sizes > 3 * others.max(axis=0, initial=0))
    return bool(
        (varied & (sizes >= 0.9 * others.sum(axis=0))).any() or 2 * far.sum() > np.isfinite(row).sum()
    )


def has_giant_row(numeric: Sequence[Floats]) -> bool:
    """Whether a few rows dwarf the others, or one is the sum of some. It is quick enough for any batch."""
    giants = 0
    for column in numeric[:3]:
        sizes = np.abs(column)
        peak = np.fmax.reduce(sizes, initial=0)
        large = np.count_nonzero(sizes > peak / 30)
        if 0 < large < len(sizes) / 50 and large < np.count_nonzero(sizes > 0) / 50:
            # A long tail has figures of every size. Subtotals have none between them and their terms.
            giants += bool(large <= 8 or np.count_nonzero(sizes > peak / 10) > 0.9 * large)
    return giants > len(numeric[:3]) // 3 or bool(local_subtotals(numeric))


def _summary_starts(figures: Figures) -> list[int]:
    """The last rows, from the end up, at or below which some row comes near the sums or means above them."""
    count = len(figures.rows)
    starts = np.arange(max(count - LAST_ROWS, 2), count)
    rows, runs = figures.values[starts], figures.above[:, starts, None]
    means = (_agrees(rows, runs[0] / runs[3]) | np.isnan(rows)).all(axis=-1) & np.isfinite(rows).any(axis=-1)
    return list(map(int, starts[np.triu(means | _near(rows, runs).any(axis=-1)).any(axis=1)][::-1]))


def _near(values: Floats, runs: Floats) -> Mask:
    near: Mask = (np.abs(values - runs[0]) < 0.03 * np.abs(values)) & (runs[2] > 1)
    return near


def _total_below(figures: Figures, start: int) -> tuple[SumMatch, int]:
    """The likeliest total of the rows from `start` down to it, and where the next group would start."""
    stops = np.arange(start + 2, len(figures.rows))
    match = _best_match(figures, stops, stops, figures.above[:, stops] - figures.above[:, [start]])
    return match, match.stop + 1


def _total_above(figures: Figures, start: int) -> tuple[SumMatch, int]:
    """Likewise, where the row at `start` is the total of those below it."""
    stops = np.arange(start + 3, len(figures.rows) + 1)
    runs = figures.above[:, stops] - figures.above[:, [start + 1]]
    match = _best_match(figures, np.full(len(stops), start), stops, runs)
    if match.terms and match.stop < len(figures.rows):
        # A running sum of small figures passes any large one sooner or later.
        match = replace(match, evidence=match.evidence - np.log10(match.terms))
    return match, match.stop


def _follow(figures: Figures, find: Callable[[int], tuple[SumMatch, int]], start: int) -> int | None:
    """The first subtotal from `start`, if it is sure by itself or the groups after it have theirs too."""
    count, totals, evidence = len(figures.rows), list[SumMatch](), 0.0
    for _ in range(_GROUPS):
        if start >= count - 2:
            break
        match, start = find(start)
        if match.evidence < POSSIBLE:
            break
        if not totals and _is_sure(figures, match):
            return match.at
        if any(match.sums == earlier.sums for earlier in totals):  # a design that repeats 1, 4, 5
            break
        totals.append(match)
        evidence += match.evidence - 1  # it could have stood on any of several rows
        if len(totals) > 1 and evidence >= SURE:
            return totals[0].at
    return None


def _is_sure(figures: Figures, match: SumMatch) -> bool:
    """Any row could be the one, so more is asked of a single column, a sum of two rows or a rounded sum."""
    if match.at == 0 and match.stop == len(figures.rows):
        return _as_last_total(figures, match) >= LIKELY
    if figures.hints[match.at] or (match.terms > 2 and _stands_alone(figures, match)):
        return match.evidence >= SURE
    shortfall = 2 * (match.columns < 2) + (match.terms < 3) + 2 * (not match.exact)
    return match.evidence - shortfall >= SURE and (match.columns > 1 or match.terms > 2)


def _is_sure_anywhere(match: SumMatch) -> bool:
    """Of a row anywhere in the table, whose terms could have started anywhere."""
    return match.exact and match.evidence >= SURE + 2 and match.columns > 1 and match.terms > 2


def _stands_alone(figures: Figures, match: SumMatch) -> bool:
    """Whether its sums are far above all the other figures of their columns, which have no long tail."""
    sizes = np.abs(figures.values[:, list(match.sums)])
    others = np.delete(sizes, match.at, axis=0)
    most = np.fmax.reduce(others, axis=0)
    typical = np.nansum(others, axis=0) / np.isfinite(others).sum(axis=0)
    return bool(((sizes[match.at] > 2 * most) & (most < 3 * typical)).all())


def _as_last_total(figures: Figures, match: SumMatch) -> float:
    if figures.hints[match.at]:
        return match.evidence
    if match.terms < 3:
        return match.evidence - 1 if match.columns > 1 else 0.0
    return match.evidence if match.whole or match.evidence >= SURE else min(match.evidence, POSSIBLE)


def _best_match(figures: Figures, ats: Array, stops: Array, runs: Floats) -> SumMatch:
    """The row among `ats` that is most surely the sum of its run of rows, which ends at its stop."""
    values = figures.values[ats]
    near = _near(values, runs)
    # Figures of both signs often pass close to their running sum. Most such rows are no larger than others.
    some = np.flatnonzero(near.any(axis=1))
    hits, size = near[some].sum(axis=1), np.abs(values[some])
    gaps = np.abs(values[some] - runs[0, some])
    striking = ((size * runs[2, some] > 1.5 * runs[1, some]) | (gaps < 1e-3 * size)) & near[some]
    chosen = striking.any(axis=1) | (hits > 1) | (figures.hints[ats[some]] > 0)
    if not chosen.any():
        return SumMatch()
    some, size, gaps = some[chosen], size[chosen], gaps[chosen]
    ats, stops, values, (_, sizes, terms, _) = ats[some], stops[some], values[some], runs[:, some]
    # The terms may have been rounded after they were summed, and the total too.
    rounding = figures.units * np.sqrt(terms) + rounding_units(values) / 2 + 1e-3 * size
    summed = near[some] & (gaps <= rounding)
    digits = np.where(summed, np.log10(size / (2 * gaps + figures.units)), 0).clip(0)
    nearest, onward = np.where(ats < stops, ats + 1, stops - 1), np.where(ats < stops, 1, -1)
    last, before = (np.abs(figures.values[row] / values) for row in (nearest, nearest + onward))
    digits[(terms == 2) & (np.isclose(last, 2 / 3) | np.isclose(last, 1 / 2))] = 0  # 1, 2, 3 and 1, 1, 2
    digits[np.abs(last - 1 / 2) + np.abs(before - 1 / 4) < 0.02] = 0  # 1, 2, 4, 8, 16
    # Columns in which the nearest terms are the same shares of the sum are multiples of each other.
    shares = np.where(summed, last + 3 * before, np.nan)
    order = np.argsort(shares, axis=1)
    shares, digits = np.take_along_axis(shares, order, 1), np.take_along_axis(digits, order, 1)
    digits[:, 1:][np.diff(shares, axis=1) < 2e-3 * shares[:, 1:]] = 0
    hits, misses = summed.sum(axis=1), ((size > 0) & ~summed & (gaps > 0)).sum(axis=1)
    choices = np.minimum(
        np.minimum(hits, misses) * np.log10(np.maximum(hits + misses, 1)), 0.3 * (hits + misses)
    )
    # A figure is seldom many times the size of the others, though less seldom where tails are heavy.
    times = np.nan_to_num(size * terms / sizes)
    rarity = (3 * np.log10(np.where(summed, times, 1e-9).max(axis=1) / 2)).clip(-1, 1.3)
    # A row that is large even where it is no sum is just a large row.
    rarity -= np.minimum((~summed & (size > 0.6 * sizes) & (times > 2)).sum(axis=1), hits)
    evidence = digits.sum(axis=1) - choices + rarity + figures.hints[ats]
    best = int(np.where(hits > 0, evidence, -np.inf).argmax())
    if not hits[best]:
        return SumMatch()
    return SumMatch(
        int(ats[best]),
        int(stops[best]),
        float(evidence[best]),
        int((digits[best] > 0.3).sum()),
        int(terms[best][summed[best]].max()),
        not misses[best],
        bool((gaps[best] <= figures.units / 2 + 1e-9 * size[best])[summed[best]].all()),
        {int(column): values[best, column] for column in np.flatnonzero(summed[best])},
    )


def _agrees(row: Floats, statistic: Floats) -> Mask:
    """To the decimals that the row shows."""
    slack = np.maximum(0.51 * np.fmin(rounding_units(row), 1), 1e-8 * np.abs(row))
    agrees: Mask = np.abs(row - statistic) <= slack
    return agrees


def _as_mean(figures: Figures, at: int, stop: int) -> float:
    """The evidence that a row holds the means of those above `stop`. A row of data is often near them."""
    row, (sums, _, _, counts) = figures.values[at], figures.above[:, stop]
    filled, known = np.isfinite(row), np.isfinite(figures.values[:stop]).sum(axis=0) > 1
    if not filled.any() or not (_agrees(row, sums / counts) & known)[filled].all():
        return 0.0
    spread = np.nanstd(figures.values[:stop, filled], axis=0)
    digits = np.log10(np.maximum(spread / np.fmin(rounding_units(row[filled]), 1), 1)).sum()
    return float(digits + (figures.hints[at] or -3))


def _is_statistic(figures: Figures, at: int, stop: int) -> bool:
    """Whether a row has no figures, or most of them are one statistic of the rows above `stop`."""
    row, (sums, _, _, counts), rows = figures.values[at], figures.above[:, stop], figures.values[:stop]
    filled = np.isfinite(row).sum()
    variance = np.nansum((rows - sums / counts) ** 2, axis=0) / (counts - 1)
    statistics = [
        sums,
        sums / counts,
        counts,
        variance,
        np.sqrt(variance),
        np.sqrt(variance * (1 - 1 / counts)),
    ]
    ordered, last = np.sort(rows, axis=0), np.maximum(np.isfinite(rows).sum(axis=0, keepdims=True) - 1, 0)
    lower, upper, most = (np.take_along_axis(ordered, at, 0)[0] for at in (last // 2, (last + 1) // 2, last))
    statistics += [ordered[0], (lower + upper) / 2, most]
    return not filled or bool((2 * _agrees(row, np.array(statistics)).sum(axis=1) > filled).any())
