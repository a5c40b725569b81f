"""AutoBayes' evidence from counts: shrunk toward the prior, and with a row's own count left out."""

import math
from typing import NamedTuple

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import add_taken
from deciban.terms.base import Setting

STRENGTHS = np.array([0.25, 1.0, 4.0, 16.0, 64.0])

_NOTHING = np.empty((0, 0))


class Shrunk(NamedTuple):
    """P(class | cell) is (count + strength * prior) / (the cell's total + strength)."""

    counts: Floats  # (classes, cells), perhaps blurred. A row still adds its whole count to its own cell.
    priors: Floats  # The strength, times each class's prior.
    nats: Floats  # (classes, cells): log(P(class | cell) / prior), up to a constant for each cell.

    @classmethod
    def of(cls, counts: Floats, strength: float, setting: Setting) -> "Shrunk":
        priors = setting.class_counts * (strength * setting.unit / setting.class_counts.sum())
        return cls(counts, priors, np.log(counts * (1 / priors)[:, None] + 1))

    def add_held_out(
        self, weight: float, places: Ints, labels: Ints, leave: Floats, setting: Setting, into: Floats
    ) -> None:
        """Add to (classes, rows) `into` the evidence for rows at `places`, less their own `leave`."""
        known = np.full(self.nats.shape, np.nan) if self.nats.size < len(places) else _NOTHING
        add = _add_held_out.sized(len(places) * (len(self.priors) / 20 + 3))
        add(
            *self,
            known,
            setting.class_counts,
            weight,
            places.view(np.uint32),
            labels.view(np.uint32),
            leave,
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
    leave: Floats,
    into: Floats,
) -> None:
    """`known`, unless it is empty, saves working out the same logarithm twice."""
    for each in range(len(nats)):
        add_taken(into[each], weight, nats[each], places)
    for row in range(len(places)):
        label, place, own = labels[row], places[row], leave[row]
        usual = len(known) > 0 and own == 1
        change = known[label, place] if usual else np.nan
        if change != change:
            # The row leaves its class's prior too, or a column with no evidence would give its label away.
            prior = priors[label] * max(1 - own / class_counts[label], 1e-9)
            rest = counts[label, place] - own
            change = (math.log(1 + rest / prior) if rest > 1e-9 * own else 0.0) - nats[label, place]
            if usual:
                known[label, place] = change
        into[label, row] += weight * change


def held_out_fit(
    counts: Floats, blurred: Floats, strengths: Floats, setting: Setting, holds_own: bool = True
) -> Floats:
    """The nats gained on the prior in predicting each counted row's label from all the other rows.

    `counts` is (classes, cells). `blurred` is (candidates, classes, cells) and `strengths` (candidates,),
    where either may have just one candidate.
    """
    classes, cells = np.nonzero(counts)
    own = np.minimum(counts[classes, cells], setting.unit * holds_own)
    added = (strengths * setting.unit)[:, None]
    priors = setting.class_counts[classes] / setting.class_counts.sum()
    above = np.maximum(blurred[:, classes, cells] - own, 0) + added * priors
    below = np.maximum(blurred.sum(axis=1)[:, cells] - own, 0) + added
    return np.asarray((np.log(above / (below * priors)) * counts[classes, cells]).sum(axis=1) / setting.unit)


def best_strength(counts: Floats, blurred: Floats, setting: Setting) -> tuple[float, float]:
    """The strength, and the nats that it gains on the prior. With too few rows to tell, a middling one."""
    fits = held_out_fit(counts, blurred[None], STRENGTHS, setting)
    best = np.argmax(fits - 0.15 * np.log(STRENGTHS / 1.5) ** 2)
    return float(STRENGTHS[best]), float(fits[best])


def centred(nats: Floats, setting: Setting) -> Floats:
    """(classes, cells) as (cells, classes), each cell moved so that evidence that says nothing is 0."""
    priors = setting.class_counts / setting.class_counts.sum()
    nats = nats - nats.max(axis=0)
    level = np.log((np.exp(nats) * priors[:, None]).sum(axis=0))
    return np.ascontiguousarray((nats - level * nats.any(axis=0)).T)
