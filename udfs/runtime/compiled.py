"""The decorators that turn a Python function into a Numba kernel."""

import gc
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

from oddduck.udfs.runtime.kernel_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        with cache_for(function.__module__) as has_cache:
            compiler = numba.njit(cache=has_cache, nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)
            return compiler(function)

    return decorate


# Called from Python or from other kernels. Arithmetic is strict IEEE.
kernel = _compiler()
# Only called from kernels: quicker to compile, as Python gets no entry point.
subroutine = _compiler(no_cpython_wrapper=True, forceinline=True)
# As the two above, for code that allocates and returns no array. Passing arrays then costs no reference counting.
bare_kernel = _compiler(_nrt=False)
bare_subroutine = _compiler(_nrt=False, no_cpython_wrapper=True, forceinline=True)
# May reorder sums and fuse multiply-adds, so that reductions vectorise. NaN and infinity keep their meaning.
reordering_kernel = _compiler(fastmath={"reassoc", "contract", "nsz", "arcp"})


class _Compilations(event.Listener):
    """Says once why the first call is slow, and pauses the garbage collector while our kernels compile.

    Compiling makes millions of objects, and looking for garbage among them takes an eighth of its time.
    """

    has_told = False
    paused_for: Any = None  # Numba compiles under a lock, so compilations nest but never overlap

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("oddduck."):
            return
        if not self.has_told:
            self.has_told = True
            logging.getLogger("oddduck").warning("oddduck: compiling kernels for this machine; later calls reuse them.")
        if gc.isenabled():
            self.paused_for = started.data
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Compilations())
