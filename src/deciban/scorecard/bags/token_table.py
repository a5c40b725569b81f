"""A tally's tokens laid out for scoring: all of them, or only those that a small job asks for."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from deciban.runtime.arrays import Array, Floats, Ints, concatenated_ranges
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import prefetch
from deciban.runtime.threads import in_threads
from deciban.tallies.token_counts import TokenCounts
from deciban.tallies.tokens import TokenTally

T = TypeVar("T")

# What laying out a part costs, in entries of the whole: for each call, and for each token asked for.
_PART_COST, _TOKEN_COST = 5000, 6
_AHEAD, _KEYS_FOR_THREADS = 16, 1 << 15
SPAN_SHIFT = 16
SPAN_LENGTH = (1 << SPAN_SHIFT) - 1


class TokenLayout:
    """Sparse rows of tokens by classes. A token that a quarter of the classes use gets a dense row.

    After the last token comes one more, with no entries.
    """

    def __init__(self, counts: TokenCounts, n_classes: int) -> None:
        self.keys, self.n_classes = counts.keys, n_classes
        self.places = np.empty(len(self.keys) + 2, np.int64)
        self.slots = np.empty(len(counts.classes), np.int64)  # The place of each of the tally's entries.
        _lay_out.sized(2 * len(self.slots))(counts.indptr, counts.classes, n_classes, self.places, self.slots)
        self.classes = self.laid_out(counts.classes, np.uint16)

    def laid_out(self, values: Array, dtype: type = np.float64) -> Array:
        """One value for each of the tally's entries, and 0 in the other places."""
        table: Array = np.zeros(self.places[-1], dtype)
        table[self.slots] = values
        return table

    def finish(self) -> None:
        """Free what only building needs."""
        del self.slots

    def dense(self, table: Array, rows: Ints) -> Floats:
        """(rows, classes) of a table that was laid out here."""
        starts = self.places[rows]
        lengths = self.places[rows + 1] - starts
        entries = concatenated_ranges(starts, lengths)
        full = np.repeat(lengths == self.n_classes, lengths)
        classes = np.where(full, entries - np.repeat(starts, lengths), self.classes[entries])
        values = np.zeros((len(rows), self.n_classes))
        values[np.repeat(np.arange(len(rows)), lengths), classes] = table[entries]
        return values

    @cached_property
    def directory(self) -> tuple[Array, Ints, Any]:
        """Keys are spread evenly, so their top bits tell nearly where each one stands."""
        bits = (3 * len(self.keys) // 2 + 1).bit_length()
        shift, firsts = np.uint64(64 - bits), np.zeros((1 << bits) + 1, np.uint32)
        _index.sized(len(firsts))(self.keys, shift, firsts)
        return np.append(self.keys, ~np.uint64(0)), firsts, shift

    def find(self, keys: Array, any_key: bool) -> tuple[Ints, Ints]:
        rows, spans = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
        _find.sized(4 * len(keys))(*self.directory, self.places, keys, any_key, rows, spans)
        return rows, spans


class Found(NamedTuple, Generic[T]):
    """A table, and where each of some keys stands in it."""

    layout: TokenLayout
    table: T
    rows: Ints
    spans: Ints  # The row's first place, shifted up, and its length. Negative where the row is -1.


class TokenTables(Generic[T]):
    """Builds a table for just the tokens of each call, until that has cost as much as one for all."""

    def __init__(
        self, tally: TokenTally, build: Callable[[TokenCounts, TokenLayout], T], any_key: bool = False
    ) -> None:
        """With `any_key`, a token that was never counted has the empty last row, rather than row -1."""
        self._tally, self._build, self._any_key = tally, build, any_key
        self._whole: tuple[TokenLayout, T] | None = None
        self._spent = 0
        self._lock = threading.Lock()

    def look_up(self, keys: Array) -> Found[T]:
        if self._whole is None:
            with self._lock:
                self._spent += _PART_COST + _TOKEN_COST * len(keys)
                if self._whole is None and self._spent >= self._tally.n_entries:
                    self._whole = self._built(self._tally.whole)
        layout, table = self._whole or self._built(self._tally.part(keys))
        return Found(layout, table, *layout.find(keys, self._any_key))

    def _built(self, counts: TokenCounts) -> tuple[TokenLayout, T]:
        layout = TokenLayout(counts, self._tally.n_classes)
        jobs: list[Callable[[], Any]] = [lambda: self._build(counts, layout), lambda: layout.directory]
        table, _ = in_threads(lambda job: job(), jobs, worthwhile=len(counts.keys) > _KEYS_FOR_THREADS)
        layout.finish()
        return layout, table


def cache_latest(look_up: Callable[[Array], T]) -> Callable[[Array], T]:
    """`look_up`, keeping its latest result: a batch's runs of rows often share one array of keys."""
    latest: list[tuple[Array, T]] = []

    def remember(keys: Array) -> T:
        for known, found in latest[:]:
            if known is keys:
                return found
        found = look_up(keys)
        latest[:] = [(keys, found)]
        return found

    return remember


@kernel
def _lay_out(indptr: Ints, classes: Ints, n_classes: int, places: Ints, slots: Ints) -> None:
    place = 0
    for token in range(len(indptr) - 1):
        start, end = indptr[token], indptr[token + 1]
        places[token], is_dense = place, 4 * (end - start) >= n_classes
        for entry in range(start, end):
            slots[np.uint64(entry)] = place + (
                np.int64(classes[np.uint64(entry)]) if is_dense else entry - start
            )
        place += n_classes if is_dense else end - start
    places[-2] = places[-1] = place


@kernel
def _index(keys: Array, shift: Any, firsts: Ints) -> None:
    """For each value of the top bits, the number of keys below it."""
    for row in range(len(keys)):
        firsts[(keys[row] >> shift) + np.uint64(1)] = row + 1
    below = firsts[0]
    for top in range(len(firsts)):
        firsts[top] = below = max(below, firsts[top])


@kernel
def _find(
    known: Array, indptr: Ints, shift: Any, places: Ints, keys: Array, any_key: bool, rows: Ints, spans: Ints
) -> None:
    """`known` ends in the highest key there is."""
    last = len(known) - 1
    absent_row, absent_span = last if any_key else -1, 0 if any_key else -1 << SPAN_SHIFT
    for i in range(len(keys)):  # Apart from the search, so that many reads of memory are under way at once.
        rows[i] = indptr[keys[i] >> shift]
    for i in range(len(keys)):
        coming = rows[np.uint64(min(i + _AHEAD, len(keys) - 1))]
        prefetch(known, coming)
        prefetch(places, coming)
        key, row = keys[i], np.int64(rows[i])
        row += known[np.uint64(row)] < key
        while known[np.uint64(row)] < key:
            row += 1
        there = (known[np.uint64(row)] == key) & (row < last)
        start = places[np.uint64(row)]
        span = start << SPAN_SHIFT | places[np.uint64(row + 1)] - start
        rows[i], spans[i] = row if there else absent_row, span if there else absent_span
