"""Many short strings in two arrays."""

import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deciban.columns.column import utf8
from deciban.runtime.arrays import Array, Flags, Ints, concatenated_ranges, offsets
from deciban.runtime.kernels import Policy, kernel


class Lexicon(NamedTuple):
    text: Array  # UTF-8
    edges: Ints  # int64: where each string starts, and where the last one ends.

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Lexicon":
        text, edges = utf8(strings)
        return cls(np.frombuffer(bytearray(text), np.uint8), edges)

    @classmethod
    def cut_from(cls, text: Array, starts: Ints, lengths: Ints) -> "Lexicon":
        edges = offsets(lengths)
        # Not worth loading Numba for. And read-only text is a mapped file's, so needs NumPy's bounds checks.
        if Policy.mode != "compiled" or not text.flags.writeable:
            return cls(text[concatenated_ranges(starts, lengths)], edges)
        copied = np.empty(edges[-1], np.uint8)
        _copy.sized(len(copied))(text, starts.astype(np.int64, copy=False), edges, copied)
        return cls(copied, edges)

    def take(self, places: Ints) -> "Lexicon":
        starts = self.edges[places]
        return self.cut_from(self.text, starts, self.edges[1:][places] - starts)

    def only(self, kept: Flags) -> "Lexicon":
        lengths = np.diff(self.edges)
        return Lexicon(self.text[: self.edges[-1]][np.repeat(kept, lengths)], offsets(lengths[kept]))

    def inserted(self, before: Ints, other: "Lexicon") -> "Lexicon":
        """With each of `other`'s strings put in, as `np.insert` would. `before` is ascending."""
        lengths = np.diff(other.edges)
        new_bytes = concatenated_ranges(self.edges[before] + other.edges[:-1], lengths)
        text = interleave(self.text[: self.edges[-1]], new_bytes, other.text)
        lengths = interleave(np.diff(self.edges), before + np.arange(len(before)), lengths)
        return Lexicon(text, offsets(lengths))

    def strings(self) -> list[str]:
        text, edges = self.text.tobytes(), self.edges.tolist()
        return [text[start:end].decode("utf-8", "replace") for start, end in pairwise(edges)]


def composed(string: str) -> str:
    """A folded token, as people write it."""
    return unicodedata.normalize("NFC", string)


def interleave(old: Array, places: Ints, new: Array) -> Array:
    """An array with `new` at `places`, and `old` in order everywhere else."""
    both, is_old = np.empty(len(old) + len(new), new.dtype), np.ones(len(old) + len(new), np.bool_)
    both[places], is_old[places] = new, False
    both[is_old] = old
    return both


@kernel
def _copy(text: Array, starts: Ints, edges: Ints, copied: Array) -> None:
    for string in range(len(starts)):
        shift = starts[string] - edges[string]
        for to in range(edges[string], edges[string + 1]):
            copied[np.uint64(to)] = text[np.uint64(to + shift)]
