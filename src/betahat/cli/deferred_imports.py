"""Parts of NumPy that SciPy imports only because it copies every name in it.

No command uses them, and they take a tenth of a small command's time. They load if anything looks inside.
"""

from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# Only those that no worker uses: before Python 3.12.3, two threads may not both start a deferred import.
_UNUSED = {"numpy.f2py", "numpy.fft", "numpy.testing"}


class DeferringFinder:
    """For `sys.meta_path`, in a process that is the command's own."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _UNUSED else None
        if spec is not None and spec.loader is not None:
            spec.loader = LazyLoader(spec.loader)
        return spec
