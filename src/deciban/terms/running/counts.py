"""Categories and words, a row at a time. Only the counts of a row's own values are turned into evidence."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from deciban.columns.spelling import Lookup, level_name
from deciban.columns.tokens.bags import read_grams
from deciban.columns.tokens.grams import Tokenisation
from deciban.columns.values.readings import Reading
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.softmax import log
from deciban.tallies.cells import CellCounts
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Context
from deciban.terms.running.base import RunningTerm
from deciban.terms.textbook.laplace import smoothed

_LEFT_OUT = 0  # The line for blanks and unknown values.


class _Lines:
    """Counts by class, with a line for each value and room for more."""

    def __init__(self, n_classes: int, tables: Sequence[Floats] = ()) -> None:
        self.counts = np.vstack([np.zeros((1, n_classes)), *tables])
        self._n_used = len(self.counts)

    def new(self) -> int:
        if self._n_used == len(self.counts):
            self.counts = np.pad(self.counts, ((0, self._n_used // 4 + 256), (0, 0)))
        self._n_used += 1
        return self._n_used - 1


class RunningLevels(RunningTerm):
    def __init__(self, columns: Sequence[tuple[CellCounts, Reading]], context: Context) -> None:
        tables = [cells.dense(len(context.class_counts)) for cells, _ in columns]
        self._lines, self._alpha = _Lines(len(context.class_counts), tables), context.alpha
        self._totals = np.array([table.sum(axis=0) for table in tables])
        self._n_levels = np.array([[len(table)] for table in tables], np.float64)
        self._columns = []  # Each one's reading, its levels, and the line of each level.
        first = 1
        for (cells, reading), table in zip(columns, tables, strict=True):
            self._columns.append((reading, Lookup(cells.levels[0]), list(range(first, first + len(table)))))
            first += len(table)
        self._met: list[dict[Any, int]] = [{None: _LEFT_OUT} for _ in columns]  # Lines, by cell as given.

    def _lines_of(self, cells: Sequence[Any], learning: bool) -> Ints:
        lines = list(map(dict.get, self._met, cells))
        while None in lines:
            column = lines.index(None)
            lines[column] = self._line_of(column, cells[column], learning)
        return np.array(lines)

    def _line_of(self, column: int, cell: Any, learning: bool) -> int:
        reading, levels, lines = self._columns[column]
        if (level := level_name(reading.level(cell) if type(cell) is str else cell)) is None:
            return _LEFT_OUT
        if level not in levels.exact:
            if not learning:
                return _LEFT_OUT if (place := levels.find(level)) < 0 else lines[place]
            levels.add(level)
            lines.append(self._lines.new())
            self._n_levels[column] += 1
        line = self._met[column][cell] = lines[levels.exact[level]]
        return line

    def learn(self, values: Sequence[Any], label: int, count: float) -> None:
        lines = self._lines_of(values, learning=True)
        self._lines.counts[:, label][lines] += count
        self._totals[:, label] += count * (lines != _LEFT_OUT)

    def add_evidence(self, values: Sequence[Any], scores: Floats) -> None:
        lines = self._lines_of(values, learning=False)
        shares = smoothed(self._lines.counts.take(lines, 0), self._totals, self._alpha, self._n_levels)
        scores += log(shares.compress(lines, 0)).sum(axis=0)


class RunningWords(RunningTerm):
    """The multinomial model of a text. It holds only what the rows add, since a vocabulary is large."""

    def __init__(self, cut: Tokenisation, tally: TokenTally, context: Context) -> None:
        self._cut, self._before, self._alpha = cut, tally.capped(), context.alpha
        self._totals, self._n_tokens = self._before.totals.sum(axis=0), tally.size
        self._lines, self._line_of = _Lines(tally.n_classes), dict[int, int]()
        self._text: str | None = None  # The latest, which is usually learned next.
        self._keys, self._counts_before = list[int](), np.zeros((0, tally.n_classes))

    def _read(self, text: str) -> None:
        if text != self._text:
            keys = read_grams([text], self._cut).keys
            self._text, self._keys, self._counts_before = text, keys.tolist(), self._before.counts_of(keys)

    def learn(self, values: Sequence[Any], label: int, count: float) -> None:
        self._read(values[0] or "")
        for key, uses in zip(self._keys, self._counts_before.sum(axis=1).tolist(), strict=True):
            if (line := self._line_of.get(key)) is None:
                line = self._line_of[key] = self._lines.new()
                self._n_tokens += not uses
            self._lines.counts[line, label] += count
        self._totals[label] += count * len(self._keys)
        self.is_spent = 0 < self._before.cap < self._n_tokens

    def add_evidence(self, values: Sequence[Any], scores: Floats) -> None:
        self._read(values[0] or "")
        lines = list(map(self._line_of.get, self._keys, repeat(_LEFT_OUT)))
        counts = self._lines.counts.take(lines, 0) + self._counts_before
        known = counts.compress(counts.any(axis=1), 0)
        scores += log(smoothed(known, self._totals, self._alpha, self._n_tokens)).sum(axis=0)
