"""Rows with their labels and counts, checked and ready to learn from."""

import sys
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from deciban.columns.batch import Batch
from deciban.columns.column import ArrayColumn, Column, ListColumn
from deciban.columns.intake import as_batch, as_column
from deciban.columns.spelling import level_names, match_names
from deciban.runtime.arrays import Floats, Ints
from deciban.runtime.errors import DecibanError, DecibanWarning, unknown


class Examples(NamedTuple):
    """Every row here has a label and a count above 0."""

    batch: Batch
    codes: Ints  # For each row, a place in `labels`.
    labels: list[Any]
    counts: Floats | None = None
    label_dtype: str | None = None
    target: str | None = None  # The names of the label's and the count's columns, where they had any.
    weight: str | None = None
    skipped: int = 0  # Rows that had no label.

    def take(self, rows: Ints | slice) -> "Examples":
        codes = self.codes[rows]
        used = np.flatnonzero(np.bincount(codes, minlength=len(self.labels)))
        if len(used) < len(self.labels):
            codes = np.searchsorted(used, codes).astype(np.int32)
        return self._replace(
            batch=self.batch.take(rows),
            codes=codes,
            labels=[self.labels[code] for code in used.tolist()],
            counts=None if self.counts is None else self.counts[rows],
        )


def read_examples(batch: Batch, y: Any, sample_weight: Any = None, unlabelled: bool = False) -> Examples:
    """`y` and `sample_weight` are each one value a row, or the name of a column of `batch`.

    With `unlabelled`, they are the rows that have no label instead, all under one that stands in for it.
    """
    if y is None:
        raise DecibanError(
            "learning requires y to be passed, but the target y is None; give labels or a column's name"
        )
    batch, labels, target = _take_column(batch, _flat_labels(y), "y")
    counts, weight = None, None
    if sample_weight is not None:
        if isinstance(sample_weight, Real):
            sample_weight = np.full(batch.n_rows, float(sample_weight))
        batch, column, weight = _take_column(batch, sample_weight, "sample_weight")
        counts = _checked_counts(column)
    codes, values = labels.distinct()
    if isinstance(labels, ListColumn) and labels.take(slice(0, 1)).storage == "tokens":
        raise DecibanError("Unknown label type: lists; give one label a row")
    for value in values:
        if isinstance(value, float | np.floating) and np.isfinite(value) and value % 1:
            raise DecibanError(
                f"Unknown label type: {target or 'y'} is continuous ({value:g}); "
                "put its values in bins, or give them as strings"
            )
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    dtype = (
        labels.values.dtype.name if isinstance(labels, ArrayColumn) and labels.storage == "number" else None
    )
    if dtype and not all(
        isinstance(value, float) == dtype.startswith("float") for value in values if value is not None
    ):
        dtype = None
    examples = Examples(batch, codes, values, counts, dtype, target, weight)
    labelled = np.array([name is not None for name in level_names(values)], bool)
    if unlabelled:
        kept = ~labelled[codes] if counts is None else ~labelled[codes] & (counts > 0)
        return examples._replace(codes=0 * codes, labels=["?"], label_dtype=None).take(np.flatnonzero(kept))
    if labelled.all() and (counts is None or counts.all()):
        return examples
    kept = labelled[codes] if counts is None else labelled[codes] & (counts > 0)
    return examples.take(np.flatnonzero(kept))._replace(skipped=int((~labelled[codes]).sum()))


def _flat_labels(y: Any) -> Any:
    shape = getattr(y, "shape", None) or (np.shape(y[:1]) if isinstance(y, list) else ())
    if tuple(shape)[1:] != (1,):
        return y
    category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", DecibanWarning)
    warnings.warn("A column-vector y was passed when a 1d array was expected", category, stacklevel=2)
    column = as_batch(y)
    return column.column(column.names[0]).to_list()


def _take_column(batch: Batch, given: Any, role: str) -> tuple[Batch, Column, str | None]:
    if isinstance(given, str):
        name = given if given in batch else match_names([given], batch.names).get(given)
        if name is None:
            raise unknown("column", given, batch.names)
        return batch.select([other for other in batch.names if other != name]), batch.column(name), name
    column = as_column(role, given)
    if len(column) != batch.n_rows:
        raise DecibanError(
            f"X has {batch.n_rows:,} rows but {role} has {len(column):,}; they must be the same"
        )
    name = getattr(given, "name", None)
    return batch, column, name if isinstance(name, str) and name else None


def _checked_counts(column: Column) -> Floats:
    counts = np.array(column.numbers(), np.float64)
    if (bad := ~((counts >= 0) & (counts < 1e100))).any():
        row = int(np.argmax(bad))
        value = "blank" if np.isnan(counts[row]) else f"{counts[row]:g}"
        raise DecibanError(
            f"{column.name} is {value} in row {row}; "
            "weights are counts, so can't be negative, blank, or 1e100 or more"
        )
    return counts
