"""Inner loops, written once and run either in the interpreter or compiled by Numba.

Loading Numba takes longer than a small job does. So kernels run as plain Python until that has taken about
half as long as loading would; from then on, every kernel in the process is compiled.

Kernels allocate nothing, so that Numba can leave out reference counting: callers pass the outputs and
the scratch space, all by position. They raise nothing, and release the GIL.
"""

import os
import time
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np

from deciban.runtime.address_space import is_cramped

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

STEP_SECONDS = 5e-7  # One turn of a short inner loop in the interpreter.
LOAD_SECONDS = 0.25  # Half of what importing Numba and loading cached code takes.
COMPILE_SECONDS = 1.5  # In place of that, where the kernel has yet to be compiled.

# Each function that kernels call, and what is compiled in its place. None stands for an `instruction`.
HELPERS: dict[Callable[..., Any], Callable[..., Any] | None] = {}


class Policy:
    """Whether this process runs kernels "compiled", "interpreted", or by the job's size ("auto")."""

    mode = os.environ.get("DECIBAN_KERNELS") or ("interpreted" if is_cramped() else "auto")
    seconds_spent = 0.0  # In interpreted kernels, so far or as announced.
    stand_in: "Callable[[Kernel[..., Any]], Any] | None" = None  # Takes the compiler's place in a rehearsal.


def expect(steps: float) -> None:
    """Announce a job of many small calls, none of which could tell that it is worth compiling."""
    Policy.seconds_spent += steps * STEP_SECONDS


class Kernel(Generic[P, R]):
    """Call as `loop.sized(steps)(arguments)`, `steps` being about how often its inner loop turns."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        self.__doc__ = function.__doc__
        self._compiled: Callable[P, R] | None = None

    def sized(self, steps: float) -> Callable[P, R]:
        if Policy.mode == "compiled" or (Policy.mode == "auto" and self._worth_compiling(steps)):
            return self._compiled or self._load()
        return self.interpreted

    def _worth_compiling(self, steps: float) -> bool:
        seconds = Policy.seconds_spent + steps * STEP_SECONDS
        return seconds > COMPILE_SECONDS or (seconds > LOAD_SECONDS and self._is_on_disk)

    @cached_property
    def digest(self) -> str:
        from deciban.runtime.dependencies import dependency_digest

        return dependency_digest(self.function, HELPERS)

    @cached_property
    def _is_on_disk(self) -> bool:
        from deciban.runtime.kernel_cache import is_on_disk

        return is_on_disk(self.function, self.digest)

    def _load(self) -> Callable[P, R]:
        from deciban.runtime.compiler import compile_kernel

        compiled: Callable[P, R] = (
            Policy.stand_in(self) if Policy.stand_in else compile_kernel(self.function, self.digest, HELPERS)
        )
        self._compiled, Policy.mode = compiled, "compiled"
        return compiled

    def interpreted(self, *args: P.args, **kwargs: P.kwargs) -> R:
        start = time.perf_counter()
        with np.errstate(all="ignore"):  # Compiled code wraps and overflows silently too.
            result = self.function(*args, **kwargs)
        Policy.seconds_spent += time.perf_counter() - start
        return result


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    return Kernel(function)


def helper(function: F) -> F:
    """Mark a function that kernels call. It stays an ordinary function."""
    HELPERS[function] = function
    return function


def instruction(function: F) -> F:
    """Mark a helper whose compiled form is a processor instruction, given under its name in compiler.py."""
    HELPERS[function] = None
    return function


def loop_for(call: Callable[..., Any]) -> Callable[[F], F]:
    """Mark the loop that is compiled in place of `call`, a NumPy one-liner that is quick to interpret."""

    def register(loop: F) -> F:
        HELPERS[call] = loop
        return loop

    return register
