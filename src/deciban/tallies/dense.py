"""Counts for each class in a fixed number of cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.tallies.base import Overdrawn, State, Tally, expect, settle, stored

_MOST_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class DenseCounts(Tally):
    counts: Floats  # (cells, classes)

    def plus(self, other: Self, sign: int = 1) -> Self:
        if sign > 0:
            return type(self)(self.counts + other.counts)
        counts = settle(self.counts - other.counts, self.counts)
        if (counts < 0).any():
            raise Overdrawn("this combination of values", int(counts.min(axis=0).argmin()))
        return type(self)(counts)

    def regrouped(self, new_class: Ints, n_classes: int) -> Self:
        counts = np.zeros((len(self.counts), n_classes + 1))
        for old, new in enumerate(new_class.tolist()):
            counts[:, new] += self.counts[:, old]
        return type(self)(counts[:, :-1].copy())

    def state(self) -> State:
        """Only the counts above 0, and as small whole numbers where they are."""
        occupied = self.counts > 0
        counts = self.counts[occupied]
        if not (counts % 1).any() and counts.max(initial=0) < 2**32:
            counts = counts.astype(np.min_scalar_type(int(counts.max(initial=0))))
        return {"cells": len(occupied), "occupied": np.packbits(occupied), "counts": counts}

    @classmethod
    def from_state(cls, state: State, n_classes: int) -> Self:
        bits, n_cells = np.unpackbits(stored(state, "occupied", np.uint8, None)), state["cells"]
        expect(0 <= n_cells <= _MOST_CELLS and len(bits) >= n_cells * n_classes)
        counts = np.zeros((n_cells, n_classes))
        counts[bits[: counts.size].reshape(counts.shape) > 0] = state["counts"]
        expect(((counts >= 0) & (counts < np.inf)).all())
        return cls(counts)
