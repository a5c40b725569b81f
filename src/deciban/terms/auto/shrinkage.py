"""AutoBayes' evidence from counts: shrunk toward the prior, and with a row's own count left out."""

import math
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import helper, kernel
from deciban.runtime.primitives import add_taken
from deciban.terms.base import Context

STRENGTHS = np.array([0.25, 1.0, 4.0, 16.0, 64.0])

_NOTHING = np.empty((0, 0))


class Shrunk(NamedTuple):
    """P(class | cell) is (count + strength * prior) / (the cell's total + strength)."""

    counts: Floats  # (classes, cells), perhaps blurred. A row still adds its whole count to its own cell.
    priors: Floats  # The strength, times each class's prior.
    nats: Floats  # (classes, cells): log(P(class | cell) / prior), up to a constant for each cell.

    @classmethod
    def of(cls, counts: Floats, strength: float, context: Context) -> "Shrunk":
        priors = context.class_counts * (strength * context.unit / context.class_counts.sum())
        return cls(counts, priors, np.log(counts * (1 / priors)[:, None] + 1))

    def add_held_out(
        self, weight: float, places: Ints, labels: Ints, own_counts: Floats, context: Context, into: Floats
    ) -> None:
        """Add to (classes, rows) `into` the evidence for rows at `places`, less their own `own_counts`."""
        known = np.full(self.nats.shape, np.nan) if self.nats.size < len(places) else _NOTHING
        add = _add_held_out.sized(len(places) * (len(self.priors) / 20 + 3))
        add(
            *self,
            known,
            context.class_counts,
            weight,
            places.view(np.uint32),
            labels.view(np.uint32),
            own_counts,
            into,
        )


@kernel
def _add_held_out(
    counts: Floats,
    priors: Floats,
    nats: Floats,
    known: Floats,
    class_counts: Floats,
    weight: float,
    places: Ints,
    labels: Ints,
    own_counts: Floats,
    into: Floats,
) -> None:
    """`known`, unless it is empty, saves working out the same logarithm twice."""
    for each in range(len(nats)):
        add_taken(into[each], weight, nats[each], places)
    for row in range(len(places)):
        label, place, own = labels[row], places[row], own_counts[row]
        usual = len(known) > 0 and own == 1
        change = known[label, place] if usual else np.nan
        if change != change:
            change = nats_without(own, counts[label, place], priors[label], class_counts[label])
            change -= nats[label, place]
            if usual:
                known[label, place] = change
        into[label, row] += weight * change


@helper
def nats_without(own: float, count: float, prior: float, class_count: float) -> float:
    """A cell's evidence for a row's own class, with the row taken out of the cell's `count`."""
    # The row leaves its class's prior too, or a column with no evidence would give its label away.
    prior *= max(1 - own / class_count, 1e-9)
    return math.log(1 + (count - own) / prior) if count - own > 1e-9 * own else 0.0


def held_out_fit(
    counts: Floats, blurred: Floats, strengths: Floats, context: Context, holds_own: bool = True
) -> Floats:
    """The nats gained on the prior in predicting each counted row's label from all the other rows.

    `counts` is (classes, cells). `blurred` is (candidates, classes, cells) and `strengths` (candidates,),
    where either may have just one candidate.
    """
    n_entries, priors = np.count_nonzero(counts), context.class_counts / context.class_counts.sum()
    ratios = np.empty((max(len(blurred), len(strengths)) + 1, n_entries))
    arrays = np.ascontiguousarray(counts), np.ascontiguousarray(blurred), blurred.sum(axis=1)
    fill = _fill_ratios.sized(counts.size + 2 * ratios.size)
    fill(*arrays, strengths * context.unit, priors, context.unit * holds_own, ratios[0], ratios[1:])
    return np.asarray(np.einsum("ce,e->c", np.log(ratios[1:]), ratios[0]) / context.unit)


@kernel
def _fill_ratios(
    counts: Floats,
    blurred: Floats,
    totals: Floats,
    added: Floats,
    priors: Floats,
    most_own: float,
    entries: Floats,
    ratios: Floats,
) -> None:
    """For each count above 0, that count, and each candidate's held-out P(class | cell) over the prior."""
    entry = 0
    for label in range(len(counts)):
        for cell in range(counts.shape[1]):
            if counts[label, cell] != 0:
                entries[entry], own = counts[label, cell], min(counts[label, cell], most_own)
                for candidate in range(len(ratios)):
                    blur, strength = min(candidate, len(blurred) - 1), added[min(candidate, len(added) - 1)]
                    above = max(blurred[blur, label, cell] - own, 0.0) + strength * priors[label]
                    below = max(totals[blur, cell] - own, 0.0) + strength
                    ratios[candidate, entry] = above / (below * priors[label])
                entry += 1


def best_strength(counts: Floats, blurred: Floats, context: Context) -> tuple[float, float]:
    """The strength, and the nats that it gains on the prior. With too few rows to tell, a middling one."""
    fits = held_out_fit(counts, blurred[None], STRENGTHS, context)
    best = np.argmax(fits - 0.15 * np.log(STRENGTHS / 1.5) ** 2)
    return float(STRENGTHS[best]), float(fits[best])


def centred(nats: Floats, context: Context) -> Floats:
    """(classes, cells) as (cells, classes), each cell moved so that evidence that says nothing is 0."""
    priors = context.class_counts / context.class_counts.sum()
    nats = nats - nats.max(axis=0)
    level = np.log((np.exp(nats) * priors[:, None]).sum(axis=0))
    return np.ascontiguousarray((nats - level * nats.any(axis=0)).T)


def less_chance(counts: Floats, context: Context) -> Floats:
    """(cells, classes) counts, times the share of agreement within cells that isn't a row's with itself.

    Without this, a column of one-off values would look the most telling of all.
    """
    observed, priors = counts / context.unit, context.class_counts / context.class_counts.sum()
    rows = observed.sum(axis=1, keepdims=True)
    with_itself = (observed * (observed / np.maximum(rows, 1e-300) - priors)).sum()
    without = (observed * ((observed - 1) / np.maximum(rows - 1, 1) - priors) * (rows > 1)).sum()
    return counts * (float(np.clip(without / with_itself, 0, 1)) if with_itself > 0 else 0.0)
