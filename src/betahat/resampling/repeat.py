"""Seeded repetitions, a batch at a time.

Each batch has its own generator, and its size depends on the data alone. So a seed gives the same draws at
any thread count, and a longer run starts with those of a shorter one.
"""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from betahat.arrays import Array, read_only
from betahat.errors import LimitError, check_count, option
from betahat.parallel import numerics, ordered_map
from betahat.progress import progress

Work: TypeAlias = Callable[[np.random.Generator, int], Mapping[str, Array]]
"""Makes so many repetitions, as arrays that have a row for each."""
Then: TypeAlias = Callable[[list[Mapping[str, Array]]], Mapping[str, Array]]

_BATCH_CELLS = 1 << 17  # repetitions × rows that stay in the cache
_MOST_DRAWS = 100_000_000


def check_reps(reps: int, coefficients: int) -> None:
    check_count("reps", reps, 2)
    if int(reps) * coefficients > _MOST_DRAWS:
        raise LimitError(
            f"{reps:,} repetitions would make {int(reps) * coefficients:,} estimates, past the limit of "
            f"{_MOST_DRAWS:,}. Lower {option('reps')}."
        )


def batch_size(width: int) -> int:
    """For repetitions of `width` numbers each. A few at least share each reading of the design."""
    return max(_BATCH_CELLS // width, min(8, 32 * _BATCH_CELLS // width), 1)


def generator(seed: int, batch: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(batch,)))


def repeat(
    work: Work,
    reps: int,
    size: int,
    seed: int,
    label: str,
    threads: bool = True,
    then: Then = itemgetter(0),
    together: int = 1,
) -> dict[str, Array]:
    """`then` takes the results of `together` batches at once, which spreads a fixed cost."""
    step = size * together

    def batches(first: int) -> Mapping[str, Array]:
        starts = range(first, min(first + step, reps), size)
        with numerics():
            found = [work(generator(seed, start // size), min(size, reps - start)) for start in starts]
            return then(found)

    starts = range(0, reps, step)
    results: dict[str, Array] = {}
    with progress(label, reps, "fits") as advance:
        for found, start in zip((ordered_map if threads else map)(batches, starts), starts, strict=True):
            for name, values in found.items():
                if not start:
                    results[name] = np.empty((reps, *values.shape[1:]), values.dtype)
                results[name][start : start + step] = values
            advance(min(step, reps - start))
    return {name: read_only(values) for name, values in results.items()}
