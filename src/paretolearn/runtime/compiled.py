"""Compiling with Numba, also where nothing can be written."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, and cached on disk if Numba finds a folder to write to."""
    # Fast math may round each copy of a function differently, and a caller that was just compiled
    # can link to another copy than one from the cache does. Inlining leaves it only one.
    options = {"forceinline": "fastmath" in options, **options}

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # a read-only install and no home: each process compiles anew
            return njit(nogil=True, **options)(function)

    return decorate
