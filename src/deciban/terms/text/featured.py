"""AutoBayes' term for a bag: several views of the same counts, each with a fitted weight."""

from collections.abc import Sequence

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.tokens.bags import RUN_VALUES, Bags
from deciban.columns.tokens.grams import N_GROUPS, PAIR, PHRASE, PIECE, WORD
from deciban.columns.tokens.readers import TextReader
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.threads import in_threads
from deciban.scorecard.bags import features as formulas
from deciban.scorecard.bags.featured import TextCard
from deciban.scorecard.bags.features import PER_GROUP
from deciban.scorecard.bags.lengths import N_LENGTHS, Lengths, length_range
from deciban.tallies.base import State
from deciban.tallies.token_counts import TokenCounts, groups_of
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Rows, Setting, WeighedTerm
from deciban.terms.text.base import BagTerm

_TOKENS_JUDGED = 1000


class WeighedText(BagTerm, WeighedTerm):
    family = shown_as = "text"
    punctuation = True
    n_lengths = N_LENGTHS

    def __init__(
        self,
        columns: Sequence[str],
        options: State | None = None,
        width: int | None = None,
        ordered: bool = False,
    ) -> None:
        """`ordered` says that early tokens are the start of a text."""
        super().__init__(columns, options, width)
        self.ordered = bool(ordered)
        used = np.arange(N_GROUPS) == WORD
        if isinstance(self.reader, TextReader):
            (shortest, longest), (_, most) = self.reader.cut[:2]
            used[[WORD, PAIR, PHRASE, PIECE]] = shortest == 1, shortest <= 2 <= longest, longest > 2, most > 0
        self.group_starts = np.where(used, (np.cumsum(used) - 1) * PER_GROUP, -1)
        self.n_weights = int(used.sum()) * PER_GROUP + Lengths.n_features

    def spec(self) -> State:
        return super().spec() | {"ordered": self.ordered}

    def weigh(self, bags: Bags) -> Bags:
        """With prominences for amounts."""
        found = np.empty(len(bags.tokens), np.float32)
        find = formulas.find_prominences.sized(4 * len(found))

        def fill(rows: slice) -> None:
            firsts = bags.firsts[rows.start : rows.stop + 1]
            find(firsts, *bags[1:4], self.ordered, np.empty(N_GROUPS, np.int64), found)

        if len(found) < 2 * RUN_VALUES:
            fill(slice(0, bags.n_rows))
        else:
            in_threads(fill, bags.runs())
        return Bags(bags.firsts, bags.tokens, found, bags.keys, bags.lexicon)

    def to_count(self, batch: Batch) -> list[tuple[slice, Bags]]:
        def read() -> list[tuple[slice, Bags]]:
            return [(rows, self.weigh(bags)) for rows, bags in self.reader.pieces(batch)]

        return batch.column(self.name).memo((self.family, self.options, self.ordered), read)

    def length_range(self, lengths: Ints) -> Ints:
        return length_range(lengths)

    def card(self, tally: TokenTally, setting: Setting) -> TextCard:
        return TextCard(self, tally.capped(), setting)

    def held_out(self, tally: TokenTally, setting: Setting, rows: Rows, leave: Floats) -> Floats:
        ((_, bags),) = self.to_count(rows.batch)
        return self.card(tally, setting).held_out(bags, rows.labels, leave / setting.unit)

    def describe(self, tally: TokenTally, setting: Setting, counts: TokenCounts) -> tuple[Floats, Floats]:
        n = len(counts.keys)
        alone = Bags(np.arange(n + 1), np.arange(n, dtype=np.uint32), np.ones(n, np.float32), counts.keys)
        card = self.card(tally, setting)
        shares = counts.dense(tally.n_classes) / np.maximum(tally.totals[groups_of(counts.keys)], 1e-300)
        return shares, card.apart(alone, card.tables.look_up(counts.keys))

    def credited(self, tally: TokenTally, setting: Setting, told: Floats) -> float:
        """No more than the token's weighted evidence gains. The most telling tokens stand for the rest."""
        rows = np.argsort(-told, kind="stable")[: min(np.count_nonzero(told), _TOKENS_JUDGED)]
        if not len(rows):
            return 0.0
        counts, totals = tally.whole.take(rows, spelled=False), tally.totals.sum(axis=0)
        nats = self.describe(tally, setting, counts)[1]
        nats -= nats.max(axis=1, keepdims=True)
        nats -= np.log(np.exp(nats) @ totals / totals.sum() + 1e-300)[:, None]
        gains = np.clip((counts.dense(tally.n_classes) * nats).sum(axis=1), 0, told[rows])
        return float(told.sum() * gains.sum() / told[rows].sum())
