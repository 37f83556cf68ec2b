"""The cross-products of each group of rows, which add up over blocks, threads and machines."""

from dataclasses import dataclass, replace

import numpy as np

from betahat.arrays import Array, Floats, Indices

TINY = 5e-324  # stands for a sum of squares that underflowed


@dataclass(slots=True)
class GroupedMoments:
    """Held as `Moments` are, with the groups along the first axis. Those of a block hold only the groups
    that it has rows of, and so cost little to send and to merge."""

    count: int
    size: int
    _groups: Indices
    _n: Indices
    _pieces: list[Floats]
    """The dense columns' products with themselves and with each set of coded ones, then those of the sets."""
    _places: list[tuple[Indices, Indices]]
    _squares: Floats
    """What the rounding in each dense column's products is relative to: 0 only for a column of zeros."""
    _shift: Floats | None = None
    """Of the dense columns."""

    @staticmethod
    def empty(count: int, size: int) -> "GroupedMoments":
        """Of no rows."""
        none = np.empty(0, np.intp)
        return GroupedMoments._of(count, none, none, np.empty((0, size, size)), np.empty((0, size)))

    @staticmethod
    def _of(count: int, groups: Indices, n: Indices, products: Floats, squares: Floats) -> "GroupedMoments":
        places = np.arange(squares.shape[1])
        return GroupedMoments(count, len(places), groups, n, [products], [(places, places)], squares)

    @property
    def n(self) -> Indices:
        """The rows of each group."""
        n = np.zeros(self.count, np.intp)
        n[self._groups] = self._n
        return n

    def is_finite(self) -> bool:
        """They are not if any row had a gap or an infinite value, or if they overflowed."""
        return all(np.isfinite(sums).all() for sums in (self._squares, *self._pieces[1:]))

    def grams(self) -> Floats:
        """count × size × size."""
        assert self._shift is None
        return np.ascontiguousarray(self._stacked()[0].transpose(2, 0, 1))

    def merge(self, other: "GroupedMoments") -> "GroupedMoments":
        """The sum of the two, either of which may be overwritten."""
        if not (len(self._groups) and len(other._groups)):
            return self if len(self._groups) else other
        return self._complete()._add(other)

    def _stacked(self) -> tuple[Floats, Floats, Floats]:
        """The cross-products, squares and shifts of all the columns, with the groups along the last axis."""
        whole, dense = self._complete(), self._places[0][0]
        # Cells without a column land in the extra one.
        grams = np.zeros((self.size + 1, self.size + 1, self.count))
        for at, (piece, (rows, columns)) in enumerate(zip(whole._pieces, whole._places, strict=True)):
            rows, piece = rows if piece.ndim == 2 else rows[:, None], np.moveaxis(piece, 0, -1)
            if at:
                grams[rows, columns] = grams[columns, rows] = piece
            else:
                grams[rows, columns] = (piece + piece.transpose(1, 0, 2)) / 2
        grams = grams[:-1, :-1]
        squares, shift = np.diagonal(grams).T.copy(), np.zeros((self.size, self.count))
        squares[dense] = np.maximum(squares[dense], whole._squares.T)
        if whole._shift is not None:
            shift[dense] = whole._shift.T
        return grams, squares, shift

    def _complete(self) -> "GroupedMoments":
        def spread(values: Array) -> Array:
            every = np.zeros_like(values, shape=(self.count, *values.shape[1:]))
            every[self._groups] = values
            return every

        if len(self._groups) == self.count:
            return self
        return replace(
            self,
            _groups=np.arange(self.count),
            _n=spread(self._n),
            _pieces=list(map(spread, self._pieces)),
            _squares=spread(self._squares),
            _shift=None if self._shift is None else spread(self._shift),
        )

    def _add(self, other: "GroupedMoments") -> "GroupedMoments":
        groups, squares = other._groups, other._squares
        at = slice(groups[0], groups[-1] + 1) if groups[-1] - groups[0] < len(groups) else groups
        if self._shift is not None and other._shift is not None:  # a group keeps its first shift
            new = np.flatnonzero(self._n[at] == 0)
            self._shift[groups[new]] = other._shift[new]
            other._move(moved := other._shift - self._shift[at])
            squares = np.maximum(squares, TINY * ((moved != 0) & (other._n > 0)[:, None]))
        self._n[at] += other._n
        for mine, theirs in zip([self._squares, *self._pieces], [squares, *other._pieces], strict=True):
            mine[at] += theirs
        return self

    def _move(self, by: Floats) -> None:
        """With d more in every row, X'X gains sd' + ds' + wdd', where s are the columns' products with the
        constant and w is its own. Here it gains twice one half of that, to be made symmetric at the end."""
        products, dense = self._pieces[0], self._places[0][0]
        twice = products[:, 0] + products[:, :, 0] + products[:, 0, :1] * by
        products += np.einsum("ci,cj->cij", twice, by)
        for piece, (rows, _) in zip(self._pieces[1:], self._places[1:], strict=True):
            if np.array_equal(rows, dense):
                piece[:, 1:] += by[:, 1:, None] * piece[:, :1]
