"""A loss near one point, to second order. Such approximations add and subtract, as tallies do."""

from typing import NamedTuple, Self

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.tuning.weights import Penalty


class QuadraticLoss(NamedTuple):
    """In the weights and then any coupled offsets."""

    point: Floats
    slope: Floats
    curvature: Floats

    @classmethod
    def of(cls, penalty: Penalty) -> Self:
        return cls(penalty.centre, np.zeros(len(penalty.centre)), penalty.precision)

    def at(self, point: Floats) -> Self:
        return type(self)(point, self.slope + self.curvature @ (point - self.point), self.curvature)

    def plus(self, other: Self, sign: int = 1) -> Self:
        slope = self.slope + sign * other.at(self.point).slope
        return type(self)(self.point, slope, self.curvature + sign * other.curvature)

    def times(self, factor: float) -> Self:
        return type(self)(self.point, factor * self.slope, factor * self.curvature)

    def penalty(self, n_weights: int) -> Penalty:
        centre = self.point - np.linalg.solve(self.curvature, self.slope)
        return Penalty(centre, self.curvature, np.zeros(n_weights))

    def lowest(self, n_weights: int) -> Floats:
        """The minimum with no weight below 0, to full precision, by a primal-dual active set method."""
        is_offset = np.arange(len(self.point)) >= n_weights
        is_free, descent = is_offset | (self.point > 0), self.curvature @ self.point - self.slope
        for _ in range(50):
            point = np.zeros(len(descent))
            point[is_free] = np.linalg.solve(self.curvature[np.ix_(is_free, is_free)], descent[is_free])
            was_free = is_free
            is_free = is_offset | np.where(is_free, point > 0, self.curvature @ point - descent < -1e-9)
            if (is_free == was_free).all():
                break
        return np.where(is_offset, point, np.maximum(point, 0))
