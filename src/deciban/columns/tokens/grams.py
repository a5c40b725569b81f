"""Words to tokens: runs of words or of characters, each known by a hash of its spelling."""

from typing import Any, NamedTuple

import numpy as np

from deciban.columns.tokens.words import Words
from deciban.runtime.arrays import Array, Arrays, Ints, windows_on
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import scramble

# A token's group is the lowest two bits of its key.
WORD, PAIR, PHRASE, PIECE = range(4)
N_GROUPS = 4
PIECE_BYTES = 10_000  # Character n-grams come from the start of a document.

# Model files hold these hashes: nothing about them may change.
MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
HIGH_BITS = np.uint64(0xFFFFFFFFFFFFFFFC)
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
SHIFT = np.uint64(29)
_BLANK = ord(" ")
LINKS = np.zeros(256, np.bool_)
LINKS[list(b".@'-+")] = True


class Tokenisation(NamedTuple):
    """How text becomes tokens. Each range is (shortest, longest); (0, 0) is none."""

    words: tuple[int, int] = (1, 1)
    characters: tuple[int, int] = (0, 0)
    punctuation: bool = False
    tagged: bool = False


class NGrams(NamedTuple):
    """Token `i` is `text[starts[i] : ends[i]]`."""

    text: Array
    keys: Array  # uint64
    starts: Ints
    ends: Ints
    indptr: Ints  # Where each document's tokens begin, and where the last one's end.


def make_grams(words: Words, cut: Tokenisation) -> NGrams:
    """Touching words that the tokeniser took apart are also counted together.

    With punctuation, those are compounds such as "bob@example.com". Without, where only single words
    are asked for, they are pairs of characters in a script that has no spaces.
    """
    (shortest, longest), (fewest, most) = cut.words, cut.characters
    extras = shortest == 1 and not cut.tagged
    compounds, unspaced = extras and cut.punctuation, extras and not cut.punctuation and longest == 1
    n_documents = len(words.indptr) - 1
    room = len(words.starts) * (longest - shortest + 1 + extras)
    if most:
        room += (most - fewest + 1) * min(len(words.text) + n_documents, (PIECE_BYTES + 2) * n_documents)
    keys, starts, ends = np.empty(room, np.uint64), np.empty(room, np.int32), np.empty(room, np.int32)
    indptr, sizes = np.zeros(n_documents + 1, np.int64), cut.words + cut.characters
    grams = keys, starts, ends, indptr
    n = fill_grams.sized(3 * room)(words[:], windows_on(words.text), sizes, compounds, unspaced, grams)
    return NGrams(words.text, keys[:n], starts[:n], ends[:n], indptr)


@helper
def _key(windows: Array, start: Any, end: Any, group: int) -> Any:
    """`windows[i]` is the eight bytes from `i` on."""
    key = np.uint64(end - start) * MULTIPLIER
    while end - start > 8:
        key = (key ^ windows[np.uint64(start)]) * MULTIPLIER
        key = (key ^ key >> SHIFT) * MULTIPLIER
        key ^= key >> SHIFT
        start += 8
    key ^= windows[np.uint64(start)] & _MASKS[np.uint64(end - start)]
    return scramble(key) & HIGH_BITS | np.uint64(group)


@helper
def _append(grams: Arrays, n: int, windows: Array, start: Any, end: Any, group: int) -> int:
    (keys, starts, ends, _), at = grams, np.uint64(n)
    keys[at], starts[at], ends[at] = _key(windows, start, end, group), start, end
    return n + 1


@helper
def _is_letters(text: Array, start: int) -> bool:
    byte = text[np.uint64(start)]
    return bool(97 <= byte <= 122 or 48 <= byte <= 57 or 0xC3 <= byte < 0xE2)


@helper
def _is_unspaced(text: Array, start: int) -> bool:
    """For a word that touches the next: from U+0E00 on, but for the blocks of symbols and emoji."""
    lead, second = text[start], text[start + 1]
    return bool(
        (lead == 0xE0 and second >= 0xB8)
        or (lead > 0xE0 and lead != 0xE2 and (lead != 0xF0 or second > 0x9F))
    )


@helper
def _compound_end(text: Array, starts: Ints, ends: Ints, word: int, last: int) -> int:
    """The last word of the run such as "a.b-c" that begins at `word`."""
    while (
        word + 2 < last
        and LINKS[text[np.uint64(ends[word])]]
        and starts[word + 2] == ends[word] + 1
        and _is_letters(text, starts[word + 2])
        and _is_letters(text, starts[word])
    ):
        word += 2
    return word


@helper
def _next_character(text: Array, at: Any) -> Any:
    lead = text[np.uint64(at)]
    return at + (1 if lead < 0xC0 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4)


@kernel
def fill_grams(
    words: Arrays, windows: Array, sizes: tuple[int, ...], compounds: bool, unspaced: bool, grams: Arrays
) -> int:
    """Fills `grams`, and returns their number."""
    text, word_starts, word_ends, word_firsts = words
    (shortest, longest, fewest, most), indptr = sizes, grams[3]
    n = 0
    for document in range(len(word_firsts) - 1):
        first, last = word_firsts[document], word_firsts[document + 1]
        for size in range(max(shortest, 1), longest + 1):
            for word in range(first, last - size + 1):
                start, end = word_starts[np.uint64(word)], word_ends[np.uint64(word + size - 1)]
                n = _append(grams, n, windows, start, end, min(size - 1, PHRASE))
        word = first
        while (compounds or unspaced) and word < last - 1:
            if text[np.uint64(word_ends[np.uint64(word)])] != _BLANK:
                start = word_starts[word]
                if compounds:
                    final = _compound_end(text, word_starts, word_ends, word, last)
                else:
                    final = word + (_is_unspaced(text, start) and _is_unspaced(text, word_starts[word + 1]))
                if final > word:
                    n = _append(grams, n, windows, start, word_ends[final], WORD)
                    word = final - 1
            word += 1
        for size in range(max(fewest, 1), most + 1 if last > first else 0):
            start = end = np.int64(word_starts[first] - 1)
            stop = min(word_ends[last - 1] + 1, start + PIECE_BYTES)
            taken = 0
            while end < stop:
                end, taken = _next_character(text, end), taken + 1
                if taken >= size:
                    n = _append(grams, n, windows, start, end, PIECE)
                    start = _next_character(text, start)
        indptr[document + 1] = n
    return n
