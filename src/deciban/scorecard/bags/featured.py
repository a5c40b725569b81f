"""Scoring a bag for AutoBayes, holding rows out, and taking the evidence apart."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.tokens.bags import Bags
from deciban.columns.tokens.grams import N_GROUPS
from deciban.columns.tokens.readers import TextReader
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.threads import in_threads
from deciban.scorecard.bags import features as formulas
from deciban.scorecard.bags.by_token import in_runs, owners, token_evidence
from deciban.scorecard.bags.features import Table
from deciban.scorecard.bags.lengths import Lengths, length_range
from deciban.scorecard.bags.token_table import Found, Layout, Tables, remembering
from deciban.tallies.token_counts import TokenCounts, groups_of
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Adder, Card, Evidence, Setting

if TYPE_CHECKING:
    from deciban.terms.text.featured import WeighedText

_LEAST_TEXT = 10.0  # Added to each class's total, so that a class of one short row doesn't own its words.
_LEAST_SHARE = 0.02  # Of the mean total, likewise. At 0.1, such classes start to lose recall.
_NO_LABELS, _NO_NUMBERS = np.zeros(0, np.int32), np.zeros(0)
_NO_SCORES, _NO_FEATURES = np.zeros((0, 0)), np.zeros((0, 0, 0), np.float32)


class TextCard(Card):
    most_rows = 512

    def __init__(self, term: "WeighedText", tally: TokenTally, setting: Setting) -> None:
        self.term, self.columns, self.n_classes = term, term.columns, tally.n_classes
        self._weights = (
            np.zeros(term.n_weights) if setting.weights is None else np.array(setting.weights, float)
        )
        totals = tally.totals / setting.unit
        self._totals = totals = totals + _LEAST_TEXT + _LEAST_SHARE * totals.mean(axis=1, keepdims=True)
        self._scales = scales = totals.mean(axis=1, keepdims=True) / totals
        self._lengths = Lengths(tally.documents / setting.unit)

        def build(counts: TokenCounts, layout: Layout) -> Table:
            uses = counts.counts / setting.unit
            even = (uses * scales[groups_of(counts.keys)[layout.rows], counts.classes]).astype(np.float32)
            sums = np.zeros((len(counts.keys), 2))
            sums[:, 0], sums[:, 1] = (np.bincount(layout.rows, each, len(sums)) for each in (uses, even))
            ratios = np.log(1 + even / np.float32(formulas.RATIO_DOUBT))
            return Table(layout.laid_out(even, np.float32), layout.laid_out(ratios, np.float32), sums)

        self.tables = Tables(tally, build)

    @cached_property
    def _by_length(self) -> Floats:
        by_range, tilt = self._lengths.weighed(self._weights[-Lengths.n_features :])
        return by_range + tilt

    def _run(
        self,
        bags: Bags,
        found: Found[Table],
        labels: Ints,
        leave: Floats,
        scores: Floats,
        features: Array,
        first: int,
    ) -> Floats:
        """For bags that are weighed already. Returns each document's factors."""
        layout, table, rows, spans = found
        n_features = self.term.n_weights - Lengths.n_features
        factors = np.empty((bags.n_rows, n_features + 1))
        steps = (len(bags.tokens) + n_features * bags.n_rows) * (10 + 2 * self.n_classes)
        formulas.add_features.sized(steps)(
            *bags[:4], rows, spans, layout.classes, *table, self._totals, self._scales,
            self.term.group_starts, labels, leave, np.empty((n_features, self.n_classes)),
            np.empty(n_features), np.empty((N_GROUPS, 3)), factors, self._weights, scores, features, first,
        )  # fmt: skip
        return factors

    def _add(self, bags: Bags, found: Found[Table], scores: Floats) -> Floats:
        return self._run(bags, found, _NO_LABELS, _NO_NUMBERS, scores, _NO_FEATURES, 0)

    def held_out(self, bags: Bags, labels: Ints, leave: Floats) -> Floats:
        found = self.tables.look_up(bags.keys)
        labels, leave = np.array(labels, np.int32), np.array(leave, np.float64)
        features = np.empty((self.term.n_weights, self.n_classes, bags.n_rows), np.float32)

        def fill(run: slice) -> None:
            part = bags.take(run)
            factors = self._run(part, found, labels[run], leave[run], _NO_SCORES, features, run.start)
            by_length = self._lengths.held_out(length_range(np.diff(part.firsts)), labels[run], leave[run])
            features[-Lengths.n_features :, :, run] = by_length * factors[:, -1]

        in_threads(fill, bags.runs(self.n_classes))
        return features

    def bind(self, batch: Batch) -> Adder:
        read, look_up = self.term.reader.runs(batch), remembering(self.tables.look_up)

        def add(rows: slice, scores: Floats) -> None:
            bags = read(rows)
            factors = self._add(self.term.weigh(bags), look_up(bags.keys), scores)
            scores += self._by_length[length_range(bags.firsts[1:] - bags.firsts[:-1])] * factors[:, -1:]

        return add

    def apart(self, bags: Bags, found: Found[Table]) -> Floats:
        """Each entry's net evidence, for bags that are weighed already."""
        layout, table, rows, _ = found
        factors = self._add(bags, found, np.zeros((bags.n_rows, self.n_classes)))
        factors *= self._weights[: factors.shape[1]]
        nats, known = np.zeros((len(bags.tokens), self.n_classes)), np.flatnonzero(rows[bags.tokens] >= 0)
        documents, tokens = bags.rows()[known], bags.tokens[known]
        counts, totals = table.sums[rows[tokens]].T
        starts = self.term.group_starts[groups_of(bags.keys[tokens])]
        bands = starts + np.searchsorted(formulas.BAND_EDGES, counts)
        early = formulas.opening_share(bags.amounts[known].astype(np.float64))
        by_vote = (
            factors[documents, bands + formulas.VOTES]
            + early * factors[documents, starts + formulas.OPENING_VOTES]
        )
        votes = (layout.dense(table.even, rows[tokens]) / (totals[:, None] + formulas.VOTE_DOUBT)) ** 2
        ratios = layout.dense(table.ratios, rows[tokens])
        nats[known] = by_vote[:, None] * votes + factors[documents, bands + formulas.RATIOS][:, None] * ratios
        return nats

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        term, reader = self.term, self.term.reader
        for run, bags, found in in_runs(reader, batch, self.n_classes, self.tables.look_up):
            nats, known = self.apart(term.weigh(bags), found), found.rows[bags.tokens] >= 0
            informed = np.flatnonzero(np.bincount(bags.rows(), known, bags.n_rows))
            if isinstance(reader, TextReader) and reader.cut.characters[1] and reader.cut.words[0] == 1:
                owner = owners(reader.documents(batch)[run], reader.cut)
                pieces = np.flatnonzero(known & (owner != np.arange(len(owner))))
                np.add.at(nats, owner[pieces], nats[pieces])
                known[owner[pieces]], known[pieces] = True, False
            yield token_evidence(term.name, reader, bags, run.start, nats, known)
            if len(informed):
                ranges, weights = (
                    length_range(np.diff(bags.firsts)[informed]),
                    self._weights[-Lengths.n_features :],
                )
                yield from self._lengths.evidence(term.name, informed + run.start, ranges, weights)
