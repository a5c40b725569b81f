"""What a term has learned, value by value: the source of tables, importances and charts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from deciban.columns.batch import Batch, Names
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.scorecard.factor import Computed
from deciban.scorecard.table import Table


class WordChoice(NamedTuple):
    """Which of a bag's tokens to describe."""

    most: int | None = None  # Of the most telling. None is all.
    asked: Sequence[str] = ()  # These too, where they are known.


@dataclass(frozen=True)
class Profile:
    """Its entries are the `cells` of a table, `points` along a density, or `words`."""

    term: str
    family: str
    columns: Names
    counts: Floats  # (entries, classes); for a density, the counts that it expects.
    likelihoods: Floats  # (entries, classes): P(value | class), smoothed.
    nats: Floats  # (entries, classes), as the term's factor gives them.
    axes: tuple[Axis, ...] = ()
    cells: Ints = field(default_factory=lambda: np.zeros((0, 0), int))  # (axes, entries)
    table: Table | None = None  # The factor that the cells are of.
    points: Floats | None = None
    words: list[str] | None = None
    parameters: dict[str, Floats] = field(default_factory=dict)  # Of a density: one value a class.
    expected_counts: Floats | None = None  # What new rows would have, where `counts` would mislead.
    weight: float = 1.0  # What `nats` has been multiplied by.
    importance: float | None = None  # In nats a row, where the entries aren't a row's only outcomes.


def table_profile(
    table: Table, family: str, cells: Ints, counts: Floats, shares: Floats, expected: Floats | None = None
) -> Profile:
    """`cells` is (axes, entries). By default, new rows are expected to follow the smoothed `shares`."""
    expected = shares * counts.sum(axis=0) if expected is None else expected
    entries = counts, shares, table.look_up(cells)
    return Profile(
        table.name, family, table.columns, *entries, table.axes, cells, table, expected_counts=expected
    )


def density_profile(
    name: str, family: str, xs: Floats, nats: Floats, counts: Floats, parameters: dict[str, Floats]
) -> Profile:
    """`nats` is the log density at `xs`, (points, classes). Each point stands for the stretch around it."""
    likelihoods = np.exp(nats)
    mass = likelihoods * (np.gradient(xs)[:, None] if len(xs) > 1 else 1.0)
    expected = counts * mass / np.maximum(mass.sum(axis=0), 1e-300)
    return Profile(name, family, (name,), expected, likelihoods, nats, points=xs, parameters=parameters)


def nats_at(factor: Computed, xs: Floats) -> Floats:
    """(values, classes), for a factor of one numeric column."""
    return factor.nats(Batch(factor.columns, {}, len(xs), True, xs[:, None]))
