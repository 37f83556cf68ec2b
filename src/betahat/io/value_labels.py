"""What the codes of a typed file stand for: a label, or a missing value."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from betahat.data.convert import label_of
from betahat.errors import listing, option

Labels: TypeAlias = Mapping[Any, str | None]
"""The label of each code. None makes it missing."""


def without_marks(frame: pl.DataFrame, marks: Sequence[str]) -> pl.DataFrame:
    """With the values that the user calls missing as nulls."""
    if not marks:
        return frame
    numbers = pl.Series(marks, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    columns = []
    for column in frame:
        marked: pl.Series | None
        if column.dtype.is_numeric():
            kind = pl.Float32 if column.dtype == pl.Float32 else pl.Float64
            marked = column.cast(kind).is_in(numbers.cast(kind).implode())
        else:
            is_text = isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum | pl.Date)
            marked = column.cast(pl.String).str.strip_chars().is_in(list(marks)) if is_text else None
        columns.append(
            column if marked is None else column.zip_with(~marked.fill_null(True), column.clear(1))
        )
    return pl.DataFrame(columns)


def labelled(codes: pl.Series, labels: Labels) -> pl.Series:
    """The labels in place of the codes; or, if all that they do is to make some codes missing, the codes."""
    keys = _comparable(codes)
    if all(label is None for label in labels.values()):
        return keys.replace(list(labels), [None] * len(labels)).cast(codes.dtype)
    return keys.replace_strict(list(labels), list(labels.values()), default=None, return_dtype=pl.String)


def settle_labels(
    files: Sequence[Mapping[str, Labels]],
    frames: Sequence[Callable[[], Iterable[pl.DataFrame]]],
    marks: Collection[str],
    used: Sequence[str],
) -> tuple[list[Mapping[str, Labels]], dict[str, list[str]], list[str]]:
    """Each file's labels that are to be applied, the levels of the `used` columns, and notes on those.

    A column is a factor if every value in every file has a label. Otherwise only labels in `marks` count.
    """
    names = list(dict.fromkeys(name for labels in files for name in labels))
    if not names:
        return list(files), {}, []
    applied: list[dict[str, Labels]] = [{} for _ in files]
    orders, notes = {}, []
    met, unlabelled = _values(names, files, frames)
    for name in names:
        found = [
            {c: labels[name][c] for c in sorted(seen[name])} if name in labels else {}
            for labels, seen in zip(files, met, strict=True)
        ]
        kept = [{code: label for code, label in each.items() if label not in marks} for each in found]
        is_factor = name not in unlabelled and any(kept)
        for into, every, own in zip(applied, found, kept, strict=True):
            absent: dict[Any, str | None] = dict.fromkeys(every.keys() - own.keys())
            if is_factor or absent:
                into[name] = absent | (_distinct(own) if is_factor else {})
        if name in used and is_factor:
            pairs = sorted((c, label) for into in applied for c, label in into[name].items() if label)
            orders[name] = list(dict.fromkeys(label for _, label in pairs))
        elif name in used and (shown := {c: label for own in kept for c, label in own.items()}):
            some = listing([f"{label_of(code)} ({label})" for code, label in shown.items()], most=6)
            notes.append(
                f"{name!r} was read as its codes, since {label_of(unlabelled[name])} has no value label. "
                f"The labelled codes {some} count as values; {option('missing')} takes those that are not."
            )
    return list(applied), orders, notes


def _values(
    names: Sequence[str],
    files: Sequence[Mapping[str, Labels]],
    frames: Sequence[Callable[[], Iterable[pl.DataFrame]]],
) -> tuple[list[dict[str, set[Any]]], dict[str, Any]]:
    """The labelled codes that occur in each file, and for each column one code that has no label."""
    met, unlabelled = [{name: set[Any]() for name in names} for _ in files], dict[str, Any]()
    for labels, read, seen in zip(files, frames, met, strict=True):
        for frame in read():
            for name in names:
                codes = _comparable(frame.get_column(name)).drop_nulls()
                known = codes.is_in(pl.Series(list(labels.get(name, ())), dtype=codes.dtype).implode())
                seen[name].update(codes.filter(known).unique())
                if name not in unlabelled and not known.all():
                    unlabelled[name] = codes.filter(~known)[0]
    return met, unlabelled


def _comparable(codes: pl.Series) -> pl.Series:
    return codes.cast(pl.Float64) if codes.dtype.is_numeric() else codes


def _distinct(labels: Labels) -> dict[Any, str | None]:
    """Codes that share a label stay apart."""
    counts = Counter(labels.values())
    return {c: label if counts[label] == 1 else f"{label} ({label_of(c)})" for c, label in labels.items()}
