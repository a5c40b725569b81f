"""Making the next item of a sequence while the caller works on this one."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice, pairwise
from typing import Generic, TypeVar, cast

from deciban.runtime.threads import thread_count

T = TypeVar("T")
R = TypeVar("R")


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """Yields `items`, making each next one on another thread. One item costs no thread. None ends them."""
    yield from islice(items, 1 if thread_count() > 1 else None)
    item = next(items, None)
    with ThreadPoolExecutor(1, "deciban-reader") as reader:
        while item is not None:
            coming = reader.submit(next, items, None)
            yield item
            item = coming.result()


class Begun(Generic[T]):
    """A sequence that can be started again at no cost, until it is followed past its first two items."""

    def __init__(self, items: Iterator[T]) -> None:
        self._items, self._head = items, list[T]()
        self.is_spent = False

    def __iter__(self) -> Iterator[T]:
        for place in range(2):
            if place == len(self._head):
                self.is_spent = True  # And so it stays, should there be an error or no more items.
                if (item := next(self._items, None)) is None:
                    return
                self._head, self.is_spent = [*self._head, item], False
            yield self._head[place]
        self._head, self.is_spent = [], True
        yield from self._items


def two_at_once(work: Callable[[T], R], items: Iterator[T]) -> Iterator[tuple[T, Callable[[], R]]]:
    """Each item, with a call for its `work`. The first is done alone, since later ones may learn from it."""
    started: Callable[[], R] | None = None
    with ThreadPoolExecutor(2, "deciban-reader") as workers:
        for place, (item, coming) in enumerate(pairwise(chain(read_ahead(items), [None]))):
            result = started or partial(work, cast(T, item))
            if coming is not None and place and thread_count() > 1:
                started = workers.submit(work, coming).result
            yield cast(T, item), result
