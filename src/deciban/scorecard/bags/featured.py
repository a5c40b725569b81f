"""Scoring a bag for AutoBayes, holding rows out, and taking the evidence apart."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.tokens.bags import RUN_VALUES, Bags
from deciban.columns.tokens.grams import N_GROUPS, PAIR, PHRASE, PIECE, WORD
from deciban.columns.tokens.readers import BagReader, TextReader
from deciban.runtime.arrays import Array, Flags, Floats, Ints
from deciban.runtime.threads import in_threads, split_by, split_evenly
from deciban.scorecard.bags import features as formulas
from deciban.scorecard.bags.by_token import Bag, in_runs, owners, token_evidence
from deciban.scorecard.bags.feature_sums import TILE_ROWS, add_features, new_scratch
from deciban.scorecard.bags.features import ClassSizes, FeatureSet, HeldOut, TokenEvidence
from deciban.scorecard.bags.lengths import Lengths, length_range
from deciban.scorecard.bags.token_table import Found, TokenLayout, TokenTables, cache_latest
from deciban.scorecard.factor import Adder, Evidence
from deciban.tallies.token_counts import TokenCounts, groups_of
from deciban.tallies.tokens import TokenTally

_PSEUDO_TOTAL = 10.0  # Added to each class's total, or a tiny class's few words would look typical of it.
_PSEUDO_SHARE = 0.02  # This share of the mean total is added too. At 0.1, tiny classes start to lose recall.


def group_starts(reader: BagReader, feature_set: FeatureSet) -> Ints:
    """Where the features of each group of tokens begin, or -1 for a group that isn't read."""
    used = np.arange(N_GROUPS) == WORD
    if isinstance(reader, TextReader):
        (shortest, longest), (_, most) = reader.cut[:2]
        used[[WORD, PAIR, PHRASE, PIECE]] = shortest == 1, shortest <= 2 <= longest, longest > 2, most > 0
    return np.where(used, (np.cumsum(used) - 1) * feature_set.per_group, -1)


def with_prominences(bags: Bags, ordered: bool, feature_set: FeatureSet) -> Bags:
    """Each amount replaced by its `prominence`. `ordered` says that early tokens are a text's start."""
    found = np.empty(len(bags.tokens), np.float32)
    find = formulas.find_prominences.sized(4 * len(found))
    listed = formulas.listed_prominences(opening := feature_set.piece_opening)

    def fill(rows: slice) -> None:
        indptr = bags.indptr[rows.start : rows.stop + 1]
        find(indptr, *bags[1:4], ordered, opening, listed, np.empty(N_GROUPS, np.int64), found)

    if len(found) < 2 * RUN_VALUES:
        fill(slice(0, bags.n_rows))
    else:
        in_threads(fill, split_evenly(bags.n_rows, 1))
    return Bags(bags.indptr, bags.tokens, found, bags.keys, bags.lexicon)


class FeaturedBag(Bag):
    """A weighted sum of features, all from one set of token counts. features.py defines them."""

    most_rows = 1024

    def __init__(
        self,
        name: str,
        reader: BagReader,
        ordered: bool,
        feature_set: FeatureSet,
        tally: TokenTally,
        mix: Floats,
        unit: float,
    ) -> None:
        """`mix` has a share for each feature. `unit` is the count of one independent row."""
        self.name, self.columns, self.reader, self.n_classes = name, (name,), reader, tally.n_classes
        self._ordered, self._weights, self._feature_set = ordered, np.array(mix, float), feature_set
        self._group_starts = group_starts(reader, feature_set)
        totals = tally.totals / unit
        totals = totals + _PSEUDO_TOTAL + _PSEUDO_SHARE * totals.mean(axis=1, keepdims=True)
        scales = totals.mean(axis=1, keepdims=True) / totals
        priors = tally.totals / np.maximum(tally.totals.sum(axis=1, keepdims=True), 1e-300)
        documents = tally.documents.sum(axis=0) / unit + formulas.RECALL_PSEUDOCOUNT
        rarities = 1 + np.log(documents.sum() / documents)
        self.class_sizes = ClassSizes(
            totals, scales, 1 / scales, priors, priors * scales, 1 / documents, rarities
        )
        self._lengths = Lengths(tally.documents / unit)

        def build(counts: TokenCounts, layout: TokenLayout) -> TokenEvidence:
            even, sums = np.zeros(len(layout.classes), np.float32), np.zeros((len(counts.keys) + 1, 2))
            formulas.even_out.sized(4 * len(layout.slots))(
                counts[:4], layout.slots, float(unit), scales, even, sums
            )
            ratios = even / np.float32(formulas.RATIO_PSEUDOCOUNT)
            ratios += 1
            return TokenEvidence(even, np.log(ratios, out=ratios), sums)

        self.tables = TokenTables(tally, build)

    @cached_property
    def _by_length(self) -> Floats:
        by_range, tilt = self._lengths.weighed(self._weights[-Lengths.n_features :])
        return by_range + tilt

    def _prominent(self, bags: Bags) -> Bags:
        return with_prominences(bags, self._ordered, self._feature_set)

    def _add(
        self, bags: Bags, found: Found[TokenEvidence], scores: Floats, held_out: HeldOut | None = None
    ) -> Floats:
        """Runs `add_features` on bags of prominences. Returns each document's multiplier for each feature."""
        layout, table, rows, spans = found
        n_features = len(self._weights) - Lengths.n_features
        factors = np.empty((bags.n_rows, n_features + 1))
        steps = (len(bags.tokens) + n_features * bags.n_rows) * (10 + 3 * self.n_classes)
        add_features.sized(steps)(
            bags[:4], (rows, spans, layout.classes), (*table[:2], table.sums.ravel()),
            self.class_sizes[:], self._feature_set[:], self._group_starts, self._weights,
            new_scratch(bags.longest, n_features, self.n_classes), factors, scores, held_out and held_out[:],
        )  # fmt: skip
        return factors

    def held_out(self, bags: Bags, labels: Ints, own_counts: Floats) -> Floats:
        found = self.tables.look_up(bags.keys)
        labels, own_counts = np.array(labels, np.int32), np.array(own_counts, np.float64)
        features = np.empty((len(self._weights), self.n_classes, bags.n_rows), np.float32)

        def fill(run: slice) -> Floats:
            tile = np.empty((TILE_ROWS, len(features) - Lengths.n_features, self.n_classes), np.float32)
            rows = HeldOut(labels[run], own_counts[run], features, run.start, tile)
            return self._add(bags.take(run), found, np.zeros((0, 0)), rows)[:, -1].copy()

        known = np.concatenate([np.zeros(0), *in_threads(fill, bags.runs(self.n_classes))])
        ranges = length_range(np.diff(bags.indptr))
        self._lengths.held_out(ranges, labels, own_counts, known, features[-Lengths.n_features :])
        return features

    def bind(self, batch: Batch) -> Adder:
        read, look_up = self.reader.runs(batch), cache_latest(self.tables.look_up)

        def add(rows: slice, scores: Floats) -> None:
            bags = read(rows)
            factors = self._add(self._prominent(bags), look_up(bags.keys), scores)
            scores += self._by_length[length_range(bags.indptr[1:] - bags.indptr[:-1])] * factors[:, -1:]

        return add

    def _per_entry(self, bags: Bags, found: Found[TokenEvidence]) -> Floats:
        """Each entry's net evidence, for bags that have prominences."""
        layout, table, rows, _ = found
        factors = self._add(bags, found, np.zeros((bags.n_rows, self.n_classes)))
        factors *= self._weights[: factors.shape[1]]
        nats, known = np.zeros((len(bags.tokens), self.n_classes)), np.flatnonzero(rows[bags.tokens] >= 0)
        documents, tokens = bags.rows()[known], bags.tokens[known]
        counts, totals = table.sums[rows[tokens]].T
        groups, (vote_bands, ratio_bands, has_markers, _) = groups_of(bags.keys[tokens]), self._feature_set
        starts, bands = self._group_starts[groups], np.searchsorted(formulas.BAND_EDGES, counts)
        openings, prominences = starts + vote_bands + ratio_bands, bags.amounts[known].astype(np.float64)
        by_vote = factors[documents, starts + np.minimum(bands, vote_bands - 1)]
        by_vote += formulas.opening_share(prominences) * factors[documents, openings]
        by_ratio = factors[documents, starts + vote_bands + np.minimum(bands, ratio_bands - 1)]
        even, ratios = (layout.dense(each, rows[tokens]) for each in (table.even, table.ratios))
        votes = (even / (totals[:, None] + formulas.VOTE_PSEUDOCOUNT)) ** 2
        nats[known] = by_vote[:, None] * votes + by_ratio[:, None] * ratios
        if has_markers:
            _, _, unscales, priors, _, recalls, rarities = self.class_sizes
            uses = even * unscales[groups]
            excess = uses / (counts[:, None] + formulas.PRECISION_PSEUDOCOUNT) - priors[groups]
            marks, labels = np.nonzero(excess > 0)
            excess, recall = excess[marks, labels], uses[marks, labels] * recalls[labels]
            cells = (documents * N_GROUPS + groups)[marks] * self.n_classes + labels
            for after, parts, scale in (
                (1, excess * recall, formulas.broad_scale),
                (2, excess**4 * recall * prominences[marks], formulas.sharp_scale),
            ):
                # The root of a sum is shared among its tokens in proportion.
                parts *= scale(np.bincount(cells, parts)[cells]) * factors[documents, openings + after][marks]
                nats[known[marks], labels] += parts * rarities[labels]
        return nats

    def token_nats(self, keys: Array) -> Floats:
        n = len(keys)
        alone = Bags(np.arange(n + 1), np.arange(n, dtype=np.uint32), np.ones(n, np.float32), keys)
        return self._per_entry(alone, self.tables.look_up(keys))

    def known(self, batch: Batch) -> Flags:
        def known_in(rows: slice) -> Flags:
            bags = read(rows)
            return np.bincount(bags.rows(), look_up(bags.keys).rows[bags.tokens] >= 0, bags.n_rows) > 0

        read, look_up = self.reader.runs(batch), cache_latest(self.tables.look_up)
        return np.concatenate(in_threads(known_in, split_by(batch.n_rows, self.most_rows)))

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        reader = self.reader
        for run, bags, found in in_runs(reader, batch, self.n_classes, self.tables.look_up):
            nats = self._per_entry(self._prominent(bags), found)
            known = found.rows[bags.tokens] >= 0
            informed = np.flatnonzero(np.bincount(bags.rows(), known, bags.n_rows))
            if isinstance(reader, TextReader) and reader.cut.characters[1] and reader.cut.words[0] == 1:
                owner = owners(reader.documents(batch)[run], reader.cut)
                pieces = np.flatnonzero(known & (owner != np.arange(len(owner))))
                np.add.at(nats, owner[pieces], nats[pieces])
                known[owner[pieces]], known[pieces] = True, False
            yield token_evidence(self.name, reader, bags, run.start, nats, known)
            if len(informed):
                ranges = length_range(np.diff(bags.indptr)[informed])
                weights = self._weights[-Lengths.n_features :]
                yield from self._lengths.evidence(self.name, informed + run.start, ranges, weights)
