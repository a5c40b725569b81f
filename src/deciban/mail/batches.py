"""Mailboxes as batches of rows, each parsed while the one before it is counted or scored."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from deciban.sources.ahead import ahead
from deciban.sources.mail.boxes import read_messages

T = TypeVar("T")


class Parsed(NamedTuple, Generic[T]):
    source: str
    alone: bool  # See `Message`.
    value: T


def read_batches(
    paths: Iterable[str | None], parse: Callable[[bytes], T], size: int
) -> Iterator[list[Parsed[T]]]:
    parsed = (
        Parsed(message.source, message.alone, parse(message.raw))
        for path in paths
        for message in read_messages(path)
    )
    return ahead(iter(lambda: list(islice(parsed, size)), []))
