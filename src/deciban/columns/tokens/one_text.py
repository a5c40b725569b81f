"""One short text as a bag, inside a kernel.

`read_bags` calls three kernels and makes twenty arrays, which for one text takes longer than the reading.
This runs the same three loops in one go, on arrays that are made once.
"""

from typing import Any, TypeAlias

import numpy as np

from deciban.columns.tokens.bags import merge_repeats, table_size
from deciban.columns.tokens.characters import FOLDED, PLACES
from deciban.columns.tokens.grams import Tokenisation, fill_grams
from deciban.columns.tokens.words import MOST_MARKS, PLAIN_STEPS, scan_words
from deciban.runtime.arrays import Array, Ints, windows_on
from deciban.runtime.kernels import helper

_ROOM = 1 << 16  # Bytes of folded text, and so words.
MOST_TOKENS = 4 * _ROOM  # A word, a pair and a compound for each, as a power of two.
CUT = Tokenisation((1, 2), (0, 0), punctuation=True)  # With tags or without, it is the only one read here.

Workspace: TypeAlias = tuple[Any, ...]

_SIZES = CUT.words + CUT.characters
_scan, _fill, _merge = (
    helper(scan_words.function),
    helper(fill_grams.function),
    helper(merge_repeats.function),
)


def new_workspace() -> Workspace:
    """For one thread. Only the part that a text needs is ever touched."""

    def arrays(length: int, *dtypes: type) -> tuple[Array, ...]:
        return tuple(np.zeros(length, dtype) for dtype in dtypes)

    words = arrays(_ROOM, np.uint8, np.int32, np.int32) + arrays(2, np.int64)
    grams = arrays(MOST_TOKENS, np.uint64, np.int32, np.int32) + arrays(2, np.int64)
    bag = arrays(2 * MOST_TOKENS, np.uint32) + arrays(2, np.int64) + arrays(MOST_TOKENS, np.int32, np.int32)
    tables = PLAIN_STEPS[True], PLACES, FOLDED, np.zeros(MOST_MARKS, np.int64)
    return tables, words, windows_on(words[0]), grams, bag, np.arange(MOST_TOKENS, dtype=np.uint32)


def encoded(text: str) -> Array:
    return np.frombuffer(text.encode(errors="surrogatepass") + b"\0", np.uint8)


@helper
def read_one(raw: Array, tagged: bool, workspace: Workspace) -> tuple[bool, Ints, Ints, Array]:
    """Whether it could be read, and a bag's `indptr`, `tokens` and `keys`. If not, use `read_bags`."""
    (plain, places, folded, marks), words, windows, grams, bag, tokens = workspace
    (keys, _, _, firsts), (slots, indptr, first_uses, amounts) = grams, bag
    if _scan(raw, True, tagged, plain, places, folded, marks, words) < 0:
        return False, indptr, tokens, keys[:0]
    slots[: table_size(_fill(words, windows, _SIZES, not tagged, False, grams))] = 0
    return True, indptr, tokens, keys[: _merge(firsts, keys, slots, indptr, first_uses, amounts)]
