"""Many short strings in two arrays."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deciban.columns.column import utf8
from deciban.runtime.arrays import Array, Arrays, Flags, Ints, concatenated_ranges, offsets, windows_on
from deciban.runtime.kernels import Policy, kernel
from deciban.runtime.primitives import prefetch

_WINDOW, _AHEAD = 8, 16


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
        if Policy.mode != "compiled" or not text.flags.writeable or len(text) < 2 * _WINDOW:
            return cls(text[concatenated_ranges(starts, lengths)], edges)
        copied = np.empty(edges[-1] + 2 * _WINDOW, np.uint8)
        source, target = (text, windows_on(text)), (copied, windows_on(copied))
        _copy.sized(len(copied))(source, starts.astype(np.int64, copy=False), edges, target)
        return cls(copied[: edges[-1]], edges)

    @classmethod
    def joined(cls, parts: Sequence["Lexicon"]) -> "Lexicon":
        if len(parts) == 1:
            return parts[0]
        starts = offsets([len(part.text) for part in parts])
        edges = [part.edges[1:] + start for part, start in zip(parts, starts, strict=False)]
        return cls(np.concatenate([part.text for part in parts]), np.concatenate([starts[:1], *edges]))

    def take(self, places: Ints) -> "Lexicon":
        starts = self.edges.take(places)
        return self.cut_from(self.text, starts, self.edges[1:].take(places) - starts)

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
def _copy(source: Arrays, starts: Ints, edges: Ints, target: Arrays) -> None:
    """A short string is copied as two windows, with no loop to mispredict. The next overwrites the excess."""
    (text, windows), (copied, copied_windows) = source, target
    for string in range(len(starts)):
        prefetch(text, starts[np.uint64(min(string + _AHEAD, len(starts) - 1))])
        start, to, length = starts[string], edges[string], edges[string + 1] - edges[string]
        if length <= 2 * _WINDOW and start + _WINDOW < len(windows):
            for i in (0, _WINDOW):
                copied_windows[np.uint64(to + i)] = windows[np.uint64(start + i)]
        else:
            for i in range(length):
                copied[np.uint64(to + i)] = text[np.uint64(start + i)]
