"""Progress bars, for long runs on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 1.0  # seconds that a run may take without a bar


@contextmanager
def progress(label: str, total: float | None, unit: str) -> Iterator[Callable[[float], object]]:
    """Gives a function to call with each amount of work done. The bar is erased at the end, or on Ctrl-C."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done: None
        return
    from tqdm import tqdm

    large = total is None or total >= 100_000
    with tqdm(
        desc=label, total=total, unit=f" {unit}", unit_scale=large, leave=False, delay=_PATIENCE
    ) as bar:
        yield bar.update
