"""How good a model is, beside always guessing the commonest class."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from deciban.evaluate.predictions import OutOfFold
from deciban.evaluate.ranking import Cutoff, Ranking
from deciban.evaluate.scoring import CALIBRATION_BINS, Scores, Tallied
from deciban.evaluate.segments import Segments
from deciban.runtime.errors import DecibanError

if TYPE_CHECKING:
    import polars as pl

PRECISIONS = (0.9, 0.95, 0.99, 0.999)
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
MOST_DENSE_CLASSES = 1000


class Measures(NamedTuple):
    accuracy: float
    log_loss: float  # In nats a row.
    auc: float | None  # With more than two classes, the mean of each against the rest.
    calibration_error: float  # Of the top probability, in ten bins.
    average_precision: float | None  # Of the second of two classes; with more, the mean over the classes.
    brier_score: float  # Squared error, summed over the classes; with two, halved.


class ClassMeasures(NamedTuple):
    label: Any
    rows: float
    precision: float | None  # None for a class that is never predicted.
    recall: float | None  # None for a class with no rows.
    auc: float | None
    baseline_precision: float | None
    baseline_recall: float | None
    average_precision: float | None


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
    average_precision: float | None
    brier_score: float
    baseline: Measures
    classes: list[ClassMeasures]
    confusion: dict[tuple[Any, Any], float]  # By true and predicted label. Pairs that never occur are absent.
    calibration: list[CalibrationBin]
    by: str | None  # What the segments are of.
    segments: Mapping[Any, Self]  # The same figures for each segment. Blanks are under None.
    _scores: Scores = field(compare=False)
    _answers: OutOfFold | None = field(compare=False)

    @classmethod
    def of(
        cls, scores: Scores, method: str, segments: Segments | None = None, answers: OutOfFold | None = None
    ) -> Self:
        rows = float(scores.model.bins[0].sum())
        if not rows:
            raise DecibanError("there is no labelled row to evaluate on")
        labels, unranked = scores.labels, [None] * (len(scores.labels) - len(scores.by_class))
        aucs = [*(ranking.auc() for ranking in scores.by_class), *unranked]
        precisions = [*(ranking.average_precision() for ranking in scores.by_class), *unranked]
        ours, guessed = (_by_class(pairs, len(labels)) for pairs in (scores.confusion, scores.guesses))
        classes = [
            ClassMeasures(label, *mine, auc, *theirs[1:], precision)
            for label, mine, auc, theirs, precision in zip(
                labels, ours, aucs, guessed, precisions, strict=True
            )
        ]
        confusion = {
            (labels[true], labels[said]): float(n) for (true, said), n in sorted(scores.confusion.items())
        }
        bins = [
            CalibrationBin(place / CALIBRATION_BINS, (place + 1) / CALIBRATION_BINS, n, top / n, right / n)
            for place, (n, top, right) in enumerate(scores.model.bins.T.tolist())
            if n
        ]
        # With no ranking, a class's average precision is its share of the rows.
        by_chance = [None if each.average_precision is None else each.rows / rows for each in classes]
        measures = _measures(scores.model, aucs, precisions)
        baseline = _measures(scores.baseline, [None if auc is None else 0.5 for auc in aucs], by_chance)
        parts = {
            value: cls.of(part, method) for value, part in (segments.scores() if segments else {}).items()
        }
        by = segments.name if segments else None
        return cls(method, rows, *measures, baseline, classes, confusion, bins, by, parts, scores, answers)

    def cutoff(self, min_probability: float, label: Any = None) -> Cutoff | None:
        """What a threshold gives, on the top probability or on one label's. None if no row reaches it."""
        ranking = self.ranking(label)
        hits, misses = ranking.at(min_probability)
        if not hits + misses:
            return None
        coverage = (hits + misses) / self.rows if label is None else hits / (ranking.at(0)[0] or 1)
        return Cutoff(min_probability, min(coverage, 1.0), hits / (hits + misses))

    def threshold(self, precision: float = 0.99, label: Any = None) -> Cutoff | None:
        """The least probability to ask for so that this share of answers is right. None if none does."""
        if not 0 < precision <= 1:
            raise DecibanError(f"precision must be above 0 and at most 1, as 0.99, not {precision!r}")
        least = self.ranking(label).least_for(precision)
        return None if least is None else self.cutoff(least, label)

    def ranking(self, label: Any = None) -> Ranking:
        """Hits and misses by the top probability, or by one label's."""
        return (
            self._scores.answers
            if label is None
            else self._scores.by_class[self._scores.classes.place(label)]
        )

    @property
    def coverage(self) -> list[Cutoff]:
        """Accuracy against coverage, at some round thresholds."""
        return list(filter(None, map(self.cutoff, THRESHOLDS)))

    def predictions(self) -> "pl.DataFrame":
        """After cross-validation, a line for each row of X, from the first fold that tested it.

        Its columns are `row`, `label`, `label_probability`, `prediction`, `probability`, and `p_<label>`.
        """
        return self._out_of_fold().frame()

    def wrong_labels(self, most: int = 20) -> "pl.DataFrame":
        """After cross-validation, the mistaken rows whose own labels were least likely, worst first."""
        if not isinstance(most, Integral) or most < 0:
            raise DecibanError(f"most must be a number of rows, not {most!r}")
        return self._out_of_fold().wrong_labels(most)

    def _out_of_fold(self) -> OutOfFold:
        if self._answers is None:
            raise DecibanError(
                "only the whole result of cross_validate keeps its rows; or call predict_proba"
            )
        return self._answers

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
            "by": self.by,
            "segments": [
                {"value": value} | each.to_dict(precisions) for value, each in self.segments.items()
            ],
        }


def _measures(tallied: Tallied, aucs: list[float | None], precisions: list[float | None]) -> Measures:
    """`aucs` and `precisions` are each class's."""
    counts, top, right = tallied.bins
    rows, two_classes = float(counts.sum()), len(aucs) == 2

    def overall(by_class: list[float | None]) -> float | None:
        known = [value for value in by_class[two_classes:] if value is not None]
        return sum(known) / len(known) if known else None

    return Measures(
        float(right.sum()) / rows,
        tallied.loss / rows,
        overall(aucs),
        float(np.abs(top - right).sum()) / rows,
        overall(precisions),
        tallied.squared_error / rows / (1 + two_classes),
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
