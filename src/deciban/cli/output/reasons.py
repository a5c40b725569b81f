"""Each row's top reasons, as the columns that `deciban predict --reasons` writes."""

import numpy as np
import polars as pl

from deciban.cli.output.answers import DECIBANS, REASON
from deciban.columns.batch import Batch
from deciban.columns.intake import as_batch
from deciban.explain.explanation import RULED_OUT
from deciban.explain.frames import strings
from deciban.explain.top_reasons import top_reasons
from deciban.model.model import Model
from deciban.runtime.arrays import Floats, Ints


def reason_columns(
    model: Model, rows: Batch | pl.DataFrame, choices: Ints, probabilities: Floats, most: int
) -> dict[str, pl.Series]:
    """For the prediction, or the likeliest class where it is unsure, against the likeliest other."""
    labels, others = np.where(choices >= 0, choices, probabilities.argmax(axis=1)), probabilities.copy()
    others[np.arange(len(labels)), labels] = -1
    # A declared class with no rows has no evidence, and stands for itself.
    learned = model.classes.places(model.all_classes.values)
    labels, rivals = np.maximum(learned[labels], 0), learned[others.argmax(axis=1)]
    batch = model.prepared(as_batch(rows), quiet=True)
    texts, decibans = top_reasons(model, batch, labels, np.where(rivals < 0, labels, rivals), most)
    columns = {}
    for rank, (text, strength) in enumerate(zip(texts, np.minimum(decibans, -RULED_OUT), strict=True), 1):
        columns[f"{REASON}_{rank}"] = strings(text.tolist())
        columns[f"{DECIBANS}_{rank}"] = pl.Series(strength.round(1), nan_to_null=True)
    return columns
