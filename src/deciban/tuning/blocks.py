"""Choosing the Gaussian blocks: their columns, and how each column is transformed."""

from statistics import NormalDist

import numpy as np

from deciban.columns.batch import Batch
from deciban.runtime.arrays import Floats, Ints
from deciban.terms.auto.block import MeasurementBlock, ScatterMix
from deciban.terms.base import Rows

# A block's cost grows with the square of its width, and several narrow ones predict as well as one wide one.
_MOST_COLUMNS, _MOST_BLOCKS = 32, 4
_MOST_VALUES = 600_000  # Classes times the square of the width, over all blocks.
_LEAST_KNOWN = 0.5  # The share of rows that must have a column.
_ROWS = 4000  # Enough to fix a transform.
_KNOTS = 9
_MOST_KURTOSIS = 6.0  # A normal distribution's is 3. A column with longer tails is read by its ranks.
_MARGIN = 0.25  # A linear transform goes on for this share of the range seen, on each side.
_LEAST_SPREAD = 0.03  # Within the classes, as a share of the column's standard deviation.
# Two linear discriminants, with hardly any ridge and with a firm one, and a Student's t for each class. For
# each: the rows' worth of pooled scatter added to a class's own, and the ridge, both for each column; and the
# tail. A first number of 0 means that the pooled scatter is all.
_VIEWS = [(0, 1e-4, 0.0), (0, 0.3, 0.0), (0.2, 0.01, 0.2)]


def chosen_blocks(names: list[str], rows: Rows) -> list[MeasurementBlock]:
    """`names` has the most useful first. They are dealt out, so that each block has some good ones."""
    batch, labels = rows.batch, rows.labels[:_ROWS]
    width = min(_MOST_COLUMNS, int(np.sqrt(_MOST_VALUES / rows.n_classes)))
    most = width * min(_MOST_BLOCKS, _MOST_VALUES // max(rows.n_classes * width**2, 1))
    transforms: dict[str, Floats] = {}
    for name in names:
        if len(transforms) == most:
            break
        if (transform := _transform(batch.column(name).finite_numbers()[:_ROWS], labels)) is not None:
            transforms[name] = transform
    n_blocks = -(-len(transforms) // width) if len(transforms) > 1 else 0
    dealt = [dict(list(transforms.items())[first::n_blocks]) for first in range(n_blocks)]
    return [_block(some, batch, len(rows.labels)) for some in dealt]


def _block(transforms: dict[str, Floats], batch: Batch, n_rows: float) -> MeasurementBlock:
    width = len(transforms)
    views = [
        ScatterMix(float(pooled > 0), pooled * width / n_rows if pooled else 1.0, ridge * width, tail)
        for pooled, ridge, tail in _VIEWS
    ]
    values = np.array(
        [np.interp(batch.column(name).finite_numbers()[:_ROWS], *own) for name, own in transforms.items()]
    )
    products = _mean_products(values)[np.tril_indices(width)]
    return MeasurementBlock(
        list(transforms), [own.tolist() for own in transforms.values()], products.tolist(), views
    )


def _transform(values: Floats, labels: Ints) -> Floats | None:
    """To a mean of 0, and a variance of 1 within the classes. None for a column that is no use in a block."""
    known = np.isfinite(values)
    values, labels = values[known], labels[known]
    if (
        known.mean() < _LEAST_KNOWN
        or not 1e-100 < (span := float(values.max()) - float(values.min())) < 1e100
    ):
        return None
    squares = ((values - values.mean()) / span) ** 2
    if squares @ squares * len(squares) < _MOST_KURTOSIS * squares.sum() ** 2:
        knots = np.array([values.min() - _MARGIN * span, values.max() + _MARGIN * span])
        scores = np.array([0.0, 1.0])
    else:
        knots, scores = _normal_scores(np.sort(values))
    values = np.interp(values, knots, scores)
    means = np.bincount(labels, values) / np.maximum(np.bincount(labels), 1)
    spread = max(np.std(values - means[labels]), _LEAST_SPREAD * values.std())
    return np.array([knots, ((scores - values.mean()) / spread).round(6)])


def _normal_scores(ordered: Floats) -> tuple[Floats, Floats]:
    """Some of the values, evenly spaced in the normal quantiles of their ranks, and those quantiles."""
    normal, n = NormalDist(), len(ordered)
    top = normal.inv_cdf(1 - 0.5 / n)
    knots = np.unique(ordered[[int(n * normal.cdf(z)) for z in np.linspace(-top, top, _KNOTS)]])
    ranks = (np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, side="right")) / (2 * n)
    return knots, np.array([normal.inv_cdf(rank) for rank in ranks.tolist()])


def _mean_products(values: Floats) -> Floats:
    """A positive definite (columns, columns), from the rows that have each pair."""
    known, values = np.isfinite(values), np.nan_to_num(values)
    squares = values**2 @ known.T
    correlations = values @ values.T / np.sqrt(squares * squares.T + 1e-9)
    # Entries from different rows may not fit together. The least eigenvalue shows by how much.
    ridge = 2 * max(-np.linalg.eigvalsh(correlations)[0], 0) + 1e-4
    deviations = np.sqrt(np.diagonal(squares) / known.sum(axis=1))
    return np.asarray(
        ((correlations + ridge * np.eye(len(values))) * np.outer(deviations, deviations)).round(7)
    )
