"""The combinations of coefficients that are average slopes: from the rows, or without them where it can."""

import math
from collections.abc import Mapping, Sequence, Set
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.data import Column, Factor
from betahat.data.columns import concatenate, is_missing
from betahat.data.factorize import factorize
from betahat.design import Chunk, Design
from betahat.design.derivatives import degree
from betahat.errors import BetahatError, DataError, listing, option
from betahat.formula import Node
from betahat.inference.mean_rows import MadeUpRows, Part, check_size, grid_means, stacked, weighted_mean
from betahat.inference.reference_grid import ReferenceGrid, crossed, held_rows
from betahat.linalg import DoubleDouble
from betahat.model.extra_columns import identifiers
from betahat.model.predictor_summary import BINARY, Levels


class Target(NamedTuple):
    """A predictor whose slope is wanted."""

    name: str
    parts: list[Part]
    """Those that it enters."""
    levels: Levels | None
    """If it has them, each is compared with the first."""

    @property
    def contrasts(self) -> list[str]:
        if self.levels is None:
            return ["slope"]
        return [f"{label} - {self.levels.labels[0]}" for label in self.levels.labels[1:]]

    def depends_on(self, part: Part, design: Design) -> frozenset[str]:
        """The columns with which a part's share of the slope changes."""
        if self.levels is None and all(
            n in design.layout.codes for n in part.expressions if self.name in n.columns()
        ):
            return frozenset()  # steps have no slope
        constant = self.levels is not None or _degree(part, {self.name}) <= 1
        return part.columns - {self.name} if constant else part.columns


def from_grid(
    grid: ReferenceGrid, targets: Sequence[Target], fixed: Mapping[str, Levels], groups: Mapping[str, Levels]
) -> list[DoubleDouble]:
    """For each target, its contrasts × values of `fixed` × `groups`, without the rows."""
    settings, fillers = {**fixed, **groups}, dict[str, Levels]()
    cells, found = math.prod(len(levels.labels) for levels in settings.values()), []
    for target in targets:
        if (place := _own_coefficient(grid.design, target)) is not None:
            found.append(DoubleDouble.of(np.eye(1, grid.design.layout.size, place).repeat(cells, axis=0)))
        else:
            fillers = fillers or {name: grid.any_value(name) for name in grid.names}
            found.append(_on_grid(grid, target, settings, fillers, bool(groups)))
    return found


def _own_coefficient(design: Design, target: Target) -> int | None:
    """The place of the slope among the coefficients, if it is one of them."""
    plain = target.levels is None or target.levels is BINARY
    return design.layout.plain.get(target.name) if plain and len(target.parts) == 1 else None


def _on_grid(
    grid: ReferenceGrid,
    target: Target,
    shown: dict[str, Levels],
    fillers: Mapping[str, Levels],
    grouped: bool,
) -> DoubleDouble:
    """No rows are needed for a part whose slope changes with nothing else; or, if there are no groups, that
    changes along a straight line, or with one factor alone, since the means and counts are known.
    """
    design = grid.design
    if target.levels is not None:
        shown = {target.name: target.levels, **shown}
    along = target.name if target.levels is None else None
    others = {name: value for name, value in fillers.items() if name not in shown}
    by_factor: dict[str | None, list[Part]] = {}
    for part in target.parts:
        free = target.depends_on(part, design) & others.keys()
        factor = next(iter(free)) if len(free) == 1 and grid.shares(*free) is not None else None
        if free and (grouped or not (factor or _held_at_means(grid, target, part, free, others))):
            names = [name for name in grid.names if name in free]
            raise BetahatError(
                f"The slope of {target.name} changes with {listing(names)}, so its average needs the rows, "
                f"and a model file holds none. Choose values with {option('at')}, or fit the model again."
            )
        by_factor.setdefault(factor, []).append(part)
    total = DoubleDouble.of(0.0)
    for factor, parts in by_factor.items():
        if factor is None:
            total += grid_means(design, parts, shown, others, along)
        else:
            levels, shares = grid.levels(factor), grid.shares(factor)
            assert levels is not None and shares is not None
            rest = {name: value for name, value in others.items() if name != factor}
            rows = grid_means(design, parts, {**shown, factor: levels}, rest, along)
            total += weighted_mean(rows, shares)
    return total if target.levels is None else _from_baseline(total, len(target.levels.labels))


def _degree(part: Part, names: Set[str]) -> float:
    return sum(degree(node, set(names)) for node in part.expressions)


def _held_at_means(
    grid: ReferenceGrid, target: Target, part: Part, free: Set[str], others: dict[str, Levels]
) -> bool:
    """Puts the means of the `free` among the `others`, if the part's average slope is its slope there."""
    straight = _degree(part, free) <= (2 if target.name in free else 1)
    means = {name: grid.mean(name) for name in free}
    if not straight or None in means.values():
        return False
    others.update({name: mean for name, mean in means.items() if mean})
    return True


def _from_baseline(rows: DoubleDouble, levels: int) -> DoubleDouble:
    cells = len(rows.high) // levels
    return rows[cells:] - rows[np.tile(np.arange(cells), levels - 1)]


class GroupSums(NamedTuple):
    keys: list[Column]
    counts: Floats
    sums: DoubleDouble
    """Estimates × groups × columns."""


def from_rows(
    grid: ReferenceGrid, targets: Sequence[Target], fixed: Mapping[str, Levels], groups: Sequence[str]
) -> tuple[list[Column], DoubleDouble]:
    """The groups' keys; and targets' contrasts × values of `fixed` × groups × columns. It takes one pass."""
    model, extra = grid.model, [name for name in groups if name not in grid.users]
    if len(extra) > 1:
        raise BetahatError(
            f"{option('by')} can name one column that is not in the model, not {listing(extra)}."
        )
    scan, column = model.extra_column(extra[0], in_order=False) if extra else (model.scan, "")
    keys = [column if name in extra else next(iter(grid.factors(name)), name) for name in groups]
    work = partial(_sums, grid.names, targets, fixed, keys, model.solution.exact)
    total = reduce(partial(_merged, model.design), scan.map(work))
    return total.keys, total.sums / total.counts[:, None]


def _sums(
    names: list[str],
    targets: Sequence[Target],
    fixed: Mapping[str, Levels],
    keys: Sequence[Node | str],
    exact: bool,
    chunk: Chunk,
) -> GroupSums:
    design, size = chunk.frame.design, chunk.block.rows
    codes, distinct = factorize([_key(chunk, key) for key in keys]) if keys else (np.zeros(size, np.intp), [])
    count, cells = len(distinct[0]) if keys else 1, math.prod(len(v.labels) for v in fixed.values())
    check_size(count * cells * sum(len(target.contrasts) for target in targets), design)
    observed, places = {name: chunk.column(name) for name in names}, crossed(fixed)

    def frame(held: Mapping[str, Column]) -> MadeUpRows:
        rest = {name: column for name, column in observed.items() if name not in held}
        return MadeUpRows(design, held_rows(held, rest, size).columns, size, exact)

    found: list[list[DoubleDouble]] = []
    for cell in range(cells):
        held = {name: fixed[name].values[at[cell : cell + 1]] for name, at in places.items()}
        rows, own = cache(partial(frame, held)), list[DoubleDouble]()
        for name, parts, levels in targets:
            if levels is None:
                own.append(rows().sums(parts, codes, count, name))
            else:
                each = (frame({**held, name: levels.values[at : at + 1]}) for at in range(len(levels.labels)))
                baseline, *others = (one.sums(parts, codes, count, None) for one in each)
                own += [other - baseline for other in others]
        found.append(own)
    sums = stacked([sums[None] for estimate in zip(*found, strict=True) for sums in estimate])
    return GroupSums(distinct, np.bincount(codes, minlength=count).astype(np.float64), sums)


def _key(chunk: Chunk, key: Node | str) -> Column:
    frame, layout = chunk.frame, chunk.frame.design.layout
    if not isinstance(key, str):
        return Factor(
            frame.codes[layout.factors.index(key)][chunk.within], layout.coding[key].levels, "category"
        )
    column = identifiers(chunk, key) if key in frame.batch.columns else chunk.column(key)
    if is_missing(column).any():
        raise DataError(
            f"Cannot group rows by {key!r}, which some of them lack. Fill its gaps, or drop them."
        )
    return column


def _merged(design: Design, one: GroupSums, other: GroupSums) -> GroupSums:
    if not one.keys:
        return GroupSums([], one.counts + other.counts, one.sums + other.sums)
    codes, keys = factorize([concatenate(pair) for pair in zip(one.keys, other.keys, strict=True)])
    estimates, known, size = one.sums.high.shape
    check_size(estimates * len(keys[0]), design)
    total = DoubleDouble.of(np.zeros((estimates, len(keys[0]), size)))
    for places, sums in ((codes[:known], one.sums), (codes[known:], other.sums)):
        added = total[:, places] + sums
        total.high[:, places], total.low[:, places] = added.high, added.low
    return GroupSums(
        keys, np.bincount(codes, np.concatenate([one.counts, other.counts])).astype(float), total
    )
