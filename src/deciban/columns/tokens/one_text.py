"""One short text as a bag, inside a kernel.

`read_bags` calls three kernels and makes twenty arrays, which for one text takes longer than the reading.
This runs the same three loops in one go, on arrays that are made once.
"""

from typing import Any, TypeAlias

import numpy as np

from deciban.columns.tokens.bags import enter_grams
from deciban.columns.tokens.characters import FOLDED, PLACES
from deciban.columns.tokens.grams import Tokenisation, fill_grams
from deciban.columns.tokens.words import MOST_MARKS, PLAIN_STEPS, scan_words
from deciban.runtime.arrays import Array, Ints
from deciban.runtime.kernels import helper

_ROOM = 1 << 16  # Bytes of folded text, and so words.
MOST_TOKENS = 4 * _ROOM  # A word, a pair and a compound for each, as a power of two.
CUT = Tokenisation((1, 2), (0, 0), punctuation=True)  # With tags or without, it is the only one read here.

Workspace: TypeAlias = tuple[Any, ...]

_SIZES = CUT.words + CUT.characters
_scan, _fill, _enter = helper(scan_words.function), helper(fill_grams.function), helper(enter_grams.function)


def new_workspace() -> Workspace:
    """For one thread. Only the part that a text needs is ever touched."""

    def arrays(length: int, *dtypes: type) -> tuple[Array, ...]:
        return tuple(np.zeros(length, dtype) for dtype in dtypes)

    words = arrays(_ROOM, np.uint8, np.int32, np.int32) + arrays(2, np.int64)
    grams = arrays(MOST_TOKENS, np.uint64, np.int32, np.int32) + arrays(2, np.int64)
    windows = np.ndarray(_ROOM - 7, np.uint64, words[0], strides=(1,))
    table = np.zeros(2 * MOST_TOKENS, np.uint32), np.zeros((MOST_TOKENS, 2), np.uint64), np.zeros(3, np.int64)
    bag = arrays(2, np.int64) + arrays(MOST_TOKENS, np.uint32, np.int32, np.uint64)
    return (
        (PLAIN_STEPS[True], PLACES, FOLDED, np.zeros(MOST_MARKS, np.int64)),
        words,
        windows,
        grams,
        table,
        bag,
    )


def encoded(text: str) -> Array:
    return np.frombuffer(text.encode(errors="surrogatepass") + b"\0", np.uint8)


@helper
def read_one(raw: Array, tagged: bool, workspace: Workspace) -> tuple[bool, Ints, Ints, Array]:
    """Whether it could be read, and a bag's `indptr`, `tokens` and `keys`. If not, use `read_bags`."""
    (plain, places, folded, marks), words, windows, grams, (slots, records, cursor), bag = workspace
    text, (indptr, tokens, amounts, keys) = words[0], bag
    if _scan(raw, True, tagged, plain, places, folded, marks, words) < 0:
        return False, indptr, tokens, keys[:0]
    n_grams = _fill(words, windows, _SIZES, not tagged, False, grams)
    n_slots = 16
    while n_slots < 2 * n_grams:
        n_slots *= 2
    slots[:n_slots], cursor[:] = 0, 0
    found, unspelled, no_edges = (text, grams[0], grams[1], grams[2], grams[3]), text[:0], cursor[:0]
    size = _enter(found, 0, 0, slots[:n_slots], records, unspelled, no_edges, cursor, indptr, tokens, amounts)
    for token in range(size):
        keys[token] = records[token, 0]
    return True, indptr, tokens, keys[:size]
