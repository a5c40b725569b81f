"""Evidence that is looked up: categories, ranges of a number, and joint groups."""

from dataclasses import dataclass
from math import factorial, prod

import numpy as np

from deciban.columns.batch import Names
from deciban.runtime.arrays import Floats, Ints, offsets
from deciban.runtime.primitives import scramble
from deciban.scorecard.axes import Axis
from deciban.scorecard.table_kernels import TILE_ROWS, UNWEIGHTED, add_rows, fill_slots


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
        packed = (
            starts,
            axes,
            np.concatenate(steps),
            slots,
            np.vstack((self.nats, np.zeros_like(self.nats[:1]))),
        )
        scores, scratch = np.zeros((bins.shape[1], self.nats.shape[1])), np.empty((4, TILE_ROWS), np.int64)
        add_rows.sized(scores.size + bins.size)(
            bins.astype(np.int32, order="C"), *packed, UNWEIGHTED, scratch, scores
        )
        return scores

    def shapley_values(self, bins: Ints) -> Floats:
        """(axes, rows, classes): what each axis adds, on average over all orders of learning them.

        A finite table already holds the evidence for every subset of its axes, with the others summed out.
        """
        n = len(self.axes)
        subsets = (np.arange(2**n) >> np.arange(n)[:, None] & 1).astype(bool)
        left_out = np.array(self.shape)[:, None, None] - 1
        cells = np.where(subsets[:, :, None], bins[:, None, :], left_out).reshape(n, -1)
        nats = self.look_up(cells).reshape(2**n, bins.shape[1], self.nats.shape[1])
        orders = np.array([factorial(k) * factorial(n - 1 - k) / factorial(n) for k in range(n)] + [0])
        sizes = subsets.sum(axis=0)
        shares = np.where(subsets, orders[sizes - 1], -orders[sizes])
        return np.asarray(np.tensordot(shares, nats, 1) + nats[0] / n)

    def portable(self) -> list["Table"]:
        return [self]
