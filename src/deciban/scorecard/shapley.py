"""Sharing a group's evidence among its columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import factorial

import numpy as np

from deciban.runtime.arrays import Flags, Floats, Ints
from deciban.runtime.threads import serial_blas, split_by
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Evidence

_MOST_AXES_FOR_ALL_ORDERS = 8
_RUN_VALUES = 1 << 16


def shapley_values(look_up: Callable[[Ints], Floats], bins: Ints, left_out: Ints) -> Floats:
    """(axes, rows, classes): what each axis adds, on average over the orders of learning them.

    `look_up` gives the evidence of (axes, rows) bins, where an axis at its `left_out` bin is summed out.
    If the group rules a class out, each of its known axes does.
    """
    subsets, shares = _subsets(len(bins))
    found = []
    for rows in split_by(bins.shape[1], max(_RUN_VALUES // len(shares.T), 1)) or [slice(0, 0)]:
        own = bins[:, rows]
        cells = np.where(subsets[:, :, None], own[:, None, :], left_out[:, None, None])
        nats = look_up(cells.reshape(len(bins), -1))
        nats = nats.reshape(len(shares.T), own.shape[1], nats.shape[1])
        ruled_out = (nats[-1] == -np.inf) & (own < left_out[:, None])[:, :, None]
        with serial_blas():
            values = np.tensordot(shares, np.where(nats > -np.inf, nats, 0.0), 1)
        found.append(np.where(ruled_out, -np.inf, values))
    return np.concatenate(found, axis=1)


def shared_out(axes: Sequence[Axis], values: Floats, known: Flags) -> Iterator[Evidence]:
    for axis, nats, own in zip(axes, values, known, strict=True):
        yield Evidence(axis.column, nats, own, (axis,))


@cache
def _subsets(n: int) -> tuple[Flags, Floats]:
    """Each (axes, subsets), from the empty one to the whole: its members, and its share in each axis's value.

    Very many axes are learned in just two orders, forward and backward.
    """
    if n > _MOST_AXES_FOR_ALL_ORDERS:
        forward, steps = np.tri(n + 1, n, -1, dtype=bool).T, np.diff(np.eye(n + 1), axis=0) / 2
        subsets, shares = np.hstack((forward[::-1], forward)), np.hstack((steps[::-1], steps))
    else:
        subsets = (np.arange(2**n) >> np.arange(n)[:, None] & 1).astype(bool)
        orders = np.array([factorial(k) * factorial(n - 1 - k) / factorial(n) for k in range(n)] + [0])
        sizes = subsets.sum(axis=0)
        shares = np.where(subsets, orders[sizes - 1], -orders[sizes])
    shares[:, 0] += 1 / n  # Any evidence of the empty subset.
    return subsets, shares
