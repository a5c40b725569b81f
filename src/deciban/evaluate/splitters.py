"""Folds that the user chose, with one of scikit-learn's splitters or as lists of rows."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from deciban.columns.column import Column
from deciban.evaluate.folds import Split, counts_of
from deciban.model.classes import Classes
from deciban.model.examples import Examples
from deciban.runtime.arrays import Array, Floats, Ints
from deciban.runtime.errors import DecibanError


def is_splitter(folds: Any) -> bool:
    return not isinstance(folds, str | bytes | type) and (
        hasattr(folds, "split") or isinstance(folds, Iterable)
    )


def given_splits(
    folds: Any, X: Any, n_rows: int, examples: Examples, rows: Ints, groups: Column | None
) -> Iterator[Split]:
    """The splitter sees all `n_rows` of `X`. The examples are those `rows` that have a label and a weight."""

    def counts_in(part: Any) -> Floats:
        try:
            times = np.bincount(np.arange(n_rows)[np.asarray(part)], minlength=n_rows)
        except (IndexError, ValueError):
            raise DecibanError(f"each fold must list rows by position, from 0 to {n_rows - 1:,}") from None
        if not times[rows].any():
            raise DecibanError("a fold has no labelled row to learn from or to test on; ask for fewer")
        return np.asarray(times[rows] * counts_of(examples))

    if hasattr(folds, "split"):
        labels = np.full(n_rows, -1)
        labels[rows] = Classes().including(examples.labels).places(examples.labels)[examples.codes]
        table = X if hasattr(X, "shape") else np.arange(n_rows)[:, None]
        folds = folds.split(table, labels, *([] if groups is None else [_sortable(groups)]))
    for pair in folds:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise DecibanError(f"each fold must be a pair, (rows to learn, rows to test), not {pair!r:.40}")
        yield counts_in(pair[0]), counts_in(pair[1])


def _sortable(groups: Column) -> Array:
    """Blanks are one group."""
    if groups.storage == "number":
        return np.unique(groups.numbers(), return_inverse=True)[1]
    codes, names = groups.levels()
    return np.array([name or "" for name in names])[codes]
