"""What a document tells apart from its tokens: its length, by a smoothed histogram for each class.

A larger class has met more tokens, which tilts the evidence of every text towards it. That tilt is taken
back here, rather than by the model's offsets, so that a row with no text isn't corrected for it.
"""

from collections.abc import Iterator

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.factor import Evidence

# Ranges of the number of different tokens, four to each doubling once that is possible.
EDGES = np.array(sorted({round(2 ** (step / 4)) for step in range(4, 53)}))
N_LENGTHS = len(EDGES) + 1
_PSEUDOCOUNT = 4.0  # Rows of each class that every range is taken to hold already.
_TILT_GAIN = 10.0  # So that the fit's penalty on this is less than on an offset of the same effect.
_NAMES = ("very short", "short", "of middling length", "long", "very long")


def length_range(lengths: Ints) -> Ints:
    return EDGES.searchsorted(lengths, "right")


class Lengths:
    n_features = 3  # The length, and a tilt each way.

    def __init__(self, documents: Floats) -> None:
        """From (ranges, classes) counts. To smooth them, each range also gets half of its neighbours."""
        self._documents = documents
        self._smoothed = documents.copy()
        self._smoothed[1:] += documents[:-1] / 2
        self._smoothed[:-1] += documents[1:] / 2
        self._totals = documents.sum(axis=0) + 1
        self._by_range = self._nats(self._smoothed, self._totals)
        sizes = np.log(self._totals)
        self._tilt = _TILT_GAIN * (sizes - sizes.mean())

    def weighed(self, weights: Floats) -> tuple[Floats, Floats]:
        """The evidence of each range of length, (ranges, classes), and the tilt."""
        return weights[0] * self._by_range, (weights[1] - weights[2]) * self._tilt

    def _nats(self, counts: Floats, totals: Floats) -> Floats:
        even = np.maximum(counts, 0) * self._totals.mean() / np.maximum(totals, 1)
        return np.asarray(np.log1p(even / _PSEUDOCOUNT))

    def held_out(self, ranges: Ints, labels: Ints, own_counts: Floats, known: Floats, out: Floats) -> None:
        """Fills `out`, (features, classes, rows). A row has none unless one of its tokens is `known`."""
        nats = self._by_range.take(ranges, axis=0)
        own = self._nats(self._smoothed[ranges, labels] - own_counts, self._totals[labels] - own_counts)
        nats[np.arange(len(labels)), labels] = own
        np.multiply(nats.T, known, out=out[0])
        np.multiply(self._tilt[:, None], known, out=out[1])
        np.negative(out[1], out=out[2])

    def evidence(self, column: str, rows: Ints, ranges: Ints, weights: Floats) -> Iterator[Evidence]:
        """A length is named by the fifth of the training rows that it falls in."""
        counts, known = self._documents.sum(axis=1), np.ones(len(rows), np.bool_)
        fifths = np.minimum(5 * (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1e-300), 4).astype(int)
        by_range, tilt = self.weighed(weights)
        if by_range.any():
            yield Evidence(
                column, by_range[ranges], known, (), rows, lambda: (fifths[ranges], _NAMES), "length"
            )
        if tilt.any():
            nats, codes = np.tile(tilt, (len(rows), 1)), np.zeros(len(rows), int)
            yield Evidence(column, nats, known, (), rows, lambda: (codes, ["any text"]), "baseline")
