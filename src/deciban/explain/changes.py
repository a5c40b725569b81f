"""Noticing that a column has plainly changed its units or its codes.

A batch may be any slice of the usual rows, so a different distribution proves nothing. Only values that
training never had count, and not those that ordinary use brings: grids, counters and later periods.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import Column
from deciban.explain.marginals import Categories, Histogram, Numbers, marginals
from deciban.model.model import Model
from deciban.runtime.arrays import Floats
from deciban.runtime.errors import listed, warn

UNITS, CODES = "units", "codes"

_LEAST_VALUES = 20  # With fewer, learned or new, nothing is plain.
_GLANCE_ROWS, _SAMPLE_ROWS, _GRID_ROWS = (24, 128), 512, 100_000
_MARGIN, _FAR = 1.1, 3.0  # Factors beyond the learned range.
_LEAST_FACTOR, _FAR_DEVIATIONS = 1.5, 20
_SERIES = (
    ("[0-9]{1,2}", "9"),
    (r"(?i)\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "\0"),
)
_MESSAGES = {
    UNITS: "column {} is on another scale than the model learned; if the units changed, convert them back",
    CODES: "column {} has mostly categories that the model never learned, which count as missing; "
    "if the codes changed, convert them back",
}


class _Watched:
    """A model's numbers and categories, laid out so that one glance at a few rows clears most of them."""

    def __init__(self, model: Model) -> None:
        found = marginals(model)
        # New phrases are ordinary, and count by their words.
        known = [
            found[name] for name in model.schema.used if name in found and name not in model.schema.phrases
        ]
        known = [each for each in known if each.present >= _LEAST_VALUES * model.weights.unit]
        self.categories = [each for each in known if isinstance(each, Categories)]
        self.numbers = [each for each in known if isinstance(each, Numbers)]
        self._ranges: dict[bool, tuple[tuple[str, ...], list[Categories | Numbers], Floats]] = {}

    def suspects(self, batch: Batch, rows: slice) -> Iterator[Categories | Numbers]:
        coded = batch.matrix is not None  # Its categories are numbers, and can be looked at together too.
        if coded not in self._ranges:
            watched: list[Categories | Numbers] = [*self.numbers, *self.categories * coded]
            ranges = np.array(list(map(_range, watched))).T.copy()
            self._ranges[coded] = tuple(each.column for each in watched), watched, ranges
        names, watched, ranges = self._ranges[coded]
        if names:
            sizes = np.abs(batch.numbers(names)(rows), dtype=np.float64)
            filled = sizes > 0
            outside = (sizes > ranges[1]) | (filled & (sizes < ranges[0]))
            if outside.any():
                yield from (watched[i] for i in np.flatnonzero(8 * outside.sum(axis=0) > filled.sum(axis=0)))
        for each in () if coded else self.categories:
            column = batch.column(each.column)
            # Strings are numbered by now, and a few levels are quicker to check than any rows.
            is_few = column.storage == "string" and len(column.distinct()[1]) <= _GLANCE_ROWS[0]
            if not (is_few and _are_known(each, column)) and not _are_known(each, column.picked(rows)):
                yield each


def _are_known(learned: Categories, column: Column) -> bool:
    return learned.lookup.exact.keys() >= set(column.levels()[1]) - {None}


_watched: "WeakKeyDictionary[Model, _Watched]" = WeakKeyDictionary()


def _range(marginal: Categories | Numbers) -> tuple[float, float]:
    if isinstance(marginal, Numbers):
        return marginal.least / _MARGIN, marginal.most * _MARGIN
    with suppress(ValueError):
        return 0.0, max(map(abs, map(float, marginal.levels)))
    return 0.0, 0.0


def changed_columns(model: Model, batch: Batch) -> dict[str, str]:
    """UNITS or CODES for each column that has plainly changed. It reads a bounded sample of the batch."""
    if batch.n_rows < _LEAST_VALUES:
        return {}
    watched = _watched.get(model) or _watched.setdefault(model, _Watched(model))
    fewest, most = _GLANCE_ROWS
    glance = slice(0, None, batch.n_rows // min(max(batch.n_rows // 16, fewest), most) | 1)
    suspects, changed = list(watched.suspects(batch, glance)), dict[str, str]()
    sample = batch.take(slice(0, None, batch.n_rows // _SAMPLE_ROWS | 1)) if suspects else batch
    for each in suspects:
        if isinstance(each, Categories):
            changed |= {each.column: CODES} if _recoded(each, sample) else {}
        elif _rescaled(each, each.values(sample), batch.n_rows) and not _is_series(each, batch):
            changed[each.column] = UNITS
    return changed


def warn_of_changes(model: Model, batch: Batch, said: set[str]) -> None:
    """Columns that are in `said` aren't named again, and those that are named join it."""
    changed = {name: change for name, change in changed_columns(model, batch).items() if name not in said}
    said.update(changed)
    for change, message in _MESSAGES.items() if changed else ():
        if names := [name for name in changed if changed[name] == change]:
            warn(message.format(listed(names, 20)))


def _rescaled(learned: Numbers, values: Floats, n_rows: int) -> bool:
    """Whether most values are far outside the learned range, or many are outside it in the learned shape."""
    sizes = np.abs(values[values != 0])
    if len(values) < _LEAST_VALUES or len(sizes) < 5 or not learned.sd or values.min() == values.max():
        return False
    scaled = values / (largest := float(sizes.max()))  # So that no square overflows.
    mean, sd, old_size = float(scaled.mean()), float(scaled.std()), math.hypot(learned.mean, learned.sd)
    factor = (size := math.hypot(mean, sd)) * largest / old_size
    # Divided by that one factor, the values would have about the learned mean and spread.
    same_shape = (
        abs(mean / size - learned.mean / old_size) < 0.2 and 0.6 < sd / size / (learned.sd / old_size) < 1.6
    )
    # New units move every value, whereas a tail that training missed leaves the other end where it was.
    if factor > 1:
        beyond, moved = sizes / learned.most, sizes.min() > _LEAST_FACTOR * learned.least
    else:  # Small whole numbers are likelier the low end than a quotient.
        beyond, moved = learned.least / sizes, _LEAST_FACTOR * largest < learned.most
        moved = moved and (factor < 0.05 or bool((sizes % 1).any()))
    far = np.mean(beyond > _FAR) >= 0.5
    # Columns that are mostly 0 all have much the same shape.
    near = np.mean(beyond > _MARGIN) >= 0.25 and same_shape and 2 * len(sizes) >= len(values)
    if isinstance(learned, Histogram):
        attested = float(learned.counts[learned.lows != 0].sum())
    else:  # Moments leave room for a long tail, and for a cluster near 0.
        attested = learned.present * len(sizes) / len(values)
        error = math.hypot(mean * largest - learned.mean, sd * largest) / learned.sd
        far = far and (error > _FAR_DEVIATIONS if factor > 1 else learned.least == 1)
        # No rows like the learned ones have many times the squared error of them all.
        moved = moved and (factor < 1 or error > math.sqrt(10 * learned.present / n_rows))
    return bool(
        moved and attested >= _LEAST_VALUES and (far or (near and max(factor, 1 / factor) > _LEAST_FACTOR))
    )


def _is_series(learned: Numbers, batch: Batch) -> bool:
    """Whether the column is a what-if grid that reaches past the learned range, or a counter that ran on."""
    values = np.asarray(batch.column(learned.column).take(slice(0, _GRID_ROWS)).numbers(), np.float64)
    values = values[np.isfinite(values)]
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return False
    rising, falling = (values[1:] >= values[:-1]).all(), (values[1:] <= values[:-1]).all()
    sizes = np.abs(distinct[distinct != 0])
    # No learned value can be further from the mean than the root of all the squared error.
    bound = abs(learned.mean) + learned.sd * math.sqrt(learned.present)
    overlap = np.mean(
        (sizes >= learned.least) & (sizes <= (learned.most if isinstance(learned, Histogram) else bound))
    )
    balanced = counts.min() >= max(0.9 * counts.max(), 2) or (counts.max() == 1 and (rising or falling))
    # A counter goes on at about its old pace. Spread evenly, the learned values span 3.5 deviations.
    pace = (float(distinct[-1]) - float(distinct[0])) / len(values) / (3.5 * learned.sd / learned.present)
    counting = rising or falling or (counts.max() == 1 and not (distinct % 1).any())
    return bool((balanced and overlap >= 0.05) or (counting and distinct[0] > learned.mean and pace < 10))


def _recoded(learned: Categories, sample: Batch) -> bool:
    """Whether the usual categories have gone, and about as many new ones have taken their place."""
    names, places, counts = learned.read(sample)
    is_new, n = places < 0, counts.sum()
    if n < _LEAST_VALUES or len(names) < 2 or counts[is_new].sum() < n * (0.4 + 2.5 * learned.expected_new):
        return False
    gone = learned.counts / learned.present
    gone[places[~is_new]] = 0
    if gone.sum() < 0.4 or is_new.sum() < 0.75 * min(gone.sum() ** 2 / (gone @ gone), n / 4):
        return False
    usual = {_pattern(learned.levels[place]) for place in np.argsort(-learned.counts)[:_SAMPLE_ROWS]}
    strange = is_new & [_pattern(name) not in usual for name in names]
    return bool(counts[strange].sum() >= 0.4 * n)


def _pattern(level: str) -> str:
    """Shared by the members of a series, such as months or order numbers, which is expected to go on."""
    for part, mark in _SERIES:
        level = re.sub(part, mark, level)
    return level
