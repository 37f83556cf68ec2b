"""Which absorbed factors lie within clusters, as workers do within the firms that they never leave."""

from collections.abc import Sequence

import numpy as np

from betahat.arrays import Floats, Indices
from betahat.data import Column, Factor
from betahat.data.factorize import key_values
from betahat.design.absorbed import AbsorbedFactor

_PRIME = 2**53 - 111  # so that identifiers that differ only in their high bits stay apart


class Nesting:
    def __init__(self, factors: Sequence[AbsorbedFactor], clusters: Sequence[str]) -> None:
        named = [{node.value for node in factor.variables if node.kind == "name"} for factor in factors]
        self._certain = {at for at, names in enumerate(named) if not names.isdisjoint(clusters)}
        self._owners = {
            (at, cluster): np.full(len(factor.index), np.nan)
            for at, factor in enumerate(factors)
            for cluster in range(len(clusters))
            if at not in self._certain
        }
        """The cluster of each level, for each factor and cluster column that no row has yet ruled out."""
        self._hashes: dict[int, tuple[Sequence[str], Floats]] = {}

    @property
    def in_doubt(self) -> bool:
        return bool(self._owners)

    def add(self, clusters: Sequence[Column], levels: Sequence[Indices]) -> None:
        for (at, cluster), owners in list(self._owners.items()):
            numbers, before = self._numbers(cluster, clusters[cluster]), owners.take(levels[at])
            owners[levels[at]] = numbers
            if (owners.take(levels[at]) != numbers).any() or ((before != numbers) & ~np.isnan(before)).any():
                del self._owners[at, cluster]

    def factors_within(self) -> list[int]:
        """The places of those that lie within a cluster column."""
        return sorted(self._certain | {at for at, _ in self._owners})

    def _numbers(self, cluster: int, column: Column) -> Floats:
        """A number for each row's cluster that is the same in every batch."""
        if not isinstance(column, Factor):
            values = key_values(column)
            return (values if values.dtype.kind == "f" else values.astype(np.int64) % _PRIME).astype(
                np.float64
            )
        if cluster not in self._hashes or self._hashes[cluster][0] is not column.labels:
            self._hashes[cluster] = column.labels, np.fromiter(map(hash, column.labels), np.float64)
        return self._hashes[cluster][1].take(column.codes)
