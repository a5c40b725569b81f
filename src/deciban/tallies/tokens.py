"""The tally of a bag: how often each class has used each token."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt
from typing import Self

import numpy as np

from deciban.columns.tokens.grams import N_GROUPS, WORD
from deciban.columns.tokens.lexicon import Lexicon
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.errors import DecibanError
from deciban.tallies.base import Overdrawn, State, Tally, expect, settle, stored
from deciban.tallies.token_counts import TokenCounts, groups_of

_KEPT_SHARE = 0.9  # Of the cap, so that the next few rows don't each pay for a pruning.
# Of what is kept, this share goes first to the best words that recur. Each word brings several pairs and
# n-grams, which repeat each other and would crowd it out.
_WORD_SHARE = 0.5
_GRADES = 4  # To each doubling of worth.


@dataclass(frozen=True, eq=False)
class TokenTally(Tally):
    """A few rows are added to `recent`, which joins `main` once it has grown: so they cost little."""

    main: TokenCounts
    totals: Floats  # (groups of tokens, classes)
    documents: Floats  # (ranges of length, classes): the rows that weren't blank.
    n_counted: int  # Tokens, before the cap.
    cap: int = 0  # 0 is none. A fresh count may be over it, as all of it may have to be forgotten.
    pruned: bool = False
    recent: TokenCounts | None = None
    checked: bool = True  # False while `main` is a mapped file's, read only where needed.

    @property
    def n_classes(self) -> int:
        return int(self.totals.shape[1])

    @property
    def size(self) -> int:
        """The number of tokens that the model holds."""
        return self.capped().n_counted

    @property
    def n_entries(self) -> int:
        return len(self.main.counts)

    @cached_property
    def whole(self) -> TokenCounts:
        main = self._trusted(self.main)
        return main.plus(self.recent) if self.recent else main

    def part(self, keys: Array) -> TokenCounts:
        """The counts of just these tokens, with no work on the rest."""
        keys = np.sort(keys)
        keys = np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]])
        parts = []
        for counts in filter(None, (self.main, self.recent)):
            places, known = counts.locate(keys)
            parts.append(self._trusted(counts, places[known]))
        return parts[0].plus(parts[1]) if self.recent else parts[0]

    def _trusted(self, counts: TokenCounts, rows: Ints | None = None) -> TokenCounts:
        try:
            counts = counts if rows is None else counts.take(rows, spelled=False)
            if not self.checked:
                counts.check(self.n_classes)
        except ValueError as error:
            raise DecibanError(
                "the model file is damaged; restore it from a copy, or train it again"
            ) from error
        return counts

    def capped(self) -> Self:
        """What the model holds, and every reader but `plus` sees."""
        return self._within_cap if 0 < self.cap < self.n_counted else self

    @cached_property
    def _within_cap(self) -> Self:
        # A common token that tells little is worth keeping too: if dropped, it would come back as a rare one.
        counts = self.whole
        totals, is_word = counts.token_totals(), groups_of(counts.keys) == WORD
        # Most tokens are one-offs. Their class is chance, and ranking by it would keep only one class's.
        recurring_share = np.maximum(1 - np.median(totals) / totals, 0)
        worth = totals + recurring_share * counts.surprises(self.totals.sum(axis=0))
        # Near ties go to words and then by hash, for the same reason.
        grades = np.round(_GRADES * np.log2(worth)) + 0.5 * is_word
        order = np.argsort(-grades.astype(np.float32), kind="stable")
        room, kept = max(int(self.cap * _KEPT_SHARE), 1), np.zeros(self.n_counted, np.bool_)
        kept[order[(is_word & (recurring_share > 0))[order]][: int(room * _WORD_SHARE)]] = True
        kept[order[~kept[order]][: room - kept.sum()]] = True
        return replace(self._holding(counts.only(np.repeat(kept, np.diff(counts.indptr)))), pruned=True)

    def _holding(self, counts: TokenCounts, documents: Floats | None = None) -> Self:
        documents = self.documents if documents is None else documents
        totals = counts.group_totals(documents.shape[1])
        return type(self)(counts, totals, documents, len(counts.keys), self.cap, self.pruned)

    def plus(self, other: Self, sign: int = 1) -> Self:
        mine = self.capped()
        if sign < 0:
            return mine._minus(other)
        large, small = (mine, other) if mine.n_entries >= other.n_entries else (other, mine)
        added = small.whole
        known = large.main.locate(added.keys)[1]
        if large.recent:
            known |= large.recent.locate(added.keys)[1]
            added = large.recent.plus(added)
        both = replace(
            large,
            totals=mine.totals + other.totals,
            documents=mine.documents + other.documents,
            n_counted=large.n_counted + int(np.count_nonzero(~known)),
            pruned=mine.pruned or other.pruned,
            recent=added,
        )
        # At this size, the cost of copying `recent` for each row matches that of copying `main` now and then.
        if len(added.counts) > min(16 * isqrt(large.n_entries), large.n_entries // 4):
            both = replace(both, main=both.whole, recent=None, checked=True)
        return both.capped()

    def _minus(self, other: Self) -> Self:
        counts = self.whole.minus(other.whole, lenient=self.pruned)
        documents = settle(self.documents - other.documents, self.documents)
        if (documents < 0).any() and not self.pruned:
            raise Overdrawn("this text" if counts.lexicon else "", int(documents.min(axis=0).argmin()))
        if self.pruned:
            return self._holding(counts, np.maximum(documents, 0))
        totals = np.maximum(settle(self.totals - other.totals, self.totals), 0) * documents.any(axis=0)
        return type(self)(counts, totals, documents, len(counts.keys), self.cap)

    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        documents = np.zeros((n_classes + 1, len(self.documents)))
        np.add.at(documents, new_class, self.documents.T)
        return self._holding(self.whole.regrouped(new_class), documents[:-1].T.copy())

    def state(self) -> State:
        tally = self.capped()
        keys, indptr, classes, counts, lexicon = tally.whole
        arrays = {"keys": keys, "firsts": indptr, "classes": classes, "counts": counts}
        arrays |= {"totals": tally.totals, "documents": tally.documents} | (
            lexicon._asdict() if lexicon else {}
        )
        return {"cap": tally.cap, "pruned": tally.pruned, **arrays}

    @classmethod
    def from_state(cls, state: State, n_classes: int) -> Self:
        keys, counts = stored(state, "keys", np.uint64, None), stored(state, "counts", np.float64, None)
        lexicon = None
        if "text" in state:
            lexicon = Lexicon(
                stored(state, "text", np.uint8, None), stored(state, "edges", np.int64, len(keys) + 1)
            )
        indptr, classes = (
            stored(state, "firsts", np.int64, len(keys) + 1),
            stored(state, "classes", np.uint16, len(counts)),
        )
        main = TokenCounts(keys, indptr, classes, counts, lexicon)
        totals = stored(state, "totals", np.float64, N_GROUPS, n_classes).copy()
        documents = stored(state, "documents", np.float64, None, n_classes).copy()
        expect(all(np.isfinite(sums).all() and (sums >= 0).all() for sums in (totals, documents)))
        expect(type(state["cap"]) is int and state["cap"] >= 0)
        if checked := not state.get("mapped"):
            main.check(n_classes)
        return cls(main, totals, documents, len(keys), state["cap"], bool(state["pruned"]), checked=checked)
