"""Numba compilation with the project's settings."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_REORDERED_SUMS = {"reassoc", "contract", "arcp", "nsz", "afn"}  # NaN and infinity keep working


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk wherever Numba can write.

    A kernel that another calls is inlined. Otherwise it would exist in two optimized forms that
    round differently, and which of them ran would depend on whether it came from the cache.
    """
    compiled = numba.njit(
        nogil=True, error_model="numpy", fastmath=_REORDERED_SUMS, forceinline=True
    )(function)
    with contextlib.suppress(RuntimeError):  # raised where package and home are both read-only
        compiled.enable_caching()
    return cast(Function, compiled)
