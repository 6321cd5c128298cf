"""How skysift compiles its inner loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# Without the GIL, so that trials run in threads; NumPy's error model, so that divisions vectorise.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
# Every fast-math flag except assuming that NaN and infinity do not occur.
_FAST_MATH_FLAGS = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with strict floating point."""
    return _compile_function(function)


def fast_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile, allowing sums to be reordered so that loops vectorise."""
    return _compile_function(function, fastmath=_FAST_MATH_FLAGS)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper into each kernel that calls it."""
    return _compile_function(function, inline="always")


def _compile_function(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    # Numba refuses a cache where neither the installation nor the home directory is writable, as on
    # some batch farms. Each run must then compile.
    with suppress(RuntimeError):
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    return numba.njit(**_OPTIONS, **options)(function)
