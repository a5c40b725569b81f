"""A line of progress on a terminal, for work that turns out to be long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that shows what is being done. The line is cleared at the end."""
    start, shown = time.monotonic(), False

    def show(doing: str) -> None:
        nonlocal shown
        if time.monotonic() - start > _QUIET_SECONDS and sys.stderr and sys.stderr.isatty():
            shown = True
            print(f"\r\x1b[K{doing}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
