"""Where a model's rows came from, so that a merge can tell when two models hold the same ones."""

import json
import os
import zlib
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

_FIRST_KEPT, _LAST_KEPT = 32, 224  # Of a model that has been merged from very many.


@dataclass(eq=False)
class Origin:
    """The first rows that an empty model was given. Whatever is made from that model carries it.

    A random `token` tells it from an equal fit. A file holds `name` instead, the digest of the model as it
    was first written out, so that the same rows always give the same file.
    """

    name: str | None = None
    token: str = field(default_factory=lambda: os.urandom(8).hex())


Lineage: TypeAlias = tuple[Origin, ...]


def have_met(first: Lineage, second: Lineage, mark: str) -> bool:
    """Whether they have an origin with the same `mark`: its "name" or its "token"."""
    marks = {getattr(origin, mark) for origin in first} - {None}
    return any(getattr(origin, mark) in marks for origin in second)


def joined(first: Lineage, second: Lineage) -> Lineage:
    both = first + second
    return both[:_FIRST_KEPT] + both[_FIRST_KEPT:][-_LAST_KEPT:]


def digest(state: Any) -> str:
    """Of nested JSON values and arrays."""

    def checksum(value: Any) -> int:
        return zlib.crc32(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)

    text = json.dumps(state, default=checksum).encode()
    return f"{zlib.crc32(text):08x}{zlib.adler32(text):08x}"
