"""A file that is slow to parse, or can be read only in order, as a copy that every pass reads."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import polars as pl

from betahat.data import lazy
from betahat.data.temporary import Span, TemporaryCopy
from betahat.io.typed import Columns, Slice


class CopiedFrames:
    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self._copy, self._spans, self.count = TemporaryCopy(), list[Span](), 0
        for frame in frames:
            self.count += frame.height
            for piece in frame.iter_slices(lazy.batch_rows(frame.width)) if frame.height else [frame]:
                self._spans.append(self._copy.append(piece.write_ipc(None).getvalue()))

    def columns(
        self, schema: Mapping[str, pl.DataType], finish: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> Columns:
        """`finish` turns a frame as it was copied into one with this schema."""
        return Columns(schema, self.count, partial(self._slices, finish), len(self._spans))

    def _slices(self, finish: Callable[[pl.DataFrame], pl.DataFrame]) -> Iterator[Slice]:
        return (partial(_read, self._copy.read(span), finish) for span in self._spans)


def _read(content: bytes, finish: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    return finish(pl.read_ipc(io.BytesIO(content)))


def only(names: Iterable[str], frame: pl.DataFrame) -> pl.DataFrame:
    """Not by `select`, which takes some names for patterns."""
    return pl.DataFrame(map(frame.get_column, names))
