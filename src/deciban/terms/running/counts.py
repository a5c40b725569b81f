"""Categories and words, a row at a time. Only the counts of a row's own values are turned into evidence."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise, repeat
from typing import Any

import numpy as np

from deciban.columns.spelling import Lookup, level_name
from deciban.columns.tokens.bags import read_grams
from deciban.columns.tokens.grams import Tokenisation
from deciban.columns.values.readings import Reading
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.kernels import kernel
from deciban.tallies.cells import CellCounts
from deciban.tallies.tokens import TokenTally
from deciban.terms.base import Context
from deciban.terms.running.base import Outgrown, RunningTerm
from deciban.terms.textbook.laplace import smoothed

_LEFT_OUT = 0  # The line for blanks and unknown values. It stays empty.
_NOTHING = np.zeros((0, 0))
_SHORT_TEXT = 40  # In characters.
# Here a token has a count for every class, and a dictionary entry worth 16 more. A tally lists only its own.
_MOST_COUNTS = 1 << 22


class _Frequencies:
    """Counts by class, with a line for each value and room for more.

    `totals` and `n_values` go by column. A row has a line for each column, or any number if there is one.
    """

    def __init__(self, tables: Sequence[Floats], totals: Floats, n_values: list[int], alpha: float) -> None:
        self._counts = np.vstack([np.zeros_like(totals[:1]), *tables])
        self._n_lines, self._totals, self._alpha = len(self._counts), totals, float(alpha)
        self.n_values = np.array(n_values, np.float64)

    def new_line(self) -> int:
        if self._n_lines == len(self._counts):
            room = np.zeros((self._n_lines // 4 + 32, self._counts.shape[1]))
            self._counts = np.concatenate((self._counts, room))
        self._n_lines += 1
        return self._n_lines - 1

    def learn(self, lines: list[int], label: int, count: float) -> None:
        _add_uses.sized(2 * len(lines))(np.array(lines, np.int64), label, count, self._counts, self._totals)

    def add_evidence(self, lines: list[int], scores: Floats, earlier: Floats = _NOTHING) -> None:
        """`earlier` has more counts for each of the `lines`."""
        add, places = _add_log_shares.sized(12 * len(lines) * scores.size), np.array(lines, np.int64)
        add(places, earlier, self._counts, self._totals, self.n_values, self._alpha, scores)


class RunningLevels(RunningTerm):
    def __init__(self, columns: Sequence[tuple[CellCounts, Reading]], context: Context) -> None:
        tables = [cells.dense(len(context.class_counts)) for cells, _ in columns]
        totals, sizes = np.array([table.sum(axis=0) for table in tables]), list(map(len, tables))
        self._frequencies = _Frequencies(tables, totals, sizes, context.alpha)
        self._columns = [  # Each one's reading, its levels, and the line of each level.
            (reading, Lookup(cells.levels[0]), list(range(*lines)))
            for (cells, reading), lines in zip(columns, pairwise(accumulate(sizes, initial=1)), strict=True)
        ]
        self._met: list[dict[Any, int]] = [{None: _LEFT_OUT} for _ in columns]  # Lines, by cell as given.

    def _lines_of(self, cells: Sequence[Any], learning: bool) -> list[int]:
        lines: list[Any] = list(map(dict.get, self._met, cells))
        while None in lines:
            column = lines.index(None)
            lines[column] = self._line_of(column, cells[column], learning)
        return lines

    def _line_of(self, column: int, cell: Any, learning: bool) -> int:
        reading, levels, lines = self._columns[column]
        if (level := level_name(reading.level(cell) if type(cell) is str else cell)) is None:
            return _LEFT_OUT
        if level not in levels.exact:
            if not learning:
                return _LEFT_OUT if (place := levels.find(level)) < 0 else lines[place]
            levels.add(level)
            lines.append(self._frequencies.new_line())
            self._frequencies.n_values[column] += 1
        line = self._met[column][cell] = lines[levels.exact[level]]
        return line

    def learn(self, values: Sequence[Any], label: int, count: float) -> None:
        self._frequencies.learn(self._lines_of(values, learning=True), label, count)

    def add_evidence(self, values: Sequence[Any], scores: Floats) -> None:
        self._frequencies.add_evidence(self._lines_of(values, learning=False), scores)


class RunningWords(RunningTerm):
    """The multinomial model of a text. It holds only what the rows add, since a vocabulary is large."""

    def __init__(self, cut: Tokenisation, tally: TokenTally, context: Context) -> None:
        self._before = tally.capped()
        totals = self._before.totals.sum(axis=0, keepdims=True)
        self._frequencies = _Frequencies((), totals, [tally.size], context.alpha)
        self._line_of: dict[int, int] = {}
        self._most_tokens = _MOST_COUNTS // (tally.n_classes + 16)
        # The latest text is usually learned next, and short ones, such as payees, often come again.
        read = partial(_keys_and_counts, cut, self._before, self._most_tokens)
        self._read_long = lru_cache(1)(read)
        self._read_short = lru_cache(min(self._most_tokens // _SHORT_TEXT, 1024))(read)

    def _read(self, text: str) -> tuple[list[int], Floats]:
        return self._read_short(text) if len(text) <= _SHORT_TEXT else self._read_long(text)

    def learn(self, values: Sequence[Any], label: int, count: float) -> None:
        (keys, earlier), frequencies = self._read(values[0] or ""), self._frequencies
        for use, key in enumerate(keys):
            if key not in self._line_of:
                self._line_of[key] = frequencies.new_line()
                if not np.count_nonzero(earlier[use]):
                    frequencies.n_values[0] += 1
        if len(self._line_of) > self._most_tokens or 0 < self._before.cap < frequencies.n_values[0]:
            raise Outgrown
        frequencies.learn(list(map(self._line_of.__getitem__, keys)), label, count)

    def add_evidence(self, values: Sequence[Any], scores: Floats) -> None:
        keys, earlier = self._read(values[0] or "")
        self._frequencies.add_evidence(list(map(self._line_of.get, keys, repeat(_LEFT_OUT))), scores, earlier)


def _keys_and_counts(cut: Tokenisation, tally: TokenTally, most: int, text: str) -> tuple[list[int], Floats]:
    """The key of each use of a token, and the token's counts in the tally."""
    keys = read_grams([text], cut).keys
    if len(keys) > most:
        raise Outgrown
    return keys.tolist(), tally.counts_of(keys)


@kernel
def _add_uses(lines: Ints, label: int, count: float, counts: Floats, totals: Floats) -> None:
    for use in range(len(lines)):
        if lines[use] != _LEFT_OUT:
            counts[lines[use], label] += count
            totals[min(use, len(totals) - 1), label] += count


@kernel
def _add_log_shares(
    lines: Ints,
    earlier: Floats,
    counts: Floats,
    totals: Floats,
    n_values: Floats,
    alpha: float,
    scores: Floats,
) -> None:
    for use in range(len(lines)):
        column, is_known = min(use, len(totals) - 1), lines[use] != _LEFT_OUT
        for label in range(earlier.shape[1]):
            is_known = is_known or earlier[use, label] > 0
        for label in range(counts.shape[1] if is_known else 0):
            count = counts[lines[use], label] + (earlier[use, label] if len(earlier) else 0.0)
            scores[0, label] += np.log(smoothed(count, totals[column, label], alpha, n_values[column]))
