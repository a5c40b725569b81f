"""The standard process pool, for work that holds the GIL. It forks, so it is for Linux."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from itertools import chain, islice
from threading import Thread
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 4  # Items a worker: enough to keep it busy while the caller loads its kernels.


def in_processes(work: Callable[[T], R], items: Iterator[T], n_workers: int) -> Iterator[R]:
    """`map(work, items)`. If a worker dies or can't start, this process does what is left."""
    unfinished: deque[T] = deque()
    futures: deque[Future[R]] = deque()
    with suppress(BrokenExecutor), _started_pool(n_workers) as pool:
        while True:
            for item in islice(items, _AHEAD * n_workers - len(futures)):
                unfinished.append(item)
                futures.append(pool.submit(work, item))
            if not futures:
                break
            yield futures.popleft().result()
            unfinished.popleft()
    yield from map(work, chain(unfinished, items))


def _started_pool(n_workers: int) -> ProcessPoolExecutor:
    others = set(multiprocessing.active_children())
    try:
        pool = ProcessPoolExecutor(n_workers, multiprocessing.get_context("fork"), _end_with_parent)
        pool.submit(int)  # The first task starts the workers.
    except (OSError, RuntimeError) as error:  # At a limit on processes, say.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        raise BrokenExecutor from error
    return pool


def _end_with_parent() -> None:
    """A worker ended in the middle of sending a result would leave the pool waiting for the rest of it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(2))  # Time for the parent to close the pool.

    def watch() -> None:  # A parent that is killed can't close it.
        if parent := multiprocessing.parent_process():
            parent.join()
            signal.raise_signal(signal.SIGKILL)

    Thread(target=watch, daemon=True).start()
