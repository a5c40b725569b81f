"""An evaluation, as the page's tables and as its scripts' data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from deciban.evaluate import evaluation as evaluation_text
from deciban.evaluate.evaluation import Evaluation
from deciban.evaluate.measures import PRECISIONS
from deciban.runtime.wording import count, percent

_MOST_CLASSES, _MOST_CONFUSED, _MOST_MISTAKES = 200, 30, 10
_COVERAGE_POINTS = np.append(np.linspace(0, 0.98, 50), 1 - np.logspace(-2, -5, 10))
# Round numbers, closer toward 0 and 1, where naive Bayes puts most rows.
_TAILS = [digit / 10**places for places in range(3, 13) for digit in (1, 2, 5)]
_THRESHOLDS = [*(step / 100 for step in range(100)), *_TAILS, *(round(1 - tail, 12) for tail in _TAILS)]


def quality_tables(evaluation: Evaluation) -> dict[str, Any]:
    classes = evaluation.classes
    largest = sorted(classes, key=lambda entry: -entry.rows)[:_MOST_CLASSES]
    worst = np.argsort([entry.rows * ((entry.recall or 0) - 1) for entry in classes], kind="stable")
    mistakes = sorted(evaluation.confusion.items(), key=lambda item: -item[1])
    return {
        "evaluation": evaluation,
        "measures": evaluation_text.measure_rows(evaluation),
        "classes": [
            ("class", "rows", "precision", "recall"),
            *(
                (each.label, count(each.rows), percent(each.precision), percent(each.recall))
                for each in largest
            ),
        ],
        "thresholds": evaluation_text.threshold_rows(evaluation, PRECISIONS),
        "confused": [classes[place] for place in np.sort(worst[:_MOST_CONFUSED])],
        "mistakes": [(true, said, count(n)) for (true, said), n in mistakes if true != said][:_MOST_MISTAKES],
    }


def quality_data(evaluation: Evaluation, labels: Sequence[Any]) -> dict[str, Any]:
    cutoffs = filter(None, map(evaluation.cutoff, _COVERAGE_POINTS.tolist()))
    largest = sorted(evaluation.classes, key=lambda entry: -entry.rows)[:_MOST_CLASSES]
    scored = {entry.label for entry in largest if entry.rows}
    return {
        "calibration": [entry._asdict() for entry in evaluation.calibration],
        "coverage": [cutoff._asdict() for cutoff in cutoffs if cutoff.coverage * evaluation.rows >= 5],
        "baseline": evaluation.baseline.accuracy,
        "thresholds": [_thresholds(evaluation, label) if label in scored else None for label in labels],
    }


def _thresholds(evaluation: Evaluation, label: Any) -> list[list[float]]:
    """From 0 up: each threshold, and the rows at or above it that are of the class, and that aren't."""
    advised = filter(None, (evaluation.threshold(precision, label) for precision in PRECISIONS))
    thresholds = np.unique([*_THRESHOLDS, *(cutoff.min_probability for cutoff in advised)])
    probabilities, *counts = evaluation.ranking(label).steps()
    n_reaching = np.searchsorted(-probabilities, -thresholds, side="right")
    reached = [np.append(0.0, np.cumsum(each))[n_reaching] for each in counts]
    # Of thresholds that pick the same rows, the one nearest a half stands for all.
    by_nearness = np.argsort(np.where(thresholds > 0, np.abs(thresholds - 0.5), -1), kind="stable")
    kept = np.sort(by_nearness[np.unique(n_reaching[by_nearness], return_index=True)[1]])
    return list(np.column_stack([thresholds, *reached])[kept].tolist())
