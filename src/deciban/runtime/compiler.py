"""The only module that imports Numba."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, overload

from deciban.runtime.primitives import prefetch, product_error

_OPTIONS = {"error_model": "numpy", "_nrt": False}
_lock = threading.Lock()


def compile_kernel(
    function: Callable[..., Any], helpers: list[tuple[Callable[..., Any], Callable[..., Any]]]
) -> Any:
    """A dispatcher for `function`. Empties `helpers`, each of which Numba needs to hear of once."""
    with _lock:
        while helpers:
            _register(*helpers.pop())
    dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache folder can be written.
        dispatcher.enable_caching()
        dispatcher._cache = _QuickCache(function)
    return dispatcher


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Before loading any code, Numba imports its whole compiler and SciPy's linear algebra.

    That is over half of its start-up, and kernels that allocate nothing need none of it.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        return self._load_overload(signature, target_context)


def _register(call: Callable[..., Any], body: Callable[..., Any]) -> None:
    options = {**_OPTIONS, "forceinline": True}
    overload(call, jit_options=options, strict=False)(wraps(body)(lambda *types: body))


def _fused_multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    signature = numba.float64(numba.float64, numba.float64, numba.float64)
    return signature, lambda context, builder, signature, values: builder.fma(*values)


def _fetch_early(context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address, flag = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, flag(0), flag(3), flag(1)])  # To read, into every cache, as data.

    return numba.void(array, numba.int64), generate


_fma, _fetch = intrinsic(_fused_multiply_add), intrinsic(_fetch_early)
_register(prefetch, lambda array, index: _fetch(array, index))
_register(product_error, lambda a, b: _fma(a, b, -(a * b)))


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why the first large job pauses."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("deciban."):
            self.given = True
            logging.getLogger("deciban").warning("deciban: compiling for this machine; the result is kept")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
