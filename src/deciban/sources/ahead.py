"""Making the next item of a sequence while the caller works on this one."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from deciban.runtime.threads import thread_count

T = TypeVar("T")


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yields `items`, making each next one on another thread. One item costs no thread. None ends them."""
    for index, item in enumerate(items):
        if index and thread_count() > 1:
            break
        yield item
    else:
        return
    with ThreadPoolExecutor(1, "deciban-reader") as reader:
        current: T | None = item
        while current is not None:
            coming = reader.submit(next, items, None)
            yield current
            current = coming.result()


def in_background(work: Callable[[], T]) -> Callable[[], T]:
    """Start `work` now, if there is a thread to spare. Calling the result waits for it."""
    if thread_count() == 1:
        return work
    helper = ThreadPoolExecutor(1, "deciban-reader")
    coming = helper.submit(work)
    helper.shutdown(wait=False)
    return coming.result
