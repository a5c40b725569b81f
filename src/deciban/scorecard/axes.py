"""The axes of look-up tables: which bin of a table a column's value falls in."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.spelling import Lookup
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.caching import Caching
from deciban.runtime.kernels import kernel
from deciban.runtime.primitives import recoded

_FEW_CUTS, _MANY_LEVELS = 24, 50
_BLANK = -2  # Its place in `_bin_of_place`. That of a new category is -1.


class Axis(Caching):
    """Categories (`levels`) or ranges of a number (`cuts`), then perhaps a bin for blanks.

    Bin `size`, one past the last, means "left out": an absent column, a new category, or a blank that
    has no bin. A number that equals a cut lies above it.
    """

    def __init__(
        self,
        column: str,
        levels: Sequence[str] | None = None,
        cuts: Floats | None = None,
        has_blank: bool = False,
        level_bins: Ints | None = None,
        has_other: bool = False,
    ) -> None:
        """`level_bins` gives each level's bin, where several share one. With `has_other`, one more bin
        holds every category that isn't listed.
        """
        self.column, self.levels, self.cuts = column, levels, cuts
        self.has_blank, self.level_bins = has_blank, level_bins
        n_levels = len(levels or ()) if level_bins is None else int(level_bins.max(initial=-1)) + 1
        self.n_filled = (
            n_levels + has_other if cuts is None else len(cuts) + 1
        )  # The bins for values that aren't blank.
        self.size = self.n_filled + has_blank
        self.unlisted_bin = n_levels if has_other else self.size

    @classmethod
    def of_number(cls, column: str) -> "Axis":
        """With one bin for all values."""
        return cls(column, cuts=np.zeros(0))

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.levels or ())

    def bins(self, batch: Batch) -> Ints:
        """An int32 bin for each row."""
        if self.column not in batch:
            return np.full(batch.n_rows, self.size, np.int32)
        column = batch.column(self.column)
        if self.cuts is not None:
            return self.bins_of_numbers(column.finite_numbers())
        codes, names = column.levels()
        if len(names) < _MANY_LEVELS:
            return recoded(codes, self.bins_of_levels(names))
        # A column's axes mostly list the same levels, and then share the work of finding them.
        found: list[tuple[Sequence[str] | None, Ints]] = column.memo("places", list)
        places = next((places for levels, places in found if levels == self.levels), None)
        if places is None:
            found.append((self.levels, places := np.array(self.lookup.find_all(names, _BLANK))))
        return recoded(codes, self._bin_of_place.take(places))

    def only_bin(self, batch: Batch) -> int:
        """`bins` of a batch of one row, for which arrays would cost ten times the search."""
        if self.column not in batch:
            return self.size
        column = batch.column(self.column)
        if self.cuts is not None:
            value = column.only_number()
            return bisect_right(self._listed_cuts, value) if value == value else self.n_filled
        level = column.only_level()
        return int(self._bin_of_place[_BLANK if level is None else self.lookup.find(level)])

    @cached_property
    def _listed_cuts(self) -> list[float]:
        return list(np.asarray(self.cuts, np.float64).tolist())

    def bins_of_numbers(self, values: Floats) -> Ints:
        bins = np.empty(len(values), np.int32)
        _find_bins.sized(4 * len(values))(self._padded_cuts, self.n_filled, values, bins)
        return bins

    @cached_property
    def _padded_cuts(self) -> Floats:
        cuts = np.asarray(self.cuts, np.float64)
        return np.append(cuts, np.full(2 ** len(cuts).bit_length() - len(cuts), np.inf))

    def bins_of_levels(self, names: Sequence[str | None]) -> Ints:
        return self._bin_of_place.take(self.lookup.find_all(names, _BLANK))

    def bins_of_finer(self, fine: "Axis") -> Ints:
        """This axis's bin for each bin of a finer one over the same column, "left out" included."""
        if fine.cuts is not None:
            filled = np.append(0, np.searchsorted(np.asarray(self.cuts), fine.cuts, side="right"))
        else:
            same = fine.levels == self.levels
            bins = self._bin_of_place[:-2] if same else self.bins_of_levels(fine.levels or ())
            filled = np.full(fine.n_filled, self.unlisted_bin)
            np.minimum.at(filled, fine._bin_of_place[:-2], bins)  # A shared bin goes with its listed levels.
        return np.concatenate((filled, [self.n_filled] * fine.has_blank, [self.size])).astype(np.int64)

    def filled_bins_of(self, fine: "Axis") -> Floats:
        """The same for the bins of values that aren't blank, with NaN for those that are left out."""
        bins = self.bins_of_finer(fine)[: fine.n_filled]
        return np.where(bins < self.n_filled, bins, np.nan)

    @cached_property
    def _bin_of_place(self) -> Ints:
        bins = np.arange(len(self.levels or ())) if self.level_bins is None else self.level_bins
        return np.append(bins, (self.n_filled, self.unlisted_bin)).astype(np.int32)


@kernel
def _find_bins(cuts: Floats, blank: int, values: Floats, bins: Ints) -> None:
    """A search with no branches, all rows taking each step together. `cuts` is a power of two long.

    A few cuts are simply counted.
    """
    for start in range(0, len(values), 512):
        xs, places = values[start : start + 512], bins[start : start + 512]
        for row in range(len(xs)):
            places[row] = 0
        step = len(cuts) // 2 if blank > _FEW_CUTS else 0
        for cut in cuts[: 0 if step else blank - 1]:
            for row in range(len(xs)):
                places[row] += cut <= xs[row]
        while step:
            probes = cuts[step - 1 :]
            for row in range(len(xs)):
                places[row] += step * (probes[np.uint32(places[row])] <= xs[row])
            step //= 2
        for row in range(len(xs)):
            if xs[row] != xs[row]:
                places[row] = blank
