"""Mailboxes as batches of parsed messages. Parsing holds the GIL, so other processes share it."""

import os
import pickle
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

from deciban.runtime.kernels import Policy
from deciban.runtime.threads import thread_count

T = TypeVar("T")
K = TypeVar("K")

# In bytes of mail. The first is small and parsed here, so that the kernels load while workers parse the rest.
# Later ones grow, because after each fork this process faults on every page that it writes to.
_FIRST_BATCH, _BATCH, _LARGEST_BATCH = 2**19, 2**23, 2**25
_OVERHEAD = 1000  # What a message costs beyond its bytes.
_MOST_WORKERS = 8  # More than this outrun the counting or scoring.


def parsed_batches(
    messages: Iterable[tuple[K, bytes]], parse: Callable[[bytes], T]
) -> Iterator[list[tuple[K, T]]]:
    """Each key with what `parse` makes of its message, in order."""
    waiting: deque[_Job[K, T]] = deque()
    # Workers run well ahead, or they would stand idle through the half second that the kernels take to load.
    ahead = min(2 * thread_count(), _MOST_WORKERS) if sys.platform == "linux" and thread_count() > 1 else 0
    try:
        for number, batch in enumerate(_batches(messages)):
            waiting.append(_Job(batch, parse, forked=number > 0 and ahead > 0))
            if number == 1 and Policy.mode == "auto":  # The kernels can't see that more is coming.
                Policy.mode = "compiled"
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for job in waiting:
            job.end()


def _batches(messages: Iterable[tuple[K, bytes]]) -> Iterator[list[tuple[K, bytes]]]:
    batch, done, end = [], 0, _FIRST_BATCH
    for message in messages:
        batch.append(message)
        if (done := done + len(message[1]) + _OVERHEAD) >= end:
            yield batch
            batch, end = [], done + min(max(_BATCH, done // 2), _LARGEST_BATCH)
    if batch:
        yield batch


class _Job(Generic[K, T]):
    """One process for one batch. Unlike a pool's, it needs no copy of its input, and ends even if we die."""

    def __init__(self, batch: list[tuple[K, bytes]], parse: Callable[[bytes], T], forked: bool) -> None:
        self._batch, self._parse = batch, parse
        self._worker: tuple[int, int] | None = None  # Its id, and the pipe from it.
        if forked:
            with suppress(OSError):  # At a limit on processes, say. `result` then does the work.
                self._fork()

    def _work(self) -> list[T]:
        return [self._parse(raw) for _, raw in self._batch]

    def _fork(self) -> None:
        reader, writer = os.pipe()
        with open(writer, "wb") as answer, warnings.catch_warnings():  # noqa: PTH123
            warnings.simplefilter(
                "ignore", DeprecationWarning
            )  # About threads; ours are idle, and hold no lock.
            if pid := os.fork():
                self._worker = pid, reader
                return
            try:
                os.close(reader)
                answer.write(pickle.dumps(self._work()))
                answer.flush()
            finally:
                os._exit(0)

    def result(self) -> list[tuple[K, T]]:
        values = None
        try:
            if self._worker:
                with (
                    open(self._worker[1], "rb", closefd=False) as answer,
                    suppress(EOFError, pickle.PickleError),
                ):
                    values = pickle.loads(answer.read())
        finally:
            self.end()
        # If the worker failed, doing its work here either succeeds or shows why.
        return list(zip([key for key, _ in self._batch], values or self._work(), strict=True))

    def end(self) -> None:
        if self._worker:
            (pid, reader), self._worker = self._worker, None
            os.close(reader)
            with suppress(ChildProcessError, ProcessLookupError):  # Our parent may have us ignore SIGCHLD.
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
