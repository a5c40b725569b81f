"""A compiled model: cards to look up in, and the priors to start from."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.kernels import kernel
from deciban.runtime.threads import in_threads, split_by
from deciban.terms.base import Adder, Card, Evidence

Scale: TypeAlias = Literal["joint", "log", "probability"]

_RUN_VALUES = 1 << 18  # A run of rows should stay in the cache from first card to last.


class Scorecard:
    def __init__(self, cards: Sequence[Card], priors: Floats, offsets: Floats) -> None:
        by_type: dict[type[Card], list[Card]] = {}
        for card in cards:
            by_type.setdefault(type(card), []).append(card)
        self.cards = [card for kind, alike in by_type.items() for card in kind.fused(alike)]
        self.priors = priors
        self.offsets = offsets
        self._has_offsets = bool(offsets.any())
        self.start = self.starting_scores(priors)
        width = max(len(priors), sum(len(card.columns) for card in self.cards))
        self._run_rows = min([max(_RUN_VALUES // width, 256), *(card.most_rows for card in self.cards)])

    def starting_scores(self, priors: Floats) -> Floats:
        """What a row scores before any evidence."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(priors) + self.offsets)

    def scores(self, batch: Batch, scale: Scale, priors: Floats | None = None) -> Floats:
        """(rows, classes). Except on the joint scale, a row that every class rules out gets the priors."""
        start = self.start if priors is None else self.starting_scores(priors)
        scores = np.empty((batch.n_rows, len(start)))
        adders = [card.bind(batch) for card in self.cards] if batch.n_rows else []
        if batch.n_rows <= self._run_rows:
            self._score_run(adders, slice(0, batch.n_rows), start, scale, scores)
        else:
            runs = split_by(batch.n_rows, self._run_rows)
            in_threads(lambda rows: self._score_run(adders, rows, start, scale, scores[rows]), runs)
        return scores

    def _score_run(
        self, adders: list[Adder], rows: slice, start: Floats, scale: Scale, scores: Floats
    ) -> None:
        if len(scores):
            _begin.sized(scores.size)(scores, start)
            for add in adders:
                add(rows, scores)
            if self._has_offsets:
                _undo_bare_offsets.sized(len(scores))(scores, start, self.offsets)
            if scale != "joint":
                normalise(scores, start, scale)

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        for card in self.cards if batch.n_rows else ():
            yield from card.evidence(batch)

    def has_evidence(self, batch: Batch) -> Flags:
        """For each row, whether any value in it is one that the model knows."""
        found = np.zeros(batch.n_rows, bool)
        for evidence in self.evidence(batch):
            found[evidence.known if evidence.rows is None else evidence.rows[evidence.known]] = True
            if found.all():
                break
        return found


def normalise(scores: Floats, fallback: Floats, scale: Scale) -> None:
    """Turn joint log probabilities into posteriors, in place."""
    _shift.sized(2 * scores.size)(scores, fallback)
    if scale == "log":
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
    else:
        _divide.sized(2 * scores.size)(np.exp(scores, out=scores))


@kernel
def _begin(scores: Floats, start: Floats) -> None:
    for row in range(len(scores)):
        for label in range(len(start)):
            scores[row, label] = start[label]


@kernel
def _undo_bare_offsets(scores: Floats, start: Floats, offsets: Floats) -> None:
    """Offsets correct the evidence, so a row to which no card has added anything gets the priors."""
    for row in range(len(scores)):
        label = 0
        while label < len(start) and scores[row, label] == start[label]:
            label += 1
        for place in range(len(start) if label == len(start) else 0):
            scores[row, place] -= offsets[place]


@kernel
def _shift(scores: Floats, fallback: Floats) -> None:
    for row in range(len(scores)):
        line = scores[row]
        best = line[0]
        for label in range(1, len(line)):
            best = line[label] if line[label] > best else best
        if best == -np.inf:
            line = fallback
            for label in range(len(line)):
                best = max(best, line[label])
        for label in range(len(line)):
            scores[row, label] = line[label] - best


@kernel
def _divide(shares: Floats) -> None:
    for row in range(len(shares)):
        total = 0.0
        for label in range(shares.shape[1]):
            total += shares[row, label]
        total = 1 / total
        for label in range(shares.shape[1]):
            shares[row, label] *= total
