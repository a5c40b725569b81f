"""Each column's values by class, cut down to what a chart can show."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from deciban.columns.dates import MONTHS, WEEKDAYS
from deciban.explain.values import bin_labels, is_date, show_number
from deciban.model.model import Model
from deciban.model.schema import Schema
from deciban.runtime.arrays import Floats
from deciban.tallies.cells import CellCounts
from deciban.tallies.grid import cell_ends, quantile_ends
from deciban.terms.profile import Profile

_MOST_LEVELS, _MOST_VALUES, _RANGES, _PROBES = 16, 24, 40, 9
_UNEQUAL_RANGES, _STOPS, _SAMPLES = 12, 50, 15
_CROWDED = 0.3  # If one of a chart's equal ranges would hold more of the rows, they go by quantiles.
_TAIL = 0.005  # The share at each end that a chart leaves off, so that outliers don't flatten it.
_COMMON = 0.05  # A level that is rarer than this is not typical, even if it is the commonest.
_IN_ORDER = {name: place for place, name in enumerate(map(str.lower, MONTHS + WEEKDAYS))}

Value = float | str | None  # None is a blank.


class Distribution(NamedTuple):
    column: str
    labels: list[str]
    values: list[Value]  # For each label, a value that the scorecard can be asked about.
    counts: Floats  # (labels, classes)
    totals: Floats  # For each class, with the values that aren't shown.
    probes: list[tuple[str, Value]]  # A few values that span the column, for a heat map.
    typical: Value
    continuous: bool = False  # The values are the middles of equal ranges.
    n_hidden: int = 0  # Rarer levels.
    ordered: bool = False  # The values are numbers, and rise.
    stops: Sequence[float] = ()  # For a slider.
    samples: Sequence[Sequence[float]] = ()  # For each range, values that are spread as its rows are.
    span: tuple[float, float] | None = None  # The least and the greatest value learned.
    expected: bool = False  # The counts are a fitted density's, since the model keeps no others.


def distributions(model: Model, found: Sequence[Profile]) -> dict[str, Distribution]:
    made: dict[str, Distribution] = {}
    for key, term in model.terms.items():
        tally, name = model.tallies.get(key), term.columns[0]
        if term.family == "number" and isinstance(tally, CellCounts) and len(tally.levels[0]):
            values, counts = np.asarray(tally.levels[0], float), tally.dense(len(model.classes))
            lows, highs = cell_ends(values, tally.shifts[0])
            numbers = _of_numbers(name, values, counts, is_date(model.schema, name))
            made[name] = numbers._replace(span=(float(lows[0]), float(highs[-1])))
    for profile in found:
        # AutoBayes' blocks describe transformed values, and their columns have terms of their own.
        if profile.family != "block" and profile.counts.any() and not set(profile.columns) <= made.keys():
            for distribution in _of_profile(model.schema, profile):
                made.setdefault(distribution.column, distribution)
    return made


def _of_profile(schema: Schema, profile: Profile) -> Iterator[Distribution]:
    name = profile.columns[0]
    if profile.points is not None:
        xs, counts = profile.points, profile.counts
        numbers = _of_numbers(name, xs, counts, is_date(schema, name), profile.family != "poisson")
        likely = xs[counts.sum(axis=1) > 0]
        yield numbers._replace(span=(float(likely[0]), float(likely[-1])), expected=True)
    elif profile.family == "bernoulli" and schema.columns[name].kind == "number" and profile.axes:
        yield _of_levels(name, ["0 or less", "above 0"], [0.0, 1.0], profile.counts, ordered=True)
    for axis, bins in zip(profile.axes, profile.cells, strict=True):
        counts = np.zeros((axis.size, profile.counts.shape[1]))
        np.add.at(counts, bins, profile.counts)
        labels, cuts = bin_labels(axis, schema), [] if axis.cuts is None else axis.cuts.tolist()
        lowest = [cuts[0] - (abs(cuts[0]) or 1) / 10, *cuts] if cuts else [0.0]
        values: list[Value] = [*(labels[: axis.n_filled] if axis.cuts is None else lowest), None]
        yield _of_levels(axis.column, labels, values, counts, ordered=axis.cuts is not None)


def _of_levels(
    name: str, labels: list[str], values: Sequence[Value], counts: Floats, ordered: bool = False
) -> Distribution:
    rows = counts.sum(axis=1)
    commonest = np.argsort(-rows, kind="stable").tolist()
    if (
        not ordered
        and len(labels) <= _MOST_VALUES
        and all(label.lower() in _IN_ORDER or label.isdecimal() for label in labels)
    ):
        ranks = [int(label) if label.isdecimal() else _IN_ORDER[label.lower()] for label in labels]
        shown = sorted(commonest, key=ranks.__getitem__)
    else:
        shown = sorted(commonest[:_MOST_VALUES]) if ordered else commonest[:_MOST_LEVELS]
    common = [values[place] for place in commonest[:2] if ordered or rows[place] >= _COMMON * rows.sum()]
    typical = next((value for value in common if value is not None), None)
    probes = [(labels[place], values[place]) for place in shown if place in commonest[:_PROBES]]
    return Distribution(
        name, [labels[place] for place in shown], [values[place] for place in shown], counts[shown],
        counts.sum(axis=0), probes, typical, n_hidden=len(labels) - len(shown), ordered=ordered,
        stops=[value for value in values if isinstance(value, float)],
    )  # fmt: skip


def _of_numbers(name: str, xs: Floats, counts: Floats, as_date: bool, smooth: bool = False) -> Distribution:
    """With `smooth`, each count is spread around its point, as a density's are."""
    if len(xs) <= (1 if smooth else _MOST_VALUES):
        return _of_levels(
            name, [show_number(x, as_date) for x in xs.tolist()], xs.tolist(), counts, ordered=True
        )
    shares = np.cumsum(counts.sum(axis=1)) / counts.sum()
    low, median, high = xs[np.searchsorted(shares, (_TAIL, 0.5, 1 - _TAIL))].tolist()
    low, high = (low, high) if low < high else (float(xs[0]), float(xs[-1]))
    n_ranges = _RANGES if smooth else np.clip(2 * counts.sum() ** (1 / 3), 10, _RANGES)
    step = _round_step((high / 2 - low / 2) / n_ranges * 2, whole=not smooth and not (xs % 1).any())
    edges = step * (np.floor(low / step) + np.arange((high / 2 - low / 2) / step * 2 + 2))
    if smooth:
        ends = np.append(xs[1:] / 2 + xs[:-1] / 2, xs[-1])
        below = np.column_stack([np.interp(edges, ends, own) for own in np.cumsum(counts, axis=0).T])
    else:
        below = np.vstack((np.zeros_like(counts[:1]), np.cumsum(counts, axis=0)))[np.searchsorted(xs, edges)]
    in_ranges = np.diff(below, axis=0)
    if in_ranges.sum(axis=1).max() > _CROWDED * counts.sum() and not smooth:
        return _by_quantiles(name, xs, counts, as_date)
    starts = [show_number(edge, as_date) for edge in edges.tolist()]
    labels = [f"{start} to {end}" for start, end in pairwise(starts)]
    spread = xs[
        np.searchsorted(shares, np.append((np.arange(_PROBES - 1) + 0.5) / (_PROBES - 1), [0.96, 0.985]))
    ]
    digits = 1 - int(np.floor(np.log10(step)))
    probes = [(show_number(x, as_date), x) for x in np.unique(spread.round(digits)).tolist()]
    return Distribution(
        name, labels, (edges[:-1] + step / 2).tolist(), in_ranges, counts.sum(axis=0), [*probes],
        round(median, digits), continuous=True, ordered=True, stops=edges[:-1].round(digits).tolist(),
    )  # fmt: skip


def _by_quantiles(name: str, xs: Floats, counts: Floats, as_date: bool) -> Distribution:
    """Ranges of about equally many rows, for amounts and other long tails."""
    rows = counts.sum(axis=1)
    starts = quantile_ends(rows, _UNEQUAL_RANGES) + 1
    below = np.append(0.0, np.cumsum(rows))
    # A cut may move down by a quarter of the range below it, to be round.
    lowest = np.searchsorted(below, below[starts] - np.diff(below[starts], prepend=0) / 4)
    cuts = [_roundest(xs[low - 1], xs[first]) for low, first in zip(lowest, starts, strict=True)]
    if xs[0] < 0 <= xs[-1] and np.searchsorted(xs, 0) not in np.searchsorted(xs, cuts):
        cuts = sorted([*cuts, 0.0])  # Money in is never lumped with money out.
    bounds = np.array([0, *np.searchsorted(xs, cuts), len(xs)])
    at = np.linspace(below[bounds[:-1]], below[bounds[1:]], 2 * _SAMPLES + 1, axis=1)[:, 1::2]
    samples = xs[np.clip(np.searchsorted(below, at) - 1, bounds[:-1, None], bounds[1:, None] - 1)]
    medians = samples[:, _SAMPLES // 2].tolist()
    shown = [show_number(cut, as_date) for cut in cuts]
    ranges = [
        f"under {shown[0]}",
        *(f"{low} to {high}" for low, high in pairwise(shown)),
        f"{shown[-1]} or more",
    ]
    labels = [
        show_number(median, as_date) if n_values == 1 else label
        for label, median, n_values in zip(ranges, medians, np.diff(bounds), strict=True)
    ]
    starts = quantile_ends(rows, _STOPS) + 1
    stops = [_roundest(low, high) for low, high in pairwise(xs[[0, *starts, -1]].tolist()) if low < high]
    spread = _of_levels(name, labels, medians, np.add.reduceat(counts, bounds[:-1]), ordered=True)
    typical = float(xs[np.searchsorted(below, below[-1] / 2) - 1])
    return spread._replace(
        typical=float(show_number(typical)), stops=[float(xs[0]), *stops], samples=samples.tolist()
    )


def _roundest(above: float, most: float) -> float:
    """The number with the fewest digits that is over `above`, and no more than `most`.

    >>> _roundest(17.2, 23.9), _roundest(-0.37, -0.31), _roundest(-4, 9)
    (20.0, -0.35, 0.0)
    """
    power = int(np.log10(max(abs(above), abs(most)))) + 1
    units = (
        digit * 10.0**exponent for exponent in range(min(power, 307), power - 14, -1) for digit in (5, 1)
    )
    candidates = (float(f"{most // unit * unit:.14g}") for unit in units if unit)
    return next((each for each in candidates if above < each <= most), float(most))


def _round_step(step: float, whole: bool) -> float:
    unit = 10 ** np.floor(np.log10(step))
    return float(max(next(unit * n for n in (1, 2, 5, 10) if unit * n >= 0.8 * step), whole))
