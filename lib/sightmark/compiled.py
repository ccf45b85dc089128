"""Numba compilation with the project's settings."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk wherever Numba can write."""
    compiled = numba.njit(
        nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz", "afn"}
    )(function)
    with contextlib.suppress(RuntimeError):  # raised where package and home are both read-only
        compiled.enable_caching()
    return cast(Function, compiled)
