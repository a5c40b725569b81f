"""What a family needs whose log likelihood is a formula, fitted from each class's moments."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np

from deciban.runtime.arrays import Floats
from deciban.scorecard.formula import Formula
from deciban.tallies.base import State
from deciban.tallies.moments import Moments, count_moments
from deciban.terms.base import Context, Rows, Term
from deciban.terms.profile import Profile, density_profile, nats_at


class ClosedForm(Term):
    tally_type = Moments
    least: ClassVar[float] = -np.inf  # Lower values are refused.
    as_flags: ClassVar[bool] = False  # Whether a value counts as 1 if above 0, and otherwise as 0.

    def __init__(self, columns: Sequence[str], block: bool = True) -> None:
        super().__init__(columns)
        self.block = bool(block)

    def spec(self) -> State:
        return super().spec() | {"block": self.block}

    def alone(self) -> Self:
        return type(self)(self.columns, block=False)

    def count(self, rows: Rows) -> Moments:
        numbers = rows.batch.numbers(self.columns)
        return count_moments(self.columns, numbers, *rows[1:], least=self.least, as_flags=self.as_flags)

    @abstractmethod
    def formula(self, tally: Moments, context: Context) -> Formula: ...

    def factors(self, tally: Moments, context: Context) -> list[Formula]:
        return [self.formula(tally, context)]

    def densities(
        self, tally: Moments, context: Context, points: Iterator[Floats], **parameters: Floats
    ) -> Iterator[Profile]:
        """Profiles at each column's `points`. The `parameters` to show are each (classes, columns)."""
        counts, formulas = tally.totals()[0], self.formula(tally, context).by_column()
        for index, (one, xs) in enumerate(zip(formulas, points, strict=True)):
            own = {name: values[:, index] for name, values in parameters.items()}
            yield density_profile(one.name, self.family, xs, nats_at(one, xs), counts[:, index], own)
