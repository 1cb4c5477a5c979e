"""How kernels are compiled and cached.

A kernel holds no lock and allocates nothing: its caller passes every output and scratch array.
That keeps reference counting out of inner loops, and numba's runtime out of start-up.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's disk cache, without loading the whole compiler just to read from it."""

    announced = False

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            if (cached := self._load_overload(signature, context)) is not None:
                return cached
        if not _KernelCache.announced:
            _KernelCache.announced = True
            print("pyirt: compiling for this machine (a few seconds, once).", file=sys.stderr)
        context.refresh()
        return None


def kernel(function: _Function) -> _Function:
    """Compile on first call, and keep the machine code on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles
        dispatcher._cache = _KernelCache(function)
    return cast(_Function, dispatcher)


def inlined(function: _Function) -> _Function:
    """A step of a kernel. Keep it in its callers' file: the cache watches that file alone."""
    return cast(_Function, numba.njit(inline="always", **_OPTIONS)(function))
