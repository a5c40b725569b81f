"""Making two classes' evidence rise, or fall, with a number."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.table import Table


def made_monotone(table: Table, directions: Mapping[str, int]) -> Table:
    """The nearest table in which the second class's lead follows each column's direction, 1 or -1.

    A sum of such tables does too, with any weights of at least 0. Isotonic regression keeps the order
    between lines, so one column's turn doesn't undo another's.
    """
    for index, axis in enumerate(table.axes):
        if axis.column in directions and axis.cuts is not None and table.nats.shape[1] == 2:
            cells = _whole_lines(table, index)
            nats = table.look_up(cells)
            ranges = nats.reshape(-1, axis.size + 1, 2)[:, : axis.n_filled]
            leads, sign = ranges[:, :, 1] - ranges[:, :, 0], directions[axis.column]
            ranges += (sign * _isotonic(sign * leads) - leads)[:, :, None] * [-0.5, 0.5]
            if table.cells is None:
                table = replace(table, nats=nats[np.argsort(np.ravel_multi_index(tuple(cells), table.shape))])
            else:
                table = replace(table, nats=np.vstack((nats, table.nats[-1:])), cells=cells)
    return table


def _whole_lines(table: Table, index: int) -> Ints:
    """(axes, cells): every bin of one axis in turn, for each cell of the other axes that the table has."""
    cells = (
        np.indices(table.shape).reshape(len(table.axes), -1) if table.cells is None else table.cells.copy()
    )
    cells[index] = 0
    lines = np.repeat(np.unique(cells, axis=1), table.shape[index], axis=1)
    lines[index] = np.arange(lines.shape[1]) % table.shape[index]
    return lines


def _isotonic(lines: Floats) -> Floats:
    """The nearest rising lines by least squares: at each point, the largest over starts of the least mean."""
    sums = np.cumsum(np.pad(lines, ((0, 0), (1, 0))), axis=1)
    fitted = np.full(lines.shape, -np.inf)
    for start in range(lines.shape[1]):
        means = (sums[:, start + 1 :] - sums[:, start, None]) / np.arange(1, lines.shape[1] - start + 1)
        np.maximum(
            fitted[:, start:], np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1], out=fitted[:, start:]
        )
    return fitted
