"""Choosing the pairs of columns to count for partial rows."""

import numpy as np

from deciban.runtime.arrays import Floats, Ints
from deciban.tallies.base import State
from deciban.tallies.grid import quantile_ends
from deciban.terms.auto.pairs import Interactions, Pairs, coarse_axis
from deciban.terms.auto.single import Smoothing
from deciban.terms.base import Context, Rows
from deciban.tuning.singles import Single

MOST_COLUMNS, MOST_PAIRS = 30, 120
_LEAST_RANGES, _MOST_BINS = 8, 32
_LEAST_NATS = 2.0
_SCREENING_ROWS, _MOST_VALUES = 10_000, 2_000_000


def chosen_pairs(
    singles: list[Single], overlap: Floats, rows: Rows, context: Context
) -> tuple[Pairs, Ints] | None:
    """The pairs that gain most, and their columns' coarse bins. The best of `singles` come first."""
    columns = [single.smoothing.axis.column for single in singles]
    specs = [_coarse_spec(single.smoothing, context) for single in singles]
    axes = list(map(coarse_axis, columns, specs))
    pairs = np.array(np.tril_indices(len(axes), -1))[::-1]  # Those of the best columns come first.
    sizes = np.array([axis.size + 1 for axis in axes])
    pairs = pairs[:, np.cumsum(sizes[pairs].prod(axis=0)) * rows.n_classes <= _MOST_VALUES]
    if not pairs.size:
        return None
    coarse = [
        axis.bins_of_finer(single.smoothing.axis).take(single.bins)
        for axis, single in zip(axes, singles, strict=True)
    ]

    def term(pairs: Ints, n_rows: int) -> tuple[Pairs, Ints]:
        used, inverse = np.unique(pairs, return_inverse=True)
        powers = 1 / (1 + overlap[pairs, pairs[::-1]])
        made = Pairs(
            [columns[i] for i in used],
            [specs[i] for i in used],
            inverse.reshape(2, -1).tolist(),
            powers.tolist(),
        )
        return made, np.array([coarse[i][:n_rows] for i in used], np.int32)

    (every, bins), first = term(pairs, _SCREENING_ROWS), slice(_SCREENING_ROWS)
    tally = every.count_bins(bins, rows.labels[first], np.asarray(rows.counts)[first], rows.n_classes)
    gains = Interactions(every, tally, context).gains().round(6)
    best = np.argsort(-gains, kind="stable")[: min(MOST_PAIRS, np.count_nonzero(gains > _LEAST_NATS))]
    return term(pairs[:, np.sort(best)], len(rows.labels)) if len(best) else None


def _coarse_spec(smoothing: Smoothing, context: Context) -> State:
    axis, counts = smoothing.axis, smoothing.counts[:, : smoothing.axis.n_filled].sum(axis=0)
    if axis.cuts is not None:
        # About four rows of each class to a cell.
        n_ranges = np.sqrt(counts.sum() / context.unit / len(context.class_counts)) / 2
        ends = quantile_ends(counts, int(np.clip(n_ranges + 1e-6, _LEAST_RANGES, _MOST_BINS)))
        return {"cuts": axis.cuts[ends].tolist(), "blank": axis.has_blank}
    common = np.sort(np.argsort(-counts.round(6), kind="stable")[: _MOST_BINS - 1])
    return {"levels": [(axis.levels or ())[level] for level in common.tolist()], "blank": axis.has_blank}
