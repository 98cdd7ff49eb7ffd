"""The project's Numba decorators. Importing this module imports Numba.

Kernels and helpers are compiled without Numba's runtime (its option `_nrt`), so they count no references: passing
arrays, or NamedTuples of them, to a helper in a hot loop is free. In return they cannot create or return an array or a
list, which is an error at compile time. Their callers allocate, or else they are an `allocating_kernel`.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from pymln.support.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # its annotations lack the options used here

as_int = cast(Callable[[Any], int], np.int64)  # inside kernels: `int` would keep a 32-bit type
as_flag = cast(Callable[[bool], bool], np.bool_)  # inside kernels: a callee is compiled anew for each literal


def kernel(function: Function, allocates: bool = False, **options: Any) -> Function:
    """Compile on first call, release the GIL, and cache on disk if there is anywhere to write."""
    compiled = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates, **options)(function)
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:
        _CompileNotice.text = "Compiling, as on every run: set NUMBA_CACHE_DIR to a writable folder to do it only once."
    return cast(Function, compiled)


def allocating_kernel(function: Function) -> Function:
    """A kernel that counts references: it may create arrays and lists, or take a Generator, which would else leak."""
    return kernel(function, allocates=True)


def helper(function: Function) -> Function:
    """A function that only kernels call. It is cached as part of them, and has no Python entry point to compile."""
    compiled = _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False)
    return cast(Function, compiled(function))


def view_helper(function: Function) -> Function:
    """A helper that returns a slice of an array. Numba allows that only by pasting its body into the caller."""
    return cast(Function, _njit(inline="always")(function))


class _CompileNotice(event.Listener):
    text = "Compiling for this machine, once; later runs start at once."
    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            logging.getLogger("pymln").info(self.text)

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
