"""One plain thread pool. Unlike Numba's own, it is safe under concurrent callers and after a fork."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count, pairwise
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from deciban.runtime.address_space import is_cramped
from deciban.runtime.errors import DecibanError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 256
_chosen: int | None = None


def set_threads(n: int | None) -> None:
    """Set how many threads count and score, for the whole process. Results don't depend on it.

    Parameters
    ----------
    n : int or None
        From 1 to 256. None restores the default: `DECIBAN_THREADS`, or else `OMP_NUM_THREADS`, or else
        the number of cores that the process may use.

    Examples
    --------
    >>> import deciban
    >>> deciban.set_threads(2)
    >>> deciban.set_threads(None)
    """
    global _chosen
    if n is not None and not (isinstance(n, int) and 1 <= n <= _MOST_THREADS):
        raise DecibanError(f"the number of threads must be from 1 to {_MOST_THREADS}, not {n!r}")
    _chosen = n


def thread_count() -> int:
    return _chosen or _default_count()


@cache
def _default_count() -> int:
    # joblib and Dask set OMP_NUM_THREADS in their workers, to share the cores out.
    for variable in ("DECIBAN_THREADS", "OMP_NUM_THREADS"):
        if (setting := os.environ.get(variable, "")).isdecimal() and int(setting):
            return min(int(setting), _MOST_THREADS)
    if is_cramped():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # No container, or one with no quota.
        return cores


@cache
def _pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="deciban")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)

_this_thread = threading.local()


def in_threads(work: Callable[[T], R], items: Sequence[T], worthwhile: bool = True) -> list[R]:
    """`[work(item) for item in items]`, on the pool and this thread. A nested call uses no other thread."""
    if len(items) < 2 or not worthwhile or thread_count() == 1 or getattr(_this_thread, "busy", False):
        return [work(item) for item in items]
    results: dict[int, R] = {}
    positions, failed = count(), threading.Event()

    def work_through() -> None:
        _this_thread.busy = True
        try:
            while (position := next(positions)) < len(items) and not failed.is_set():
                results[position] = work(items[position])
        except BaseException:
            failed.set()
            raise
        finally:
            _this_thread.busy = False

    others = [_pool().submit(work_through) for _ in range(min(thread_count(), len(items)) - 1)]
    work_through()
    for other in others:
        if not other.cancel():
            other.result()
    return [results[position] for position in range(len(items))]


def split_evenly(n: int, least: int) -> list[slice]:
    """`range(n)` as one piece a thread, or fewer where a piece would be shorter than `least`."""
    pieces = max(1, min(thread_count(), n // max(least, 1)))
    return [slice(*ends) for ends in pairwise(n * i // pieces for i in range(pieces + 1))]


def split_by(n: int, size: int) -> list[slice]:
    """`range(n)` in pieces of `size`, whatever the number of threads."""
    return [slice(start, min(start + size, n)) for start in range(0, n, max(size, 1))]


def split_in_pairs(n: int, least_pieces: float) -> list[slice]:
    """`range(n)` in an even number of equal pieces, so that no core idles while another ends a short job."""
    return split_by(n, ceil(n / (2 * ceil(least_pieces / 2))))


class _SerialBlas:
    lock = threading.Lock()
    users = 0  # The limit is for the whole process, so the last thread to finish lifts it.
    limits: Any = None


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep NumPy's matrix products to the calling thread, so that rounding can't depend on the cores."""
    with _SerialBlas.lock:
        _SerialBlas.users += 1
        if _SerialBlas.users == 1:
            _SerialBlas.limits = _blas().limit(limits=1)
    try:
        yield
    finally:
        with _SerialBlas.lock:
            _SerialBlas.users -= 1
            if not _SerialBlas.users:
                _SerialBlas.limits.restore_original_limits()
