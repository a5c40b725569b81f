"""A token tally as a large model's file holds it, changed and saved without being copied in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from deciban.columns.tokens.lexicon import Lexicon
from deciban.runtime.arrays import Array, Ints
from deciban.runtime.errors import DecibanError
from deciban.runtime.spool import Spool
from deciban.tallies.base import State, expect
from deciban.tallies.token_counts import TokenCounts
from deciban.tallies.tokens import TokenTally, counts_state, restored_counts

_SLICE = 1 << 15  # Tokens that are worked on at once.
_CHANGED_SHARE = 0.25  # Of the file's entries. Past that, changes cost about as much as a copy of it all.


@dataclass(frozen=True, eq=False)
class StoredTokenTally(TokenTally):
    """The counts are `main` plus `recent` less `removed`. `main` is checked only where it is read.

    It may be over its cap until it is saved.
    """

    removed: TokenCounts | None = None
    new_class: Ints | None = None  # Where each of `main`'s classes now is, if they have changed. -1 is gone.

    @property
    def can_be_amended(self) -> bool:
        """Whether the file can keep `main` as it is."""
        return self.new_class is None and not self.is_over_cap

    @cached_property
    def whole(self) -> TokenCounts:
        return self._sum(lambda counts: counts)

    def _part(self, keys: Array) -> TokenCounts:
        return self._sum(lambda counts: counts.of(keys))

    def layers(self) -> list[tuple[TokenCounts, float]]:
        if self.new_class is not None:
            return [(self.whole, 1.0)]
        return [*super().layers(), (self.removed, -1.0)] if self.removed else super().layers()

    def slices(self) -> Iterator[TokenCounts]:
        for low, high in pairwise([None, *self.main.keys[_SLICE::_SLICE], None]):
            yield self._sum(partial(_between, low, high))

    def _sum(self, choose: Callable[[TokenCounts], TokenCounts]) -> TokenCounts:
        """The counts of the tokens that `choose` takes from each of the three."""
        try:
            counts = choose(self.main)
            counts.check(self.n_classes if self.new_class is None else len(self.new_class))
        except ValueError as error:
            raise DecibanError(
                "the model file is damaged; restore it from a copy, or train it again"
            ) from error
        counts = counts if self.new_class is None else counts.regrouped(self.new_class)
        counts = counts.plus(choose(self.recent)) if self.recent else counts
        return counts.minus(choose(self.removed), lenient=True) if self.removed else counts

    def in_memory(self) -> TokenTally:
        size = len(self.whole.keys)
        return TokenTally(self.whole, self.totals, self.documents, size, self.cap, self.pruned).capped()

    def plus(self, other: TokenTally, sign: int = 1) -> Any:
        changes = (self.recent, self.removed, other.whole)
        if sum(len(counts.counts) for counts in changes if counts) > _CHANGED_SHARE * self.n_entries:
            return self.in_memory().plus(other, sign)
        before = self.part(other.whole.keys)
        if sign > 0:
            return replace(
                self,
                totals=self.totals + other.totals,
                documents=self.documents + other.documents,
                n_counted=self.n_counted + len(other.whole.keys) - len(before.keys),
                pruned=self.pruned or other.pruned,
                recent=self.recent.plus(other.whole) if self.recent else other.whole,
            )
        after = before.minus(other.whole, lenient=self.pruned)
        taken = before.minus(after, lenient=True)  # Less than `other` where tokens have been pruned.
        totals, documents = self._sums_without(taken.group_totals(self.n_classes), other.documents)
        return replace(
            self,
            totals=totals,
            documents=documents,
            n_counted=self.n_counted - len(before.keys) + len(after.keys),
            removed=self.removed.plus(taken) if self.removed else taken,
        )

    def regrouped(self, new_class: Ints, n_classes: int) -> Any:
        """`main` is regrouped as it is read, a slice at a time."""
        recent, removed = (counts and counts.regrouped(new_class) for counts in (self.recent, self.removed))
        of_main = new_class if self.new_class is None else np.append(new_class, -1)[self.new_class]
        documents = np.einsum("lo,on->ln", self.documents, new_class[:, None] == np.arange(n_classes))
        totals, size = np.zeros((len(self.totals), n_classes)), 0
        tally = replace(
            self, totals=totals, documents=documents, recent=recent, removed=removed, new_class=of_main
        )
        for counts in tally.slices():
            totals, size = totals + counts.group_totals(n_classes), size + len(counts.keys)
        return replace(tally, totals=totals, n_counted=size)

    def amending_state(self) -> State:
        """A state that has `main`'s very arrays."""
        changes = {"recent": self.recent, "removed": self.removed}
        amended = {name: counts and counts_state(counts) for name, counts in changes.items()}
        return self._state_of(counts_state(self.main)) | {"amended": amended | {"size": self.n_counted}}

    def spooled_state(self, new_spool: Callable[[type], Spool]) -> State:
        """As `state`, but made a slice at a time."""
        kept = self.tokens_to_keep() if self.is_over_cap else None
        spools = {name: new_spool(array.dtype.type) for name, array in counts_state(self.main).items()}
        totals, seen = np.zeros_like(self.totals), 0
        # These two hold places in the arrays that they are paired with, beginning with 0.
        places = {name: held for name, held in (("firsts", "counts"), ("edges", "text")) if name in spools}
        for name in places:
            spools[name].extend(np.zeros(1))
        for counts in self.slices():
            if kept is not None:
                flags, seen = kept[seen : seen + len(counts.keys)], seen + len(counts.keys)
                counts = counts.only(np.repeat(flags, np.diff(counts.indptr)))
                totals += counts.group_totals(self.n_classes)
            arrays = counts_state(counts)
            arrays |= {name: arrays[name][1:] + len(spools[held]) for name, held in places.items()}
            for name, spool in spools.items():
                spool.extend(arrays[name])
        return (self if kept is None else replace(self, totals=totals, pruned=True))._state_of(spools)

    @classmethod
    def from_state(cls, state: State, n_classes: int) -> "StoredTokenTally":
        tally = cls._unchecked(state, n_classes)
        if not (amended := state.get("amended")):
            return tally
        recent, removed = (amended[name] and restored_counts(amended[name]) for name in ("recent", "removed"))
        for counts in filter(None, (recent, removed)):
            counts.check(n_classes)
        expect(not recent or (recent.lexicon is None) == (tally.main.lexicon is None))
        expect(type(amended["size"]) is int and amended["size"] >= 0)
        return replace(tally, recent=recent, removed=removed, n_counted=amended["size"])


def _between(low: np.uint64 | None, high: np.uint64 | None, counts: TokenCounts) -> TokenCounts:
    """The tokens whose keys are `low` or more, and below `high`. None sets no bound."""
    start = 0 if low is None else int(counts.keys.searchsorted(low))
    stop = len(counts.keys) if high is None else int(counts.keys.searchsorted(high))
    expect(start <= stop)
    indptr, lexicon = counts.indptr[start : stop + 1], counts.lexicon
    if lexicon:
        edges = lexicon.edges[start : stop + 1]
        lexicon = Lexicon(lexicon.text[edges[0] : edges[-1]], edges - edges[0])
    entries = slice(indptr[0], indptr[-1])
    return TokenCounts(
        counts.keys[start:stop], indptr - indptr[0], counts.classes[entries], counts.counts[entries], lexicon
    )
