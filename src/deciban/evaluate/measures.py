"""How good a model is, beside always guessing the commonest class."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from deciban.evaluate.ranking import Cutoff, Ranking
from deciban.evaluate.scoring import CALIBRATION_BINS, Scores, Tallied
from deciban.runtime.errors import DecibanError

PRECISIONS = (0.9, 0.95, 0.99, 0.999)
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
MOST_DENSE_CLASSES = 1000


class Measures(NamedTuple):
    accuracy: float
    log_loss: float  # In nats a row.
    auc: float | None  # With more than two classes, the mean of each against the rest.
    calibration_error: float  # Of the top probability, in ten bins.


class ClassMeasures(NamedTuple):
    label: Any
    rows: float
    precision: float | None  # None for a class that is never predicted.
    recall: float | None  # None for a class with no rows.
    auc: float | None
    baseline_precision: float | None
    baseline_recall: float | None


class CalibrationBin(NamedTuple):
    low: float
    high: float
    rows: float
    probability: float  # The mean of the top probability.
    accuracy: float


@dataclass(frozen=True, repr=False)
class Figures:
    method: str
    rows: float
    accuracy: float
    log_loss: float
    auc: float | None
    calibration_error: float
    baseline: Measures
    classes: list[ClassMeasures]
    confusion: dict[tuple[Any, Any], float]  # By true and predicted label. Pairs that never occur are absent.
    calibration: list[CalibrationBin]
    _scores: Scores = field(compare=False)

    @classmethod
    def of(cls, scores: Scores, method: str) -> Self:
        rows = float(scores.model.bins[0].sum())
        if not rows:
            raise DecibanError("there is no labelled row to evaluate on")
        labels = scores.labels
        aucs = [ranking.auc() for ranking in scores.by_class] + [None] * (len(labels) - len(scores.by_class))
        known = [auc for auc in (aucs[1:] if len(labels) == 2 else aucs) if auc is not None]
        auc = sum(known) / len(known) if known else None
        ours, guessed = (_by_class(pairs, len(labels)) for pairs in (scores.confusion, scores.guesses))
        classes = [
            ClassMeasures(label, *mine, own_auc, *theirs[1:])
            for label, mine, own_auc, theirs in zip(labels, ours, aucs, guessed, strict=True)
        ]
        confusion = {
            (labels[true], labels[said]): float(n) for (true, said), n in sorted(scores.confusion.items())
        }
        bins = [
            CalibrationBin(place / CALIBRATION_BINS, (place + 1) / CALIBRATION_BINS, n, top / n, right / n)
            for place, (n, top, right) in enumerate(scores.model.bins.T.tolist())
            if n
        ]
        baseline = _measures(scores.baseline, None if auc is None else 0.5)
        return cls(method, rows, *_measures(scores.model, auc), baseline, classes, confusion, bins, scores)

    def cutoff(self, min_probability: float, label: Any = None) -> Cutoff | None:
        """What a threshold gives, on the top probability or on one label's. None if no row reaches it."""
        ranking = self._ranking(label)
        hits, misses = ranking.at(min_probability)
        if not hits + misses:
            return None
        coverage = (hits + misses) / self.rows if label is None else hits / (ranking.at(0)[0] or 1)
        return Cutoff(min_probability, min(coverage, 1.0), hits / (hits + misses))

    def threshold(self, precision: float = 0.99, label: Any = None) -> Cutoff | None:
        """The least probability to ask for so that this share of answers is right. None if none does."""
        if not 0 < precision <= 1:
            raise DecibanError(f"precision must be above 0 and at most 1, as 0.99, not {precision!r}")
        least = self._ranking(label).least_for(precision)
        return None if least is None else self.cutoff(least, label)

    def _ranking(self, label: Any) -> Ranking:
        return (
            self._scores.answers
            if label is None
            else self._scores.by_class[self._scores.classes.place(label)]
        )

    @property
    def coverage(self) -> list[Cutoff]:
        """Accuracy against coverage, at some round thresholds."""
        return list(filter(None, map(self.cutoff, THRESHOLDS)))

    def to_dict(self, precisions: tuple[float, ...] = PRECISIONS) -> dict[str, Any]:
        """In JSON's types, but for labels that have another."""

        def thresholds(label: Any) -> dict[str, Any]:
            found = {str(precision): self.threshold(precision, label) for precision in precisions}
            return {precision: cutoff and cutoff._asdict() for precision, cutoff in found.items()}

        labels, n_known = [entry.label for entry in self.classes], len(self._scores.by_class)
        confusion: dict[str, Any] = {"labels": labels}
        if len(labels) <= MOST_DENSE_CLASSES:
            places = range(len(labels))
            confusion["counts"] = [[self._scores.confusion[true, said] for said in places] for true in places]
        else:
            confusion["cells"] = [[*pair, n] for pair, n in sorted(self._scores.confusion.items())]
        return {
            "method": self.method,
            "rows": self.rows,
            **{name: getattr(self, name) for name in Measures._fields},
            "baseline": self.baseline._asdict(),
            "classes": [
                entry._asdict() | {"thresholds": thresholds(entry.label) if place < n_known else {}}
                for place, entry in enumerate(self.classes)
            ],
            "confusion": confusion,
            "calibration": [entry._asdict() for entry in self.calibration],
            "coverage": [cutoff._asdict() for cutoff in self.coverage],
            "thresholds": thresholds(None),
        }


def _measures(tallied: Tallied, auc: float | None) -> Measures:
    counts, top, right = tallied.bins
    rows = float(counts.sum())
    return Measures(
        float(right.sum()) / rows, tallied.loss / rows, auc, float(np.abs(top - right).sum()) / rows
    )


def _by_class(pairs: Counter[tuple[int, int]], n: int) -> list[tuple[float, float | None, float | None]]:
    """Each class's rows, precision and recall."""
    rows, said = [0.0] * n, [0.0] * n
    for (true, chosen), count in pairs.items():
        rows[true] += count
        said[chosen] += count
    return [
        (rows[c], pairs[c, c] / said[c] if said[c] else None, pairs[c, c] / rows[c] if rows[c] else None)
        for c in range(n)
    ]
