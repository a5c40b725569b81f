"""A digest of everything that goes into a kernel's machine code, found without importing Numba."""

from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256
from importlib.util import find_spec
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def dependency_digest(kernel: Callable[..., Any], helpers: Mapping[Any, Any]) -> str:
    """Changes with the kernel, any helper or constant that it reaches, or the compiler's modules.

    `helpers` maps each function that kernels call to the one that is compiled in its place.
    """
    seen: set[object] = set()

    def describe(value: Any, names: tuple[str, ...] = ()) -> Iterator[object]:
        if isinstance(value, FunctionType) and value not in seen and (value is kernel or helpers.get(value)):
            seen.add(value)
            body = helpers.get(value, value)
            names = body.__code__.co_names
            cells = [cell.cell_contents for cell in body.__closure__ or ()]
            used = [body.__globals__.get(name) for name in names]
            yield from describe((body.__code__, body.__defaults__, *cells, *used), names)
        elif isinstance(value, ModuleType) and value.__name__.startswith("deciban."):
            for name in names:  # Read as `module.NAME`.
                yield from describe(vars(value).get(name), tuple(other for other in names if other != name))
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names, value.co_varnames
            yield from describe(value.co_consts)
        elif isinstance(value, tuple):
            yield len(value), getattr(value, "_fields", None)
            for item in value:
                yield from describe(item, names)
        elif isinstance(value, np.ndarray):
            yield value.dtype, value.shape, sha256(value.tobytes()).digest()
        else:
            yield getattr(value, "__name__", value)  # A function's repr has its address in it.

    specs: list[Any] = [find_spec(f"deciban.runtime.{name}") for name in ("compiler", "compiled_lanes")]
    parts = describe((kernel, *(spec.loader.get_code(spec.name) for spec in specs)))
    return sha256(repr(list(parts)).encode()).hexdigest()[:16]
