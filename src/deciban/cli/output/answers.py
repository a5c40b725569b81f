"""Predictions as the columns that `deciban predict` writes."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
import polars as pl

from deciban.columns.values.cells import Cells
from deciban.columns.values.readings import Reading
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.errors import DecibanError
from deciban.sources.alignment import PREDICTION
from deciban.sources.survey import as_strings

PROBABILITY, FILLED, REASON, DECIBANS = "probability", "filled", "reason", "decibans"
FAMILIARITY = "familiarity"


def is_answer(name: str, labels: Container[str]) -> bool:
    """Whether `predict` writes a column of this name."""
    stem, _, rank = name.removeprefix("deciban_").partition("_")
    if stem == "p":
        return rank in labels
    if stem in (REASON, DECIBANS):
        return rank.isdecimal()
    return stem in (PREDICTION, PROBABILITY, FILLED, FAMILIARITY) and (not rank or rank.isdecimal())


class Answers:
    """`reserved` are the model's own columns. `fill` names the label's column, to have its blanks filled."""

    def __init__(
        self, classes: Sequence[Any], reserved: Sequence[str], top: int | None, fill: str | None
    ) -> None:
        self._labels = pl.Series([str(label) for label in classes], dtype=pl.String)
        self._names = frozenset(self._labels)
        self._reserved = set(reserved)
        self._top = top
        self._fill = fill
        self.unsure = self.filled = 0

    def only_adds_to(self, columns: Sequence[str]) -> bool:
        """Whether `beside` leaves these columns as they are, and so needn't see their cells."""
        return not (self._fill or self._has_earlier(columns))

    def _has_earlier(self, columns: Sequence[str]) -> bool:
        """Whether an earlier run's answers are among them."""
        return {PREDICTION, PROBABILITY} <= set(columns) - self._reserved

    def beside(
        self, given: pl.DataFrame, choices: Ints, probabilities: Floats, reasons: dict[str, pl.Series]
    ) -> pl.DataFrame:
        """`choices` holds a class for each row, or -1 for unsure, which is written as a blank."""
        sure = choices >= 0
        places = choices if sure.all() else np.where(sure, choices, probabilities.argmax(axis=1))
        labels = self._labels[pl.Series(places)]
        labels = labels if sure.all() else labels.set(pl.Series(~sure), None)
        answers = {PREDICTION: labels, PROBABILITY: pl.Series(_one_per_row(probabilities, places))}
        if self._has_earlier(given.columns):
            earlier = {name for name in given.columns if is_answer(name, self._names)}
            given = given.drop(earlier - self._reserved)
        if self._fill:
            given, blank = self._with_fills(given, self._fill, labels)
            answers[FILLED] = blank & pl.Series(sure)
            self.filled += int(answers[FILLED].sum())
            sure = sure | ~blank.to_numpy()
        self.unsure += int((~sure).sum())
        if self._top:
            answers |= self._runners_up(places, probabilities, min(self._top, len(self._labels)))
        else:
            answers |= {f"p_{label}": pl.Series(probabilities[:, c]) for c, label in enumerate(self._labels)}
        taken, columns = set(given.columns) | self._reserved, given.get_columns()
        for name, values in (answers | reasons).items():
            while name in taken:
                name = f"deciban_{name}"
            columns.append(values.alias(name))
        return pl.DataFrame(columns)

    def _with_fills(
        self, given: pl.DataFrame, name: str, labels: pl.Series
    ) -> tuple[pl.DataFrame, pl.Series]:
        own = given[name] if name in given else labels.clear(len(labels))
        if own.dtype.is_nested():
            raise DecibanError(f"column {name!r} holds lists, so it can't be filled; give one label a row")
        own = as_strings(own)
        blank = Cells(own).read(Reading("category", kept=tuple(self._names))).is_null()
        return given.with_columns(labels.zip_with(blank & labels.is_not_null(), own).alias(name)), blank

    def _runners_up(self, winners: Ints, probabilities: Floats, top: int) -> dict[str, pl.Series]:
        left, columns = probabilities.copy(), {}
        for rank in range(2, top + 1):
            left[np.arange(len(left)), winners] = -1
            winners = left.argmax(axis=1)
            chance = pl.Series(_one_per_row(probabilities, winners))
            columns[f"{PREDICTION}_{rank}"] = self._labels.gather(winners).set(chance == 0, None)
            columns[f"{PROBABILITY}_{rank}"] = chance
        return columns


def _one_per_row(probabilities: Floats, places: Ints) -> Floats:
    return probabilities.take(np.arange(0, probabilities.size, probabilities.shape[1]) + places)
