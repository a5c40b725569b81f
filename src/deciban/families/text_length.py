"""A document's length as evidence: a smoothed histogram for each class."""

import numpy as np

from deciban.families.base import Evidence
from deciban.runtime.arrays import Floats, Ints

# Ranges of the number of different tokens, four to each doubling once that is possible.
_EDGES = np.array(sorted({round(2 ** (step / 4)) for step in range(4, 53)}))
N_LENGTHS = len(_EDGES) + 1
_DOUBT = 4.0  # Rows of each class that every range is taken to hold already.
_NAMES = ("very short", "short", "of middling length", "long", "very long")


def length_range(lengths: Ints) -> Ints:
    return _EDGES.searchsorted(lengths, "right")


class Lengths:
    def __init__(self, documents: Floats) -> None:
        """From (ranges, classes) counts. Half of each count is lent to the ranges beside it."""
        self._documents = documents
        self._blurred = documents.copy()
        self._blurred[1:] += documents[:-1] / 2
        self._blurred[:-1] += documents[1:] / 2
        self._totals = documents.sum(axis=0) + 1
        self.nats = self._nats(self._blurred, self._totals)

    def _nats(self, counts: Floats, totals: Floats) -> Floats:
        return np.log1p(np.maximum(counts, 0) * (self._totals.mean() / _DOUBT) / np.maximum(totals, 1))

    def held_out(self, ranges: Ints, labels: Ints, leave: Floats) -> Floats:
        nats = self.nats[ranges]
        own = self._nats(self._blurred[ranges, labels] - leave, self._totals[labels] - leave)
        nats[np.arange(len(labels)), labels] = own
        return nats

    def evidence(self, column: str, rows: Ints, ranges: Ints, nats: Floats) -> Evidence:
        """A length is named by the fifth of the training rows that it falls in."""
        counts = self._documents.sum(axis=1)
        fifths = np.minimum(5 * (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1e-300), 4).astype(int)
        return Evidence(
            f"{column} (length)",
            rows,
            nats[ranges],
            np.ones(len(rows), np.bool_),
            lambda: (fifths[ranges], _NAMES),
        )
