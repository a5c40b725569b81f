"""Each column's values by class, cut down to what a chart can show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from deciban.columns.dates import MONTHS, WEEKDAYS
from deciban.explain.values import bin_labels, is_date, show_number
from deciban.model.model import Model
from deciban.model.schema import Schema
from deciban.runtime.arrays import Floats
from deciban.tallies.cells import CellCounts
from deciban.terms.profile import Profile

_MOST_LEVELS, _MOST_VALUES, _RANGES, _PROBES = 16, 24, 40, 9
_TAIL = 0.005  # The share at each end that a chart leaves off, so that outliers don't flatten it.
_COMMON = 0.05  # A level that is rarer than this is not typical, even if it is the commonest.
_IN_ORDER = {name: place for place, name in enumerate(MONTHS + WEEKDAYS)}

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


def distributions(model: Model, found: Sequence[Profile]) -> dict[str, Distribution]:
    made: dict[str, Distribution] = {}
    for key, term in model.terms.items():
        tally, name = model.tallies.get(key), term.columns[0]
        if term.family == "number" and isinstance(tally, CellCounts) and len(tally.levels[0]):
            values, counts = np.asarray(tally.levels[0], float), tally.dense(len(model.classes))
            made[name] = _of_numbers(name, values, counts, is_date(model.schema, name))
    for profile in found:
        if profile.counts.any() and not set(profile.columns) <= made.keys():
            for distribution in _of_profile(model.schema, profile):
                made.setdefault(distribution.column, distribution)
    return made


def _of_profile(schema: Schema, profile: Profile) -> Iterator[Distribution]:
    name = profile.columns[0]
    if profile.points is not None:
        yield _of_numbers(
            name, profile.points, profile.counts, is_date(schema, name), profile.family != "poisson"
        )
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
        and all(label in _IN_ORDER or label.isdecimal() for label in labels)
        and len(labels) <= _MOST_VALUES
    ):
        shown = sorted(
            commonest,
            key=lambda place: _IN_ORDER[label] if (label := labels[place]) in _IN_ORDER else int(label),
        )
    else:
        shown = sorted(commonest[:_MOST_VALUES]) if ordered else commonest[:_MOST_LEVELS]
    common = [values[place] for place in commonest[:2] if ordered or rows[place] >= _COMMON * rows.sum()]
    typical = next((value for value in common if value is not None), None)
    probes = [(labels[place], values[place]) for place in shown if place in commonest[:_PROBES]]
    return Distribution(
        name, [labels[place] for place in shown], [values[place] for place in shown], counts[shown],
        counts.sum(axis=0), probes, typical, n_hidden=len(labels) - len(shown),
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
    starts = [show_number(edge, as_date) for edge in edges.tolist()]
    labels = [f"{start} to {end}" for start, end in zip(starts, starts[1:], strict=False)]  # noqa: RUF007
    spread = xs[
        np.searchsorted(shares, np.append((np.arange(_PROBES - 1) + 0.5) / (_PROBES - 1), [0.96, 0.985]))
    ]
    digits = 1 - int(np.floor(np.log10(step)))
    probes = [(show_number(x, as_date), x) for x in np.unique(spread.round(digits)).tolist()]
    middles = (edges[:-1] + step / 2).tolist()
    return Distribution(
        name,
        labels,
        middles,
        np.diff(below, axis=0),
        counts.sum(axis=0),
        [*probes],
        round(median, digits),
        True,
    )


def _round_step(step: float, whole: bool) -> float:
    unit = 10 ** np.floor(np.log10(step))
    return float(max(next(unit * n for n in (1, 2, 5, 10) if unit * n >= 0.8 * step), whole))
