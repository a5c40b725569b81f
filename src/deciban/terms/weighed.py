"""A textbook term inside AutoBayes, where it gets one weight."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.runtime.arrays import Floats
from deciban.tallies.base import State, Tally
from deciban.terms.base import Adder, Card, Evidence, Profile, Rows, Setting, Term, WeighedTerm


class Weighed(WeighedTerm):
    family = "weighed"
    n_weights = 1

    def __init__(self, term: Term) -> None:
        super().__init__(term.columns)
        self.term = term
        self.tally_type = term.tally_type  # type: ignore[misc]
        # Count columns make sense only together. Any other column gets a weight of its own.
        self.block = term.block and term.family not in ("bernoulli", "gaussian", "poisson")  # type: ignore[misc]

    @property
    def key(self) -> Names:
        return (self.family, self.term.family, *(() if self.block else self.columns))

    def spec(self) -> State:
        return {"term": {"family": self.term.family, "spec": self.term.spec()}}

    def widened(self, columns: Sequence[str]) -> Self:
        return type(self)(self.term.widened(columns))

    def merged(self, other: Self) -> Self:
        return type(self)(self.term.merged(other.term))

    def check(self, tally: Any) -> None:
        self.term.check(tally)

    def count(self, rows: Rows) -> Tally:
        return self.term.count(rows)

    def held_out(self, tally: Any, setting: Setting, rows: Rows, leave: Floats) -> Floats:
        """Not truly held out: one row moves the few parameters of these families very little."""
        nats = np.zeros((rows.batch.n_rows, rows.n_classes))
        self.term.card(tally, setting).bind(rows.batch)(slice(0, len(nats)), nats)
        return np.asarray(np.maximum(nats - nats.max(axis=1, keepdims=True), -1e3).T[None], np.float32)

    def card(self, tally: Any, setting: Setting) -> "ScaledCard":
        return ScaledCard(self.term.card(tally, setting), _weight(setting))

    def profiles(self, tally: Any, setting: Setting, most: int | None) -> Iterator[Profile]:
        for profile in self.term.profiles(tally, setting, most):
            yield replace(profile, nats=profile.nats * _weight(setting))


def _weight(setting: Setting) -> float:
    return 0.0 if setting.weights is None else float(setting.weights[0])


class ScaledCard(Card):
    def __init__(self, card: Card, weight: float) -> None:
        self.columns = card.columns
        self.card = card
        self.weight = weight

    def bind(self, batch: Batch) -> Adder:
        add = self.card.bind(batch)

        def adder(rows: slice, scores: Floats) -> None:
            nats = np.zeros_like(scores)
            add(rows, nats)
            scores += self.weight * nats

        return adder

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        for evidence in self.card.evidence(batch):
            yield evidence._replace(nats=self.weight * evidence.nats)
