"""Documents as bags: which tokens each one holds, and how many times."""

import threading
from collections.abc import Sequence
from itertools import groupby
from operator import length_hint
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from deciban.columns.column import ListColumn
from deciban.columns.tokens.grams import NGrams, Tokenisation, make_grams
from deciban.columns.tokens.lexicon import Lexicon
from deciban.columns.tokens.words import Words, given_words, joined_words, split_words
from deciban.runtime.arrays import Array, Ints, offsets
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import prefetch
from deciban.runtime.threads import in_threads, split_by, split_in_pairs

Documents: TypeAlias = Sequence[Any]  # Strings, lists of the user's own tokens, and blanks.

RUN_VALUES = 1 << 16
# In characters. Smaller pieces spend their time waiting for the GIL, and larger ones overflow the cache.
_PIECE_SIZE, _LEAST_SHARED = 1 << 18, 1 << 16
_LONGEST_SPELLING = 200  # Bytes of a token that are kept to show it. All of them go into its key.


class Bags(NamedTuple):
    """A sparse matrix of documents by tokens, in compressed rows."""

    indptr: Ints  # int64: where each document's entries begin, and where the last one's end.
    tokens: Ints  # uint32: places in `keys`.
    amounts: Array  # Above 0.
    keys: Array  # uint64, and spread evenly over that range.
    lexicon: Lexicon | None = None  # The spelling of each key, where that was asked for.

    @property
    def n_rows(self) -> int:
        return len(self.indptr) - 1

    @property
    def longest(self) -> int:
        """The most entries that a document has."""
        return _longest(self.indptr)

    def rows(self) -> Ints:
        """The document of each entry."""
        return np.repeat(np.arange(self.n_rows), np.diff(self.indptr))

    def runs(self, per_row: int = 1) -> list[slice]:
        """For sharing out work that follows the entries, and `per_row` more values for each row."""
        return split_by(self.n_rows, RUN_VALUES // (len(self.tokens) // max(self.n_rows, 1) + per_row) + 16)

    def take(self, rows: slice) -> "Bags":
        indptr = self.indptr[rows.start : rows.stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Bags(indptr - indptr[0], self.tokens[entries], self.amounts[entries], self.keys, self.lexicon)


def read_words(documents: Documents, cut: Tokenisation) -> Words:
    try:
        return split_words(documents, cut.punctuation, cut.tagged)
    except TypeError:  # Not all of them are strings.
        texts = ListColumn("", documents).texts()
    blank: Any = [] if any(isinstance(text, list) for text in texts) else ""  # So as not to break a run.
    runs = groupby((text or blank for text in texts), lambda text: isinstance(text, list))
    return joined_words(
        [given_words(list(run)) if are_lists else read_words(list(run), cut) for are_lists, run in runs]
    )


def read_grams(documents: Documents, cut: Tokenisation) -> NGrams:
    return make_grams(read_words(documents, cut), cut)


def read_bags(documents: Documents, cut: Tokenisation, spelled: bool = False) -> Bags:
    """Each document's tokens stand in the order of their first use in it, whatever the number of threads."""
    pieces = _pieces(len(documents), size := rough_size(documents))
    # A guess at the vocabulary's size, which only saves resizing it.
    bytes_per_token = 4 if cut.characters[1] else 16 if cut.words[1] > 1 else 64
    vocabulary = _Vocabulary(min(int(size - size / len(pieces)) // bytes_per_token, 1 << 20))
    lock, spellings = threading.Lock(), {}  # Each piece's new tokens, by their first number and how many.

    def read(rows: slice) -> tuple[Ints, Ints, Array]:
        grams = read_grams(documents[rows], cut)
        indptr, first_uses, amounts, keys = _without_repeats(grams)
        with lock:
            earlier, (tokens, new) = vocabulary.size, vocabulary.enter(keys)
        if spelled:
            spellings[earlier, len(new)] = _spelled(grams, first_uses.take(new))
        return indptr[1:] - indptr[:-1], tokens, amounts

    lengths, tokens, amounts = map(_joined, zip(*in_threads(read, pieces), strict=True))
    lexicon = Lexicon.joined([spellings[order] for order in sorted(spellings)]) if spelled else None
    return Bags(offsets(lengths), tokens, amounts, vocabulary.keys[1 : vocabulary.size + 1], lexicon)


def read_entries(documents: Documents, cut: Tokenisation, distinct: bool) -> Bags:
    """Bags in which each entry has a key of its own, which is quicker than finding those that they share.

    Without `distinct`, each use of a token is an entry: as good for a plain sum.
    """
    grams = read_grams(documents, cut)
    if distinct:
        indptr, _, amounts, keys = _without_repeats(grams)
    else:
        indptr, amounts, keys = grams.indptr, np.ones(len(grams.keys), np.int32), grams.keys
    return Bags(indptr, np.arange(len(keys), dtype=np.uint32), amounts, keys)


def _without_repeats(grams: NGrams) -> tuple[Ints, Ints, Ints, Array]:
    """`indptr`, and each entry's first gram, number of uses and key. It spoils the keys of `grams`."""
    keys, firsts = grams.keys, grams.indptr
    slots = np.zeros(table_size(_longest(firsts)), np.uint32)
    indptr = np.empty(len(firsts), np.int64)
    first_uses, amounts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    n = merge_repeats.sized(3 * len(keys))(firsts, keys, slots, indptr, first_uses, amounts)
    return indptr, first_uses[:n], amounts[:n], keys[:n]


def _spelled(grams: NGrams, chosen: Ints) -> Lexicon:
    starts = grams.starts.take(chosen)
    return Lexicon.cut_from(
        grams.text, starts, np.minimum(grams.ends.take(chosen) - starts, _LONGEST_SPELLING)
    )


def _longest(indptr: Ints) -> int:
    return int(indptr[1] - indptr[0] if len(indptr) == 2 else (indptr[1:] - indptr[:-1]).max(initial=0))


def _joined(arrays: Sequence[Array]) -> Array:
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def rough_size(documents: Documents) -> float:
    """In characters, from a sample."""
    sample = documents[:: 1 + len(documents) // 64]
    return len(documents) * (4 + sum(map(length_hint, sample)) / max(len(sample), 1))


def _pieces(n_documents: int, size: float) -> list[slice]:
    if n_documents < 2 or size < _LEAST_SHARED:
        return [slice(None)]
    return split_in_pairs(n_documents, size / _PIECE_SIZE)


class _Vocabulary:
    """A hash table that numbers keys as they arrive."""

    def __init__(self, capacity: int) -> None:
        self.size, self._capacity = 0, capacity
        self.slots = np.zeros(0, np.uint32)  # A token's number plus 1.
        self.keys = np.zeros(1, np.uint64)  # By those numbers. `_number` borrows the first place.

    def enter(self, keys: Array) -> tuple[Ints, Ints]:
        """The number of each key, and where those that were new first stand in `keys`."""
        if self.size + len(keys) + 2 > len(self.keys):
            known, most = self.keys[1 : self.size + 1], max(2 * self.size, self._capacity) + len(keys)
            self.slots = np.zeros(1 << (3 * most // 2 + 4).bit_length(), np.uint32)
            self.size, self.keys = 0, np.empty(2 * len(self.slots) // 3 + 2, np.uint64)
            if len(known):
                self.enter(known)
        tokens, new = np.empty(len(keys), np.uint32), np.empty(len(keys) + 1, np.int64)
        n_new = _number.sized(3 * len(keys))(keys, self.size, self.slots, self.keys, tokens, new)
        self.size += n_new
        return tokens, new[:n_new]


_AHEAD = 32
_ONE, _TWO = np.uint64(1), np.uint64(2)


@helper
def table_size(n_grams: int) -> int:
    """For `merge_repeats`. A short document's is sparse, so that few keys collide."""
    size = 256
    while size < 2 * n_grams or size < min(32 * n_grams, 1 << 13):
        size *= 2
    return size


@kernel
def merge_repeats(
    firsts: Ints, keys: Array, slots: Ints, indptr: Ints, first_uses: Ints, amounts: Ints
) -> int:
    """Moves each document's different keys to the front of `keys`, and returns their number.

    `slots` starts as zeros, and holds entries' numbers plus 1. An earlier document's count as empty.
    """
    n = indptr[0] = np.uint64(0)
    for document in range(len(firsts) - 1):
        start, last = n, np.uint64(table_size(firsts[document + 1] - firsts[document]) - 1)
        for gram in range(firsts[document], firsts[document + 1]):
            key = keys[np.uint64(gram)]
            slot = key >> _TWO & last
            while slots[slot] > start and keys[slots[slot] - _ONE] != key:
                slot = slot + _ONE & last
            if slots[slot] > start:
                amounts[slots[slot] - _ONE] += 1
            else:
                keys[n], first_uses[n], amounts[n] = key, gram, 1
                slots[slot] = n = n + _ONE
        indptr[document + 1] = n
    return np.int64(n)  # type: ignore[return-value]


@kernel
def _number(keys: Array, size: int, slots: Ints, known: Array, tokens: Ints, new: Ints) -> int:
    """Returns the number of `new` keys. Whether one is new is never branched on, being hard to predict."""
    last, n_new, next_number = np.uint64(len(slots) - 1), np.uint64(0), np.uint64(size + 1)
    for i in range(len(keys)):
        if i + _AHEAD < len(keys):  # A later key's slot, and what a nearer one's points to.
            prefetch(slots, keys[np.uint64(i + _AHEAD)] >> _TWO & last)
            prefetch(known, slots[keys[np.uint64(i + _AHEAD // 2)] >> _TWO & last])
        key = known[0] = keys[i]  # So an empty slot matches too.
        slot = key >> _TWO & last
        while known[slots[slot]] != key:
            slot = slot + _ONE & last
        is_new = np.uint64(slots[slot] == 0)
        number = slots[slot] + is_new * (next_number + n_new)
        slots[slot], tokens[i] = number, number - _ONE
        known[next_number + n_new], new[n_new] = key, i
        n_new += is_new
    return np.int64(n_new)  # type: ignore[return-value]
