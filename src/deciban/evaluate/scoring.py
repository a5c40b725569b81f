"""Adding up how predictions fare against the true labels, batch by batch."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.spelling import level_name
from deciban.evaluate.folds import counts_of
from deciban.evaluate.ranking import Ranking
from deciban.model.classes import Classes
from deciban.model.examples import Examples
from deciban.model.model import Model
from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.threads import split_by

CALIBRATION_BINS = 10

_LEAST_PROBABILITY = 1e-15  # Or one impossible row would make the log loss infinite.
_MOST_STEPS = 1 << 20  # Probabilities that are kept exactly, over all classes.
_RUN_VALUES = 1 << 21


class Predicted(NamedTuple):
    """Some rows' labels and probabilities. Classes are places in the `labels` of a `Scores`."""

    truth: Ints
    counts: Floats
    probabilities: Floats  # (labels, rows)
    informed: Flags  # Whether each row has any evidence.
    shares: Floats  # Of the classes in training, which are the baseline's probabilities.

    def of_truth(self) -> Floats:
        return self.probabilities[self.truth, np.arange(len(self.truth))]

    def take(self, rows: Ints) -> "Predicted":
        return Predicted(
            self.truth[rows], self.counts[rows], self.probabilities[:, rows], self.informed[rows], self.shares
        )


class Tallied:
    """The sums behind accuracy, log loss, the Brier score and calibration."""

    def __init__(self) -> None:
        self.loss = self.squared_error = 0.0
        self.bins = np.zeros((3, CALIBRATION_BINS))  # Rows, their top probabilities, and right answers.

    def add(self, top: Floats, right: Flags, of_truth: Floats, squares: Floats, counts: Floats) -> None:
        """`squares` is each row's sum of squared probabilities."""
        self.loss -= float(counts @ np.log(np.maximum(of_truth, _LEAST_PROBABILITY)))
        self.squared_error += float(counts @ np.maximum(squares - 2 * of_truth + 1, 0))
        places = np.minimum((top * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
        self.bins += [np.bincount(places, counts * values, CALIBRATION_BINS) for values in (1, top, right)]


class Scores:
    """`classes` are all that the models to be scored can predict. Any other true label is a miss."""

    def __init__(self, classes: Classes, ranked: bool = True, most_steps: int = _MOST_STEPS) -> None:
        self.classes = classes
        self.labels: list[Any] = list(classes.values)  # Then the labels that no model knew.
        self.model, self.baseline = Tallied(), Tallied()
        self.confusion: Counter[tuple[int, int]] = Counter()  # By true and predicted place in `labels`.
        self.guesses: Counter[tuple[int, int]] = Counter()  # The same for the baseline.
        self.answers = Ranking(most_steps // 4)
        self.by_class = [Ranking(max(most_steps // len(classes), 512)) for _ in classes.values if ranked]
        self._place_of: dict[str | None, int] = {name: place for place, name in enumerate(classes.names)}

    def part(self) -> "Scores":
        """Empty scores for some of the rows that these have `scored`."""
        part = Scores(self.classes, most_steps=_MOST_STEPS // 16)
        part.labels = self.labels
        return part

    def scored(self, model: Model, examples: Examples) -> Iterator[tuple[slice, Predicted]]:
        """Run by run, ready to `add`. The examples' batch is prepared for the model."""
        truth = np.array(list(map(self._place, examples.labels)), np.int64)[examples.codes]
        batch, counts, places = examples.batch, counts_of(examples), self.classes.places(model.classes.values)
        shares = np.bincount(places, model.class_counts, len(self.labels)) / model.class_counts.sum()
        for rows in split_by(len(truth), max(_RUN_VALUES // len(self.labels), 1)):
            run = batch if rows.stop - rows.start == len(truth) else batch.take(rows)
            probabilities = np.zeros((len(self.labels), run.n_rows))
            probabilities[places] = model.scorecard.scores(run, "probability").T
            informed = model.scorecard.has_evidence(run) if self.by_class else np.zeros(run.n_rows, bool)
            yield rows, Predicted(truth[rows], counts[rows], probabilities, informed, shares)

    def _place(self, label: Any) -> int:
        name = level_name(label)
        if name not in self._place_of:
            self._place_of[name] = len(self.labels)
            self.labels.append(label)
        return self._place_of[name]

    def add(self, scored: Predicted) -> None:
        truth, counts, probabilities, informed, shares = scored
        guess = np.full(len(truth), shares.argmax())
        self.baseline.add(shares[guess], guess == truth, shares[truth], shares @ shares, counts)
        _count_pairs(self.guesses, truth, guess, counts)
        chosen, top = probabilities.argmax(axis=0), probabilities.max(axis=0)
        right, squares = chosen == truth, np.einsum("cr,cr->r", probabilities, probabilities)
        self.model.add(top, right, scored.of_truth(), squares, counts)
        _count_pairs(self.confusion, truth, chosen, counts)
        # A row with no evidence is unsure at any threshold.
        self.answers.add(top[informed], (counts * right)[informed], (counts * ~right)[informed])
        for place, ranking in enumerate(self.by_class):
            ranking.add(probabilities[place], counts * (truth == place), counts * (truth != place))


def _count_pairs(pairs: Counter[tuple[int, int]], truth: Ints, chosen: Ints, counts: Floats) -> None:
    keys, places = np.unique(truth << 32 | chosen, return_inverse=True)
    for key, count in zip(keys.tolist(), np.bincount(places, counts).tolist(), strict=True):
        pairs[divmod(key, 1 << 32)] += count
