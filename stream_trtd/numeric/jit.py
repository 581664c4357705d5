"""Decorators that compile functions with Numba and cache the result on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from stream_trtd.numeric.jit_cache import open_jit_cache
from stream_trtd.numeric.jit_codegen import KernelDispatcher

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def jit_compile(function: _Function) -> _Function:
    """Compile `function` with Numba on its first call, and cache the machine code on disk."""
    if numba.config.DISABLE_JIT:
        return function
    # The GIL is not released: most calls are shorter than the time needed to reacquire it.
    dispatcher = KernelDispatcher(function, targetoptions={"nopython": True, **_OPTIONS})
    dispatcher._cache = open_jit_cache(function)
    return cast(_Function, dispatcher)


def register_jit_helper(function: _Function) -> _Function:
    """Register `function` as a helper that is called only from compiled code and allocates no arrays.

    Array reference counting is disabled: it would cost more than the helper's work and slow compilation.
    """
    jitable: Any = register_jitable
    return cast(_Function, jitable(_nrt=False, **_OPTIONS)(function))
