"""What the factors over bags share: taking the evidence apart, token by token."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.tokens.bags import Bags, Documents, read_words
from deciban.columns.tokens.grams import PIECE, WORD, Tokenisation, make_grams
from deciban.columns.tokens.readers import BagReader
from deciban.runtime.arrays import Array, Flags, Floats, Ints
from deciban.runtime.primitives import scramble
from deciban.scorecard.factor import Computed, Evidence, NotPortable
from deciban.tallies.token_counts import groups_of

T = TypeVar("T")

_RUN_VALUES = 1 << 20


class Bag(Computed):
    reader: BagReader

    @abstractmethod
    def token_nats(self, keys: Array) -> Floats:
        """(tokens, classes): the evidence of one use of each token."""

    def portable(self) -> Sequence[Any]:
        raise NotPortable("is a sparse matrix" if self.reader.width else "holds text")


def in_runs(
    reader: BagReader, batch: Batch, n_classes: int, look_up: Callable[[Array], T]
) -> Iterator[tuple[slice, Bags, T]]:
    """Runs of rows that are short enough to have a number for each entry and class."""
    for piece, bags in reader.pieces(batch):
        found, shift = look_up(bags.keys), piece.start or 0
        _, cuts = np.unique(bags.indptr[:-1] * n_classes // _RUN_VALUES, return_index=True)
        for start, stop in pairwise([*cuts.tolist(), bags.n_rows]):
            yield slice(start + shift, stop + shift), bags.take(slice(start, stop)), found


def owners(documents: Documents, cut: Tokenisation) -> Ints:
    """The entry that each entry is shown under: itself, or for a character n-gram the word it lies in."""
    grams = make_grams(words := read_words(documents, cut), cut)
    rows = np.repeat(np.arange(len(documents)), np.diff(grams.indptr))
    cells = grams.keys ^ scramble(rows.astype(np.uint64))
    _, first_uses, inverse = np.unique(cells, return_index=True, return_inverse=True)
    entry_of_gram = np.argsort(np.argsort(first_uses))[inverse]
    first_uses = np.sort(first_uses)
    rows = rows[first_uses]
    middles = (grams.starts[first_uses].astype(np.int64) + grams.ends[first_uses]) // 2
    word = np.searchsorted(words.starts, middles, side="right") - 1
    word = np.clip(word, words.indptr[rows], words.indptr[rows + 1] - 1) - words.indptr[rows]
    is_piece = groups_of(grams.keys[first_uses]) == PIECE
    return np.take(entry_of_gram, np.where(is_piece, grams.indptr[rows] + word, first_uses))


def token_evidence(
    term: str, reader: BagReader, bags: Bags, first_row: int, nats: Floats, known: Flags
) -> Evidence:
    """From the `nats` of each entry of `bags`. A row with no token is missing; only new words are named."""
    rows, tokens = bags.rows(), bags.tokens.astype(np.int64)
    shown = known | (groups_of(bags.keys[tokens]) == WORD)
    has_none = np.ones(bags.n_rows, np.bool_)
    has_none[rows[shown]] = False
    blank = np.flatnonzero(has_none & (reader.width is None))
    rows = np.concatenate([rows[shown], blank])
    order = np.argsort(rows, kind="stable")
    nats = np.concatenate([nats[shown], np.zeros((len(blank), nats.shape[1]))])[order]
    known = np.concatenate([known[shown], np.zeros(len(blank), np.bool_)])[order]
    tokens = np.concatenate([tokens[shown], np.full(len(blank), -1)])[order]

    def words() -> tuple[Ints, Sequence[str | None]]:
        used, codes = np.unique(tokens, return_inverse=True)
        real = used[used >= 0]
        spelled = reader.spell(bags.keys[real], bags.lexicon and bags.lexicon.take(real))
        return codes, [*[None] * (len(used) - len(real)), *spelled]

    return Evidence(term, nats, known, rows=rows[order] + first_row, words=words)
