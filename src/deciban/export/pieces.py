"""A scorecard as plain data, for whatever looks it up outside Python: a database, or the report's page."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from deciban.columns.batch import Names
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints
from deciban.scorecard.axes import Axis
from deciban.scorecard.bags.linear import BagCard
from deciban.scorecard.formula import ClosedFormCard, Form
from deciban.scorecard.table import LookupCard
from deciban.terms.base import Card
from deciban.terms.textbook.custom import CustomCard
from deciban.terms.textbook.joint import JointCard
from deciban.terms.weighed import ScaledCard

_MOST_PATTERNS, _MOST_PATTERN_CELLS = 4096, 1_000_000


class Grid(NamedTuple):
    """As `Table`. With `by_pattern`, the rows after the listed cells are one for each pattern of left-out
    axes, counted in binary: the first axis is the highest bit, and 1 is left out."""

    term: str
    axes: tuple[Axis, ...]
    nats: Floats
    cells: Ints | None = None
    by_pattern: bool = False

    @property
    def columns(self) -> Names:
        return tuple(axis.column for axis in self.axes)


class Formula(NamedTuple):
    column: str
    form: Form
    parameters: Floats  # (classes, 3)

    @property
    def columns(self) -> Names:
        return (self.column,)


class Opaque(NamedTuple):
    """A term that only Python can score."""

    columns: Names
    reason: str


Piece: TypeAlias = Grid | Formula | Opaque


def pieces(model: Model) -> list[Piece]:
    return [piece for card in model.scorecard.cards for piece in _pieces(card, 1.0)]


def _pieces(card: Card, weight: float) -> Iterator[Piece]:
    if isinstance(card, ScaledCard):
        yield from _pieces(card.card, weight * card.weight)
    elif isinstance(card, LookupCard):
        yield from (Grid(table.term, table.axes, weight * table.nats, table.cells) for table in card.tables)
    elif isinstance(card, JointCard):
        yield _every_pattern(card, weight)
    elif isinstance(card, ClosedFormCard):
        scales = weight, weight, 1.0 if card.form == Form.BELL else weight
        for column, parameters in zip(card.columns, card.parameters, strict=True):
            if parameters.any():
                yield Formula(column, card.form, parameters * scales)
    elif isinstance(card, BagCard) and card.term.block:
        for column, nats in zip(
            card.columns, card.token_nats(card.term.reader.every_token()[0]), strict=True
        ):
            yield Formula(column, Form.RATE, np.column_stack((weight * nats, np.zeros((len(nats), 2)))))
    elif isinstance(card, CustomCard):
        yield Opaque(card.columns, "has a family of your own")
    else:
        yield Opaque(card.columns, "is a sparse matrix" if getattr(card, "term").width else "holds text")  # noqa: B009


def _every_pattern(card: JointCard, weight: float) -> Grid | Opaque:
    n = len(card.axes)
    if 2**n > _MOST_PATTERNS or 2**n * len(card.table((True,) * n).nats) > _MOST_PATTERN_CELLS:
        return Opaque(card.columns, "is in a joint group with too many patterns of blanks to list")
    tables = [card.table(present) for present in product((True, False), repeat=n)]
    nats = np.vstack([table.nats[:-1] for table in tables] + [table.nats[-1:] for table in tables])
    return Grid(card.term, card.axes, weight * nats, np.hstack([np.asarray(t.cells) for t in tables]), True)


def relative(nats: Floats) -> Floats:
    """(values, classes), less the first class's if that is finite. It leaves one fewer to look up."""
    return nats - nats[:, :1] if np.isfinite(nats[:, 0]).all() else nats
