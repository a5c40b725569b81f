"""What the terms over bags share: their options, their counting and their profiles."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.tokens.bags import Bags
from deciban.columns.tokens.grams import PIECE, Cut
from deciban.columns.tokens.readers import BlockReader, Reader, SparseReader, TextReader
from deciban.runtime.arrays import Floats, Ints
from deciban.tallies.base import State, expect
from deciban.tallies.token_counting import count_tokens
from deciban.tallies.token_counts import TokenCounts, groups_of
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Profile, Rows, Setting, Term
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
        self.reader: Reader
        if self.block:
            self.reader = BlockReader(self.columns)
        elif self.options:
            words, characters = self.options.word_ngrams, self.options.char_ngrams
            assert isinstance(words, tuple)
            assert isinstance(characters, tuple)
            self.reader = TextReader(
                self.name, Cut(words, characters, self.punctuation, self.options.tagged), distinct
            )
        else:
            assert width
            self.reader = SparseReader(self.name, width, distinct)

    def spec(self) -> State:
        return super().spec() | {"options": self.options and self.options.spec(), "width": self.width}

    def check(self, tally: TokenTally) -> None:
        expect(len(tally.documents) == self.n_lengths and (tally.main.lexicon is None) == bool(self.width))

    def count(self, rows: Rows) -> TokenTally:
        tallies = (self._count(bags, rows, run) for run, bags in self.to_count(rows.batch))
        return reduce(TokenTally.plus, tallies)

    def _count(self, bags: Bags, rows: Rows, run: slice) -> TokenTally:
        labels, weights = rows.labels[run], None if rows.counts is None else rows.counts[run]
        counts, totals = count_tokens(bags, labels, weights, rows.n_classes, self.presence)
        lengths = np.diff(bags.firsts)
        held = lengths > 0 if self.options else np.ones(len(labels), np.bool_)  # A row of zeros isn't blank.
        cells = self.length_range(lengths) * rows.n_classes + labels
        documents = np.bincount(
            cells, held if weights is None else held * weights, self.n_lengths * rows.n_classes
        )
        cap = self.options.max_vocabulary if self.options else 0
        return TokenTally(
            counts, totals, documents.astype(np.float64).reshape(self.n_lengths, -1), len(counts.keys), cap
        )

    def to_count(self, batch: Batch) -> Iterable[tuple[slice, Bags]]:
        return self.reader.pieces(batch)

    def length_range(self, lengths: Ints) -> Any:
        return 0

    @abstractmethod
    def describe(self, tally: TokenTally, setting: Setting, counts: TokenCounts) -> tuple[Floats, Floats]:
        """P(token | class) and the evidence of one use of the token, for some of the tally's tokens."""

    def profiles(self, tally: TokenTally, setting: Setting, most: int | None) -> Iterator[Profile]:
        tally = tally.capped()
        surprises = tally.whole.surprises(tally.totals.sum(axis=0))
        shown = np.flatnonzero(groups_of(tally.whole.keys) != PIECE)
        if most is None or not len(shown):  # Among the most telling, pieces would crowd out the words.
            shown = np.arange(tally.size)
        counts = tally.whole.take(
            shown[np.argsort(-surprises[shown].astype(np.float32), kind="stable")[:most]]
        )
        likelihoods, nats = self.describe(tally, setting, counts)
        yield Profile(
            self.name,
            self.shown_as,
            self.columns,
            [self.reader.spell(counts.keys, counts.lexicon)],
            counts.dense(tally.n_classes),
            likelihoods,
            nats,
            importance=self._importance(tally, setting, surprises),
        )

    def _importance(self, tally: TokenTally, setting: Setting, surprises: Floats) -> float:
        """What the tokens tell beyond chance. They overlap, so the sum is bent to stay below the entropy."""
        shares = setting.class_counts / setting.class_counts.sum()
        entropy = float(-(shares * np.log(shares)).sum())
        chance = np.minimum(np.diff(tally.whole.firsts), tally.n_classes - 1) * max(entropy, 0.5)
        told = self.credited(tally, setting, np.maximum(surprises - chance, 0)) / setting.class_counts.sum()
        return float(entropy * told / (entropy + told)) if told else 0.0

    def credited(self, tally: TokenTally, setting: Setting, told: Floats) -> float:
        """How much the model uses of what each token has to tell."""
        return float(told.sum())
