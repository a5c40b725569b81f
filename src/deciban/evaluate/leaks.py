"""Finding a column that gives the label away."""

from collections.abc import Iterator

import numpy as np

from deciban.evaluate.folds import counts_of
from deciban.model.examples import Examples
from deciban.model.schema import Schema
from deciban.runtime.arrays import Floats, Ints

# Of the disagreement between any two rows, the share that is left between rows with like values. The most
# telling honest column in the public tables, a mushroom's odour, leaves 0.06.
_SUSPECT = 0.05
_LEAST_DISAGREEMENTS = 10  # With fewer to explain, a column may do it by luck.
_LEAST_ROWS_A_VALUE = 10
_MOST_VALUES = 500_000


def leaking_columns(schema: Schema, examples: Examples) -> Iterator[str]:
    """Those in which rows with the same value, or the next number, nearly always have the same label."""
    names = [name for name in schema.used if schema.columns[name].kind not in ("text", "counts")]
    step = len(examples.codes) // max(_MOST_VALUES // max(len(names), 1), 500)
    examples = examples.take(slice(0, None, step)) if step > 1 else examples
    labels, counts = examples.codes.astype(np.int64), counts_of(examples)
    by_chance = _within(np.zeros_like(labels), labels, counts, 0.0)
    for name in names if by_chance >= _LEAST_DISAGREEMENTS else ():
        column, kind = examples.batch.column(name), schema.columns[name].kind
        if ordered := kind in ("number", "date"):
            codes = np.unique(
                column.seconds() if kind == "date" else column.finite_numbers(), return_inverse=True
            )[1]
        else:
            codes = column.levels()[0].astype(np.int64)
        if (codes.max() + 1) * _LEAST_ROWS_A_VALUE > counts.sum():  # Copies of a row would agree anyway.
            if not ordered:
                continue
            left = max(_within((codes + shift) // 2, labels, counts, 0.0) for shift in (0, 1))
        else:
            left = _within(codes, labels, counts, by_chance / counts.sum())
        if left <= _SUSPECT * by_chance:
            yield name


def _within(codes: Ints, labels: Ints, counts: Floats, alone: float) -> float:
    """How many rows differ in label from another row with their code. A row on its own counts as `alone`."""
    n_classes = labels.max() + 1
    cells, places = np.unique(codes * n_classes + labels, return_inverse=True)
    same, together = np.bincount(places, counts), np.bincount(codes, counts)[cells // n_classes]
    return float(same @ np.where(together > 1, (together - same) / np.maximum(together - 1, 1), alone))
