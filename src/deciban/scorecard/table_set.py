"""Any number of tables, scored in one pass. Each column is read once, however many tables use it."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.threads import in_threads
from deciban.scorecard.axes import Axis
from deciban.scorecard.table import Table
from deciban.scorecard.table_kernels import SMALL_CODES, TILE, UNWEIGHTED, add_rows, read_small_codes, stacked

_ROWS_FOR_THREADS = 20_000


class TableSet:
    def __init__(self, tables: Sequence[Table], weights: Sequence[float]) -> None:
        self.tables, self._weights = tables, weights
        axes_of: dict[tuple[str, bool], list[Axis]] = {}
        for axis in (axis for table in tables for axis in table.axes):
            axes_of.setdefault(_reading(axis), []).append(axis)
        # For each column, an axis as fine as all of its axes together.
        self.axes = list(map(_finest, axes_of.values()))
        self._index_of = {key: index for index, key in enumerate(axes_of)}
        self.blank_bins = np.array([axis.n_filled for axis in self.axes], np.int32)[:, None]
        self._columns = tuple(dict.fromkeys(axis.column for axis in self.axes))

    def bind(self, batch: Batch) -> Callable[[slice], Ints]:
        """A function from a run of rows to their (axes, rows) bins."""
        if self._small_code_bins is None or not batch.holds_numbers(self._columns):
            return self._read_columns(batch)
        # Categories coded as small numbers in the user's own array need no numbering.
        bin_of, numbers = self._small_code_bins, batch.numbers(self._columns)
        read = read_small_codes.sized(2 * batch.n_rows * len(self._columns))

        def read_rows(rows: slice) -> Ints:
            values = numbers(rows)
            bins = np.empty((values.shape[1], len(values) + 16), np.int32)  # Padded off the cache's stride.
            return bins if read(values, bin_of, bins) else self._read_columns(batch.take(rows))(slice(None))

        return read_rows

    def _read_columns(self, batch: Batch) -> Callable[[slice], Ints]:
        if batch.n_rows == 1 and not batch.lacking:
            only = [axis.only_bin(batch) for axis in self.axes]
            return lambda _: np.array(only, np.int32).reshape(-1, 1)
        bins = in_threads(lambda axis: axis.bins(batch), self.axes, batch.n_rows > _ROWS_FOR_THREADS)
        for index, axis in enumerate(self.axes if batch.lacking else ()):  # A key left out is no blank.
            bins[index] = np.where(batch.absent(axis.column), axis.size, bins[index])
        return lambda rows: np.array([column[rows] for column in bins], np.int32, ndmin=2)

    @cached_property
    def _small_code_bins(self) -> Ints | None:
        """(columns, codes + 1): the bin of 0, 1, 2... up to the largest in use, and then of a blank."""
        if not self.axes or any(axis.levels is None for axis in self.axes):
            return None
        small = {str(code): code for code in range(SMALL_CODES)}
        largest = max(small.get(level, SMALL_CODES) for axis in self.axes for level in axis.levels or ["0"])
        names = [*list(small)[: largest + 1], None]
        return (
            None if largest == SMALL_CODES else np.array([axis.bins_of_levels(names) for axis in self.axes])
        )

    def index_of(self, axis: Axis) -> int:
        """Which of the set's axes reads this one's column."""
        return self._index_of[_reading(axis)]

    def bins_in(self, table: Table, bins: Ints) -> Ints:
        """One table's own (axes, rows) bins."""
        return np.array([own[bins[index]] for index, own in map(self._coarser_bins, table.axes)])

    def add(self, bins: Ints, scores: Floats, row_weights: Floats = UNWEIGHTED) -> None:
        """`row_weights`, (tables, rows), multiply the tables' own."""
        if self.tables:
            add = add_rows.sized(len(self._packed[1]) * len(scores) + len(self.tables) * scores.size / 2)
            add(bins, *self._packed, row_weights, np.empty(TILE, np.int64), scores)

    @cached_property
    def _packed(self) -> tuple[Ints, Ints, Ints, Ints, Floats]:
        """The weighted tables as flat arrays, in the order that `add_rows` takes them."""
        steps, indices = [], []
        for table in self.tables:
            for (index, own), step in zip(map(self._coarser_bins, table.axes), table.steps(), strict=True):
                steps.append(step[own])
                indices.append(index)
        slots = [table.slots() for table in self.tables]
        lengths = [(len(t.axes), len(t.nats), len(s)) for t, s in zip(self.tables, slots, strict=True)]
        starts = np.column_stack([offsets(column) for column in np.array(lengths).T])
        axes = np.column_stack((indices, offsets(list(map(len, steps)))[:-1]))
        nats = stacked([table.nats for table in self.tables], self._weights)
        return starts, axes, np.concatenate(steps), np.concatenate(slots), nats

    def _coarser_bins(self, coarse: Axis) -> tuple[int, Ints]:
        """`index_of` an axis, and its own bin for each bin there."""
        bins = coarse.bins_of_finer(self.axes[index := self.index_of(coarse)])
        bins[-1] = coarse.unlisted_bin
        return index, bins


def _reading(axis: Axis) -> tuple[str, bool]:
    return axis.column, axis.cuts is None


def _finest(axes: list[Axis]) -> Axis:
    """It tells a blank from a value that is left out, even where they don't."""
    if axes[0].cuts is not None:
        cuts = np.unique(np.concatenate([np.asarray(axis.cuts) for axis in axes]))
        return Axis(axes[0].column, cuts=cuts, has_blank=True)
    levels = max((axis.levels or [] for axis in axes), key=len)
    if more := {
        level for axis in axes if axis.levels is not levels for level in axis.levels or ()
    }.difference(levels):
        levels = sorted(more.union(levels))
    return Axis(axes[0].column, levels=levels, has_blank=True)
