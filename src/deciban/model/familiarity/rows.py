"""A row's familiarity, from its columns' likeness to the class that it fits best."""

from collections.abc import Iterator
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from deciban.columns.batch import Batch
from deciban.model.familiarity.likeness import Counted, Likeness
from deciban.model.familiarity.texts import VectorLikeness, WordLikeness
from deciban.model.familiarity.values import CategoryLikeness, MomentLikeness, RangeLikeness, Reader
from deciban.model.model import Model
from deciban.runtime.arrays import Flags, Floats
from deciban.runtime.errors import DecibanError, warn
from deciban.runtime.threads import in_threads, serial_blas, split_by
from deciban.tallies.by_column import cells_by_column
from deciban.tallies.cells import CellCounts
from deciban.tallies.cross_products import CrossProducts
from deciban.tallies.grid import cell_ends
from deciban.tallies.moments import Moments
from deciban.tallies.tokens import TokenTally
from deciban.tallies.vector_sums import VectorSums
from deciban.terms.base import Term
from deciban.terms.text.base import BagTerm
from deciban.terms.textbook.custom import Custom
from deciban.terms.vectors.textbook import Vectors

NOTHING_KNOWN = -1000.0  # The least familiarity, and that of a row with no value to judge by.
_RUN_ROWS, _HELD_OUT_RUN_ROWS = 2048, 256
_LEAST_SHARE_KEPT = 2 / 3

_made: "WeakKeyDictionary[Model, list[Likeness]]" = WeakKeyDictionary()


def familiarity(model: Model, batch: Batch, counted: Counted | None = None) -> Floats:
    """`batch` is prepared for the model. The root of the number of columns keeps all rows on one scale."""
    if not model.class_counts.any():
        raise DecibanError("the model holds no rows; let it learn some first")
    with serial_blas():
        columns = _made.get(model) or _made.setdefault(model, list(_likenesses(model)))

        def of_run(run: slice) -> Floats:
            some, own = batch.take(run), counted and Counted(counted.labels[run], counted.counts[run])
            totals, n_known = np.zeros((some.n_rows, len(model.classes))), np.zeros(some.n_rows)
            for nats, known in (column.nats(some, own) for column in columns):
                totals += nats * known[:, None]
                n_known += known
            best = totals.max(axis=1) / np.sqrt(np.maximum(n_known, 1))
            return np.where(n_known > 0, np.maximum(best, NOTHING_KNOWN), NOTHING_KNOWN)

        runs = split_by(batch.n_rows, _HELD_OUT_RUN_ROWS if counted else _RUN_ROWS)
        return np.concatenate([np.zeros(0), *in_threads(of_run, runs)])


def strangers(model: Model, batch: Batch) -> Flags:
    """The rows that are less familiar than all but the stated share of the held-out ones were."""
    if not (rank := threshold_rank(model)):
        return np.zeros(batch.n_rows, bool)
    if model.class_counts.sum() < _LEAST_SHARE_KEPT * model.history.count_at_familiarities:
        warn("the model has lost many rows, so its false alarms may exceed the stated rate; fit it again")
    least = np.partition(model.history.familiarities, rank - 1)[rank - 1] - 1e-9
    return np.asarray(familiarity(model, batch) < least)


def threshold_rank(model: Model) -> int:
    """Among the held-out rows, from the least familiar. It is 0, with a warning, if they are too few."""
    rate, n_rows = model.options.strangers or 1.0, len(model.history.familiarities)
    if not (rank := min(int(rate * (n_rows + 1) + 1e-9), n_rows)):
        warn(
            f"strangers={rate:g} has no effect yet: it needs {np.ceil(1 / rate - 1 - 1e-9):,.0f} rows, "
            f"learned with strangers set and in classes of two or more, and the model has {n_rows:,}"
        )
    return rank


def _likenesses(model: Model) -> Iterator[Likeness]:
    """Dates are passed over, since every new row is later than the learned ones."""
    unit, used = model.weights.unit, set(model.schema.used)
    for key, tally in model.tallies.items():
        term = model.terms[key]
        if isinstance(term, BagTerm) and isinstance(tally, TokenTally) and tally.size:
            yield WordLikeness(term, tally, unit)
        elif isinstance(term, Vectors) and isinstance(tally, VectorSums) and tally.counts.any():
            yield VectorLikeness(term, tally, unit)
        elif isinstance(tally, Moments | CrossProducts) and term.is_solo:
            yield from _of_moments(term, tally, unit)
        elif term.is_solo:
            for name, cells, axis in cells_by_column(tally, term.columns):
                if name in used and (counts := cells.dense(len(model.classes), axis) / unit).any():
                    yield _of_cells(name, cells, axis, counts)


def _of_cells(name: str, cells: CellCounts, axis: int, counts: Floats) -> Likeness:
    if isinstance(levels := cells.levels[axis], list):
        return CategoryLikeness(name, levels, counts)
    lows, _ = cell_ends(np.ascontiguousarray(levels), cells.shifts[axis])
    return RangeLikeness(partial(_numbers, name), lows, levels, counts)


def _of_moments(term: Term, tally: Moments | CrossProducts, unit: float) -> Iterator[Likeness]:
    counts, means, variances = tally.by_class()
    for index, name in enumerate(term.columns if isinstance(term, Custom) else tally.names):
        read: Reader = partial(_numbers, name)
        if isinstance(term, Custom):
            read = partial(_first_statistic, term)
        elif term.family == "bernoulli":
            read = partial(_is_positive, name)
        if counts[:, index].any():
            yield MomentLikeness(read, means[:, index], np.sqrt(variances[:, index]), counts[:, index] / unit)


def _numbers(name: str, batch: Batch) -> Floats:
    return batch.column(name).finite_numbers()


def _is_positive(name: str, batch: Batch) -> Floats:
    return np.asarray(np.sign(np.maximum(_numbers(name, batch), 0)))


def _first_statistic(term: Custom, batch: Batch) -> Floats:
    values = _numbers(term.columns[0], batch).copy()
    if (known := np.isfinite(values)).any():
        values[known] = np.asarray(term.distribution.statistics(values[known])).reshape(known.sum(), -1)[:, 0]
    return values
