"""What the terms over bags share: their options, their counting and their profiles."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ListColumn
from deciban.columns.tokens.bags import Bags
from deciban.columns.tokens.grams import PIECE, Tokenisation
from deciban.columns.tokens.readers import BagReader, BlockReader, SparseReader, TextReader
from deciban.runtime.arrays import Array, Floats
from deciban.scorecard.bags.by_token import Bag
from deciban.scorecard.bags.lengths import length_range
from deciban.tallies.base import State, expect
from deciban.tallies.token_counting import count_columns, count_tokens
from deciban.tallies.token_counts import TokenCounts, groups_of
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Context, Rows, Term
from deciban.terms.profile import Profile, WordChoice
from deciban.terms.text.options import Text


class BagTerm(Term):
    """Over a text column, which has `options`; a sparse matrix, which has a `width`; or a block."""

    tally_type = TokenTally
    shown_as: ClassVar[str]  # The family's public name.
    presence: ClassVar[bool] = False  # Whether a token counts once in a row, however often it is there.
    punctuation: ClassVar[bool] = False
    n_lengths: ClassVar[int] = 1

    def __init__(
        self, columns: Sequence[str], options: State | None = None, width: int | None = None
    ) -> None:
        super().__init__(columns)
        self.options, self.width = Text(**options) if options else None, width
        self.name = f"{self.shown_as} counts" if self.block else self.columns[0]
        distinct = self.presence or self.n_lengths > 1
        self.reader: BagReader
        if self.block:
            self.reader = BlockReader(self.columns)
        elif self.options:
            words, characters = self.options.word_ngrams, self.options.char_ngrams
            assert isinstance(words, tuple)
            assert isinstance(characters, tuple)
            cut = Tokenisation(words, characters, self.punctuation, self.options.tagged)
            self.reader = TextReader(self.name, cut, distinct)
        else:
            assert width
            self.reader = SparseReader(self.name, width, distinct)

    def spec(self) -> State:
        return super().spec() | {"options": self.options and self.options.spec(), "width": self.width}

    def check(self, tally: TokenTally) -> None:
        expect(len(tally.documents) == self.n_lengths and (tally.main.lexicon is None) == bool(self.width))

    def count(self, rows: Rows) -> TokenTally:
        labels, weights, n_classes = rows.labels, rows.counts, rows.n_classes
        if isinstance(reader := self.reader, BlockReader):
            counts, totals = count_columns(reader, rows.batch, labels, weights, n_classes)
        else:
            ((_, bags),) = self.to_count(rows.batch)
            counts, totals = count_tokens(bags, labels, weights, n_classes, self.presence)
            if self.options:  # A text with no tokens is blank, but a row of zero counts isn't.
                filled = bags.indptr[1:] > bags.indptr[:-1]
                weights = filled if weights is None else filled * weights
            if self.n_lengths > 1:
                labels = length_range(np.diff(bags.indptr)) * n_classes + labels
        documents = np.bincount(labels, weights, self.n_lengths * n_classes).astype(np.float64)
        cap = self.options.max_vocabulary if self.options else 0
        return TokenTally(counts, totals, documents.reshape(self.n_lengths, -1), len(counts.keys), cap)

    def to_count(self, batch: Batch) -> Iterable[tuple[slice, Bags]]:
        return self.reader.pieces(batch)

    @abstractmethod
    def bag(self, tally: TokenTally, context: Context) -> Bag: ...

    @abstractmethod
    def likelihoods(self, tally: TokenTally, alpha: float, counts: TokenCounts) -> Floats:
        """P(token | class), for some of the tally's tokens."""

    def factors(self, tally: TokenTally, context: Context) -> list[Bag]:
        return [self.bag(tally.capped(), context)]

    def profiles(self, tally: TokenTally, context: Context, words: WordChoice) -> Iterator[Profile]:
        tally = tally.capped()
        surprises = tally.whole.surprises(tally.totals.sum(axis=0))
        shown = np.flatnonzero(groups_of(tally.whole.keys) != PIECE)
        if words.most is None or not len(shown):  # A top list leaves out character n-grams, unless all are.
            shown = np.arange(tally.size)
        shown = shown[np.argsort(-surprises[shown].astype(np.float32), kind="stable")[: words.most]]
        if words.asked:
            asked = np.flatnonzero(np.isin(tally.whole.keys, self._keys_of(words.asked)))
            shown = np.append(shown, np.setdiff1d(asked, shown))
        counts = tally.whole.take(shown)
        yield Profile(
            self.name,
            self.shown_as,
            self.columns,
            counts.dense(tally.n_classes),
            self.likelihoods(tally, context.alpha, counts),
            self.bag(tally, context).token_nats(counts.keys),
            words=self.reader.spell(counts.keys, counts.lexicon),
            importance=self._importance(tally, context, surprises) if context.weight else 0.0,
        )

    def _keys_of(self, words: Sequence[str]) -> Array:
        if not self.options:  # Its tokens are columns.
            keys, names = self.reader.every_token()
            return np.asarray(keys[np.isin(names, words)])
        # Each as text to cut up, and as a token of the user's own.
        asked = Batch.of([ListColumn(self.name, [*words, *([word] for word in words)])])
        return np.concatenate([bags.keys for _, bags in self.reader.pieces(asked)])

    def _importance(self, tally: TokenTally, context: Context, surprises: Floats) -> float:
        """The tokens' information beyond chance. They overlap, so the sum levels off at the entropy."""
        shares = context.class_counts / context.class_counts.sum()
        entropy = float(-(shares * np.log(shares)).sum())
        chance = np.minimum(np.diff(tally.whole.indptr), tally.n_classes - 1) * max(entropy, 0.5)
        nats = self.used_information(tally, context, np.maximum(surprises - chance, 0))
        per_row = nats / context.class_counts.sum()
        return float(entropy * per_row / (entropy + per_row)) if per_row else 0.0

    def used_information(self, tally: TokenTally, context: Context, information: Floats) -> float:
        """How much of the tokens' information about the label the model uses, in all."""
        return float(information.sum())
