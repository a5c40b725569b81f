"""A textbook model's answer for one row, kept up to date as single rows are learned.

It is only a view. The model itself counts the same rows in the usual way, when anything else is asked of it.
"""

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from deciban.columns.batch import Names
from deciban.columns.tokens.readers import TextReader
from deciban.model.model import Model
from deciban.model.row_reader import Cells, RowReader, picker
from deciban.runtime.arrays import Floats
from deciban.scorecard.softmax import Scale, log, normalise
from deciban.terms.base import Term
from deciban.terms.running.base import RunningTerm
from deciban.terms.running.counts import RunningLevels, RunningWords
from deciban.terms.running.moments import RunningGaussian, RunningMoments
from deciban.terms.text.textbook import Multinomial
from deciban.terms.textbook.categorical import Categorical
from deciban.terms.textbook.closed_form import ClosedForm
from deciban.terms.textbook.gaussian import Gaussian

_Part: TypeAlias = tuple[RunningTerm, Callable[[bytes, Cells], Any]]


class RunningModel:
    def __init__(self, model: Model, parts: list[_Part]) -> None:
        self._parts, self._class_counts = parts, model.class_counts.copy()
        self._total = float(model.class_counts.sum())
        priors = model.options.priors
        self._log_priors = None if priors is None else log(model.classes.shares(priors, model.class_counts))

    @classmethod
    def of(cls, model: Model, reader: RowReader) -> Self | None:
        """None unless every term can keep up."""
        if model.schema.derived or not model.class_counts.all() or model.tallies.keys() != model.terms.keys():
            return None
        parts = []
        for term in model.terms.values():
            if term.n_weights:
                if (part := _running(model, term, reader)) is None:
                    return None
                parts.append(part)
        return cls(model, parts)

    def learn(self, packed: bytes, cells: Cells, label: int, count: float) -> None:
        self._class_counts[label] += count
        self._total += count
        for term, values_in in self._parts:
            term.learn(values_in(packed, cells), label, count)

    def scores(self, packed: bytes, cells: Cells, scale: Scale) -> Floats:
        start = np.log(self._class_counts / self._total) if self._log_priors is None else self._log_priors
        scores = start[None].copy()
        for term, values_in in self._parts:
            term.add_evidence(values_in(packed, cells), scores)
        if scale != "joint":
            normalise(scores, start, scale)
        return scores


def _running(model: Model, term: Term, reader: RowReader) -> _Part | None:
    tally: Any = model.tallies[term.key]
    context = model.context(term)
    if isinstance(term, ClosedForm) and reader.number_places.keys() >= set(tally.names):
        kind = RunningGaussian if type(term) is Gaussian else RunningMoments
        places = np.array([reader.number_places[name] for name in tally.names])
        return kind(term, tally, context), lambda packed, _: np.frombuffer(packed).take(places)
    if type(term) is Categorical and model.schema.readings.keys() >= tally.columns.keys():
        columns = [(cells, model.schema.readings[name]) for name, cells in tally.columns.items()]
        return RunningLevels(columns, context), _cells(reader, tuple(tally.columns))
    if type(term) is Multinomial and isinstance(term.reader, TextReader):
        return RunningWords(term.reader.cut, tally, context), _cells(reader, term.columns)
    return None


def _cells(reader: RowReader, names: Names) -> Callable[[bytes, Cells], Any]:
    pick = picker([reader.cell_places[name] for name in names])
    return lambda _, cells: pick(cells)
