"""Numba compilation with the project's settings."""

import contextlib
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

_REORDERED_SUMS = {"reassoc", "contract", "arcp", "nsz", "afn"}  # NaN and infinity keep working


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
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


def _popcount_instruction(_typing: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, values: builder.ctpop(values[0])


# Within kernels: how many bits of an integer are set, and the place of the lowest.
popcount: Any = intrinsic(_popcount_instruction)
trailing_zeros: Any = numbers.trailing_zeros
