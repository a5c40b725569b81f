"""Evidence that is looked up: categories, ranges of a number, and joint groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from deciban.columns.batch import Names
from deciban.columns.factorize import factorize
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.primitives import scramble
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Evidence
from deciban.scorecard.shapley import shapley_values, shared_out
from deciban.scorecard.table_kernels import TILE, UNWEIGHTED, add_rows, fill_slots, stacked
from deciban.tallies.cells import cell_keys


@dataclass(frozen=True, eq=False)
class Table:
    """Evidence for each combination of bins. Along each axis, bin `size` holds the axis summed out.

    Without `cells`, `nats` lists every combination, the last axis changing fastest. With them, it lists
    those, and then one row for all the rest.
    """

    name: str
    axes: tuple[Axis, ...]
    nats: Floats  # (combinations, classes)
    cells: Ints | None = None  # (axes, combinations)
    # For export only. The rest then have a row for each pattern of left-out axes, counted in binary with
    # the first axis as the highest bit.
    by_pattern: bool = False

    @property
    def columns(self) -> Names:
        return tuple(axis.column for axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size + 1 for axis in self.axes)

    def steps(self) -> list[Ints]:
        """For each axis, a number for each bin. A row's numbers add up to its place, or its hash."""
        shape = self.shape
        if self.cells is None:
            return [np.arange(size) * prod(shape[place + 1 :]) for place, size in enumerate(shape)]
        seeds = [
            np.arange(size, dtype=np.uint64) + np.uint64((place + 1) << 40)
            for place, size in enumerate(shape)
        ]
        return [scramble(seed).view(np.int64) for seed in seeds]

    def slots(self) -> Ints:
        """An open-addressing table of (hash, row of `nats`), for listed cells."""
        if self.cells is None:
            return np.empty((0, 2), np.int64)
        hashes = np.sum([step[bins] for step, bins in zip(self.steps(), self.cells, strict=True)], axis=0)
        slots = np.full((2 ** (2 * len(hashes) + 1).bit_length(), 2), -1, np.int64)
        fill_slots.sized(3 * len(hashes))(hashes, slots)
        return slots

    def look_up(self, bins: Ints) -> Floats:
        """(rows, classes) for (axes, rows) bins."""
        steps, slots = self.steps(), self.slots()
        starts = np.array([(0, 0, 0), (len(steps), len(self.nats), len(slots))])
        axes = np.column_stack((np.arange(len(steps)), offsets(list(map(len, steps)))[:-1]))
        packed = starts, axes, np.concatenate(steps), slots, stacked([self.nats], [1.0])
        scores, scratch = np.zeros((bins.shape[1], self.nats.shape[1])), np.empty(TILE, np.int64)
        add_rows.sized(scores.size + bins.size)(
            bins.astype(np.int32, order="C"), *packed, UNWEIGHTED, scratch, scores
        )
        return scores

    def shapley_values(self, bins: Ints) -> Floats:
        """(axes, rows, classes). The table already holds the evidence for every subset of its axes."""
        cells, rows = factorize(cell_keys(bins))
        return shapley_values(self.look_up, bins[:, rows], np.array(self.shape) - 1).take(cells, axis=1)

    def evidence(self, bins: Ints, by_column: bool) -> Iterator[Evidence]:
        known = bins < np.array(self.shape)[:, None] - 1
        if by_column and len(self.axes) > 1:
            return shared_out(self.axes, self.shapley_values(bins), known)
        name = self.columns[0] if by_column else self.name
        return iter([Evidence(name, self.look_up(bins), np.asarray(known.any(axis=0)), self.axes)])

    def portable(self) -> list["Table"]:
        return [self]
