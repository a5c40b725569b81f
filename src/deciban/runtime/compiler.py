"""Compiling a kernel, or loading it. Only this module and compiled_lanes.py import Numba."""

import logging
import threading
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, ClassVar

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, overload

from deciban.runtime.compiled_lanes import register_lanes
from deciban.runtime.kernel_cache import discard, folder_for

# `_nrt=False` leaves out reference counting. Numba documents it under `register_jitable`.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_choosing_locator = threading.Lock()


def compile_kernel(function: Callable[..., Any], digest: str, helpers: dict[Any, Any]) -> Any:
    """`function`, loaded or compiled on its first call with each set of argument types."""
    dispatcher = cached_dispatcher(function, digest, helpers)

    def run(*args: Any) -> Any:
        # Kernels raise nothing, so an error comes from before the kernel ran, and a second call is safe.
        nonlocal dispatcher
        for _ in range(2):
            try:
                return dispatcher(*args)
            except Exception:  # A damaged pickle can raise anything.
                discard(_Locator.folders[function])
        dispatcher = numba.njit(function, nogil=True, **_OPTIONS)
        return dispatcher(*args)

    return run


def cached_dispatcher(function: Callable[..., Any], digest: str, helpers: dict[Any, Any]) -> Any:
    for call, body in helpers.copy().items():
        _register(call, body or _INSTRUCTIONS[call.__name__])
    _Locator.folders[function] = folder_for(function, digest, numba.__version__)
    with _choosing_locator:  # The setting is for the whole process, so it is put back at once.
        usual = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}._Locator,{usual or 'InTreeCacheLocator'}"
        try:
            return numba.njit(function, nogil=True, cache=True, **_OPTIONS)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = usual


def signature_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(numba.typeof, arguments))


class _Locator:
    """Tells Numba where a kernel is cached.

    Numba's own locators miss an edit to a helper in another file, and won't read a folder they can't write.
    """

    folders: ClassVar[dict[Callable[..., Any], Path]] = {}

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @classmethod
    def from_function(cls, function: Callable[..., Any], source: str) -> "_Locator | None":
        return cls(cls.folders[function]) if function in cls.folders else None

    def get_cache_path(self) -> str:
        return str(self._folder)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self._folder.name

    def get_disambiguator(self) -> str:
        return "0"


@cache
def _register(call: Callable[..., Any], body: Callable[..., Any]) -> None:
    options = {**_OPTIONS, "forceinline": True}
    overload(call, jit_options=options, strict=False)(wraps(body)(lambda *types: body))


@intrinsic  # type: ignore[untyped-decorator]
def _fused_multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    signature = numba.float64(numba.float64, numba.float64, numba.float64)
    return signature, lambda context, builder, signature, values: builder.fma(*values)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address, flag = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, flag(0), flag(3), flag(1)])  # To read, into every cache, as data.

    return numba.void(array, numba.int64), generate


_INSTRUCTIONS = {
    "prefetch": lambda array, index: _prefetch(array, index),
    "product_error": lambda a, b: _fused_multiply_add(a, b, -(a * b)),
}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why a job pauses."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("deciban."):
            self.given = True
            logging.getLogger("deciban").warning("deciban: compiling for this machine; the result is kept")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
register_lanes()
