"""Each row's prediction by a model that hadn't learned it."""

from typing import TYPE_CHECKING

import numpy as np

from deciban.evaluate.scoring import Predicted
from deciban.model.classes import Classes
from deciban.runtime.arrays import Ints

if TYPE_CHECKING:
    import polars as pl

_MOST_PROBABILITIES = 20_000_000  # Past this many, only the prediction's and the label's are kept.


class OutOfFold:
    """A row that several folds test keeps its first answer. One that none tests has none."""

    def __init__(self, classes: Classes, n_rows: int, rows: Ints, truth: Ints) -> None:
        """Of `n_rows`, these `rows` have a label, which is at `truth` in `classes`."""
        self._classes = classes
        self._truth, self._chosen = np.full((2, n_rows), -1, np.int32)
        self._truth[rows] = truth
        kept = len(classes) * (len(classes) * n_rows <= _MOST_PROBABILITIES)
        self._chances = np.full(
            (2 + kept, n_rows), np.nan
        )  # The prediction's, the label's, and each class's.

    def add(self, rows: Ints, scored: Predicted) -> None:
        first = np.flatnonzero(self._chosen[rows] < 0)
        rows, scored = rows[first], scored.take(first)
        self._chosen[rows] = scored.probabilities.argmax(axis=0)
        self._chances[:2, rows] = scored.probabilities.max(axis=0), scored.of_truth()
        self._chances[2:, rows] = scored.probabilities[: len(self._chances) - 2]

    def frame(self) -> "pl.DataFrame":
        import polars as pl

        from deciban.explain.frames import label_series

        def labels(places: Ints) -> pl.Series:
            return label_series(self._classes).gather(pl.Series(places).replace(-1, None))

        top, of_truth, *by_class = (pl.Series(values, nan_to_null=True) for values in self._chances)
        return pl.DataFrame(
            {
                "row": np.arange(len(self._truth)),
                "label": labels(self._truth),
                "label_probability": of_truth,
                "prediction": labels(self._chosen),
                "probability": top,
                **{
                    f"p_{label}": values
                    for label, values in zip(self._classes.values, by_class, strict=False)
                },
            }
        )

    def wrong_labels(self, most: int) -> "pl.DataFrame":
        wrong = np.flatnonzero((self._chosen >= 0) & (self._chosen != self._truth))
        return self.frame()[wrong[np.argsort(self._chances[1, wrong], kind="stable")[:most]], :5]
