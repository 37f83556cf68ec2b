"""Modules that SciPy and polars import, but that few commands use. Each loads if anything looks inside it.

They would take a seventh of a small command's time.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from types import ModuleType
from typing import Any

# NumPy imports these on demand, but SciPy copies every name in it.
_OF_NUMPY = ("char", "ctypeslib", "f2py", "fft", "ma", "polynomial", "rec", "strings", "testing")
# Only those that no worker uses: before Python 3.12.3, two threads may not both start a LazyLoader's import.
_OF_PYTHON = ("importlib.metadata", "pydoc")


class _Deferred(ModuleType):
    """Stands as NumPy's attribute until the module's import, which is an ordinary one, replaces it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self.__name__), name)


class DeferringFinder:
    """For `sys.meta_path`, in a process that is the command's own."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name == "scipy" and (numpy := sys.modules.get("numpy")):
            for part in _OF_NUMPY:
                vars(numpy).setdefault(part, _Deferred(f"numpy.{part}"))
        spec = PathFinder.find_spec(name, path) if name in _OF_PYTHON else None
        if spec is not None and spec.loader is not None:
            spec.loader = LazyLoader(spec.loader)
        return spec
