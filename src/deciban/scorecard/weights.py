"""Weights that follow what is known. docs/method.md gives the formulas and their reasons."""

from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.kernels import kernel, loop_for
from deciban.runtime.primitives import add_scaled


class PartialWeights(NamedTuple):
    """Each array goes by source: a column, with the evidence that it gives alone."""

    required: Flags  # Those that the full model reads.
    information: Floats  # Above 0: what each one gains alone.
    leaders: Ints  # The most informative, which have their own overlaps.
    # (sources, leaders + 1): how much of a source's evidence a leader repeats; and lastly, any other source.
    overlap: Floats
    pairs: Ints  # (2, pairs): the sources of each table of interactions.
    boost: float = 0.0
    pair_scale: float = 1.0
    power: int = 1

    def for_rows(self, known: Flags) -> tuple[Floats, Floats]:
        """From (sources, rows) flags: the full model's weight; and the sources', then the pairs'."""
        fill, weights = self.unscaled(known)
        full = np.where(known[self.required].all(axis=0) & (known.sum(axis=0) > 0), 1.0, fill**self.power)
        weights[: len(known)] *= (1 - full) * (1 + self.boost * fill)
        weights[len(known) :] *= (1 - full) * self.pair_scale
        return full, weights

    def unscaled(self, known: Flags) -> tuple[Floats, Floats]:
        """How full each row is (0 with one source known, 1 with all), and the weights before any scale."""
        flags = np.ascontiguousarray(known, np.float64)
        brought = flags * self.information[:, None]
        most = brought.max(axis=0)
        fill = (brought.sum(axis=0) - most) / np.maximum(self.information.sum() - most, 1e-300)
        loads = np.ones_like(flags)
        if self.overlap[:, -1].any():
            others = flags.copy()
            others[self.leaders] = 0
            loads += self.overlap[:, -1:] * (others.sum(axis=0) - others)
        weights = np.zeros((len(flags) + self.pairs.shape[1], flags.shape[1]))
        steps = (self.overlap.size + 4 * self.pairs.shape[1]) * (4 + flags.shape[1] / 200)
        _weigh.sized(steps)(
            flags, self.leaders, self.overlap, self.pairs, loads, np.ones_like(flags), weights
        )
        return fill, weights


def _add_product(total: Floats, first: Floats, second: Floats) -> None:
    total += first * second


@loop_for(_add_product)
def _add_product_loop(total: Floats, first: Floats, second: Floats) -> None:
    for row in range(len(total)):
        total[row] += first[row] * second[row]


def _divide(top: Floats, bottom: Floats, into: Floats) -> None:
    np.divide(top, bottom, out=into)


@loop_for(_divide)
def _divide_loop(top: Floats, bottom: Floats, into: Floats) -> None:
    for row in range(len(into)):
        into[row] = top[row] / bottom[row]


@kernel
def _weigh(
    known: Floats, leaders: Ints, overlap: Floats, pairs: Ints, loads: Floats, shares: Floats, weights: Floats
) -> None:
    """A source's weight is 1 / its load. A pair's is the sum over its sources of 1 / (1 + live pairs)."""
    for pair in range(pairs.shape[1]):
        for side in range(2):
            _add_product(shares[pairs[side, pair]], known[pairs[0, pair]], known[pairs[1, pair]])
    for source in range(len(known)):
        for leader in range(len(leaders)):
            if overlap[source, leader] > 0:
                add_scaled(loads[source], overlap[source, leader], known[leaders[leader]])
        _divide(known[source], loads[source], weights[source])
        _divide(known[source], shares[source], shares[source])
    for pair in range(pairs.shape[1]):
        for side in range(2):
            _add_product(weights[len(known) + pair], shares[pairs[side, pair]], known[pairs[1 - side, pair]])
