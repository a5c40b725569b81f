"""A table as the counts behind it. With many classes, they are far fewer than its numbers."""

from collections.abc import Sequence
from typing import NamedTuple

from deciban.runtime.arrays import Floats


class Blur(NamedTuple):
    """Adds `weight * log(1 + blurred count / prior)` to a cell, unless all the blur's axes are left out."""

    weight: float
    priors: Floats  # For each class.
    # For each axis, (from, to): how much of each bin's count goes to each bin. None sums the axis out.
    mixings: Sequence[Floats | None]


class BlurredCounts(NamedTuple):
    """Equal to the table, but for an amount in each cell that is the same for every class."""

    counts: Floats  # (the table's shape..., classes)
    blurs: Sequence[Blur]
