"""Compiling kernels before a job needs them.

Numba compiles for the types that a kernel is called with. Small jobs are therefore rehearsed in the
interpreter, noting those types, and then the kernels are shared out among the cores.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from typing import Any

from deciban.runtime.compiler import cached_dispatcher, signature_of
from deciban.runtime.kernels import HELPERS, Kernel, Policy
from deciban.runtime.threads import thread_count

_MOST_WORKERS = 8  # Each takes about 300 MB.

Place = tuple[str, str]  # A kernel's module and name.
Signature = tuple[Any, ...]


def precompile(job: Callable[[], None]) -> None:
    """Leave on disk all the code that `job` would run."""
    with ProcessPoolExecutor(min(thread_count(), _MOST_WORKERS), get_context("spawn")) as pool:
        calls = pool.submit(rehearsed, job).result()
        # A kernel goes to one worker, since two that add to its index at once could lose an entry.
        longest_first = sorted(calls, key=lambda place: -sum(map(len, calls[place])))
        list(pool.map(_compile, longest_first, [calls[place] for place in longest_first]))


def rehearsed(job: Callable[[], None]) -> dict[Place, set[Signature]]:
    """What each kernel is called with. It takes over the kernels for good, so it needs its own process."""
    calls = defaultdict(set)

    def noting_calls(kernel: Kernel[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            calls[kernel.function.__module__, kernel.function.__name__].add(signature_of(arguments))
            return kernel.interpreted(*arguments)

        return run

    Policy.mode, Policy.stand_in = "compiled", noting_calls
    job()
    return calls


def _compile(place: Place, signatures: set[Signature]) -> None:
    logging.getLogger("deciban").disabled = True  # It would say that it is compiling.
    module, name = place
    kernel = getattr(import_module(module), name)
    dispatcher = cached_dispatcher(kernel.function, kernel.digest, HELPERS)
    for signature in signatures:
        dispatcher.compile(signature)
