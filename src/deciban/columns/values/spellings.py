"""A cache of a column's distinct spellings, so that a block with no new one costs almost nothing."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from deciban.columns.values.words import tidy
from deciban.runtime.arrays import Ints

_SLOTS = 2**14
_MOST_KEPT = 2000
_FEW_ROWS = 5000


class Repeats(NamedTuple):
    """A column as a place in `distinct` for each row. One of those may be null, and two may be equal."""

    codes: Ints
    distinct: pl.Series

    def spread(self, values: pl.Series) -> pl.Series:
        """For each row, from `values` for each distinct cell."""
        return values[pl.Series(self.codes.view(np.uint32))]


class Spellings:
    def __init__(self) -> None:
        self._known: tuple[pl.Series, pl.Series] | None = None
        self._hashes = np.zeros(0, np.int64)
        self._listed: set[str | None] = set()

    def covering(self, cells: pl.Series, are_listed: bool = False) -> tuple[pl.Series, pl.Series]:
        """At least every spelling in `cells`, and the same tidied. Kept until there is a new one.

        Cells that `are_listed` stand for many more, which repeat them.
        """
        if self._known is None:
            met = cells.unique()
        elif are_listed and self._listed.issuperset(cells.to_list()):
            return self._known
        else:
            hashes = _hashes(cells)
            unmet = np.flatnonzero(self._hashes.take(hashes & (_SLOTS - 1)) != hashes)
            if not len(unmet):
                return self._known
            met = pl.concat([self._known[0], cells.gather(unmet)]).unique()
        spellings = met.drop_nulls()
        found, self._known = (spellings, respelled(spellings)), None
        if len(met) <= _MOST_KEPT and (are_listed or len(cells) > _FEW_ROWS):
            hashes = _hashes(spellings.clone().extend_constant(None, 1))
            self._known, self._hashes, self._listed = found, np.zeros(_SLOTS, np.int64), {None, *spellings}
            self._hashes[hashes & (_SLOTS - 1)] = hashes
        return found


def respelled(
    cells: pl.Series, spell: Callable[[str], str | None] = tidy, also: Collection[str] | None = ()
) -> pl.Series:
    """`spell` of each cell. In a long column, only untidy cells and those in `also` may change.

    With None for `also`, any may.
    """
    if len(cells) < 1000 or also is None:
        return _each(cells, spell)
    # In the order of bytes, spaces and the apostrophe come before the bracket.
    cell = pl.first()
    untidy = (cell < "(") | cell.str.starts_with("=") | cell.str.contains(r"\s$")
    untidy |= cell.str.len_bytes() != cell.str.len_chars()
    rows = cells.to_frame().select(untidy | cell.is_in(list(also)) if also else untidy).to_series().arg_true()
    return cells.clone().scatter(rows, _each(cells.gather(rows), spell)) if len(rows) else cells


def _each(cells: pl.Series, spell: Callable[[str], str | None]) -> pl.Series:
    return pl.Series(cells.name, [c if c is None else spell(c) for c in cells.to_list()], pl.String)


def _hashes(cells: pl.Series) -> np.ndarray:
    return cells.hash().to_numpy().view(np.int64)
