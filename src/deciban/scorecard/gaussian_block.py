"""Evidence from several numbers together: in each class, a multivariate normal or Student's t."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.kernels import kernel, loop_for
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Adder, Computed, Evidence
from deciban.scorecard.mahalanobis import distances

FARTHEST = 1e140  # Values are brought within this, so that their squares are finite.
_TILE_ROWS = 512
_RUN_VALUES = 1 << 18

# (2, knots): rising values, and what each becomes. It is linear between them, and constant beyond.
Transform: TypeAlias = Floats


class View(NamedTuple):
    """One way to model the spread of the classes about their means."""

    share: float  # Of the block's evidence.
    covariances: Floats  # (classes, columns, columns), or (1, columns, columns) if the classes share one.
    degrees: float = np.inf  # Of freedom, of Student's t. With infinity it is the normal distribution.


@dataclass(frozen=True, eq=False)
class GaussianBlock(Computed):
    """Each view's log density over the columns that a row has, times its share.

    With a finite `limit`, each view's is taken less that of its best class, and no lower than `-limit`.
    """

    name: str
    columns: Names
    means: Floats  # (classes, columns), after the transforms.
    views: Sequence[View]
    transforms: Sequence[Transform] = ()  # One for each column, or none.
    limit: float = np.inf

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_classes", len(self.means))
        object.__setattr__(self, "most_rows", max(_RUN_VALUES // max(self.means.shape), 256))

    def bind(self, batch: Batch) -> Adder:
        values = transformed(batch, self.columns, self.transforms)

        def adder(rows: slice, scores: Floats) -> None:
            scores += self.nats_of(np.ascontiguousarray(values[:, rows])).T

        return adder

    def nats_of(self, values: Floats) -> Floats:
        """(classes, rows), for (columns, rows) of transformed values."""
        nats, n_known = np.zeros((self.n_classes, values.shape[1])), np.isfinite(values).sum(axis=0)
        for share, covariances, degrees in self.views:
            squared, log_determinants, _, _ = distances(values, self.means, covariances)
            nats += share * log_densities(squared, log_determinants, n_known, degrees, self.limit)
        return nats

    def evidence_by_column(self, batch: Batch) -> Iterator[Evidence]:
        values = transformed(batch, self.columns, self.transforms)
        for name, own, nats in zip(self.columns, values, column_shares(self.nats_of, values), strict=True):
            yield Evidence(name, nats.T, np.isfinite(own), (Axis.of_number(name),))

    def evidence(self, batch: Batch) -> Iterator[Evidence]:
        yield Evidence(
            self.name, self.nats(batch), self.known(batch), tuple(map(Axis.of_number, self.columns))
        )

    def known(self, batch: Batch) -> Flags:
        return np.asarray(np.isfinite(transformed(batch, self.columns, ())).any(axis=0))

    def portable(self) -> list[Self]:
        return [self]


def transformed(batch: Batch, columns: Names, transforms: Sequence[Transform]) -> Floats:
    """(columns, rows), with NaN where a value is blank or its column is absent."""
    values = np.full((len(columns), batch.n_rows), np.nan)
    for place, name in enumerate(columns):
        if name in batch:
            column = batch.column(name)
            if batch.n_rows > 1 and transforms:
                knots, scores = np.ascontiguousarray(transforms[place], np.float64)
                _transform.sized(10 + batch.n_rows / 50)(
                    knots, scores, column.finite_numbers(), values[place]
                )
                continue
            own = column.only_number() if batch.n_rows == 1 else column.finite_numbers()
            values[place] = np.interp(own, transforms[place][0], transforms[place][1]) if transforms else own
    return values if transforms else values.clip(-FARTHEST, FARTHEST, out=values)


@kernel
def _transform(knots: Floats, scores: Floats, values: Floats, into: Floats) -> None:
    _interpolate(knots, scores, values, into)


def _interpolate(knots: Floats, scores: Floats, values: Floats, into: Floats) -> None:
    into[:] = np.interp(values, knots, scores)


@loop_for(_interpolate)
def _interpolate_each(knots: Floats, scores: Floats, values: Floats, into: Floats) -> None:
    """The knots below each value are counted, since a search's branches would be mispredicted."""
    for start in range(0, len(values), _TILE_ROWS):
        some, found = values[start : start + _TILE_ROWS], into[start : start + _TILE_ROWS]
        for row in range(len(some)):
            found[row] = 0.0
        for knot in knots[1:-1]:
            for row in range(len(some)):
                found[row] += 1.0 if knot <= some[row] else 0.0
        for row in range(len(some)):
            value, left = some[row], np.uint32(found[row])
            right = np.uint32(left + 1)
            slope = (scores[right] - scores[left]) / (knots[right] - knots[left])
            between = scores[0] if value < knots[0] else slope * (value - knots[left]) + scores[left]
            found[row] = scores[right] if value >= knots[right] else between


def log_densities(
    squared: Floats, log_determinants: Floats, n_known: Floats, degrees: float, limit: float
) -> Floats:
    """(classes, rows), from squared Mahalanobis distances.

    Student's t has the normal's constant in place of its own, which is the same for every class.
    """
    nats = squared if degrees == np.inf else (degrees + n_known) * np.log1p(squared / degrees)
    nats = np.fmin(nats, 1e300)
    nats += log_determinants
    if limit == np.inf:
        return np.asarray(-0.5 * (nats + np.log(2 * np.pi) * n_known))
    nats -= nats.min(axis=0)
    nats *= -0.5
    return np.asarray(np.maximum(nats, -limit, out=nats))


def column_shares(measure: Callable[[Floats], Floats], values: Floats) -> Floats:
    """(columns, ...): what each column adds to `measure(values)`, which is 0 when all are blank.

    It is the mean of what it adds to the columns before it and to those after it. So the shares add up, and
    two columns that say the same get half each. Shapley values would take every order, not two.
    """
    whole = measure(values)
    shares = np.zeros((len(values), *whole.shape))
    for order in (range(len(values)), range(len(values))[::-1]):
        rest, before = values.copy(), whole
        for column in order:
            rest[column] = np.nan
            after = measure(rest)
            shares[column] += (before - after) / 2
            before = after
    return shares
