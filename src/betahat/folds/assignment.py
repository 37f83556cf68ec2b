"""Which fold each row is in. Rows whose errors a fit takes to be correlated are held out together."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from betahat.arrays import Floats, Indices, read_only
from betahat.data import Batch, Column, Factor, RowError
from betahat.data.columns import is_missing
from betahat.data.convert import label_of
from betahat.data.factorize import factorize, key_values
from betahat.design import Chunk, Coder, Scan
from betahat.errors import BetahatError, DataError, check_count, counted, listing, option
from betahat.model.arguments import chosen_seed
from betahat.model.covariance import Estimator
from betahat.model.extra_columns import identifiers
from betahat.model.fitted_model import FittedModel

_SHUFFLED_TOGETHER = 1 << 16  # rows, so that no table is too long to shuffle
_SAMPLE = 2048  # rows
_SHORT_RUN = 5  # consecutive rows of a fold, below which most have a close neighbour in another


@dataclass(frozen=True)
class Folds:
    scan: Scan
    assign: Callable[[Chunk], Column]
    """The label of each row's fold. It refers to no rows, so that it can be sent to other machines."""
    scheme: str
    """How they were made, in words."""
    seed: int | None = None
    """That of the shuffle, if there was one."""
    notes: tuple[str, ...] = ()
    single_rows: bool = False
    """Whether each row is a fold of its own."""
    column: str | None = None
    """The one that holds the folds, if any does."""
    count: int | None = None
    """None where the labels are a column's values."""

    def count_if_many(self) -> int:
        """It takes a pass to count a column's values, and so gives 0 if a sample shows only a few."""
        if self.count is not None:
            return self.count
        try:
            seen = {label for chunk in self.scan.sample(_SAMPLE) for label in distinct(self.assign(chunk))[0]}
        except DataError:  # the pass will meet this row too, and knows where it is
            return 0
        return len(_combinations(self.scan, self.assign)) if len(seen) > _SAMPLE // 8 else 0


class RowsUsed(NamedTuple):
    n: int
    before: Mapping[int, int] | None = None
    """The rows used before each batch, by its first row. None if every earlier row is used."""

    @staticmethod
    def of(scan: Scan) -> "RowsUsed":
        """From a pass that builds no blocks. It may be a table's first."""
        before, start, n = dict[int, int](), 0, 0
        for size, used in scan.rows.map(partial(_usable, scan.coder)):
            before[start] = n
            start, n = start + size, n + used
        return RowsUsed(n, before)


def names_column(folds: object) -> TypeGuard[str]:
    return isinstance(folds, str) and folds != "loo"


def make_folds(
    model: FittedModel,
    folds: int | str,
    seed: int | None,
    scan: Scan | None = None,
    moments: Callable[[Folds], tuple[Floats, int]] | None = None,
) -> Folds:
    """From the arguments `folds` and `seed`. `scan` may code the model's rows in other columns.

    `moments` is the caller's own pass, as for `extra_column`.
    """
    if labels := model.design.terms.absorbed_labels:
        raise BetahatError(
            "A fit with absorbed effects cannot be cross-validated: they were estimated from all the rows, "
            f"and a level that is held out whole has none. If the levels are few, move {listing(labels)} "
            "among the other terms, with factor()."
        )
    own = scan or model.scan

    @cache
    def assigned(wider: Scan, name: str | None) -> Folds:
        rows = own if wider.rows is own.rows else Scan(own.coder, wider.rows)
        return assign_folds(rows, RowsUsed(model.solution.n), model.covariance.estimator, folds, seed, name)

    if not names_column(folds):
        return assigned(own, None)
    check = None if moments is None else lambda wider, name: moments(assigned(wider, name))
    return assigned(*model.extra_column(folds, in_order=False, moments=check))


def assign_folds(
    scan: Scan,
    used: RowsUsed | None,
    estimator: Estimator,
    folds: int | str,
    seed: int | None,
    name: str | None = None,
) -> Folds:
    """The same before any fit. A column of folds is the scan's `name`, and needs no rows counted."""
    drawn = chosen_seed(seed)
    if used and used.n < 2:
        raise DataError("Cross-validation needs at least 2 rows.")
    if used and not isinstance(folds, str):
        _check_count(folds, used.n)
    if name is not None:
        made = Folds(
            scan, partial(_fold_column, name), f"A fold for each value of {folds}", column=str(folds)
        )
        made = replace(made, notes=tuple(_on_split_clusters(made, estimator.clusters)))
    elif estimator.clusters:
        cluster, *others = estimator.clusters
        if others:
            raise BetahatError(
                f"No folds can keep whole both the clusters of {cluster} and those of {others[0]}. Say which "
                f"to hold out, as in {option('folds', cluster)}."
            )
        made = _by_cluster(scan, cluster, None if folds == "loo" else int(folds), drawn)
    elif folds == "loo":
        made = Folds(scan, _row_numbers, "Leave-one-out", single_rows=True, count=used.n if used else 0)
    else:
        assert used is not None
        if estimator.serial:
            scheme = "Folds of consecutive rows, since the errors may be serially correlated"
            made = Folds(scan, KFold.of(scan, used, int(folds), None), scheme, count=int(folds))
        else:
            shuffled = KFold.of(scan, used, int(folds), drawn)
            made = Folds(scan, shuffled, f"Folds shuffled with seed {drawn}", drawn, count=int(folds))
    notes = list(made.notes)
    if estimator.serial and used and used.n < _SHORT_RUN * (made.count or _runs(made)):
        notes.append(
            "These folds predict rows from their near neighbours, whose errors the fit takes to be "
            "correlated with theirs, so this error is optimistic. A small count of folds holds out longer "
            "runs of consecutive rows."
        )
    if seed is not None and made.seed is None:
        notes.append(f"These folds are not shuffled, so {option('seed')} has no effect.")
    return replace(made, notes=tuple(notes))


def fold_name(fold: Hashable) -> str:
    return str(fold) if isinstance(fold, str | np.datetime64 | np.timedelta64) else label_of(fold)


def in_order(labels: Iterable[Any]) -> list[Any]:
    """The same however the rows were read."""
    return sorted(labels, key=lambda label: (label.casefold(), label) if isinstance(label, str) else label)


def _check_count(folds: Any, n: int) -> None:
    if hasattr(folds, "__len__"):
        raise BetahatError(
            f"{option('folds')} is a count, 'loo' or a column's name. Add these folds to the data as a "
            "column."
        )
    check_count("folds", folds, 2)
    if folds > n:
        raise BetahatError(f"{counted(n, 'row')} cannot make {folds:,} folds. Use fewer folds, or 'loo'.")


def distinct(column: Column) -> tuple[list[Any], Indices]:
    """The labels that occur, and each row's place among them."""
    codes, [keys] = factorize([column])
    return _labels(keys), codes


def _labels(column: Column) -> list[Any]:
    if isinstance(column, Factor):
        return [column.labels[code] for code in column.codes.tolist()]
    return list(column) if column.dtype.kind in "mM" else list(column.tolist())


def _row_numbers(chunk: Chunk) -> Indices:
    return chunk.rows + 1


@dataclass(frozen=True)
class KFold:
    """Folds whose sizes differ by one at most: shuffled or, with no seed, of consecutive rows.

    A row's fold depends only on the seed and on its place among the rows used, however they are read.
    """

    n: int
    count: int
    seed: int | None
    before: Mapping[int, int] | None

    @staticmethod
    def of(scan: Scan, used: RowsUsed, count: int, seed: int | None) -> "KFold":
        if used.before is None and scan.rows.whole is None and scan.rows.count != used.n:
            used = RowsUsed.of(scan)
        return KFold(used.n, count, seed, used.before)

    def __call__(self, chunk: Chunk) -> Indices:
        frame, within = chunk.frame, chunk.within
        first = within.start if isinstance(within, slice) else np.searchsorted(frame.usable, within[0])  # type: ignore[arg-type]
        first = int(first) + (frame.batch.start if self.before is None else self.before[frame.batch.start])
        stop = first + chunk.block.rows
        if self.seed is None:
            return np.arange(first, stop) * self.count // self.n + 1
        starts = range(first - first % _SHUFFLED_TOGETHER, stop, _SHUFFLED_TOGETHER)
        folds = np.concatenate([_shuffled(self.n, self.count, self.seed, start) for start in starts])
        return folds[first - starts[0] : stop - starts[0]]


def _usable(coder: Coder, batch: Batch) -> tuple[int, int]:
    usable = replace(coder, drops_rows=True).frame(batch).usable
    return batch.size, batch.size if usable is None else len(usable)


@lru_cache(maxsize=8)
def _shuffled(n: int, count: int, seed: int, start: int) -> Indices:
    folds = np.arange(start, min(start + _SHUFFLED_TOGETHER, n)) % count + 1
    np.random.default_rng([seed, start]).shuffle(folds)
    return read_only(folds)


def _fold_column(name: str, chunk: Chunk) -> Column:
    column = identifiers(chunk, name)
    if (missing := is_missing(column)).any():
        raise RowError(
            f"Column {name!r} is missing in {{row}}, so that row is in no fold. Fill it in, or "
            "remove the row and fit again.",
            int(chunk.rows[missing.argmax()]) - chunk.frame.batch.start,
        )
    return column


def _by_cluster(scan: Scan, cluster: str, count: int | None, seed: int) -> Folds:
    """Each fold has as many clusters as any other, give or take one. With no count it has one."""
    clusters = partial(identifiers, name=scan.coder.column_map[cluster])
    one_each = Folds(scan, clusters, f"Leave-one-cluster-out, by {cluster}")
    if count is None:
        return one_each
    labels = in_order(label for (label,) in _combinations(scan, clusters))
    if len(labels) < count:
        note = f"The {len(labels):,} clusters of {cluster} cannot make {count:,} folds, so each is a fold."
        return replace(one_each, notes=(note,))
    folds = np.random.default_rng(seed).permutation(len(labels)) % count + 1
    assign = partial(_cluster_folds, clusters, dict(zip(labels, folds.tolist(), strict=True)))
    scheme = f"Whole clusters of {cluster}, shuffled into folds with seed {seed}"
    return Folds(scan, assign, scheme, seed, count=count)


def _cluster_folds(clusters: Callable[[Chunk], Column], folds: Mapping[Any, int], chunk: Chunk) -> Indices:
    labels, codes = distinct(clusters(chunk))
    return np.array([folds[label] for label in labels])[codes]


def _combinations(scan: Scan, *columns: Callable[[Chunk], Column]) -> set[tuple[Any, ...]]:
    """Those that occur among the rows used."""
    found = set[tuple[Any, ...]]()
    for keys in scan.map(partial(_chunk_combinations, columns)):
        found.update(zip(*keys, strict=True))
    return found


def _chunk_combinations(columns: Iterable[Callable[[Chunk], Column]], chunk: Chunk) -> list[list[Any]]:
    return [_labels(keys) for keys in factorize([column(chunk) for column in columns]).keys]


def _on_split_clusters(folds: Folds, clusters: Iterable[str]) -> Iterator[str]:
    for cluster in clusters:
        labels = partial(identifiers, name=folds.scan.coder.column_map[cluster])
        spread = Counter(label for label, _ in _combinations(folds.scan, labels, folds.assign))
        if split := sum(count > 1 for count in spread.values()):
            yield (
                f"These folds split {split:,} of the {len(spread):,} clusters of {cluster}. So this is the "
                "error on more rows of clusters already seen, and is optimistic for new clusters. A count of "
                "folds keeps each cluster whole."
            )


def _runs(folds: Folds) -> int:
    """How many runs of consecutive rows of one fold a column makes. Other serial folds are one each."""
    return 1 + sum(folds.scan.map(partial(_changes, folds.assign)))


def _changes(assign: Callable[[Chunk], Column], chunk: Chunk) -> int:
    labels = key_values(assign(chunk))
    return int(np.count_nonzero(labels[1:] != labels[:-1]))
