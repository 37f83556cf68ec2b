"""polars frames that come one after another, and only once, kept for every pass to read."""

import io
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from betahat.data import temporary
from betahat.data.forks import check_polars_runs
from betahat.data.temporary import Span, TemporaryCopy


class CopiedFrames:
    """The first of them stay in memory, and the rest go to a temporary file."""

    _copy: TemporaryCopy

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self._pieces: list[pl.DataFrame | Span] = []
        self._starts, room = [0], float(temporary.HELD_BYTES)
        for frame in frames:
            self._starts.append(self._starts[-1] + frame.height)
            # polars leaves the 16 bytes that point to each text out of its estimate.
            room -= frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
            if room < 0 and not hasattr(self, "_copy"):
                self._copy = TemporaryCopy()
            self._pieces.append(frame if room >= 0 else self._copy.append(frame.write_ipc(None).getvalue()))
        self.count = self._starts[-1]

    def __len__(self) -> int:
        return len(self._pieces)

    def __getstate__(self) -> dict[str, Any]:
        check_polars_runs()
        return vars(self)

    def readers(self) -> Iterator[Callable[[], pl.DataFrame]]:
        """One for each frame. It carries its rows, and so can be sent to a worker."""
        return (partial(_frame, self._content(piece)) for piece in self._pieces)

    def rows(self, places: Sequence[int], start: int, size: int) -> pl.DataFrame:
        """Of the columns in these places, if the frames all have the same."""
        check_polars_runs()
        first = min(bisect_right(self._starts, start), len(self)) - 1
        pieces = self._pieces[first : max(first + 1, bisect_left(self._starts, start + size))]
        frames = [_frame(self._content(piece), places) for piece in pieces]
        return pl.concat(frames).slice(start - self._starts[first], size)

    def _content(self, piece: pl.DataFrame | Span) -> pl.DataFrame | bytes:
        return piece if isinstance(piece, pl.DataFrame) else self._copy.read(piece)


def _frame(content: pl.DataFrame | bytes, places: Sequence[int] | None = None) -> pl.DataFrame:
    if isinstance(content, bytes):
        return pl.read_ipc(io.BytesIO(content), columns=None if places is None else list(places))
    if places is None or list(places) == list(range(content.width)):
        return content
    return pl.DataFrame([content.to_series(place) for place in places])
