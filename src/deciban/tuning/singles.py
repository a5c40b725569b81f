"""Each number and category on its own: its smoothing, its rows' bins, and whether a number is a code."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from deciban.columns.factorize import factorize
from deciban.model.model import Model
from deciban.runtime.arrays import Ints
from deciban.runtime.threads import in_threads
from deciban.tallies.cells import CellCounts, count_places
from deciban.terms.auto.shrinkage import best_strength
from deciban.terms.auto.single import Smoothed, SmoothedCategory, Smoothing
from deciban.terms.base import Context, Rows

CODES = "whole numbers that act as codes"
_LEAST_CODES, _MOST_CODE_COUNTS = 8, 20_000_000
# Codes must gain twice what neighbouring values do, and then this many nats, and this share of the labels'
# entropy. Without the share, a measurement whose values happen to recur gets a table of thousands of levels.
_CODE_NATS, _CODE_SHARE = 5.0, 0.01
_ROWS_FOR_THREADS = 5000


class Single(NamedTuple):
    term: Smoothed
    tally: CellCounts
    smoothing: Smoothing
    bins: Ints

    @classmethod
    def of(cls, term: Smoothed, tally: CellCounts, rows: Rows, context: Context) -> "Single":
        smoothing = term.smoothing(tally, context)
        return cls(term, tally, smoothing, smoothing.axis.bins(rows.batch))

    @property
    def gain(self) -> float:
        return max(self.smoothing.gains)


def with_singles(model: Model, rows: Rows) -> tuple[Model, list[Single]]:
    """The model gains a category term for each number that is a code."""
    context, chosen = model.context(), model.options.family_of(model.schema.names, strict=False)

    def study(term: Smoothed) -> list[Single]:
        tally, (name,) = model.tallies[term.key], term.columns
        assert isinstance(tally, CellCounts)
        single = Single.of(term, tally, rows, context)
        if name in chosen or name not in model.schema.columns or not _is_code(single, rows, context):
            return [single]
        category = SmoothedCategory([name])
        return [single, Single.of(category, category.count(rows), rows, context)]

    # By name, so that the order of the columns makes no difference.
    terms = [term for _, term in sorted(model.terms.items()) if isinstance(term, Smoothed)]
    studied = in_threads(study, terms, len(rows.labels) > _ROWS_FOR_THREADS)
    codes = [code for _, *more in studied for code in more]
    notes = {
        name: model.schema.columns[name]._replace(note=CODES) for code in codes for name in code.term.columns
    }
    model = replace(
        model,
        terms=model.terms | {code.term.key: code.term for code in codes},
        tallies=model.tallies | {code.term.key: code.tally for code in codes},
        schema=replace(model.schema, columns=model.schema.columns | notes),
    )
    return model, [singles[0] for singles in studied] + codes


def _is_code(single: Single, rows: Rows, context: Context) -> bool:
    """Whether these are whole numbers, each of which says far more than its neighbours do."""
    axis = single.smoothing.axis
    if axis.cuts is None or axis.size < _LEAST_CODES:
        return False
    values = rows.batch.column(axis.column).finite_numbers()
    if any((np.floor(some) < some).any() for some in (values[:64], values)):
        return False
    codes, first_rows = factorize(values.view(np.uint64))
    if len(first_rows) * rows.n_classes > _MOST_CODE_COUNTS:
        return False
    counts, totals = count_places(codes, len(first_rows), *rows[1:]).T, context.class_counts
    entropy = -totals @ np.log(totals / totals.sum()) / context.unit
    surplus = best_strength(counts, counts, context)[1] - _CODE_NATS - _CODE_SHARE * entropy
    return bool(surplus > 0 and surplus > 2 * single.smoothing.gain_of_neighbours(context))
